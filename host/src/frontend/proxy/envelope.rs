//! Separates a tool's output from what its agent wrote around it, which is never changed.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::request::{span, string};

/// How Codex starts the lines before an output.
const CODEX_HEADERS: [&str; 4] = ["Chunk ID: ", "Exit code: ", "Wall time", "Script "];
const MAX_HEADER_BYTES: usize = 400;
/// Claude Code adds its own instructions after an output.
const REMINDER: &str = "<system-reminder>";

#[derive(Clone, Default)]
pub struct Envelope {
    before: String,
    after: String,
    /// The output is a string within JSON.
    is_quoted: bool,
    pub exit_code: Option<i32>,
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    output: &'a RawValue,
    exit_code: Option<i32>,
    #[serde(default)]
    metadata: Value,
}

impl Envelope {
    /// Gives the output too. A file that was read has only Claude Code's reminders around it.
    pub fn open(text: &str, is_command: bool) -> (Self, String) {
        if let Some(opened) = Self::open_json(text).filter(|_| is_command) {
            return opened;
        }
        let head = &text[..if is_command { text.floor_char_boundary(MAX_HEADER_BYTES) } else { 0 }];
        let start = if head.starts_with("Exit code ") {
            head.find('\n').map(|at| at + 1)
        } else {
            head.find("Output:\n")
                .filter(|_| CODEX_HEADERS.iter().any(|start| head.starts_with(start)))
                .map(|at| at + 8)
        };
        let (before, rest) = text.split_at(start.unwrap_or(0));
        let (output, after) = rest.split_at(rest.find(REMINDER).unwrap_or(rest.len()));
        let code = before
            .split("code")
            .nth(1)
            .and_then(|rest| rest.trim_start_matches(':').split_whitespace().next()?.parse().ok());
        (
            Self { before: before.into(), after: after.into(), is_quoted: false, exit_code: code },
            output.into(),
        )
    }

    /// Codex gives its scripts an object with the output in it, and they print that.
    fn open_json(text: &str) -> Option<(Self, String)> {
        let head = &text[..text.floor_char_boundary(MAX_HEADER_BYTES)];
        let start = if head.starts_with("{\"") { 0 } else { head.find("\n{\"chunk_id\"")? + 1 };
        let Fields { output, exit_code, metadata } = serde_json::from_str(&text[start..]).ok()?;
        let exit_code = exit_code.or(metadata["exit_code"].as_i64().map(|code| code as i32));
        if exit_code.is_none() && !text[start..].starts_with("{\"chunk_id\"") {
            // It is the command's own JSON, which happens to have an `output` field.
            return None;
        }
        let place = span(text, output.get());
        let envelope = Self {
            before: text[..place.start].into(),
            after: text[place.end..].into(),
            is_quoted: true,
            exit_code,
        };
        Some((envelope, string(output)?))
    }

    /// The result's text with `output` in it, as a JSON string.
    pub fn close(&self, output: &str) -> String {
        let quote = |text: &str| Value::from(text).to_string();
        let gap = if self.is_quoted || self.after.is_empty() || output.ends_with('\n') { "" } else { "\n" };
        quote(
            &[&self.before, &if self.is_quoted { quote(output) } else { output.into() }, gap, &self.after]
                .concat(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_taken_out_of_each_agent_s_envelope_and_put_back() {
        for (text, code) in [
            ("a \"b\"\n", None),
            ("Exit code 2\na \"b\"\n<system-reminder>Go on.</system-reminder>", Some(2)),
            (
                "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 101\nOutput:\na \"b\"\n",
                Some(101),
            ),
            (
                "Warning: truncated output\n\n{\"chunk_id\":\"1\",\"exit_code\":0,\"output\":\"a \\\"b\\\"\\n\"}",
                Some(0),
            ),
            ("{\"output\":\"a \\\"b\\\"\\n\",\"metadata\":{\"exit_code\":1}}", Some(1)),
        ] {
            let (envelope, output) = Envelope::open(text, true);
            assert_eq!((output.as_str(), envelope.exit_code), ("a \"b\"\n", code), "{text}");
            assert_eq!(serde_json::from_str::<String>(&envelope.close(&output)).unwrap(), text);
        }
    }
}
