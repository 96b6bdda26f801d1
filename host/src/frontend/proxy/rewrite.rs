//! Writes the request to forward: the agent's own bytes, with the changed outputs spliced in.

use std::ops::Range;

use super::known::Known;
use super::request::{Request, span};
use crate::window::PartSource;

/// With this field, Anthropic drops a thinking block whose earlier messages have changed, instead of refusing
/// the request.
const BINDING: &str = r#""block_binding":{"prefix_mismatch_behavior":"drop_block"},"#;
/// A message cannot be empty.
const IN_PLACE_OF_THINKING: &str = r#"{"type":"text","text":"(thinking left out)"}"#;

pub struct Rewritten {
    pub body: Vec<u8>,
    /// It needs [`crate::model::BINDING_BETA`].
    pub is_bound: bool,
    /// It has thinking after an output that changed.
    pub may_be_refused: bool,
}

/// `None` if nothing changes. Thinking that a batch has made invalid is left to the provider if it `can_bind`, and
/// is left out otherwise.
pub fn rewrite(request: &Request, known: &Known, can_bind: bool) -> Option<Rewritten> {
    let conversation = &known.conversation;
    let first_changed = conversation.entries.iter().find(|entry| entry.json.is_some())?.message;
    let config =
        request.thinking.filter(|json| can_bind && json.contains("\"type\"") && !json.contains("disabled"));
    let mut edits: Vec<(Range<usize>, &str)> = Vec::new();
    let mut is_bound = false;
    let mut may_be_refused = false;
    let spans = known.seen.iter().flat_map(|seen| &seen.spans);
    for (entry, place) in conversation.entries.iter().zip(spans) {
        let Some(place) = place else { continue };
        let message = request.messages[entry.message];
        let whole = span(request.text, &message[place.clone()]);
        if let Some(json) = &entry.json {
            edits.push((whole, json));
        } else if entry.source == PartSource::Thinking && entry.message > first_changed {
            let is_stale = conversation.edited.iter().any(|messages| messages.contains(&entry.message));
            if entry.message < known.refused_thinking || is_stale && config.is_none() {
                edits.push((
                    whole,
                    if message[place.clone()].ends_with('}') { IN_PLACE_OF_THINKING } else { "" },
                ));
            } else {
                is_bound |= is_stale;
                may_be_refused = true;
            }
        }
    }
    if let Some(json) =
        config.filter(|json| is_bound && json.starts_with('{') && !json.contains("block_binding"))
    {
        let after_brace = span(request.text, json).start + 1;
        edits.insert(
            edits.partition_point(|(place, _)| place.start < after_brace),
            (after_brace..after_brace, BINDING),
        );
    }
    let (mut body, mut done) = (Vec::with_capacity(request.text.len()), 0);
    for (place, text) in edits {
        body.extend_from_slice(&request.text.as_bytes()[done..place.start]);
        body.extend_from_slice(text.as_bytes());
        done = place.end;
    }
    body.extend_from_slice(&request.text.as_bytes()[done..]);
    Some(Rewritten { body, is_bound, may_be_refused })
}
