//! The ledger row by row. Each list is complete and oldest first; a limit comes after it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Call, Ledger, Request};
use crate::store::Decision;
use crate::system::time::rfc3339;
use crate::transcript::Usage;
use crate::window::PartSource;

/// One request with its parts.
#[derive(Debug, Serialize)]
pub struct RequestDetail<'a> {
    #[serde(flatten)]
    pub request: &'a Request,
    pub parts: Vec<SentPart<'a>>,
}

#[derive(Debug, Serialize)]
pub struct SentPart<'a> {
    pub part: u32,
    pub source: PartSource,
    pub label: &'a str,
    pub tokens: i64,
    pub saved_tokens: i64,
    /// It lies beyond what this request shares with the one before.
    pub new: bool,
}

/// A request, a call, a retrieval or a compaction.
#[derive(Debug, Serialize)]
pub struct Event<'a> {
    pub time: String,
    pub session: &'a str,
    pub turn: u32,
    pub kind: &'static str,
    /// What `compression request` or `compression tool` takes.
    pub id: String,
    pub detail: String,
    pub tokens: i64,
    pub saved_tokens: i64,
}

/// One prompt and all the work that followed from it.
#[derive(Debug, Default, Serialize)]
pub(super) struct Interaction<'a> {
    session: &'a str,
    turn: u32,
    requests: i64,
    tool_calls: i64,
    tokens: i64,
    saved_tokens: i64,
    #[serde(flatten, serialize_with = "Usage::as_report_columns")]
    usage: Usage,
}

/// A shaped output in a request after the first that held it.
#[derive(Debug, Serialize)]
pub(super) struct Reuse<'a> {
    session: &'a str,
    request: i64,
    call: i64,
    call_id: &'a str,
    saved_tokens: i64,
}

impl Ledger {
    pub fn requests(&self) -> Vec<&Request> {
        let mut requests: Vec<_> = self.requests.iter().collect();
        requests.sort_by_key(|request| (request.stored.time, request.stored.request));
        requests
    }

    /// The requests with this number: at most one in each session.
    pub fn request(&self, number: i64) -> Vec<RequestDetail<'_>> {
        let found = self.requests.iter().enumerate().filter(|(_, request)| request.stored.request == number);
        found.map(|(index, request)| RequestDetail { request, parts: self.parts_of(index) }).collect()
    }

    fn parts_of(&self, request: usize) -> Vec<SentPart<'_>> {
        let sent = self.parts.iter().filter(|part| part.requests.contains(&request));
        sent.map(|part| SentPart {
            part: part.stored.position + 1,
            source: part.stored.source,
            label: &part.stored.label,
            tokens: part.stored.tokens,
            saved_tokens: part.call.map_or(0, |call| self.calls[call].saved_tokens),
            new: part.requests.start == request,
        })
        .collect()
    }

    /// The calls whose output got this decision.
    pub fn decided(&self, decision: Decision) -> Vec<&Call> {
        self.calls_where(|call| call.is_output() && call.stored.decision == Some(decision))
    }

    /// The calls with this id, number or handle. A model may use one id many times.
    pub fn calls_named(&self, name: &str) -> Vec<&Call> {
        let (number, handle) = (name.parse::<i64>().ok(), name.to_lowercase());
        self.calls_where(|Call { stored, .. }| {
            stored.call_id == name || Some(stored.call) == number || stored.handle.as_ref() == Some(&handle)
        })
    }

    pub(super) fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<&Call> {
        let mut calls: Vec<_> = self.calls.iter().filter(|call| wanted(call)).collect();
        calls.sort_by_key(|call| call.stored.call);
        calls
    }

    pub fn events(&self) -> Vec<Event<'_>> {
        let requests =
            self.requests.iter().map(|Request { stored, tokens, saved_tokens, reuses, .. }| {
                let event = Event {
                    time: rfc3339(stored.time),
                    session: &stored.session,
                    turn: stored.turn,
                    kind: "model_request",
                    id: stored.request.to_string(),
                    detail: format!("{} {}, reuses: {reuses}", stored.purpose.as_str(), stored.model),
                    tokens: *tokens,
                    saved_tokens: *saved_tokens,
                };
                (stored.time, event)
            });
        let calls = self.calls.iter().map(|Call { stored, saved_tokens, .. }| {
            let outcome = stored.decision.map_or(stored.status.as_str(), Decision::as_str);
            let words = [
                Some(stored.tool.as_str()),
                Some(outcome),
                stored.transformer.as_deref(),
                stored.reason.as_deref(),
            ];
            let event = Event {
                time: rfc3339(stored.time),
                session: &stored.session,
                turn: stored.turn,
                kind: if stored.retrieved.is_some() { "retrieval" } else { "tool_output" },
                id: stored.call.to_string(),
                detail: words.into_iter().flatten().collect::<Vec<_>>().join(" "),
                tokens: stored.visible_tokens,
                saved_tokens: *saved_tokens,
            };
            (stored.time, event)
        });
        let compactions = self.compactions.iter().map(|compaction| {
            let event = Event {
                time: rfc3339(compaction.time),
                session: &compaction.session,
                turn: compaction.turn,
                kind: "compaction",
                id: String::new(),
                detail: format!("from ~{} tokens", compaction.tokens_before),
                tokens: compaction.tokens_after,
                saved_tokens: compaction.tokens_before - compaction.tokens_after,
            };
            (compaction.time, event)
        });
        // Within one millisecond, a request comes after what it carries.
        let mut events: Vec<_> = calls.chain(compactions).chain(requests).collect();
        events.sort_by_key(|(time, _)| *time);
        events.into_iter().map(|(_, event)| event).collect()
    }

    pub(super) fn interactions(&self) -> Vec<Interaction<'_>> {
        let mut turns: BTreeMap<(&str, u32), Interaction> = BTreeMap::new();
        for Request { stored, tokens, saved_tokens, .. } in &self.requests {
            let turn = turns.entry((stored.session.as_str(), stored.turn)).or_default();
            turn.requests += 1;
            turn.tokens += tokens;
            turn.saved_tokens += saved_tokens;
            turn.usage += stored.usage;
        }
        for Call { stored, .. } in self.calls.iter().filter(|call| call.stored.turn > 0) {
            turns.entry((stored.session.as_str(), stored.turn)).or_default().tool_calls += 1;
        }
        turns.into_iter().map(|((session, turn), totals)| Interaction { session, turn, ..totals }).collect()
    }

    /// There can be far more of these than of stored rows, so they are never all held at once.
    pub(super) fn reuses(&self) -> impl Iterator<Item = Reuse<'_>> {
        let results = self.parts.iter().filter_map(move |part| Some((part, &self.calls[part.call?])));
        results.filter(|(_, call)| call.is_shaped()).flat_map(move |(part, call)| {
            let later = part.requests.clone().filter(move |index| Some(*index) != call.first_request);
            later.map(move |index| Reuse {
                session: &call.stored.session,
                request: self.requests[index].stored.request,
                call: call.stored.call,
                call_id: &call.stored.call_id,
                saved_tokens: call.saved_tokens,
            })
        })
    }
}
