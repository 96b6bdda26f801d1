//! The commands of one session.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use super::autorun::{Held, apply_draft};
use super::background::BackgroundCommands;
use super::inspector::{Inspection, Inspector};
use super::job::is_within;
use super::keepers::Keepers;
use super::launch::Launch;
use super::network::Gate;
use super::reach::resolve;
use super::running::Reported;
use super::secret_files::SecretFiles;
use super::survey::Findings;
use super::{CommandError, Ended, Policy, Support};
use crate::access::{Command, Protection};
use crate::secrets::{KnownSecrets, in_env_file};
use crate::system::{FileError, Notices, blocking, locked};

const MAX_NAMED_HELD: usize = 20;

/// Runs commands in one sandbox, which is made at the first of them and lasts until [`Self::end`].
pub struct Commands {
    pub(super) policy: Policy,
    pub(super) secrets: Arc<KnownSecrets>,
    notices: Arc<Notices>,
    started: SystemTime,
    pub(super) keepers: Mutex<Keepers>,
    inspector: Mutex<Inspector>,
    pub(super) background: BackgroundCommands,
    /// The number of [`ActiveCall`]s.
    active_calls: AtomicUsize,
}

/// What was found between calls.
#[derive(Default)]
pub(super) struct BackgroundFindings {
    /// For the model.
    pub notes: Vec<String>,
    /// A file that was held has been written again.
    pub is_repeated: bool,
}

/// A call that checks the autorun files itself when it ends. While one exists, the periodic check for background
/// commands is skipped.
pub struct ActiveCall {
    commands: Arc<Commands>,
    /// The autorun files that a person has let the call change.
    approved: Vec<PathBuf>,
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        if !self.approved.is_empty() && self.commands.background.can_write() {
            self.commands
                .inspector()
                .accept(&self.commands.policy.workspace, |path| is_within(path, &self.approved));
        }
        self.commands.active_calls.fetch_sub(1, SeqCst);
    }
}

impl Commands {
    pub fn new(policy: Policy, secrets: Arc<KnownSecrets>, notices: Arc<Notices>) -> Self {
        let inspector = Inspector::new(&policy).into();
        Self {
            policy,
            secrets,
            notices,
            started: SystemTime::now(),
            keepers: Mutex::default(),
            inspector,
            background: BackgroundCommands::default(),
            active_calls: AtomicUsize::new(0),
        }
    }

    /// What this system enforces. The first call makes the sandbox.
    pub fn support(&self) -> Support {
        locked(&self.keepers).support(&self.policy)
    }

    pub(super) fn inspector(&self) -> MutexGuard<'_, Inspector> {
        locked(&self.inspector)
    }

    /// `closed` is [`Policy::closed_paths`].
    pub(super) fn secret_files(
        &self,
        findings: &Findings,
        closed: &[PathBuf],
    ) -> Result<SecretFiles, FileError> {
        let closed: Vec<_> = closed.iter().map(|path| resolve(path)).collect();
        SecretFiles::read(findings, self.policy.workspace.root(), &closed, &self.secrets, self.started)
    }

    /// The secret files that a confined command could read if it may write, as it can without namespaces.
    pub fn exposed_secrets(&self) -> Vec<PathBuf> {
        if self.support().is_isolated() {
            return Vec::new();
        }
        let findings = self.inspector().survey(&self.policy.workspace);
        let files = self.secret_files(&findings, &self.policy.closed_paths());
        let writable = self.policy.writable_roots();
        // After an error here the command does not start either.
        files.unwrap_or_default().paths().filter(|path| is_within(path, &writable)).cloned().collect()
    }

    /// Whether a background command is running that can change the workspace.
    pub fn has_background_writer(&self) -> bool {
        self.background.can_write()
    }

    /// For a call that may change autorun files. The `approved` ones are not taken for a background command's work.
    pub fn expect_changes(self: &Arc<Self>, approved: Vec<PathBuf>) -> ActiveCall {
        self.inspect_background(true);
        self.active_calls.fetch_add(1, SeqCst);
        ActiveCall { commands: self.clone(), approved }
    }

    /// Makes the values of the workspace's env files known secrets, as those files are now.
    pub fn learn_env_files(&self) -> Result<(), FileError> {
        let workspace = &self.policy.workspace;
        let files = self.inspector().env_files(workspace);
        let found: Result<Vec<_>, _> = files.iter().map(|path| in_env_file(path, workspace.root())).collect();
        self.secrets.learn(found?.concat());
        Ok(())
    }

    /// The env files that are there now.
    pub(super) fn env_files(&self) -> Vec<PathBuf> {
        let found = self.inspector().peek(&self.policy.workspace).protected.into_iter();
        found.filter(|(_, kind)| *kind == Protection::EnvFile).map(|(path, _)| path).collect()
    }

    /// Runs `command` until it exits, `stop` completes or `timeout` passes, and gives its stdout and stderr to
    /// `sink`. Returns once its descendants are gone. Dropping the future ends them too, without waiting.
    pub async fn run(
        self: &Arc<Self>,
        command: &Command,
        gate: Arc<dyn Gate>,
        timeout: Duration,
        stop: impl Future<Output = ()> + Send,
        sink: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<Ended, CommandError> {
        let launch = Launch::new(command, false, gate);
        let admission = launch.admission.clone();
        let is_watched = !command.read_only && !command.unconfined;
        let commands = self.clone();
        let (active_call, running) = blocking(move || {
            (is_watched.then(|| commands.expect_changes(Vec::new())), commands.launch(&launch))
        })
        .await;
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = admission.wait(timeout) => {}
            }
        };
        let followed = running?.follow(stop, sink, |_| async {}).await;

        let commands = self.clone();
        let (followed, inspection) = blocking(move || {
            let inspection = active_call.map(|_active_call| commands.inspect_after(followed.as_ref().ok()));
            (followed, inspection.unwrap_or_default())
        })
        .await;
        let Reported { exit_code, mut notes, .. } = followed.inspect_err(|_| drop(self.tell(&inspection)))?;
        notes.extend(self.tell(&Inspection { held: Vec::new(), changed: inspection.changed }));
        Ok(Ended { exit_code, notes, refused_hosts: admission.take_refusals(), held: inspection.held })
    }

    pub(super) fn inspect_after(&self, reported: Option<&Reported>) -> Inspection {
        let (workspace, mut inspector) = (&self.policy.workspace, self.inspector());
        inspector.find_new_repositories(workspace);
        let mut inspection = inspector.inspect(workspace, true);
        for (path, before, after) in reported.iter().flat_map(|reported| &reported.drafts) {
            match apply_draft(path, before, after) {
                Ok(held) => inspection.held.extend(held),
                Err(cause) => {
                    self.notify(&format!("a command's change to `{}` is lost: {cause}", workspace.show(path)))
                }
            }
        }
        inspection
    }

    /// Checks the autorun files for changes by background commands, and warns the user of each.
    pub(super) fn inspect_background(&self, finds_repositories: bool) -> BackgroundFindings {
        if self.background.can_write() {
            self.inspect_between_calls(finds_repositories, self.support().is_isolated())
        } else {
            BackgroundFindings::default()
        }
    }

    fn inspect_between_calls(&self, finds_repositories: bool, is_isolated: bool) -> BackgroundFindings {
        let mut inspector = self.inspector();
        if self.active_calls.load(SeqCst) > 0 {
            return BackgroundFindings::default();
        }
        if finds_repositories {
            inspector.find_new_repositories(&self.policy.workspace);
        }
        // With mounts, only the user can have changed an existing file. Without them the old version is put back.
        let inspection = inspector.inspect(&self.policy.workspace, !is_isolated);
        BackgroundFindings {
            notes: self.tell(&inspection),
            is_repeated: inspection.held.iter().any(Held::is_repeated),
        }
    }

    pub(super) fn tell(&self, inspection: &Inspection) -> Vec<String> {
        let changed = inspection.changed.iter().map(|path| {
            let path = self.policy.workspace.show(path);
            let note = format!(
                "`{}` changed while a command ran. Other programs run it by themselves, so look at it.",
                path.escape_debug()
            );
            self.notify(&note);
            note
        });
        changed.chain(self.tell_held(&inspection.held)).collect()
    }

    /// Tells the user of files that stay held, and gives the same words for the model.
    pub fn tell_held(&self, held: &[Held]) -> Option<String> {
        let show = |path| self.policy.workspace.show(path).escape_debug().to_string();
        let (first, more) = held.split_first()?;
        let mut names: Vec<_> =
            more.iter().take(MAX_NAMED_HELD).map(|held| format!("`{}`", show(&held.kept_as))).collect();
        if more.len() > names.len() {
            names.push(format!("{} more", more.len() - names.len()));
        }
        let others =
            if more.is_empty() { String::new() } else { format!(" Also set aside: {}.", names.join(", ")) };
        let note = format!(
            "`{}` was written while a command ran. Other programs run it by themselves, so it needs the user's approval: the \
             new version is set aside as `{}`, and the user can rename it to use it.{others} \
             If git checked it out, do not commit its absence.",
            show(&first.path),
            show(&first.kept_as)
        );
        self.notify(&note);
        Some(note)
    }

    fn notify(&self, text: &str) {
        self.notices.once_in_process(&self.secrets.redact(&format!("warning: {text}")));
    }

    /// Ends every command and the sandbox, and waits for that. A later command gets a new sandbox.
    pub fn end(&self) {
        let could_write = self.background.can_write();
        self.background.stop_all();
        let mut keepers = std::mem::take(&mut *locked(&self.keepers));
        let is_isolated = could_write && keepers.support(&self.policy).is_isolated();
        keepers.end();
        if could_write {
            self.inspect_between_calls(true, is_isolated);
        }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.end();
    }
}
