//! Decides when old outputs are put away, and which. A change to a request makes the provider cache all that
//! follows it again, so outputs go in batches, and only when that pays.

use super::{Entry, Held, OutputKind, Reducer, Text};

/// After how many steps an output is old. A file's steps count from the last call that named it.
const COMMAND_STEPS: usize = 4;
const FILE_STEPS: usize = 6;
const FAILED_COMMAND_STEPS: usize = 12;
const OTHER_STEPS: usize = 20;
/// Any output is old after this many.
const MAX_STEPS: usize = 30;
/// An output stays unless its going frees this many bytes.
const MIN_GAIN: usize = 300;
/// A batch that earns its cost back within this many requests is always made.
const QUICK_REQUESTS: f64 = 6.0;
/// A slower one may spend this share of what has been saved so far, so that it cannot make a session dearer.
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

/// The first output of a batch, and the bytes from there on.
#[derive(Default)]
struct Reach {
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
        let (mut old, mut reach, mut best) = (Vec::new(), Reach::default(), (0.0, 0));
        for (index, entry) in self.entries.iter().enumerate().rev() {
            if index < self.sent_entries {
                reach.cached += entry.sent_bytes();
            }
            let Entry::Output(held) = entry else { continue };
            let gain = entry.sent_bytes().saturating_sub(held.stub_bytes + pointed_at[index]);
            if index >= self.sent_entries || gain < MIN_GAIN || !held.can_go || !self.is_old(held) {
                for pointer in &held.pointers {
                    pointed_at[pointer.target] = pointer.bytes.max(pointed_at[pointer.target]);
                }
                continue;
            }
            old.push(index);
            reach.freed += gain;
            let saving = read * reach.freed as f64;
            let cost = if is_cache_expired {
                0.0
            } else {
                (write - read) * (reach.cached - reach.freed) as f64 - saving
            };
            let net = saving * requests_to_come - cost;
            if net > best.0 && (cost <= saving * QUICK_REQUESTS || cost <= spendable) {
                best = (net, old.len());
            }
        }
        old.truncate(best.1);
        old
    }

    fn is_old(&self, held: &Held<T>) -> bool {
        let age = self.steps - held.step;
        let is_superseded = self.latest_runs.get(&held.call).is_some_and(|&step| step > held.step);
        let is_past_use = match held.output.kind {
            OutputKind::Command if held.output.is_failed => is_superseded || age >= FAILED_COMMAND_STEPS,
            OutputKind::Command => is_superseded || age >= COMMAND_STEPS,
            OutputKind::File => {
                let named = held.files.iter().filter_map(|file| self.latest_mentions.get(file)).max();
                is_superseded
                    || self.steps - named.map_or(held.step, |&step| step.max(held.step)) >= FILE_STEPS
            }
            OutputKind::Other => age >= OTHER_STEPS,
        };
        is_past_use || age >= MAX_STEPS
    }
}
