//! Keeps stored outputs and undo history within `gc.days` and `gc.max_mb`, automatically and for `gc`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use serde::Serialize;

use crate::command;
use crate::ledger::count_pending;
use crate::plugin::{PluginError, Plugins};
use crate::secrets::Vault;
use crate::store::{LazyStore, StoreError, StoredArtifact};
use crate::system::blocking;
use crate::system::time::{self, DAY_MS};
use crate::undo::{Holder, Holding, Holdings, UndoError};

/// How often calls that add nothing to the home look at its size.
const IDLE_CHECK_INTERVAL_MS: i64 = 60_000;

#[derive(Debug, thiserror::Error)]
pub enum UpkeepError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Undo(#[from] UndoError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
}

/// What was removed.
#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub outputs: u64,
    pub output_bytes: u64,
    pub undo_bytes: u64,
    pub component_bytes: u64,
}

#[derive(Clone)]
pub struct Upkeep {
    /// When this process last looked at the home's size.
    pub checked: Arc<AtomicI64>,
    pub store: Arc<LazyStore>,
    pub vault: Vault,
    pub plugins: Arc<Plugins>,
    pub days: u32,
    pub cap_bytes: u64,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Output(&'a StoredArtifact),
    Undo(&'a Holding),
}

impl<'a> Item<'a> {
    fn time(self) -> i64 {
        match self {
            Self::Output(output) => output.used,
            Self::Undo(holding) => holding.time,
        }
    }

    fn is_in_use(self) -> bool {
        matches!(self, Self::Undo(holding) if holding.is_in_use)
    }

    /// A series is the outputs, or one workspace's change sets, or its snapshots. Its items are removed oldest
    /// first, so that the undo history has no gap.
    fn series(self) -> (u8, &'a str) {
        match self {
            Self::Output(_) => (0, ""),
            Self::Undo(Holding { holder: Holder::ChangeSet(_), workspace, .. }) => (1, workspace),
            Self::Undo(Holding { workspace, .. }) => (2, workspace),
        }
    }
}

impl Upkeep {
    pub fn was_just_checked(&self) -> bool {
        time::now() - self.checked.load(Ordering::Relaxed) < IDLE_CHECK_INTERVAL_MS
    }

    /// Collects when the cap may have been passed, and otherwise once a day. It leaves some room under the cap,
    /// and spares the latest output, turn and snapshot, which someone is relying on.
    pub async fn tidy_if_due(&self) {
        self.checked.store(time::now(), Ordering::Relaxed);
        let Some(usage) = self.store.opened().and_then(|store| store.disk_usage().ok()) else { return };
        let is_over = usage.added > 0 && (usage.kept + usage.added) as u64 > self.cap_bytes;
        if !is_over && time::now() - usage.collected < DAY_MS {
            return;
        }
        let upkeep = self.clone();
        let tidy = move || {
            // While another process is using the vault, the next call tries again.
            let holdings = Holdings::try_lock(upkeep.store.get()?, &upkeep.vault)?;
            holdings
                .map(|holdings| upkeep.collect_within(&holdings, upkeep.cap_bytes / 10 * 9, true))
                .transpose()
        };
        let result = blocking(tidy).await;
        tracing::debug!(?result, "collected old outputs and undo history");
    }

    pub fn collect(&self) -> Result<Collected, UpkeepError> {
        self.collect_within(&Holdings::lock(self.store.get()?, &self.vault)?, self.cap_bytes, false)
    }

    fn collect_within(
        &self,
        vault: &Holdings,
        most: u64,
        spare_latest: bool,
    ) -> Result<Collected, UpkeepError> {
        let store = self.store.get()?;
        let (outputs, holdings, sizes) = (store.stored_artifacts()?, vault.list()?, vault.sizes()?);
        let mut items: Vec<_> =
            outputs.iter().map(Item::Output).chain(holdings.iter().map(Item::Undo)).collect();
        items.sort_by_key(|item| Reverse(item.time()));
        let now = time::now();
        let mut kinds_seen = HashSet::new();
        let mut mark_spared = |item: Item| {
            let is_latest_of_kind = kinds_seen.insert(item.series().0);
            (is_latest_of_kind && spare_latest || item.is_in_use()) && now - item.time() < DAY_MS
        };
        let mut items: Vec<_> = items.into_iter().map(|item| (mark_spared(item), item)).collect();
        items.sort_by_key(|(is_spared, _)| !is_spared);

        let (mut kept_bytes, mut needed, mut closed_series) = (0, HashSet::new(), HashSet::new());
        let (mut old_outputs, mut old_holdings) = (Vec::new(), Vec::new());
        for (is_spared, item) in items {
            let (bytes, digests) = match item {
                Item::Output(output) => (output.bytes, &[][..]),
                Item::Undo(holding) => (holding.bytes, &holding.digests[..]),
            };
            let added: HashSet<_> =
                digests.iter().map(String::as_str).filter(|digest| !needed.contains(digest)).collect();
            let bytes = bytes + added.iter().filter_map(|digest| sizes.get(*digest)).sum::<u64>();
            let is_recent = now - item.time() < i64::from(self.days) * DAY_MS;
            if is_spared || is_recent && kept_bytes + bytes <= most && !closed_series.contains(&item.series())
            {
                kept_bytes += bytes;
                needed.extend(added);
                continue;
            }
            closed_series.insert(item.series());
            match item {
                Item::Output(output) => old_outputs.push(output),
                Item::Undo(holding) => old_holdings.push(holding),
            }
        }

        // Files go before anything is written, as the disk may be full.
        let undo_bytes = vault.remove_files(&old_holdings, &sizes, &needed)?;
        let component_bytes = self.plugins.sweep()?;
        let unused = Duration::from_millis(u64::from(self.days) * DAY_MS.unsigned_abs());
        command::remove_old_layers(&store.home().root.join(command::HOME_FOLDER), unused);
        if !old_outputs.is_empty() {
            // The ledger can count an output's tokens only while it exists, and otherwise estimates them.
            let _ = count_pending(store);
        }
        let handles: Vec<_> = old_outputs.iter().map(|output| output.handle.clone()).collect();
        let outputs = store.remove_artifacts(&handles)?;
        let set =
            |holding: &&Holding| if let Holder::ChangeSet(key) = holding.holder { Some(key) } else { None };
        store.forget_change_sets(&old_holdings.iter().filter_map(set).collect::<Vec<_>>())?;
        store.note_collection(kept_bytes)?;
        Ok(Collected {
            outputs,
            output_bytes: old_outputs.iter().map(|output| output.bytes).sum(),
            undo_bytes,
            component_bytes,
        })
    }
}
