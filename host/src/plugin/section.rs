//! The custom sections in which a WebAssembly file carries what is not code.

use std::ops::Range;

use wasm_encoder::{CustomSection, Section};
use wasmparser::{BinaryReader, BinaryReaderError};

const HEADER_BYTES: usize = 8;

/// The byte range of each top-level custom section of this name, with its header.
fn custom_sections(file: &[u8], name: &str) -> Result<Vec<Range<usize>>, BinaryReaderError> {
    let (mut reader, mut found) = (BinaryReader::new(file, 0), Vec::new());
    reader.read_bytes(HEADER_BYTES)?;
    while !reader.eof() {
        let (start, id) = (reader.current_position(), reader.read_u8()?);
        let mut body = reader.read_reader()?;
        if id == 0 && body.read_unlimited_string()? == name {
            found.push(start..reader.current_position());
        }
    }
    Ok(found)
}

/// The file with this section at its end, and no other of that name.
pub fn with_section(file: &[u8], name: &str, data: &[u8]) -> Result<Vec<u8>, BinaryReaderError> {
    let mut changed = Vec::with_capacity(file.len() + data.len());
    let mut copied_to = 0;
    for section in custom_sections(file, name)? {
        changed.extend_from_slice(&file[copied_to..section.start]);
        copied_to = section.end;
    }
    changed.extend_from_slice(&file[copied_to..]);
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut changed);
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_earlier_section_of_the_name_is_removed_and_the_others_stay() {
        let module = |names: &[&str]| {
            let mut file = b"\0asm\x01\0\0\0".to_vec();
            for &name in names {
                CustomSection { name: name.into(), data: name.as_bytes().into() }.append_to(&mut file);
            }
            file
        };
        let changed = with_section(&module(&["a", "b", "a", "a", "c"]), "a", b"a").unwrap();
        assert_eq!(changed, module(&["b", "c", "a"]));
    }
}
