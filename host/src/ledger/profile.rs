//! What the requests were made of, and what could make them cheaper.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{Ledger, Request, share};
use crate::store::{Decision, Purpose};
use crate::system::quantity;
use crate::window::PartSource;

/// Token figures are our own counts, added up over all requests.
#[derive(Debug, Serialize)]
pub struct Profile {
    pub session: Option<String>,
    pub turns: usize,
    pub model_calls: usize,
    pub tool_calls: usize,
    pub tokens: i64,
    pub sources: Vec<Slice>,
    /// What the tool output would have been without shaping. It is no part of the shares.
    pub original_tool_output_tokens: i64,
    /// The most tokens first.
    pub schemas: Vec<Slice>,
    pub zones: Vec<Slice>,
    /// Thinking that the provider requires back unchanged.
    pub provider_locked_tokens: i64,
    /// Largest first.
    pub opportunities: Vec<Opportunity>,
    pub cache_busts: Vec<CacheBust>,
}

/// A share of all the tokens sent.
#[derive(Debug, Serialize)]
pub struct Slice {
    pub name: String,
    pub tokens: i64,
    pub share: Option<f64>,
}

/// Tokens that were spent on something avoidable.
#[derive(Debug, Serialize)]
pub struct Opportunity {
    pub tokens: i64,
    pub advice: String,
}

/// A step, other than the first, of which the provider's cache served less than half.
#[derive(Debug, Serialize)]
pub struct CacheBust {
    pub session: String,
    pub request: i64,
    pub total_input_tokens: i64,
    pub cache_read_tokens: i64,
    /// The first part of the request that changed.
    pub changed: String,
}

impl Ledger {
    pub fn profile(&self) -> Profile {
        let tokens = self.requests.iter().map(|request| request.tokens).sum::<i64>();
        let slice =
            |(name, part): (&str, i64)| Slice { name: name.into(), tokens: part, share: share(part, tokens) };
        let from = |source: PartSource| {
            let parts = self.parts.iter().filter(|part| part.stored.source == source);
            parts.map(|part| part.cumulative_tokens()).sum::<i64>()
        };
        let mut by_tool: BTreeMap<&str, i64> = BTreeMap::new();
        let (mut live, mut frozen, mut protected) = (0, 0, 0);
        for part in &self.parts {
            if part.stored.source == PartSource::Schemas {
                *by_tool.entry(part.stored.label.as_str()).or_default() += part.cumulative_tokens();
            }
            if matches!(part.stored.source, PartSource::System | PartSource::Schemas | PartSource::User) {
                protected += part.cumulative_tokens();
            } else {
                live += part.stored.tokens;
                frozen += part.cumulative_tokens() - part.stored.tokens;
            }
        }
        let mut schemas: Vec<_> = by_tool.into_iter().map(slice).collect();
        schemas.sort_by_key(|schema| Reverse(schema.tokens));
        let cache_busts: Vec<_> =
            self.requests.windows(2).filter_map(|pair| cache_bust(&pair[0], &pair[1])).collect();
        let saved = self.requests.iter().map(|request| request.saved_tokens).sum::<i64>();
        Profile {
            session: self.session.clone(),
            turns: self.interactions().len(),
            model_calls: self.requests.len(),
            tool_calls: self.calls.len(),
            tokens,
            sources: PartSource::ALL
                .into_iter()
                .map(|source| slice((source.as_str(), from(source))))
                .collect(),
            original_tool_output_tokens: from(PartSource::ToolOutput) + saved,
            zones: [("live", live), ("frozen", frozen), ("protected", protected)].map(slice).into(),
            provider_locked_tokens: from(PartSource::Thinking),
            opportunities: self.opportunities(&schemas, &cache_busts),
            schemas,
            cache_busts,
        }
    }

    fn opportunities(&self, schemas: &[Slice], busts: &[CacheBust]) -> Vec<Opportunity> {
        let mut found: BTreeMap<String, i64> = BTreeMap::new();
        for call in &self.calls {
            let (tool, reason) = (&call.stored.tool, call.stored.reason.as_deref().unwrap_or_default());
            let advice = match call.stored.decision {
                _ if call.is_retrieval() => "output was read back: raise `output.budget_bytes`".to_owned(),
                Some(Decision::Fallback) => {
                    format!("`{tool}` output fell back ({reason}): see `compression fallback`")
                }
                Some(Decision::Skipped) => {
                    format!("`{tool}` output was sent whole ({reason}): ask for less of it")
                }
                Some(Decision::Transformed) | None => continue,
            };
            *found.entry(advice).or_default() += call.stored.visible_tokens * call.sends.max(1);
        }
        let called: HashSet<&str> = self.calls.iter().map(|call| call.stored.tool.as_str()).collect();
        let unused: Vec<_> = schemas.iter().filter(|schema| !called.contains(schema.name.as_str())).collect();
        found.insert(
            format!(
                "{} never called: remove plugins, or lower `tool_schema_tokens`",
                quantity(unused.len(), "tool")
            ),
            unused.iter().map(|schema| schema.tokens).sum(),
        );
        found.insert(
            format!("{} missed the provider's cache: see what changed", quantity(busts.len(), "request")),
            busts.iter().map(|bust| bust.total_input_tokens - bust.cache_read_tokens).sum(),
        );
        let found = found.into_iter().filter(|(_, tokens)| *tokens > 0);
        let mut ranked: Vec<_> = found.map(|(advice, tokens)| Opportunity { tokens, advice }).collect();
        ranked.sort_by_key(|opportunity| Reverse(opportunity.tokens));
        ranked
    }
}

pub(super) fn cache_bust(before: &Request, request: &Request) -> Option<CacheBust> {
    let (before, request) = (&before.stored, &request.stored);
    let follows =
        before.session == request.session && [before.purpose, request.purpose] == [Purpose::Turn; 2];
    if !follows || request.usage.cache_read * 2 >= request.usage.total_input() {
        return None;
    }
    let changed = match &request.changed {
        _ if before.model != request.model => format!("the model: {}", request.model),
        Some(part) => part.clone(),
        None if request.usage.cache_read * 2 >= before.usage.total_input() => {
            "nothing; most of the request is new".to_owned()
        }
        None => "nothing; the provider's cache expired or is off".to_owned(),
    };
    Some(CacheBust {
        session: request.session.clone(),
        request: request.request,
        total_input_tokens: request.usage.total_input(),
        cache_read_tokens: request.usage.cache_read,
        changed,
    })
}
