//! The `list` tool: the paths below a folder.

use cofferdam_sdk::workspace::{self, Entry, Kind};
use cofferdam_sdk::{Claim, Output, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_SHOWN: usize = 2000;
const MAX_WALKED: usize = 100_000;

/// List files and folders, recursively, less what git ignores unless `path` names it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    path: Option<String>,
    /// Like *.rs
    glob: Option<String>,
}

impl List {
    fn root(&self) -> &str {
        self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".")
    }
}

impl Tool for List {
    const NAME: &'static str = "list";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::ReadTree(self.root().into())])
    }

    fn call(self) -> Result<Output> {
        let glob = self.glob.as_deref().filter(|glob| !glob.is_empty());
        let walk = workspace::open_walk(self.root(), glob)?;
        let mut entries = Vec::new();
        while entries.len() < MAX_WALKED {
            let batch = walk.next();
            if batch.is_empty() {
                break;
            }
            entries.extend(batch);
        }
        let mut text = match glob {
            Some(glob) if entries.is_empty() => format!("No files in `{}` match `{glob}`", self.root()),
            None if entries.is_empty() => format!("No files in `{}`", self.root()),
            _ => render(&entries, MAX_SHOWN),
        };
        for note in walk.notes(entries.is_empty()) {
            text += &format!("{}[not listed: {note}]\n", if text.ends_with('\n') { "" } else { "\n" });
        }
        Ok(Output::text(text))
    }
}

/// Over the cap, the deepest entries go, so that one big folder cannot hide its neighbours.
fn render(entries: &[Entry], cap: usize) -> String {
    let mut shown: Vec<_> =
        entries.iter().enumerate().map(|(index, entry)| (entry.path.matches('/').count(), index)).collect();
    shown.sort_unstable();
    shown.truncate(cap);
    shown.sort_unstable_by_key(|&(_, index)| index);
    let mut text = String::new();
    for (_, index) in shown {
        let entry = &entries[index];
        text += &entry.path.replace('\n', "\\n");
        text += if matches!(entry.kind, Kind::Folder) { "/\n" } else { "\n" };
    }
    if entries.len() > cap {
        let (total, more) = (entries.len(), if entries.len() >= MAX_WALKED { " or more" } else { "" });
        text +=
            &format!("[showing the {cap} shallowest of {total}{more} entries; narrow `path` or `glob`]\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cap_drops_the_deepest_entries_and_says_so() {
        let entries = [("a", Kind::Folder), ("a/1", Kind::File), ("a/2", Kind::File), ("z", Kind::File)]
            .map(|(path, kind)| Entry { path: path.into(), kind });
        assert_eq!(render(&entries, 4), "a/\na/1\na/2\nz\n");
        assert!(render(&entries, 3).starts_with("a/\na/1\nz\n[showing the 3 shallowest of 4 entries"));
    }
}
