//! What a call can change, and so what must be in place before it runs.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::ImportBackends;
use crate::access::Claim;
use crate::command::Commands;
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
    pub fn of_claims(claims: &[Claim], session: &Commands) -> Self {
        let mut commands = claims.iter().filter_map(Claim::command);
        // `process` runs alone, and what changes while it waits is most likely the background command's work.
        let needs_snapshot = commands
            .any(|command| !command.read_only || command.unconfined || !session.support().confines())
            || claims.contains(&Claim::Exclusive) && session.has_background_writer();
        let is_irreversible = claims.iter().any(|claim| match claim.command() {
            Some(command) => command.network || command.unconfined || !session.support().confines(),
            None => claim.changes() && claim.path().is_none(),
        });
        Self { changes: needs_snapshot || claims.iter().any(Claim::changes), needs_snapshot, is_irreversible }
    }

    /// For an MCP server's tool. It gets a snapshot only if it runs alone, as otherwise its changes could not be
    /// told from those of other calls.
    pub fn of_server_tool(runs_alone: bool) -> Self {
        Self { changes: true, needs_snapshot: runs_alone, is_irreversible: true }
    }
}

/// Held while a call that can change something runs.
pub(super) struct Hold {
    pub history: ChangeHistory,
    /// The call's key in the store.
    pub call: Option<i64>,
    pub watch: Option<Watch>,
    pub _lock: Arc<File>,
}

impl Hold {
    /// Records what the call's programs changed, and lets go of the workspace.
    pub async fn release(self, backends: &ImportBackends) {
        let Self { history, call, watch, _lock } = self;
        let call_to_keep_watching = call.filter(|_| backends.commands.has_background_writer());
        if watch.is_none() && call_to_keep_watching.is_none() {
            return;
        }
        backends.is_watching_background.fetch_or(call_to_keep_watching.is_some(), Ordering::Relaxed);
        blocking(move || {
            let ended = watch.map_or(Ok(()), |watch| history.end_watch(watch));
            // A background command can still write, so a new watch is begun and left open. The next holder of the
            // workspace's lock ends it, as after a crash, and records the changes as possibly the user's.
            let reopen = |call| history.begin_watch(call, &CancellationToken::new()).map(drop);
            if let Err(cause) = ended.and_then(|()| call_to_keep_watching.map_or(Ok(()), reopen)) {
                (history.progress)(&format!(
                    "warning: a command's changes are not recorded for `undo` yet: {cause}"
                ));
            }
            drop(_lock);
        })
        .await;
    }
}
