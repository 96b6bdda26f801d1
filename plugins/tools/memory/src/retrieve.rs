//! The `retrieve` tool: reads back what was cut from an output.

use cofferdam_sdk::{Claim, LineRange, Output, Result, Tool, memory};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::given;

/// Read what was cut from a tool's output.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retrieve {
    handle: String,
    /// Like 10-50
    lines: Option<String>,
    /// Regular expression
    pattern: Option<String>,
    /// Bytes to skip in a long line
    offset: Option<u32>,
}

impl Tool for Retrieve {
    const NAME: &'static str = "retrieve";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn call(self) -> Result<Output> {
        let lines = given(self.lines.as_deref())
            .map(|text| {
                line_range(text).ok_or_else(|| format!("`lines` is `{text}`; give a range like 10-50"))
            })
            .transpose()?;
        let pattern = self.pattern.as_deref().filter(|pattern| !pattern.is_empty());
        let page = memory::read_output(self.handle.trim(), lines, pattern, self.offset.unwrap_or(0))?;
        Ok(Output::verbatim(page))
    }
}

fn line_range(text: &str) -> Option<LineRange> {
    let (first, last) = text.split_once(['-', '–', ':', ',']).unwrap_or((text, text));
    let first = first.trim().parse::<u32>().ok()?.max(1);
    let last = match last.trim() {
        "" => u32::MAX,
        number => number.parse().ok()?,
    };
    (first <= last).then_some(LineRange { first, last })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_may_be_closed_open_or_one_line() {
        for (text, first, last) in
            [("10-50", 10, 50), (" 10 - 50 ", 10, 50), ("7", 7, 7), ("9-", 9, u32::MAX)]
        {
            assert_eq!(line_range(text), Some(LineRange { first, last }));
        }
    }

    #[test]
    fn backward_or_wordy_range_is_refused() {
        for text in ["50-10", "all", "-5", "1-2-3"] {
            assert_eq!(line_range(text), None);
        }
    }
}
