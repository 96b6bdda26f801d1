//! Getting plugins in and out: fetch, verify, propose, and commit in one atomic step.
//!
//! Nothing is written before [`Installer::commit`], and that stores the bytes before it names them,
//! so a failure or a kill leaves the old install as it was.

mod consent;
mod download;
mod error;
mod index;
mod package;
mod policy;
mod proposal;
mod publish;
mod record;
mod registry;
mod signature;
mod source;
mod sync;

pub use consent::{Consent, explain, plain, warnings};
pub use error::InstallError;
pub use index::Listed;
#[cfg(feature = "fuzzing")]
pub use policy::parse as parse_policy;
pub use proposal::{Proposal, Request};
pub use signature::SigningKey;

use super::Plugins;
use crate::config::{Config, Project};
use crate::system::Home;

/// How far a transfer has come. [`Plugins`] reports compiling itself.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Downloading {
        bytes: u64,
        total: Option<u64>,
    },
    Downloaded,
    /// A package manager is at work.
    Fetching,
    Uploading,
}

/// What the operations on the installed set work with.
pub struct Installer<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub project: &'a Project,
    /// The workspace's folder.
    pub root: &'a std::path::Path,
    pub plugins: &'a Plugins,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}
