//! What each transformer saved, and what it cost.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::Ledger;
use crate::store::{Attempt, AttemptOutcome, CallFigures, Decision};

/// `docs/ledger.md` defines each figure.
#[derive(Debug, Default, Serialize)]
pub struct TransformerTotals {
    pub asked: i64,
    pub uses: i64,
    pub saved_tokens: i64,
    pub read_back_tokens: i64,
    pub refused_plans: i64,
    pub failures: i64,
    pub ms: f64,
    pub costs_more_than_it_saves: bool,
}

/// An output that a transformer shaped, or failed to.
pub struct TransformerRun<'a> {
    pub call: &'a CallFigures,
    pub attempt: &'a Attempt,
    pub saved_tokens: i64,
    pub read_back_tokens: i64,
}

/// The transformer whose plan the model saw.
fn author(call: &CallFigures) -> Option<&str> {
    call.transformer.as_deref().filter(|_| call.decision == Some(Decision::Transformed))
}

impl Ledger {
    /// By name.
    pub fn transformers(&self) -> BTreeMap<String, TransformerTotals> {
        let mut all = BTreeMap::<String, TransformerTotals>::new();
        for (call, read_back_tokens) in self.with_read_back_tokens() {
            for attempt in &call.attempts {
                let totals = all.entry(attempt.plugin.clone()).or_default();
                totals.asked += 1;
                totals.refused_plans += i64::from(attempt.outcome == AttemptOutcome::Refused);
                totals.failures += i64::from(attempt.outcome == AttemptOutcome::Failed);
                totals.ms += attempt.micros as f64 / 1e3;
            }
            if let Some(name) = author(call) {
                let totals = all.entry(name.into()).or_default();
                totals.uses += 1;
                totals.saved_tokens += call.saved_tokens();
                totals.read_back_tokens += read_back_tokens;
            }
        }
        for totals in all.values_mut() {
            totals.ms = (totals.ms * 10.0).round() / 10.0;
            let only_fails = totals.uses == 0 && totals.refused_plans + totals.failures > 0;
            totals.costs_more_than_it_saves = totals.read_back_tokens > totals.saved_tokens || only_fails;
        }
        all
    }

    /// Each time that a transformer gave a plan or failed. Declining is left out.
    pub fn transformer_runs(&self) -> impl Iterator<Item = TransformerRun<'_>> {
        self.with_read_back_tokens().flat_map(|(call, read_back_tokens)| {
            let took_part = |attempt: &&Attempt| {
                !matches!(attempt.outcome, AttemptOutcome::Declined | AttemptOutcome::Outranked)
            };
            call.attempts.iter().filter(took_part).map(move |attempt| {
                let is_author = author(call) == Some(&attempt.plugin);
                let (saved_tokens, read_back_tokens) =
                    if is_author { (call.saved_tokens(), read_back_tokens) } else { (0, 0) };
                TransformerRun { call, attempt, saved_tokens, read_back_tokens }
            })
        })
    }

    /// Each call in the order recorded, with the tokens that were read back of its output. Equal outputs share
    /// a handle, so a reading counts against the latest one before it.
    fn with_read_back_tokens(&self) -> impl Iterator<Item = (&CallFigures, i64)> {
        let mut calls: Vec<_> = self.calls.iter().map(|call| &call.stored).collect();
        calls.sort_by_key(|call| call.call);
        let mut latest: HashMap<&String, usize> = HashMap::new();
        let mut read_back = vec![0; calls.len()];
        for (index, call) in calls.iter().enumerate() {
            match (&call.retrieved, &call.handle) {
                (Some(handle), _) => {
                    if let Some(&output) = latest.get(handle) {
                        read_back[output] += call.visible_tokens;
                    }
                }
                (None, Some(handle)) => {
                    latest.insert(handle, index);
                }
                (None, None) => {}
            }
        }
        calls.into_iter().zip(read_back)
    }
}
