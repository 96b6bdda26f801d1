//! What a call can change, and so what must be in place before it runs.

use std::fs::File;
use std::sync::Arc;

use crate::access::Claim;
use crate::command::support;
use crate::system::blocking;
use crate::undo::{ChangeHistory, Watch};

#[derive(Clone, Copy)]
pub(super) struct Effects {
    /// It holds the workspace's lock, and is recorded before it runs.
    pub changes: bool,
    /// It runs a program that can write in the workspace, so its changes are found by snapshots.
    pub needs_snapshot: bool,
    /// It can change something that `undo` cannot restore.
    pub is_irreversible: bool,
}

impl Effects {
    pub fn of_claims(claims: &[Claim]) -> Self {
        let mut commands = claims.iter().filter_map(Claim::command);
        let needs_snapshot = commands
            .any(|command| !command.read_only || command.unconfined || !support().enforces_read_only());
        let is_irreversible = claims.iter().any(|claim| match claim.command() {
            Some(command) => command.network || command.unconfined || !support().confines(),
            None => claim.changes() && claim.path().is_none(),
        });
        Self { changes: needs_snapshot || claims.iter().any(Claim::changes), needs_snapshot, is_irreversible }
    }

    /// What a server's tool changes cannot be told from the changes of calls that run beside it.
    pub fn of_server_tool(runs_alone: bool) -> Self {
        Self { changes: true, needs_snapshot: runs_alone, is_irreversible: true }
    }
}

/// Held while a call that can change something runs.
pub(super) struct Hold {
    pub history: ChangeHistory,
    pub watch: Option<Watch>,
    pub _lock: Arc<File>,
}

impl Hold {
    /// Records what the call's programs changed, and lets go of the workspace.
    pub async fn release(self) {
        let Self { history, watch: Some(watch), _lock } = self else { return };
        blocking(move || {
            if let Err(cause) = history.end_watch(watch) {
                (history.progress)(&format!(
                    "warning: a command's changes are not recorded for `undo` yet: {cause}"
                ));
            }
            drop(_lock);
        })
        .await;
    }
}
