//! The state of an original's file: opened on first use, written, and committed once. An I/O error is
//! remembered and returned by `commit`.

use std::{io, mem};

use super::{OpenSpill, Spill};
use crate::secrets::Redacted;

pub(super) enum Storage {
    Unopened(OpenSpill),
    Open(Box<dyn Spill>),
    Stored(String),
    Failed(io::ErrorKind, String),
}

impl Storage {
    pub fn append(&mut self, text: &Redacted) {
        self.advance(|mut spill| spill.append(text).map(|()| Storage::Open(spill)));
    }

    pub fn sync(&mut self) {
        self.advance(|mut spill| spill.sync().map(|()| Storage::Open(spill)));
    }

    /// Gives the same handle, or the same error, each time.
    pub fn commit(&mut self) -> io::Result<String> {
        self.advance(|spill| spill.commit().map(Storage::Stored));
        match self {
            Storage::Stored(handle) => Ok(handle.clone()),
            Storage::Failed(kind, cause) => Err(io::Error::new(*kind, cause.clone())),
            Storage::Unopened(_) | Storage::Open(_) => Err(io::Error::other("the output was not committed")),
        }
    }

    fn advance(&mut self, step: impl FnOnce(Box<dyn Spill>) -> io::Result<Storage>) {
        let next = match mem::replace(self, Storage::Failed(io::ErrorKind::Other, String::new())) {
            Storage::Unopened(open) => open().and_then(step),
            Storage::Open(spill) => step(spill),
            settled => Ok(settled),
        };
        *self = next.unwrap_or_else(|error| Storage::Failed(error.kind(), error.to_string()));
    }
}
