//! The totals: what shaping saved, and what the provider counted.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Call, Ledger, TransformerTotals, share};
use crate::store::Decision;
use crate::transcript::Usage;

/// `docs/ledger.md` defines each figure.
#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub session: Option<String>,
    pub outputs: i64,
    pub transformed: i64,
    pub skipped: i64,
    pub fallback: i64,
    pub retrievals: i64,
    pub original_bytes: i64,
    pub visible_bytes: i64,
    pub retrieved_bytes: i64,
    pub saved_bytes: i64,
    pub effective_saving: Option<f64>,
    pub original_tokens: i64,
    pub visible_tokens: i64,
    pub retrieved_tokens: i64,
    pub saved_tokens_once: i64,
    pub saved_tokens_with_reuses: i64,
    pub reuses: i64,
    pub requests: usize,
    pub compactions: usize,
    pub request_tokens_before: i64,
    pub request_tokens_after: i64,
    pub whole_request_saving: Option<f64>,
    pub new_input_saving: Option<f64>,
    #[serde(flatten, serialize_with = "Usage::as_report_columns")]
    pub usage: Usage,
    pub cache_share: Option<f64>,
    pub cost: Option<f64>,
    pub unpriced_requests: i64,
    pub critical_lines: i64,
    pub critical_kept: i64,
    pub critical_restored: i64,
    pub critical_retention: Option<f64>,
    pub by_transformer: BTreeMap<String, i64>,
    pub by_reason: BTreeMap<String, i64>,
    pub transformers: BTreeMap<String, TransformerTotals>,
}

impl Stats {
    fn add_output(&mut self, Call { stored: call, .. }: &Call, decision: Decision) {
        self.outputs += 1;
        match decision {
            Decision::Transformed => self.transformed += 1,
            Decision::Skipped => self.skipped += 1,
            Decision::Fallback => self.fallback += 1,
        }
        self.original_bytes += call.original_bytes;
        self.visible_bytes += call.visible_bytes;
        self.original_tokens += call.original_tokens;
        self.visible_tokens += call.visible_tokens;
        if decision != Decision::Skipped {
            self.critical_lines += call.critical_lines;
            self.critical_kept += call.critical_kept;
            self.critical_restored += call.critical_restored;
        }
        for (counts, name) in
            [(&mut self.by_transformer, &call.transformer), (&mut self.by_reason, &call.reason)]
        {
            if let Some(name) = name {
                *counts.entry(name.clone()).or_default() += 1;
            }
        }
    }
}

impl Ledger {
    pub fn stats(&self) -> Stats {
        let mut stats = Stats {
            session: self.session.clone(),
            requests: self.requests.len(),
            compactions: self.compactions.len(),
            transformers: self.transformers(),
            ..Stats::default()
        };
        let mut saved_on_first_send = 0;
        for call in &self.calls {
            if call.is_retrieval() {
                stats.retrievals += 1;
                stats.retrieved_bytes += call.stored.visible_bytes;
                stats.retrieved_tokens += call.stored.visible_tokens;
            } else if let Some(decision) = call.stored.decision {
                stats.add_output(call, decision);
            }
            saved_on_first_send += call.saved_tokens * call.sends.min(1);
        }
        for request in &self.requests {
            stats.request_tokens_after += request.tokens;
            stats.saved_tokens_with_reuses += request.saved_tokens;
            stats.reuses += request.reuses;
            stats.usage += request.stored.usage;
            match request.cost {
                Some(cost) => *stats.cost.get_or_insert(0.0) += cost,
                None => stats.unpriced_requests += 1,
            }
        }
        stats.saved_bytes = stats.original_bytes - stats.visible_bytes - stats.retrieved_bytes;
        stats.saved_tokens_once = stats.original_tokens - stats.visible_tokens - stats.retrieved_tokens;
        stats.request_tokens_before = stats.request_tokens_after + stats.saved_tokens_with_reuses;
        stats.effective_saving = share(stats.saved_bytes, stats.original_bytes);
        stats.whole_request_saving = share(stats.saved_tokens_with_reuses, stats.request_tokens_before);
        let new_input = stats.usage.input + stats.usage.cache_write;
        stats.new_input_saving =
            share(saved_on_first_send, new_input + saved_on_first_send).filter(|_| new_input > 0);
        stats.cache_share = share(stats.usage.cache_read, stats.usage.total_input());
        stats.critical_retention = share(stats.critical_kept, stats.critical_lines);
        stats
    }
}
