//! Finds what a command changed, by a snapshot before it and one after.
//!
//! The first is saved, and the store notes whose it is, before the command starts. So if the host is killed,
//! the next process that holds the workspace takes the second.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, UNIX_EPOCH};

use tokio_util::sync::CancellationToken;

use super::contents::MAX_FILE_BYTES;
use super::git::{self, OtherWorktrees};
use super::report::named;
use super::snapshot::{self, Filler, Moment, Omission, Period, Snapshot, compare};
use super::{ChangeHistory, LOCK, UndoError};
use crate::store::{NewChanges, PathState};
use crate::system;

/// How often a running command's snapshot is marked as used. After a kill, that time tells the command's
/// changes from the user's later ones.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// A command that is about to run, or is running.
pub struct Watch {
    call: i64,
    before: Snapshot,
    /// What the user must be told is not covered.
    pub warning: Option<String>,
    _heartbeat: mpsc::Sender<()>,
}

impl ChangeHistory {
    fn snapshot_path(&self) -> PathBuf {
        self.vault.snapshot_path(self.workspace.key())
    }

    /// Brings the snapshot up to date for a stored call. The caller holds the workspace's lock.
    pub fn begin_watch(&self, call: i64, cancel: &CancellationToken) -> Result<Watch, UndoError> {
        let _lock = self.store.home().lock_shared(LOCK)?;
        let path = self.snapshot_path();
        let old = Snapshot::load(&path).unwrap_or_default();
        let (before, kept_bytes) = self.rescan(&old, Moment::BeforeCommand, cancel)?;
        if before.differs_from(&old) {
            before.save(&path)?;
        }
        self.store.begin_watch(self.workspace.key(), call, kept_bytes)?;
        let (_heartbeat, ended) = mpsc::channel();
        snapshot::mark_used(&path);
        std::thread::spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                snapshot::mark_used(&path);
            }
        });
        Ok(Watch { call, warning: self.warning(&before), before, _heartbeat })
    }

    /// Records the changes of a command that has ended. If that fails, [`Self::recover`] tries again.
    pub fn end_watch(&self, watch: Watch) -> Result<(), UndoError> {
        let _lock = self.store.home().lock_shared(LOCK)?;
        self.record_differences(watch.call, &watch.before, None)
    }

    /// Records the changes of a command whose host was killed. The caller holds the workspace's lock.
    pub fn recover(&self) -> Result<(), UndoError> {
        let Some(call) = self.store.watched_call(self.workspace.key())? else { return Ok(()) };
        let _lock = self.store.home().lock_shared(LOCK)?;
        let path = self.snapshot_path();
        let used = path
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        match Snapshot::load(&path).zip(used) {
            Some((before, used)) => {
                self.record_differences(call, &before, Some((used + HEARTBEAT * 3).as_nanos() as i64))
            }
            None => {
                let uncovered = vec!["what an interrupted command changed, as its snapshot is gone".into()];
                Ok(self.store.end_watch(
                    self.workspace.key(),
                    call,
                    &NewChanges { uncovered, ..NewChanges::default() },
                )?)
            }
        }
    }

    fn record_differences(&self, call: i64, before: &Snapshot, until: Option<i64>) -> Result<(), UndoError> {
        let (after, kept_bytes) = self.rescan(before, Moment::AfterCommand, &CancellationToken::new())?;
        let period = Period { started: self.store.call(call)?.started, until };
        let mut changes =
            NewChanges { kept_bytes, ..compare(before, &after, period, &self.workspace, &self.contents()) };
        if !changes.changes.is_empty() {
            let (root, others) = (self.workspace.root(), OtherWorktrees::of(self.workspace.root()));
            // A lock that came back would stop git.
            let is_lock = |path: &Path| {
                path.extension().is_some_and(|end| end == "lock") && git::git_folder(path, root).is_some()
            };
            changes.changes.retain(|change| {
                !(others.includes(change) || change.after == PathState::Absent && is_lock(&change.path))
            });
        }
        self.store.end_watch(self.workspace.key(), call, &changes)?;
        if after.differs_from(before) {
            after.save(&self.snapshot_path())?;
        }
        Ok(())
    }

    fn rescan(
        &self,
        old: &Snapshot,
        moment: Moment,
        cancel: &CancellationToken,
    ) -> Result<(Snapshot, u64), UndoError> {
        let workspace = self.workspace.root();
        // The rest of the cap is for the turns' changes and the stored outputs.
        let room = if moment == Moment::BeforeCommand { self.cap_bytes / 4 * 3 } else { old.room };
        let mut new = old
            .rescan(workspace, room, moment)
            .map_err(system::file_error("take a snapshot of", workspace))?;
        let filler = Filler { contents: &self.contents(), workspace, progress: &*self.progress, cancel };
        let kept_bytes = filler
            .fill(&mut new)
            .map_err(system::file_error("keep a snapshot in", &self.vault.undo_folder()))?;
        Ok((new, kept_bytes))
    }

    fn warning(&self, snapshot: &Snapshot) -> Option<String> {
        let omitted = snapshot.omitted();
        let paths = |wanted| -> Vec<_> {
            omitted
                .iter()
                .filter(|(_, why, _)| *why == wanted)
                .map(|(path, ..)| self.workspace.show(path))
                .collect()
        };
        let too_large = format!(
            "a snapshot holds {} MiB, which is 3/4 of `gc.max_mb`, and no file over {} MiB",
            snapshot.room >> 20,
            MAX_FILE_BYTES >> 20
        );
        let groups =
            [(paths(Omission::TooLarge), too_large.as_str()), (paths(Omission::Unreadable), "not readable")];
        let groups: Vec<_> = groups
            .iter()
            .filter(|(paths, _)| !paths.is_empty())
            .map(|(paths, why)| format!("{} ({why})", named(paths)))
            .collect();
        (!groups.is_empty()).then(|| {
            format!("warning: not covered by `undo` if a command changes them: {}", groups.join("; "))
        })
    }
}
