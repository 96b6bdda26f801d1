//! What becomes of a tool's output: clean, redact, store, transform, verify, fit.
//!
//! A transformer proposes and the host checks, so that compression can neither lie nor lose.

mod clean;
mod critical;
mod fit;
mod plan;
mod render;
pub mod retrieve;
mod shape;
mod spool;
mod transform;

use std::io;

pub use critical::Critical;
pub use plan::{Piece, verify};
pub use render::{Frame, Reader, render};
pub use shape::{Job, Shaper};
pub use spool::{Original, Spill, Spool, SpoolSetup};

use crate::redact::Redacted;
use crate::sandbox::{Held, Proposal, Sink};
use crate::store::NewArtifact;

impl Spill for NewArtifact {
    fn append(&mut self, text: &Redacted) -> io::Result<()> {
        NewArtifact::append(self, text)
    }

    fn sync(&mut self) -> io::Result<()> {
        NewArtifact::sync(self)
    }

    fn commit(self: Box<Self>) -> io::Result<String> {
        NewArtifact::commit(*self).map_err(io::Error::other)
    }
}

impl Sink for Spool {
    fn push(&mut self, bytes: &[u8]) {
        Spool::push(self, bytes);
    }

    fn finish(self: Box<Self>) -> Box<dyn Held> {
        Box::new(Spool::finish(*self))
    }
}

impl Held for Original {
    fn size(&self) -> u64 {
        self.bytes()
    }

    fn start(&self) -> &str {
        self.window()
    }
}

impl From<Proposal> for Piece {
    fn from(proposal: Proposal) -> Self {
        match proposal {
            Proposal::Keep(range) => Self::Keep { first: range.first, last: range.last },
            Proposal::Say(text) => Self::Say(text),
        }
    }
}
