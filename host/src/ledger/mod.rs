//! Reports on where tokens went, worked out from the stored requests, calls and compactions.

mod bars;
mod counting;
mod export;
mod listings;
mod profile;
mod stats;
mod transformers;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Serialize;

pub use self::bars::{Bar, Change};
pub use self::counting::count_pending;
pub use self::listings::{Event, RequestDetail};
pub use self::profile::{Profile, Slice};
pub use self::stats::Stats;
pub use self::transformers::{TransformerRun, TransformerTotals};
use crate::model::Price;
use crate::store::{
    CallFigures, CompactionFigures, Decision, PartFigures, RequestFigures, Session, Store, StoreError,
    call_reference,
};
use crate::transcript::Usage;
use crate::window::REPEATED_READ;

/// The figures of one session, or of all.
pub struct Ledger {
    session: Option<String>,
    /// The steps of each session's turns lie together, in order.
    requests: Vec<Request>,
    parts: Vec<Part>,
    calls: Vec<Call>,
    compactions: Vec<CompactionFigures>,
}

/// A model request with what follows from its parts.
#[derive(Debug, Serialize)]
pub struct Request {
    #[serde(flatten)]
    pub stored: RequestFigures,
    /// Our own count of what was sent.
    pub tokens: i64,
    /// How many more it would have held without shaping.
    pub saved_tokens: i64,
    /// The shaped outputs in it that an earlier request had sent already.
    pub reuses: i64,
    pub cost: Option<f64>,
}

/// A call with what became of its output.
#[derive(Debug, Serialize)]
pub struct Call {
    #[serde(flatten)]
    pub stored: CallFigures,
    /// In each request that holds the result. A retrieval's is negative.
    pub saved_tokens: i64,
    /// How many requests held the result.
    pub sends: i64,
    /// The index of the first of them.
    #[serde(skip)]
    first_request: Option<usize>,
}

struct Part {
    stored: PartFigures,
    /// The indexes of the requests that sent it.
    requests: Range<usize>,
    /// The index of the call whose result it is.
    call: Option<usize>,
}

impl Call {
    fn new(stored: CallFigures) -> Self {
        Self { saved_tokens: stored.saved_tokens(), sends: 0, first_request: None, stored }
    }

    /// The model saw only a pointer of this size, so the rest of the result counts as saved.
    fn count_as_pointer(&mut self, bytes: i64, tokens: i64) {
        let stored = &mut self.stored;
        stored.decision = Some(Decision::Transformed);
        stored.reason = Some(REPEATED_READ.into());
        stored.original_bytes = stored.visible_bytes;
        stored.original_tokens = stored.visible_tokens;
        stored.visible_bytes = bytes;
        stored.visible_tokens = tokens;
        self.saved_tokens = self.stored.saved_tokens();
    }

    fn is_retrieval(&self) -> bool {
        self.stored.retrieved.is_some()
    }

    /// Whether the host decided about its output. Retrievals are counted apart.
    fn is_output(&self) -> bool {
        self.stored.decision.is_some() && !self.is_retrieval()
    }

    fn is_shaped(&self) -> bool {
        self.is_output() && self.stored.visible_bytes < self.stored.original_bytes
    }
}

impl Part {
    fn cumulative_tokens(&self) -> i64 {
        self.stored.tokens * self.requests.len() as i64
    }
}

impl Ledger {
    /// Counts what is still uncounted, and reads the figures. `prices` is by `PROVIDER/NAME`, and
    /// overrides the catalogue.
    pub fn load(
        store: &Store,
        session: Option<&Session>,
        prices: &BTreeMap<String, Price>,
    ) -> Result<Self, StoreError> {
        let key = session.map(|session| session.key);
        counting::count_in(store, key)?;
        let mut costs = Costs::new(prices);
        let request = |stored: RequestFigures| {
            let cost = costs.of(&stored.model, stored.usage);
            Request { stored, tokens: 0, saved_tokens: 0, reuses: 0, cost }
        };
        let mut ledger = Self {
            session: session.map(|session| session.id.clone()),
            requests: store.request_figures(key)?.into_iter().map(request).collect(),
            parts: Vec::new(),
            calls: store.call_figures(key)?.into_iter().map(Call::new).collect(),
            compactions: store.compaction_figures(key)?,
        };
        ledger.place_parts(store.part_figures(key)?);
        ledger.count_pointers();
        ledger.add_up_requests();
        Ok(ledger)
    }

    /// Finds the requests that sent each part, and the call behind it.
    fn place_parts(&mut self, parts: Vec<PartFigures>) {
        let mut runs: HashMap<(&str, &str), Range<usize>> = HashMap::new();
        for (index, Request { stored, .. }) in self.requests.iter().enumerate() {
            runs.entry((stored.session.as_str(), stored.purpose.as_str())).or_insert(index..index).end =
                index + 1;
        }
        let mut calls: HashMap<(&str, String), usize> = HashMap::new();
        for (index, Call { stored, .. }) in self.calls.iter().enumerate() {
            if stored.turn > 0
                && let Some(reference) = call_reference(&stored.call_id, stored.ended)
            {
                calls.insert((stored.session.as_str(), reference), index);
            }
        }
        for stored in parts {
            // Another process may have added steps since the requests were read.
            let run =
                runs.get(&(stored.session.as_str(), stored.purpose.as_str())).cloned().unwrap_or_default();
            let end = stored.last_step.map_or(run.end, |step| run.end.min(run.start + step as usize));
            let requests = run.start + stored.first_step.saturating_sub(1) as usize..end;
            if !requests.is_empty() {
                let call =
                    stored.call.clone().and_then(|call| calls.get(&(stored.session.as_str(), call)).copied());
                self.parts.push(Part { stored, requests, call });
            }
        }
    }

    /// Gives each call that was sent as a pointer the figures of that pointer.
    fn count_pointers(&mut self) {
        for part in &self.parts {
            if let Some((index, bytes)) = part.call.zip(part.stored.pointer_bytes)
                && self.calls[index].stored.reason.as_deref() != Some(REPEATED_READ)
            {
                self.calls[index].count_as_pointer(bytes, part.stored.tokens);
            }
        }
    }

    /// Notes where each part enters and leaves, so the cost does not grow with how often it was sent.
    fn add_up_requests(&mut self) {
        let mut changes = vec![Totals::default(); self.requests.len() + 1];
        for part in &self.parts {
            let Range { start, end } = part.requests;
            changes[start].tokens += part.stored.tokens;
            changes[end].tokens -= part.stored.tokens;
            let Some(index) = part.call else { continue };
            let call = &mut self.calls[index];
            call.sends += part.requests.len() as i64;
            changes[start].saved_tokens += call.saved_tokens;
            changes[end].saved_tokens -= call.saved_tokens;
            let first = *call.first_request.get_or_insert(start);
            if call.is_shaped() {
                changes[start.max(first + 1)].reuses += 1;
                changes[end].reuses -= 1;
            }
        }
        let mut sum = Totals::default();
        for (request, change) in self.requests.iter_mut().zip(changes) {
            sum.tokens += change.tokens;
            sum.saved_tokens += change.saved_tokens;
            sum.reuses += change.reuses;
            request.tokens = sum.tokens;
            request.saved_tokens = sum.saved_tokens;
            request.reuses = sum.reuses;
        }
    }
}

/// The figures of a [`Request`] that are sums over its parts.
#[derive(Clone, Copy, Default)]
struct Totals {
    tokens: i64,
    saved_tokens: i64,
    reuses: i64,
}

/// What a session has cost since a time, with the requests of its plugins. `None` if none of its models has a price.
pub fn session_cost(
    store: &Store,
    session: &Session,
    since: i64,
    prices: &BTreeMap<String, Price>,
) -> Result<Option<f64>, StoreError> {
    let mut costs = Costs::new(prices);
    let requests = store.usage_of_requests(session.key, since)?;
    Ok(requests.iter().filter_map(|(model, usage)| costs.of(model, *usage)).reduce(|sum, cost| sum + cost))
}

/// Prices requests, and looks each model up once.
struct Costs<'a> {
    configured: &'a BTreeMap<String, Price>,
    found: BTreeMap<String, Option<Price>>,
}

impl<'a> Costs<'a> {
    fn new(configured: &'a BTreeMap<String, Price>) -> Self {
        Self { configured, found: BTreeMap::new() }
    }

    fn of(&mut self, model: &str, usage: Usage) -> Option<f64> {
        let price = self.found.entry(model.into()).or_insert_with(|| Price::of(model, self.configured));
        // Some servers report no usage, which does not make them free.
        price.as_ref().filter(|_| usage != Usage::default()).map(|price| price.cost(usage))
    }
}

/// `None` when there is nothing to take a share of.
pub fn share(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
