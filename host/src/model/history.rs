//! Repairs a transcript into turns that every provider accepts.
//!
//! Each repair depends only on earlier messages, so a longer transcript gives the same first turns.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Format, Wire, same_provider};
use crate::transcript::{Block, Image, Replay, Role};

const MAX_NAME_BYTES: usize = 64;
/// The limit of Chat Completions, which is the lowest.
const MAX_ID_BYTES: usize = 40;
const SHORT_ID_BYTES: usize = 9;

/// Turns alternate, start with the user's, and are never empty.
pub(super) enum Turn<'a> {
    /// `results` answers exactly the calls of the turn before, in their order.
    User { results: Vec<WireResult<'a>>, texts: Vec<&'a str> },
    /// Never ends in thinking.
    Assistant(Vec<AssistantBlock<'a>>),
}

pub(super) struct WireResult<'a> {
    pub id: String,
    pub text: &'a str,
    pub is_error: bool,
    pub images: Vec<&'a Image>,
    /// The id in the transcript.
    stored_id: &'a str,
    is_found: bool,
}

pub(super) enum AssistantBlock<'a> {
    Text {
        text: &'a str,
        replay: Option<&'a Value>,
    },
    Thinking {
        text: &'a str,
        replay: &'a Value,
    },
    /// `id` is unique in the request. `arguments` is the text of the object `input`.
    Call {
        id: String,
        name: Cow<'a, str>,
        arguments: Cow<'a, str>,
        input: Value,
        replay: Option<&'a Value>,
    },
}

/// Leaves out what this model cannot use: images if it has no vision, and other models' replay data.
pub(super) fn turns<'a>(wire: &Wire<'a>) -> Vec<Turn<'a>> {
    let mut turns = vec![Turn::User { results: Vec::new(), texts: Vec::new() }];
    let mut ids = HashSet::new();
    for message in wire.request.messages {
        match message.role {
            Role::User => add_user(&mut turns, &message.blocks, wire.model.vision),
            Role::Assistant => add_assistant(&mut turns, &message.blocks, wire, &mut ids),
        }
    }
    for turn in &mut turns {
        if let Turn::User { results, texts } = turn
            && results.is_empty()
            && texts.is_empty()
        {
            texts.push("(no message)");
        }
    }
    turns
}

fn add_user<'a>(turns: &mut Vec<Turn<'a>>, blocks: &'a [Block], takes_images: bool) {
    if matches!(turns.last(), Some(Turn::Assistant(_))) {
        turns.push(Turn::User { results: Vec::new(), texts: Vec::new() });
    }
    let Some(Turn::User { results, texts }) = turns.last_mut() else { return };
    for block in blocks {
        let text = match block {
            Block::Text { text, .. } | Block::Note { text } => text.as_str(),
            Block::Result { id, text, is_error } => {
                if let Some(result) =
                    results.iter_mut().find(|result| !result.is_found && result.stored_id == id)
                {
                    result.text = if text.trim().is_empty() { "(no output)" } else { text.as_str() };
                    result.is_error = *is_error;
                    result.is_found = true;
                    continue;
                }
                // A result without its call is refused as a result, but accepted as text.
                text.as_str()
            }
            Block::Image { id, image } => {
                if let Some(result) = results.iter_mut().find(|result| takes_images && result.stored_id == id)
                {
                    result.images.push(image);
                }
                continue;
            }
            Block::Thinking { .. } | Block::Call { .. } => continue,
        };
        if !text.trim().is_empty() {
            texts.push(text);
        }
    }
}

fn add_assistant<'a>(turns: &mut Vec<Turn<'a>>, blocks: &'a [Block], wire: &Wire, ids: &mut HashSet<String>) {
    let mut said = Vec::new();
    let mut results = Vec::new();
    for block in blocks {
        match block {
            Block::Text { text, replay } if !text.trim().is_empty() => {
                said.push(AssistantBlock::Text { text: text.as_str(), replay: usable_replay(replay, wire) });
            }
            Block::Thinking { text, replay } => {
                said.extend(
                    usable_replay(replay, wire)
                        .map(|replay| AssistantBlock::Thinking { text: text.as_str(), replay }),
                );
            }
            Block::Call { id: stored, name, arguments, replay } => {
                let id = wire_id(stored, ids, wire.dialect.short_call_ids);
                let text = "No result was recorded: the outcome of this call is unknown.";
                results.push(WireResult {
                    id: id.clone(),
                    text,
                    is_error: true,
                    images: Vec::new(),
                    stored_id: stored,
                    is_found: false,
                });
                let (arguments, input) = object(arguments.as_str());
                said.push(AssistantBlock::Call {
                    id,
                    name: wire_name(name),
                    arguments,
                    input,
                    replay: usable_replay(replay, wire),
                });
            }
            _ => {}
        }
    }
    while matches!(said.last(), Some(AssistantBlock::Thinking { .. })) {
        said.pop();
    }
    match turns.last_mut() {
        Some(Turn::Assistant(earlier)) => earlier.extend(said),
        _ if said.is_empty() => {}
        _ => turns.push(Turn::Assistant(said)),
    }
    if !results.is_empty() {
        turns.push(Turn::User { results, texts: Vec::new() });
    }
}

/// A block's replay data, if this request may carry it. That needs the same format and provider. Servers of the
/// Chat format share no rule on what is sent back, so there it needs the same model too.
fn usable_replay<'a>(replay: &'a Option<Replay>, wire: &Wire) -> Option<&'a Value> {
    let (format, model) = (wire.model.endpoint.provider.format, wire.model.name());
    let is_maker =
        |maker: &String| if format == Format::Chat { maker == model } else { same_provider(maker, model) };
    let is_own =
        |replay: &&Replay| replay.format == format.name() && replay.model.as_ref().is_none_or(is_maker);
    replay.as_ref().filter(is_own).map(|replay| &replay.data)
}

/// Servers parse earlier arguments, so anything but an object is wrapped in one.
fn object(arguments: &str) -> (Cow<'_, str>, Value) {
    let input = match serde_json::from_str::<Value>(arguments) {
        Ok(input) if input.is_object() => return (Cow::Borrowed(arguments), input),
        _ if arguments.trim().is_empty() => json!({}),
        _ => json!({"invalid_arguments": arguments}),
    };
    (Cow::Owned(input.to_string()), input)
}

fn wire_id(stored: &str, ids: &mut HashSet<String>, must_be_short: bool) -> String {
    let mut id = stored.to_owned();
    let mut number = ids.len();
    let is_short =
        |id: &str| id.len() == SHORT_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    while !is_plain(&id, MAX_ID_BYTES) || must_be_short && !is_short(&id) || !ids.insert(id.clone()) {
        id = made_up_id(number);
        number += 1;
    }
    id
}

/// An id that the strictest provider accepts.
pub(super) fn made_up_id(number: usize) -> String {
    format!("call{number:05}")
}

/// A tool's name within the strictest provider's rule. The hash keeps `a.b` apart from `a_b`.
pub(super) fn wire_name(name: &str) -> Cow<'_, str> {
    if is_plain(name, MAX_NAME_BYTES) {
        return Cow::Borrowed(name);
    }
    let hash = Sha256::digest(name.as_bytes());
    let suffix = format!("_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
    let stem = name.chars().map(|c| if is_plain_char(c) { c } else { '_' });
    Cow::Owned(stem.take(MAX_NAME_BYTES - suffix.len()).chain(suffix.chars()).collect())
}

fn is_plain(text: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&text.len()) && text.chars().all(is_plain_char)
}

fn is_plain_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}
