//! Rebuilds the search index from the store and the digest files.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::digest::{self, Digest};
use super::{MemoryError, folder};
use crate::host::Host;

/// Builds the index anew from the messages and the digest files, and gives the number of entries.
/// A digest that an edit made invalid is reported after the rest is done.
pub fn rebuild_index(host: &Host) -> Result<u64, MemoryError> {
    let (store, redactor) = (host.store()?, host.secrets.redactor());
    let in_folder = LazyCell::new(|| digests_in(&folder::locate(host)));
    let mut faults = Vec::new();
    for (session, id, mut closing) in store.written_digests()? {
        let (Some(path), Some(stored)) = (&closing.path, &mut closing.digest) else { continue };
        let (found_path, body) = match digest::read(Path::new(path)) {
            // Once a file is removed, another chat's digest may take its name.
            Ok(Some(found)) if found.session.as_ref().is_none_or(|named| *named == id) => {
                (path.clone(), redactor.redact(&found.body))
            }
            Ok(_) => {
                // A chat that was closed several times has several digests.
                let moved = in_folder
                    .iter()
                    .filter(|(_, found)| found.session.as_ref() == Some(&id))
                    .map(|(file, found)| (file, redactor.redact(&found.body)))
                    .max_by_key(|(file, body)| {
                        (*body == stored.body, file.metadata().and_then(|about| about.modified()).ok())
                    });
                let Some((file, body)) = moved else { continue };
                (file.to_string_lossy().into_owned(), body)
            }
            Err(fault) => {
                faults.push(format!("`{path}`: {fault}"));
                continue;
            }
        };
        if body != stored.body || found_path != *path {
            stored.body = body;
            closing.path = Some(found_path);
            store.save_closing(session, &closing, None)?;
        }
    }
    let count = store.rebuild_passages()?;
    if faults.is_empty() { Ok(count) } else { Err(MemoryError::EditedDigests(faults)) }
}

/// The valid digests at any depth of a folder. Hidden folders, such as an editor's `.trash`, are left out.
fn digests_in(folder: &Path) -> Vec<(PathBuf, Digest)> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).hidden(true).build().flatten();
    entries
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .filter_map(|path| digest::read(&path).ok().flatten().map(|found| (path, found)))
        .collect()
}
