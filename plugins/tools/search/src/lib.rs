//! The `search` tool: the lines of files that match a regular expression.

mod clip;
mod lines;
mod pattern;
mod scan;

use cofferdam_sdk::{Claim, Error, Output, Result, Tool, workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use pattern::Pattern;
use scan::Scan;

cofferdam_sdk::tools!(Search);

const MAX_CONTEXT: u32 = 100;
const PAGE_BYTES: u32 = 4 << 20;

/// Search the files that `list` shows. Prints path:line:text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Regular expression
    pattern: String,
    path: Option<String>,
    /// Like *.rs
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    /// Lines around each hit
    context: Option<u32>,
}

impl Search {
    fn root(&self) -> &str {
        self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".")
    }
}

impl Tool for Search {
    const NAME: &'static str = "search";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::ReadTree(self.root().into())])
    }

    fn call(self) -> Result<Output> {
        let context = self.context.unwrap_or(0);
        if context > MAX_CONTEXT {
            return Err(format!("`context` is at most {MAX_CONTEXT}; use `read` to see more").into());
        }
        let mut scan = Scan::new(Pattern::new(&self.pattern, self.ignore_case)?, context as usize);
        let walk = workspace::open_walk(self.root(), self.glob.as_deref().filter(|glob| !glob.is_empty()))?;
        let batches = std::iter::repeat_with(|| walk.next_files()).take_while(|batch| !batch.is_empty());
        for file in batches.flatten() {
            match &file.content {
                Some(bytes) => scan.whole_file(&file.path, bytes),
                None => scan.paged_file(&file.path, |offset| {
                    workspace::read(&file.path, offset, PAGE_BYTES).map_err(Error::from)
                }),
            }
            if scan.is_full() {
                break;
            }
        }
        let notes = walk.notes(!scan.has_hits());
        let mut text = scan.finish();
        text.extend(notes.iter().map(|note| format!("[not searched: {note}]\n")));
        if self.pattern.contains("REDACTED:") {
            text += "[a file holds a secret itself and not its marker, so search for the text beside it]\n";
        }
        Ok(Output::text(text))
    }
}
