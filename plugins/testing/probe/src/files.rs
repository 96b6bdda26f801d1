//! Steps that use the `workspace` interface.

use cofferdam_sdk::workspace::{self, FileError, Kind};
use cofferdam_sdk::{Error, Result};

use crate::{done, lossy};

pub fn step(step: &[&str]) -> Option<Result<String>> {
    let outcome = match *step {
        ["read", path] => read(path).map(|bytes| lossy(&bytes)),
        ["write", path, text] => workspace::write(path, text.as_bytes()).map(done),
        ["append", path, text] => append(path, text).map(done),
        ["copy", source, target] => read(source).and_then(|bytes| workspace::write(target, &bytes)).map(done),
        ["stat", path] => workspace::stat(path).map(|found| format!("{} {}", name(found.kind), found.size)),
        ["remove", path] => workspace::remove(path).map(done),
        ["rename", source, target] => workspace::rename(source, target).map(done),
        ["walk", path] => walk(path, None),
        ["walk", path, glob] => walk(path, Some(glob)),
        ["walk-files", path] => walk_files(path),
        _ => return None,
    };
    Some(outcome.map_err(Error::from))
}

fn read(path: &str) -> Result<Vec<u8>, FileError> {
    workspace::read(path, 0, 16 << 20)
}

/// Reads and then writes, so that two calls which overlap lose an update.
fn append(path: &str, text: &str) -> Result<(), FileError> {
    let mut bytes = match read(path) {
        Err(FileError::NotFound(_)) => Vec::new(),
        other => other?,
    };
    bytes.extend_from_slice(text.as_bytes());
    workspace::write(path, &bytes)
}

fn walk(path: &str, glob: Option<&str>) -> Result<String, FileError> {
    let walk = workspace::open_walk(path, glob)?;
    Ok(drain(|| walk.next(), |entry| entry.path))
}

fn walk_files(path: &str) -> Result<String, FileError> {
    let walk = workspace::open_walk(path, None)?;
    Ok(drain(
        || walk.next_files(),
        |file| format!("{}={}", file.path, lossy(&file.content.unwrap_or_default())),
    ))
}

fn drain<T>(next: impl FnMut() -> Vec<T>, show: impl FnMut(T) -> String) -> String {
    let batches = std::iter::repeat_with(next).take_while(|batch| !batch.is_empty());
    batches.flatten().map(show).collect::<Vec<_>>().join(" ")
}

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Folder => "folder",
        Kind::Other => "other",
    }
}
