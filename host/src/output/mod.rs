//! Decides what the model sees of an output.
//!
//! A transformer proposes which lines to keep. The host checks that plan, marks every cut, and shows
//! or counts every error line. Without a usable plan, it shortens the output itself.

mod fit;
mod plan;
mod render;
pub mod retrieve;
mod shape;
mod transform;

pub use plan::{Piece, verify};
pub use render::{Frame, Reader, render};
pub use shape::{Shaper, ShapingRequest, VERBATIM};

use crate::sandbox::Proposal;

impl From<Proposal> for Piece {
    fn from(proposal: Proposal) -> Self {
        match proposal {
            Proposal::Keep(range) => Self::Keep { first: range.first, last: range.last },
            Proposal::Say(text) => Self::Say(text),
        }
    }
}
