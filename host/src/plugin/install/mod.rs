//! Getting plugins in and out: fetch, verify, propose, and commit in one atomic step.
//!
//! Nothing is written before [`Installer::commit`], and that stores the bytes before it names them,
//! so a failure or a kill leaves the old install as it was.

mod consent;
mod download;
mod error;
mod policy;
mod proposal;
mod publish;
mod record;
mod registry;
mod signature;
mod source;
mod sync;

use std::sync::Arc;

pub use consent::{Consent, explain, plain, warnings};
pub use error::InstallError;
pub use proposal::{Proposal, Request};
pub use signature::SigningKey;

use super::Plugins;
use crate::config::{Config, Project};
use crate::home::Home;
use crate::sandbox::Sandbox;

/// A slow step that is under way.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Downloading { bytes: u64, total: Option<u64> },
    Compiling,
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
    pub sandbox: &'a Arc<Sandbox>,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", crate::home::sha256(bytes))
}
