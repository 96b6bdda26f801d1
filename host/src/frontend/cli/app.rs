//! What every command shares: the global flags, and opening a `Host` from them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{logging, terminal};
use crate::host::{Host, Options};
use crate::system::{Home, NoticeSink};

pub struct App {
    pub json: bool,
    /// The workspace.
    pub folder: PathBuf,
    /// The folder that relative paths start from: that of `-C`, else the current one.
    pub current: PathBuf,
}

/// A mistake in how a command was written. It exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl App {
    pub fn new(json: bool, named: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = named {
            anyhow::ensure!(
                folder.is_dir(),
                UsageError(format!("-C: `{}` is not a folder", folder.display()))
            );
            return Ok(Self { json, current: folder.clone(), folder });
        }
        let current = std::env::current_dir().context("cannot find the current folder")?;
        // A repository of dotfiles must not make the whole home folder the workspace.
        let user_home = std::env::home_dir();
        let mut above = current.ancestors().take_while(|folder| Some(*folder) != user_home.as_deref());
        let folder = above.find(|folder| folder.join(".git").exists()).unwrap_or(&current).to_owned();
        Ok(Self { json, folder, current })
    }

    pub fn home(&self) -> Result<Home> {
        Ok(Home::locate(None, None)?)
    }

    pub fn host(&self) -> Result<Arc<Host>> {
        self.host_with(NoticeSink { show: Arc::new(terminal::note), reaches_user: true })
    }

    /// For a command whose stderr no person reads.
    pub fn host_with(&self, notices: NoticeSink) -> Result<Arc<Host>> {
        let host = Host::open(Options {
            progress: Arc::new(terminal::note),
            notices,
            ..Options::new(&self.folder)
        })?;
        logging::redact_with(&host.secrets);
        // The host is needed until the process exits, and dropping it would only delay the exit.
        std::mem::forget(host.clone());
        Ok(host)
    }
}

/// Says once that the workspace's own settings are being ignored.
pub fn note_untrusted(host: &Host) {
    if !host.project.trusted {
        terminal::note(
            "note: this workspace's cofferdam.toml or cofferdam.lock is not trusted, so it grants nothing; review it with `cofferdam trust`",
        );
    }
}

/// A token that Ctrl-C, SIGTERM or a hang-up cancels. A second signal ends the program at once.
pub fn interrupt() -> CancellationToken {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (token, Ok(mut signals)) = (token.clone(), signal(kind)) else { continue };
        tokio::spawn(async move {
            signals.recv().await;
            token.cancel();
            signals.recv().await;
            std::process::exit(128 + kind.as_raw_value());
        });
    }
    token
}
