//! Steps that use `wasi:filesystem`, from the first preopened folder. An error is the code's name.

use cofferdam_sdk::Result;
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
    filesystem_error_code,
};
use wasip2::io::streams::{OutputStream, StreamError};

use crate::{done, lossy};

const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;
/// A time far from now, so that a test can see whether it was set.
const LONG_AGO: NewTimestamp =
    NewTimestamp::Timestamp(wasip2::clocks::wall_clock::Datetime { seconds: 1_000_000_000, nanoseconds: 0 });

pub fn step(step: &[&str]) -> Option<Result<String>> {
    if !step.first()?.starts_with("wasi-") {
        return None;
    }
    let Some((root, _)) = get_directories().into_iter().next() else {
        return Some(Err("no folder is preopened".into()));
    };
    let reading = |path: &str| root.open_at(FOLLOW, path, OpenFlags::empty(), DescriptorFlags::READ);
    let writing = |path: &str, flags: OpenFlags| {
        root.open_at(FOLLOW, path, OpenFlags::CREATE | flags, DescriptorFlags::WRITE)
    };
    let outcome = match *step {
        ["wasi-read", path] => reading(path).and_then(read),
        ["wasi-write", path, text] => {
            writing(path, OpenFlags::TRUNCATE).and_then(|file| send(file.write_via_stream(0)?, text))
        }
        ["wasi-append", path, text] => {
            writing(path, OpenFlags::empty()).and_then(|file| send(file.append_via_stream()?, text))
        }
        ["wasi-stat", path] => {
            root.stat_at(FOLLOW, path).map(|found| format!("{} {}", name(found.type_), found.size))
        }
        ["wasi-list", path] => {
            root.open_at(FOLLOW, path, OpenFlags::DIRECTORY, DescriptorFlags::READ).and_then(list)
        }
        ["wasi-mkdir", path] => root.create_directory_at(path).map(done),
        ["wasi-rmdir", path] => root.remove_directory_at(path).map(done),
        ["wasi-unlink", path] => root.unlink_file_at(path).map(done),
        ["wasi-rename", source, target] => root.rename_at(source, &root, target).map(done),
        ["wasi-link", source, link] => root.link_at(PathFlags::empty(), source, &root, link).map(done),
        ["wasi-symlink", source, link] => root.symlink_at(source, link).map(done),
        ["wasi-readlink", path] => root.readlink_at(path),
        ["wasi-hash", path] => root.metadata_hash_at(FOLLOW, path).map(|hash| format!("{:x}", hash.lower)),
        ["wasi-touch", path] => root.set_times_at(FOLLOW, path, LONG_AGO, LONG_AGO).map(done),
        ["wasi-truncate-readonly", path] => reading(path).and_then(|file| file.set_size(0)).map(done),
        ["wasi-touch-readonly", path] => {
            reading(path).and_then(|file| file.set_times(LONG_AGO, LONG_AGO)).map(done)
        }
        ["wasi-write-readonly", path] => reading(path).and_then(|file| write_any_way(&file, "overwritten")),
        ["wasi-handles", path] => loop {
            match reading(path) {
                Ok(file) => std::mem::forget(file),
                Err(code) => break Err(code),
            }
        },
        _ => return None,
    };
    Some(outcome.map_err(|code| code.name().into()))
}

fn read(file: Descriptor) -> Result<String, ErrorCode> {
    let stream = file.read_via_stream(0)?;
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(1 << 16) {
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(lossy(&bytes)),
            Err(error) => return Err(code_of(error)),
        }
    }
}

fn send(stream: OutputStream, text: &str) -> Result<String, ErrorCode> {
    text.as_bytes()
        .chunks(4096)
        .try_for_each(|chunk| stream.blocking_write_and_flush(chunk))
        .map(done)
        .map_err(code_of)
}

/// Succeeds when any of the three ways to write does.
fn write_any_way(file: &Descriptor, text: &str) -> Result<String, ErrorCode> {
    file.write(text.as_bytes(), 0)
        .map(done)
        .or_else(|_| send(file.write_via_stream(0)?, text))
        .or_else(|_| send(file.append_via_stream()?, text))
}

fn list(folder: Descriptor) -> Result<String, ErrorCode> {
    let entries = folder.read_directory()?;
    let mut names = Vec::new();
    while let Some(entry) = entries.read_directory_entry()? {
        names.push(entry.name);
    }
    names.sort();
    Ok(names.join(" "))
}

fn code_of(error: StreamError) -> ErrorCode {
    match error {
        StreamError::LastOperationFailed(error) => filesystem_error_code(&error).unwrap_or(ErrorCode::Io),
        StreamError::Closed => ErrorCode::Pipe,
    }
}

fn name(kind: DescriptorType) -> &'static str {
    match kind {
        DescriptorType::RegularFile => "file",
        DescriptorType::Directory => "folder",
        _ => "other",
    }
}
