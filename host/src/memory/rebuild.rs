//! Rebuilds the search index from the store and the digest files.

use std::path::Path;

use super::{MemoryError, digest};
use crate::host::Host;

/// Builds the index anew from the messages and the digest files, and gives the number of entries.
/// A digest that an edit made invalid is reported after the rest is done.
pub fn rebuild_index(host: &Host) -> Result<u64, MemoryError> {
    let (store, redactor) = (host.store()?, host.secrets.redactor());
    let mut faults = Vec::new();
    for (session, id, mut closing) in store.written_digests()? {
        let (Some(path), Some(stored)) = (&closing.path, &mut closing.digest) else { continue };
        match digest::read(Path::new(path)) {
            // Once a file is removed, another chat's digest may take its name.
            Ok(Some(found)) if found.session.as_ref().is_none_or(|named| *named == id) => {
                let body = redactor.redact(&found.body);
                if body != stored.body {
                    stored.body = body;
                    store.save_closing(session, &closing, None)?;
                }
            }
            Ok(_) => {}
            Err(fault) => faults.push(format!("`{path}`: {fault}")),
        }
    }
    let count = store.rebuild_passages()?;
    if faults.is_empty() { Ok(count) } else { Err(MemoryError::EditedDigests(faults)) }
}
