//! The `edit` tool: replaces exact text, or says why it could not.

use cofferdam_sdk::{Claim, Output, Result, Tool, workspace};
use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::charset::{NAME_ENCODING, declared, decode, encode, is_legacy};
use crate::nearest::{nearest, unseen_differences};
use crate::replace::Source;
use crate::text::{Ending, is_binary, without_bom};
use crate::{LARGEST_READ, MARKER, unmasked};

const MAX_EDITS: usize = 200;
const LINES_NAMED: usize = 20;

/// Replace exact text in a file: `old` with `new`, or each of `edits`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    path: String,
    /// Text to find, without line numbers
    old: Option<String>,
    new: Option<String>,
    /// Replace every match
    #[serde(default)]
    all: bool,
    /// Made in order, all or none
    edits: Option<Vec<Change>>,
    /// Like shift_jis, if not UTF-8
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    old: String,
    new: String,
    #[serde(default)]
    all: bool,
}

impl Tool for Edit {
    const NAME: &'static str = "edit";

    fn claims(&self) -> Result<Vec<Claim>> {
        let count = self.edits.as_ref().map_or(0, Vec::len);
        match (&self.old, &self.new, count) {
            (_, _, count) if count > MAX_EDITS => Err(format!("`edits` holds {MAX_EDITS} at most").into()),
            (Some(_), Some(_), _) | (None, None, 1..) => Ok(vec![Claim::Write(self.path.clone())]),
            _ => Err("`edit` needs both `old` and `new`, or `edits`".into()),
        }
    }

    fn call(self) -> Result<Output> {
        let Self { path, old, new, all, edits, encoding } = self;
        // A model that fills in every argument leaves these two empty.
        let is_filler = |(old, new): &(String, String)| {
            old.is_empty() && new.is_empty() && edits.iter().flatten().next().is_some()
        };
        let first = old.zip(new).filter(|texts| !is_filler(texts)).map(|(old, new)| Change { old, new, all });
        let changes: Vec<_> = first.into_iter().chain(edits.unwrap_or_default()).collect();
        let mut file = workspace::read(&path, 0, LARGEST_READ)?;
        let (mut matches, count) = (Vec::new(), changes.len());
        for (index, Change { old, new, all: own }) in changes.into_iter().enumerate() {
            let change = Change { old: unmasked(&path, old)?, new: unmasked(&path, new)?, all: all || own };
            let which = if count > 1 { format!("in edit {} of {count}, ", index + 1) } else { String::new() };
            let applied = change.apply(&file, encoding.as_deref());
            let (edited, places) =
                applied.map_err(|cause| format!("`{path}` was not changed: {which}{cause}"))?;
            file = edited;
            matches.push(places);
        }
        workspace::write(&path, &file)?;
        Ok(Output::text(format!("Edited `{path}`: replaced {}", matches.join("; "))))
    }
}

impl Change {
    /// The edited file, and a description of the matches for the result.
    fn apply(&self, file: &[u8], label: Option<&str>) -> Result<(Vec<u8>, String), String> {
        if file.len() >= LARGEST_READ as usize {
            return Err(format!("`edit` takes files under {} MiB; use `shell`", LARGEST_READ >> 20));
        }
        match declared(file, label)? {
            Some(encoding) if encoding != UTF_8 => {
                let (edited, matches) = self.replace_in(decode(file, encoding)?.as_bytes(), false)?;
                Ok((encode(&String::from_utf8_lossy(&edited), encoding)?, matches))
            }
            _ => self.replace_in(file, without_bom(file).len() == file.len() && is_legacy(file)),
        }
    }

    /// `is_legacy` says that the file is in an encoding of which only the ASCII part is known.
    fn replace_in(&self, file: &[u8], is_legacy: bool) -> Result<(Vec<u8>, String), String> {
        if is_binary(file) {
            return Err("it is a binary file".into());
        }
        if is_legacy && !(self.old.is_ascii() && self.new.is_ascii()) {
            return Err(format!("it is not UTF-8, so only ASCII can be edited in it; {NAME_ENCODING}"));
        }
        let old = Ending::Lf.apply(&self.old);
        if old.is_empty() {
            return Err("`old` is empty; give the text to replace, or use `write`".into());
        }
        let source = Source::new(file);
        let mut starts = source.find(&old);
        if starts.is_empty() {
            return Err(no_match(&source, &old));
        }
        if self.old == self.new {
            return Err("`old` and `new` are the same".into());
        }
        if !self.all && starts.len() == 1 {
            let overlapping = source.find_after(&old, starts[0]);
            starts.extend(overlapping);
        }
        // In Shift JIS, GBK and Big5, a character's second byte can be that of a digit, a letter or `\`.
        let may_split = |&&start: &&usize| {
            start > 0 && !source.plain[start - 1].is_ascii() && source.plain[start] >= b'0'
        };
        if let Some(&start) = starts.iter().find(may_split).filter(|_| is_legacy) {
            let line = source.line_number(start);
            return Err(format!(
                "it is not UTF-8, and the match on line {line} may be half of a character; {NAME_ENCODING}"
            ));
        }
        let matches = describe(&source, &starts);
        if !self.all && starts.len() > 1 {
            return Err(format!("`old` has {matches}; add nearby text to pick one, or set `all` to true"));
        }
        let only_changes_endings = old == Ending::Lf.apply(&self.new);
        match source.replace(&starts, old.len(), &self.new, only_changes_endings) {
            edited if edited == file => Err("it has those line endings already".into()),
            edited => Ok((edited, matches)),
        }
    }
}

fn describe(source: &Source, starts: &[usize]) -> String {
    let mut lines: Vec<_> = starts.iter().map(|&start| source.line_number(start)).collect();
    lines.dedup();
    let named: Vec<_> = lines.iter().take(LINES_NAMED).map(usize::to_string).collect();
    format!(
        "{} {}, on {} {}{}",
        starts.len(),
        if starts.len() == 1 { "match" } else { "matches" },
        if lines.len() == 1 { "line" } else { "lines" },
        named.join(", "),
        if lines.len() > LINES_NAMED { " and more" } else { "" },
    )
}

fn no_match(source: &Source, old: &str) -> String {
    let cause = if old.contains(MARKER) {
        "`old` holds a redaction marker that stands for no secret of this file"
    } else {
        "`old` was not found"
    };
    match nearest(&source.plain, old) {
        Some(lines) => format!("{cause}. The nearest text is:\n{lines}{}", unseen_differences(&lines, old)),
        None => format!("{cause}; `read` the file and copy the text exactly"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(file: &[u8], old: &str, all: bool) -> Result<(Vec<u8>, String), String> {
        Change { old: old.into(), new: "y".into(), all }.apply(file, None)
    }

    #[test]
    fn several_matches_need_all() {
        assert!(edit(b"x\n-\nx\n", "x", false).unwrap_err().contains("2 matches, on lines 1, 3"));
        assert_eq!(edit(b"x\n-\nx\n", "x", true).unwrap().0, b"y\n-\ny\n");
    }

    #[test]
    fn overlapping_matches_are_ambiguous() {
        assert!(edit(b"x\nx\nx\n", "x\nx", false).unwrap_err().contains("lines 1, 2"));
    }

    #[test]
    fn text_that_the_model_never_saw_is_explained() {
        assert!(edit(b"key=real", "key=[REDACTED:key]", false).unwrap_err().contains("redaction marker"));
        assert!(edit(b"caf\xE9", "caf\u{FFFD}", false).unwrap_err().contains("not UTF-8"));
    }
}
