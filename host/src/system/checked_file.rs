//! Cache files that hold one value and its checksum. A damaged file reads as missing.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{FileError, file_error, write_atomically};

/// `None` when the file is missing, is damaged, or starts with another header.
pub fn read_checked<T: DeserializeOwned>(path: &Path, header: &[u8]) -> Option<T> {
    let bytes = std::fs::read(path).ok()?;
    let (body, checksum) = bytes.split_last_chunk()?;
    postcard::from_bytes(
        body.strip_prefix(header).filter(|_| crc32fast::hash(body).to_le_bytes() == *checksum)?,
    )
    .ok()
}

/// Without `is_durable`, a crash can leave the file damaged.
pub fn write_checked(
    path: &Path,
    header: &[u8],
    value: &impl Serialize,
    is_durable: bool,
) -> Result<(), FileError> {
    let mut bytes = postcard::to_extend(value, header.to_vec())
        .map_err(io::Error::other)
        .map_err(file_error("write", path))?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    if is_durable {
        write_atomically(path, &bytes)
    } else {
        std::fs::write(path, bytes).map_err(file_error("write", path))
    }
}
