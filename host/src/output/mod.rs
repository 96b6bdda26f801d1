//! Shapes an output: shortens it to the text that the model sees.
//!
//! The full text is the *original* (see the `spool` module). A *transformer* is a plugin that proposes a
//! *plan*: which lines to keep and, with the `rewrite` grant, what to "say" in its own words. The host checks
//! the plan, marks every cut, and shows or counts every critical (error) line. Without a usable plan, the
//! host shortens the output itself. The *budget* is the size limit of the result, in bytes. A *section* is the
//! part of an output that one command of a chain printed.

mod candidates;
mod chain;
mod comparison;
mod fit;
mod plan;
mod render;
pub mod retrieve;
mod sections;
mod shape;
mod transform;

pub use comparison::{Compared, Comparison, Findings};
pub use plan::{Piece, verify};
#[cfg(feature = "fuzzing")]
pub use render::look_alike;
pub use render::{Frame, LEGEND, Reader, render};
pub use sections::{FileText, file_text};
pub use shape::{ASKED_FOR, CommandRun, Shaper, ShapingRequest, TRIAL_HANDLE, VERBATIM, can_be_transformed};

use crate::sandbox::Proposal;

impl From<Proposal> for Piece {
    fn from(proposal: Proposal) -> Self {
        match proposal {
            Proposal::Keep(range) => Self::Keep { first: range.first, last: range.last },
            Proposal::Say(text) => Self::Say(text),
        }
    }
}
