//! The path that every output takes: it is spooled (cleaned and redacted), shaped (shortened) and recorded.

use std::io;
use std::sync::Arc;

use super::Outcome;
use crate::access::Workspace;
use crate::config::OutputSettings;
use crate::critical::Critical;
use crate::output::{Shaper, ShapingRequest, TRIAL_HANDLE};
use crate::plugin::Plugins;
use crate::secrets::{KnownSecrets, Redacted, Redactor};
use crate::spool::{Original, Spill, Spool, SpoolSetup};
use crate::store::{LazyStore, StoreError, Survive};
use crate::system::{Notices, blocking};
use crate::upkeep::Upkeep;

pub struct Outputs {
    pub settings: OutputSettings,
    pub critical: Arc<Critical>,
    pub secrets: Arc<KnownSecrets>,
    /// For the transformers.
    pub plugins: Arc<Plugins>,
    pub store: Arc<LazyStore>,
    pub workspace: Arc<Workspace>,
    pub notices: Arc<Notices>,
    pub upkeep: Upkeep,
}

/// Stands in for the file of an original that must not be stored.
struct Discard;

impl Spill for Discard {
    fn append(&mut self, _text: &Redacted) -> io::Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> io::Result<String> {
        Ok(TRIAL_HANDLE.into())
    }
}

impl Outputs {
    /// Where an output streams to be cleaned, redacted and, if need be, stored.
    pub fn spool(&self, verbatim: bool) -> Spool {
        let (store, workspace) = (self.store.clone(), self.workspace.clone());
        let spill = move || {
            let artifact = store.get().and_then(|store| store.new_artifact(workspace.key()));
            artifact.map(|artifact| Box::new(artifact) as Box<dyn Spill>).map_err(io::Error::other)
        };
        self.spool_into(verbatim, spill)
    }

    /// A spool whose original is never stored, for trying a transformer.
    pub fn unstored_spool(&self) -> Spool {
        self.spool_into(false, || Ok(Box::new(Discard)))
    }

    fn spool_into(
        &self,
        verbatim: bool,
        spill: impl FnOnce() -> io::Result<Box<dyn Spill>> + Send + 'static,
    ) -> Spool {
        Spool::new(SpoolSetup {
            redactor: self.secrets.redactor(),
            critical: self.critical.clone(),
            verbatim,
            cap_bytes: self.settings.store_mb.saturating_mul(1 << 20),
            spill: Box::new(spill),
        })
    }

    pub fn shaper<'a>(&'a self, redactor: &'a Redactor) -> Shaper<'a> {
        Shaper {
            settings: &self.settings,
            plugins: &self.plugins,
            redactor,
            notices: &self.notices,
            only: None,
        }
    }

    /// Shapes an output into the outcome's result.
    pub(super) async fn shape_into(
        &self,
        outcome: &mut Outcome,
        original: Original,
        request: &ShapingRequest,
    ) {
        let redactor = self.secrets.redactor();
        let shaped = self.shaper(&redactor).shape(Arc::new(original), request).await;
        for step in &shaped.explanation {
            tracing::debug!(call = %outcome.record.id, "{}", redactor.redact(step));
        }
        tracing::debug!(
            call = %outcome.record.id,
            reason = %shaped.shaping.reason.as_deref().unwrap_or_default(),
            original_bytes = shaped.shaping.original_bytes,
            shown_bytes = shaped.text.len(),
            "shaped the output"
        );
        outcome.record.result = shaped.text;
        outcome.record.shaping = shaped.shaping;
        outcome.explanation = shaped.explanation;
    }

    /// Stores the outcome's record as it stands. A failure is left in [`Outcome::store_error`].
    pub(super) async fn record(&self, outcome: &mut Outcome, survive: Survive) {
        // Handing this to another thread would cost more than the write itself.
        if survive == Survive::Kill
            && self.store.get().is_ok_and(|store| store.try_record_call(&mut outcome.record))
        {
            return;
        }
        let (store, mut record) = (self.store.clone(), outcome.record.clone());
        let stored = blocking(move || -> Result<_, StoreError> {
            store.get()?.record_call(&mut record, survive)?;
            Ok(record.key)
        });
        match stored.await {
            Ok(key) => outcome.record.key = key,
            Err(error) => outcome.store_error = Some(error.to_string()),
        }
    }
}
