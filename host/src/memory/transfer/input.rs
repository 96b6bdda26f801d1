//! Reads the files to import, and the parts of JSON that all their formats share.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use crate::home;
use crate::memory::{MemoryError, time};

/// An import is checked whole before anything is stored, so it has to fit in memory.
const MAX_BYTES: u64 = 1 << 30;

/// The bytes of a file, or of standard input for `-`. UTF-16, which
/// PowerShell writes, becomes UTF-8.
pub fn read(path: &Path) -> Result<Vec<u8>, MemoryError> {
    let unusable = |problem| MemoryError::Unusable { path: path.into(), problem };
    let too_large = || unusable("is over 1 GiB; split it and import the parts");
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
    };
    if read.map_err(home::at("read", path))? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let unit: fn([u8; 2]) -> u16 = match bytes.get(..2) {
        Some([0xff, 0xfe]) => u16::from_le_bytes,
        Some([0xfe, 0xff]) => u16::from_be_bytes,
        _ => return Ok(bytes),
    };
    let units: Vec<u16> = bytes[2..].as_chunks::<2>().0.iter().copied().map(unit).collect();
    String::from_utf16(&units)
        .map(String::into_bytes)
        .map_err(|_| unusable("is not valid UTF-16; save it as UTF-8"))
}

/// Each line that is not blank, with its number. Any line of joined files may have a byte order mark.
pub fn records(bytes: &[u8]) -> impl Iterator<Item = (usize, Result<Value, String>)> {
    let lines = bytes.split(|byte| *byte == b'\n');
    let lines = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(|(number, line)| (number, parse(line)))
}

fn parse(line: &[u8]) -> Result<Value, String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
    serde_json::from_str(line).map_err(|cause| {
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
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if value.is_null() || written.trim().is_empty() { Ok(None) } else { time::parse(&written).map(Some) }
}
