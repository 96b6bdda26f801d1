//! The custom sections in which a WebAssembly file carries what is not code.

use std::ops::Range;

use wasm_encoder::{CustomSection, Section};
use wasmparser::{BinaryReader, BinaryReaderError};

const HEADER_BYTES: usize = 8;

/// Where all of a section is, and its data.
type Found<'a> = (Range<usize>, &'a [u8]);

/// Each top-level custom section of this name.
fn sections<'a>(file: &'a [u8], name: &str) -> Result<Vec<Found<'a>>, BinaryReaderError> {
    let (mut reader, mut found) = (BinaryReader::new(file, 0), Vec::new());
    reader.read_bytes(HEADER_BYTES)?;
    while !reader.eof() {
        let (start, id) = (reader.current_position(), reader.read_u8()?);
        let mut body = reader.read_reader()?;
        if id == 0 && body.read_unlimited_string()? == name {
            found.push((start..reader.current_position(), body.read_bytes(body.bytes_remaining())?));
        }
    }
    Ok(found)
}

/// The file with this section at its end, and no other of that name.
pub fn with_section(file: &[u8], name: &str, data: &[u8]) -> Result<Vec<u8>, BinaryReaderError> {
    let mut changed = file.to_vec();
    for (place, _) in sections(file, name)?.into_iter().rev() {
        changed.drain(place);
    }
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut changed);
    Ok(changed)
}
