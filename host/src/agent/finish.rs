//! The last two steps of every output, whoever made it: shaping and the record.

use std::sync::Arc;

use super::{Host, Outcome};
use crate::output::{Job, Original, Shaper};
use crate::store::Survive;

impl Host {
    /// Shapes an output into the outcome's result.
    pub(super) async fn shape_into(&self, outcome: &mut Outcome, original: Original, job: &Job) {
        let shaper =
            Shaper { settings: &self.config().output, plugins: self.plugins(), redactor: &self.redactor() };
        let shaped = shaper.shape(original, job).await;
        (outcome.record.result, outcome.record.shaping, outcome.explanation) =
            (shaped.text, shaped.shaping, shaped.explanation);
    }

    /// Stores the outcome's record as it stands.
    pub(super) async fn record(self: &Arc<Self>, outcome: &mut Outcome, survive: Survive) {
        // Handing this to another thread would cost more than the write itself.
        if survive == Survive::Kill
            && self.store().is_ok_and(|store| store.try_record_call(&mut outcome.record))
        {
            return;
        }
        let (host, mut record) = (self.clone(), outcome.record.clone());
        let stored = crate::blocking(move || -> Result<_, crate::Error> {
            host.store()?.record_call(&mut record, survive)?;
            Ok(record.key)
        });
        match stored.await {
            Ok(key) => outcome.record.key = key,
            Err(error) => outcome.store_error = Some(error.to_string()),
        }
    }
}
