//! Reads the files to import, and the parts of JSON that all their formats share.

use std::io;
use std::path::Path;

use serde_json::Value;

use crate::memory::MemoryError;
use crate::system::{self, Text, json, read_text, time};

/// An import is checked whole before anything is stored, so it has to fit in memory.
const MAX_BYTES: u64 = 1 << 30;

/// The text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Text, MemoryError> {
    let read = if path == Path::new("-") {
        read_text(io::stdin(), MAX_BYTES)
    } else if path.extension().is_some_and(|end| end == "zst") {
        let decoder = |file| {
            ruzstd::decoding::StreamingDecoder::new(io::BufReader::new(file)).map_err(io::Error::other)
        };
        std::fs::File::open(path).and_then(decoder).and_then(|input| read_text(input, MAX_BYTES))
    } else {
        Text::open(path, MAX_BYTES)
    };
    read.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => MemoryError::Unusable {
            path: path.into(),
            problem: "is over 1 GiB; split it and import the parts",
        },
        _ => system::file_error("read", path)(cause).into(),
    })
}

/// Each line that is not blank, with its number. Any line of joined files may have a byte order mark.
pub fn records(text: &Text) -> impl Iterator<Item = (usize, Result<Value, String>)> {
    let lines = text.content.lines().map(|line| line.trim_start_matches('\u{feff}').trim_ascii());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(|(number, line)| {
        let undecodable = || Err("it is not UTF-8; save the file as UTF-8".into());
        (number, if text.is_decoded(number) { parse(line) } else { undecodable() })
    })
}

fn parse(line: &str) -> Result<Value, String> {
    serde_json::from_str(&crate::system::json::with_whole_characters(line)).map_err(|cause| {
        let (whole, column) = (cause.to_string(), cause.column());
        let fault = whole.rsplit_once(" at line ").map_or(whole.as_str(), |(fault, _)| fault);
        format!("it is not JSON ({fault}, at column {column}); write one object a line")
    })
}

/// A string, or the text of a list of parts such as `{"type": "text", "text": "…"}`.
pub fn text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            parts.iter().map(text).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
        }
        Value::Object(part) => part.get("text").map(text).unwrap_or_default(),
        Value::Number(_) | Value::Bool(_) => content.to_string(),
    }
}

/// A time that may be absent.
pub fn optional_time(value: &Value) -> Result<Option<i64>, String> {
    let written = json::plain(value);
    if value.is_null() || written.trim().is_empty() { Ok(None) } else { time::parse(&written).map(Some) }
}
