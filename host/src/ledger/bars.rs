//! The size of each step of a session, and what made the provider's cache miss.

use super::Ledger;
use super::profile::cache_bust;
use crate::store::Purpose;
use crate::window::PartSource;

/// The input tokens of one request.
pub struct Bar {
    pub request: i64,
    pub cached: i64,
    pub new: i64,
    pub change: Option<Change>,
}

/// Why a request does not only extend the one before.
pub enum Change {
    Compaction,
    /// Old outputs were put away.
    Batch,
    CacheBust,
}

impl Ledger {
    /// Where a server reports no usage, a bar has our own count.
    pub fn bars(&self) -> Vec<Bar> {
        let steps: Vec<_> =
            self.requests.iter().filter(|request| request.stored.purpose == Purpose::Turn).collect();
        let bar = |(place, request): (usize, &&super::Request)| {
            let (stored, before) = (&request.stored, place.checked_sub(1).map(|place| steps[place]));
            let since = before.map_or(i64::MIN, |before| before.stored.time);
            let is_compacted =
                self.compactions.iter().any(|compaction| (since..=stored.time).contains(&compaction.time));
            let is_output =
                |part: &String| part.contains(&format!(" ({}): ", PartSource::ToolOutput.as_str()));
            let change = match &stored.changed {
                Some(_) if is_compacted => Some(Change::Compaction),
                Some(part) if is_output(part) => Some(Change::Batch),
                _ => before.and_then(|before| cache_bust(before, request)).map(|_| Change::CacheBust),
            };
            let total =
                if stored.usage.total_input() > 0 { stored.usage.total_input() } else { request.tokens };
            Bar {
                request: stored.request,
                cached: stored.usage.cache_read,
                new: total - stored.usage.cache_read,
                change,
            }
        };
        steps.iter().enumerate().map(bar).collect()
    }
}
