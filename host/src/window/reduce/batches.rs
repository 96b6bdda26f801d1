//! Decides when old outputs are put away, and which. A change to a request makes the provider cache all that
//! follows it again, so outputs go in batches, and only when that pays.

use super::{HistoryEntry, OutputKind, Reducer, Text, TrackedOutput};

/// After how many steps an output is old. A file's steps count from the last call that named it.
const COMMAND_STEPS: usize = 4;
const FILE_STEPS: usize = 6;
const FAILED_COMMAND_STEPS: usize = 12;
const OTHER_STEPS: usize = 20;
/// Any output is old after this many.
const MAX_STEPS: usize = 30;
/// An output is put away only if that frees at least this many bytes.
const MIN_GAIN: usize = 300;
/// A batch that earns its cost back within this many requests is always made.
const QUICK_REQUESTS: f64 = 6.0;
/// A batch that pays back more slowly may cost at most this share of what has been saved so far, so that it
/// cannot make the session more expensive overall.
const SPENDABLE: f64 = 0.3;

/// What a byte of a request costs, as a share of the price of uncached input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CachePrices {
    pub read: f64,
    pub write: f64,
}

impl Default for CachePrices {
    /// Anthropic's. They also suit a local server, which is slow to read a prompt again.
    fn default() -> Self {
        Self { read: 0.1, write: 1.25 }
    }
}

/// The sizes that decide whether a batch pays, counted from its earliest output to the end of the conversation.
#[derive(Default)]
struct BatchBytes {
    freed: usize,
    /// What was cached, the freed bytes included.
    cached: usize,
}

impl<T: Text> Reducer<T> {
    /// The outputs to put away now, the latest first.
    pub(super) fn batch(&self, is_cache_expired: bool) -> Vec<usize> {
        let CachePrices { read, write } = self.prices;
        // A conversation that has gone on for long is likely to go on longer.
        let requests_to_come = (6.0 + self.steps as f64 / 5.0).min(40.0);
        let spendable = (self.bill.before - self.bill.after) * SPENDABLE;
        // For each entry, the most bytes that a pointer to it stands for, in an output that stays.
        let mut pointed_at = vec![0; self.entries.len()];
        let (mut old, mut batch_bytes, mut best) = (Vec::new(), BatchBytes::default(), (0.0, 0));
        for (index, entry) in self.entries.iter().enumerate().rev() {
            if index < self.sent_entries {
                batch_bytes.cached += entry.sent_bytes();
            }
            let HistoryEntry::Output(tracked) = entry else { continue };
            let gain = entry.sent_bytes().saturating_sub(tracked.stub_bytes + pointed_at[index]);
            if index >= self.sent_entries || gain < MIN_GAIN || !tracked.is_removable || !self.is_old(tracked)
            {
                for pointer in &tracked.pointers {
                    pointed_at[pointer.target] = pointer.bytes.max(pointed_at[pointer.target]);
                }
                continue;
            }
            old.push(index);
            batch_bytes.freed += gain;
            let saving = read * batch_bytes.freed as f64;
            let cost = if is_cache_expired {
                0.0
            } else {
                (write - read) * (batch_bytes.cached - batch_bytes.freed) as f64 - saving
            };
            let net = saving * requests_to_come - cost;
            if net > best.0 && (cost <= saving * QUICK_REQUESTS || cost <= spendable) {
                best = (net, old.len());
            }
        }
        old.truncate(best.1);
        old
    }

    fn is_old(&self, tracked: &TrackedOutput<T>) -> bool {
        let age = self.steps - tracked.step;
        let is_superseded = self.latest_runs.get(&tracked.call).is_some_and(|&step| step > tracked.step);
        let is_past_use = match tracked.output.kind {
            OutputKind::Command if tracked.output.is_failed => is_superseded || age >= FAILED_COMMAND_STEPS,
            OutputKind::Command => is_superseded || age >= COMMAND_STEPS,
            OutputKind::File => {
                let named = tracked.files.iter().filter_map(|file| self.latest_mentions.get(file)).max();
                is_superseded
                    || self.steps - named.map_or(tracked.step, |&step| step.max(tracked.step)) >= FILE_STEPS
            }
            OutputKind::Other => age >= OTHER_STEPS,
        };
        is_past_use || age >= MAX_STEPS
    }
}
