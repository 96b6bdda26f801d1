//! `workspace`: files in single calls.

use std::io::{self, Read, Seek};

use cap_std::fs::FileType;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::cofferdam::plugin::workspace::{
    Entry, FileError, Host, HostWalk, Kind, LoadedFile, Metadata,
};
use crate::access::Use;
use crate::sandbox::State;
use crate::sandbox::files::{Fault, Files, Walk};

const MAX_READ: u32 = 16 << 20;
const BATCH_ENTRIES: usize = 512;
/// Small enough that a batch is still in the processor's cache when the guest scans it.
const BATCH_BYTES: usize = 128 << 10;

impl State {
    /// A breach ends the call; any other fault is the guest's to handle.
    fn attempt<T>(
        &mut self,
        verb: &str,
        path: &str,
        work: impl FnOnce(&Files) -> Result<T, Fault>,
    ) -> Result<Result<T, FileError>> {
        Ok(match work(&self.files) {
            Ok(value) => Ok(value),
            Err(Fault::Breach(breach)) => return Err(breach.into()),
            Err(Fault::Refused(refusal)) => Err(FileError::Refused(refusal.to_string())),
            Err(Fault::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                Err(FileError::NotFound(format!("`{path}` does not exist")))
            }
            Err(Fault::Io(error)) => Err(FileError::Failed(format!("cannot {verb} `{path}`: {error}"))),
        })
    }
}

fn kind(kind: FileType) -> Kind {
    if kind.is_file() {
        Kind::File
    } else if kind.is_dir() {
        Kind::Folder
    } else {
        Kind::Other
    }
}

impl Host for State {
    fn read(&mut self, path: String, offset: u64, length: u32) -> Result<Result<Vec<u8>, FileError>> {
        self.attempt("read", &path, |files| {
            let real = files.locate(None, &path, Use::Read, true)?;
            let mut file = files.open(&real)?;
            let length = u64::from(length.min(MAX_READ));
            let mut bytes = Vec::with_capacity(length.min(64 << 10) as usize);
            file.seek(io::SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut bytes)?;
            files.note_secrets(&bytes);
            Ok(bytes)
        })
    }

    fn write(&mut self, path: String, content: Vec<u8>) -> Result<Result<(), FileError>> {
        self.attempt("write", &path, |files| {
            let real = files.locate(None, &path, Use::Write, true)?;
            files.write(&real, &content)
        })
    }

    fn stat(&mut self, path: String) -> Result<Result<Metadata, FileError>> {
        self.attempt("read", &path, |files| {
            let real = files.locate(None, &path, Use::Read, true)?;
            let found = files.stat(&real)?;
            Ok(Metadata {
                kind: kind(found.file_type()),
                size: if found.is_file() { found.len() } else { 0 },
            })
        })
    }

    fn has_unseen_change(&mut self, path: String) -> Result<Result<bool, FileError>> {
        self.attempt("read", &path, |files| {
            let real = files.locate(None, &path, Use::Read, true)?;
            files.has_unseen_change(&real)
        })
    }

    fn unmask(&mut self, path: String, text: String) -> Result<Result<String, FileError>> {
        let redactor = self.call.services.as_ref().map(|services| services.redactor()).unwrap_or_default();
        self.attempt("read", &path, |files| {
            let real = files.locate(None, &path, Use::Read, true)?;
            files.unmask(&real, &text, &redactor)
        })
    }

    fn remove(&mut self, path: String) -> Result<Result<(), FileError>> {
        self.attempt("remove", &path, |files| {
            let real = files.locate(None, &path, Use::Write, false)?;
            files.remove(&real, None)
        })
    }

    fn rename(&mut self, source: String, target: String) -> Result<Result<(), FileError>> {
        self.attempt("rename", &source, |files| {
            let from = files.locate(None, &source, Use::Write, false)?;
            let to = files.locate(None, &target, Use::Write, false)?;
            files.rename(&from, &to)
        })
    }

    fn open_walk(&mut self, path: String, glob: Option<String>) -> Result<Result<Resource<Walk>, FileError>> {
        let walk = self.attempt("walk", &path, |files| {
            let real = files.locate(None, &path, Use::ReadTree, true)?;
            files.walk(&real, glob.as_deref())
        })?;
        match walk {
            Ok(walk) => Ok(Ok(self.table.push(walk)?)),
            Err(error) => Ok(Err(error)),
        }
    }
}

impl HostWalk for State {
    fn next(&mut self, walk: Resource<Walk>) -> Result<Vec<Entry>> {
        let (walk, workspace) = (self.table.get_mut(&walk)?, self.call.capability.workspace());
        let entries = std::iter::from_fn(|| walk.next(&self.files)).take(BATCH_ENTRIES);
        Ok(entries.map(|(path, found)| Entry { path: workspace.show(&path), kind: kind(found) }).collect())
    }

    fn next_files(&mut self, walk: Resource<Walk>) -> Result<Vec<LoadedFile>> {
        let (walk, workspace) = (self.table.get_mut(&walk)?, self.call.capability.workspace());
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_ENTRIES && bytes < BATCH_BYTES {
            let Some((path, found)) = walk.next(&self.files) else { break };
            if found.is_file() {
                let content = walk.load(&self.files, &path);
                bytes += content.as_ref().map_or(0, Vec::len);
                batch.push(LoadedFile { path: workspace.show(&path), content });
            }
        }
        Ok(batch)
    }

    fn notes(&mut self, walk: Resource<Walk>, all: bool) -> Result<Vec<String>> {
        Ok(self.table.get(&walk)?.skipped.notes(all, self.call.capability.workspace()))
    }

    fn drop(&mut self, walk: Resource<Walk>) -> Result<()> {
        self.release(walk)
    }
}
