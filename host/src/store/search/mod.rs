//! The search index over past turns and digests.

mod dates;
mod hits;
pub(super) mod index;
mod key;
mod passages;
mod rank;
mod snippet;
mod terms;

pub use hits::{RecallHit, RecallQuery};
pub use passages::gist;
