//! What every command shares: the global flags, and opening a `Host` from them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{logging, terminal};
use crate::host::{Host, Options};
use crate::system::{Home, NoticeSink, locked, wait};

pub struct App {
    pub json: bool,
    /// The workspace.
    pub folder: PathBuf,
    /// The folder that relative paths start from: that of `-C`, else the current one.
    pub current: PathBuf,
    hosts: Mutex<Vec<Arc<Host>>>,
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
            let folder = std::path::absolute(folder)?;
            return Ok(Self { json, current: folder.clone(), folder, hosts: Mutex::default() });
        }
        let current = std::env::current_dir().context("cannot find the current folder")?;
        // A repository of dotfiles must not make the whole home folder the workspace.
        let user_home = std::env::home_dir();
        let mut above = current.ancestors().take_while(|folder| Some(*folder) != user_home.as_deref());
        let folder = above.find(|folder| folder.join(".git").exists()).unwrap_or(&current).to_owned();
        Ok(Self { json, folder, current, hosts: Mutex::default() })
    }

    pub fn home(&self) -> Result<Home> {
        Ok(Home::locate(None, None)?)
    }

    pub fn host(&self) -> Result<Arc<Host>> {
        self.host_with(NoticeSink { show: Arc::new(terminal::note), reaches_user: true })
    }

    /// For a command whose stderr no person reads.
    pub fn host_with(&self, notices: NoticeSink) -> Result<Arc<Host>> {
        self.open(notices, Arc::new(terminal::note))
    }

    /// For a command that leaves the screen to another program. It shows no progress.
    pub fn quiet_host(&self, show: Arc<dyn Fn(&str) + Send + Sync>) -> Result<Arc<Host>> {
        self.open(NoticeSink { show, reaches_user: true }, Arc::new(|_| {}))
    }

    fn open(&self, notices: NoticeSink, progress: Arc<dyn Fn(&str) + Send + Sync>) -> Result<Arc<Host>> {
        let host = Host::open(Options {
            progress,
            notices,
            start_folder: Some(self.current.clone()),
            ..Options::new(&self.folder)
        })?;
        logging::redact_with(&host.secrets);
        locked(&self.hosts).push(host.clone());
        Ok(host)
    }

    /// Ends each host's commands and empties its store's log. Dropping the rest of a host would only delay the exit.
    pub fn finish(self) {
        for host in self.hosts.into_inner().unwrap_or_else(PoisonError::into_inner) {
            host.settle();
            std::mem::forget(host);
        }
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
    std::mem::forget(wait::cancel_with(&token, None));
    let hangup = (!is_ignored(libc::SIGHUP)).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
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

/// Whether the parent, such as `nohup`, asked for a signal to have no effect.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the old one, for which all zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
