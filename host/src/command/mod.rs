//! Runs shell commands confined by the operating system, and ends every process that they start.
//!
//! At a session's first command the host starts a *keeper* (this same executable), which makes the namespaces that
//! the commands share. For each command the keeper forks a *reaper*, which sets up the command's own mounts, starts
//! the shell, and kills whatever is left when the shell exits, the host asks, or the host dies.

mod autorun;
mod background;
mod caches;
mod channel;
mod credentials;
mod descendants;
mod environment;
mod git_settings;
mod hints;
mod inspector;
mod job;
mod keeper;
mod keeper_link;
mod keepers;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod reach;
mod reaper;
mod running;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod secret_files;
mod server;
mod session;
mod support;
mod survey;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use autorun::Held;
pub use background::Background;
pub use caches::remove_old_layers;
pub use credentials::credential_paths;
pub use keeper::{KEEPER_JOB, keep};
pub use network::Gate;
pub use server::{ConfinedServer, ServerJob, ServerStart};
pub use session::Commands;
pub use support::{Support, without_namespaces};

use crate::access::rules::DeniedPaths;
use crate::access::{HostPattern, Workspace};
use crate::system::FileError;

/// The folder in cofferdam's home that has one folder for each workspace, with its layers over package caches.
pub const HOME_FOLDER: &str = "commands";
/// Linux refuses a longer argument.
const MAX_LINE: usize = 128 * 1024 - 1;

/// What commands may reach beyond the defaults. Relative paths start at the workspace.
pub struct Policy {
    /// Where commands start, and what they may change.
    pub workspace: Arc<Workspace>,
    /// The workspace's folder in [`HOME_FOLDER`].
    pub folder: PathBuf,
    /// More paths that commands may change.
    pub writable: Vec<PathBuf>,
    /// More paths that commands may neither read nor change. These win over `writable`.
    pub unreadable: Vec<PathBuf>,
    /// More such paths in the workspace.
    pub denied: DeniedPaths,
    /// The patterns that `workspace` protects from reading and from writing, to tell when they change.
    pub patterns: [Vec<String>; 2],
    /// Names of variables to pass on whatever they hold.
    pub env: Vec<String>,
    /// Names of more variables to withhold.
    pub secret_env: Vec<String>,
    pub processes: u32,
    pub tmp_mb: u32,
}

/// How a command ended.
pub struct Ended {
    /// `None` when the command was stopped; 128 plus the number when a signal ended it.
    pub exit_code: Option<i32>,
    /// Hints and warnings in the host's own words, to show after the output.
    pub notes: Vec<String>,
    /// Each host that the proxy refused, with the reason.
    pub refused_hosts: Vec<(HostPattern, String)>,
    /// The autorun files that it wrote. Nobody has been told of them yet.
    pub held: Vec<Held>,
}

/// Why a command could not be run to its end.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The line cannot be an argument of the shell.
    #[error(
        "the command holds a NUL byte or is longer than {MAX_LINE} bytes: \
         write it to a script and run that"
    )]
    BadLine,
    #[error(
        "cannot run the command: the workspace lies in a folder that commands may not read; move it, or change config.toml"
    )]
    UnreadableWorkspace,
    #[error(transparent)]
    File(#[from] FileError),
    /// Starting the keeper, or talking to it, failed.
    #[error("cannot run the command: {0} (see `cofferdam doctor`)")]
    Io(#[from] io::Error),
    /// The reaper could not confine, start or follow the shell.
    #[error("cannot run the command: {0}")]
    Reaper(String),
    #[error("the process that watched the command was killed: check whether the command is still running")]
    Unwatched,
    #[error("{0} background commands are running, which is the most; stop one with `process`")]
    TooManyInBackground(usize),
    #[error("the command does not take the input: it has ended, its input is closed, or it is not reading")]
    InputNotTaken,
}
