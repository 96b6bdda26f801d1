//! Summarises JSON, JSON Lines, CSV and TSV: the shape, the columns and the rows that stand out.

mod document;
mod flatten;
mod records;
mod table;
#[cfg(test)]
mod tests;
mod unfinished;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::is_diff;

/// Up to this many rows are shown whole if they fit, as the reader probably wants each one.
const FEW_ROWS: usize = 100;

struct Data;

impl Transformer for Data {
    fn rank(sample: &str, _: &Origin) -> u8 {
        let sample = sample.trim_start_matches('\u{feff}');
        if is_diff(sample) {
            0
        } else if opens_json(sample) {
            255
        } else if records::delimiter(sample).is_some() {
            220
        } else {
            0
        }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let text = text.trim_start_matches('\u{feff}');
        if !opens_json(text) {
            return records::delimited(text, budget);
        }
        match serde_json::from_str::<serde_json::Value>(before_gap(text, origin)) {
            Ok(value) => document::plan(&value, text, budget),
            Err(_) => records::json_lines(text, budget)
                .or_else(|| document::stream(text, budget))
                .or_else(|| unfinished::plan(before_gap(text, origin), budget)),
        }
    }
}

/// The text up to the part that the host left out of a huge output. A document cannot be parsed across that gap.
fn before_gap<'a>(text: &'a str, origin: &Origin) -> &'a str {
    let count =
        origin.line_numbers.chunk_by(|line, next| line + 1 == *next).next().map_or(usize::MAX, <[u64]>::len);
    &text[..text.split_inclusive('\n').take(count).map(str::len).sum()]
}

/// Logs open with `[` too, so the first 200 bytes of the first line must parse as the start of JSON.
fn opens_json(text: &str) -> bool {
    let text = text.trim_start();
    let line = text.lines().next().unwrap_or_default();
    let start = &line[..line.floor_char_boundary(200)];
    text.starts_with(['{', '['])
        && serde_json::from_str::<serde_json::Value>(start).err().is_none_or(|error| {
            // The sample may end inside a number or a word.
            error.is_eof() || (start.len() < line.len() && error.column() + 1 >= start.len())
        })
}

cofferdam_sdk::transformer!(Data);
