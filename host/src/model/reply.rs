//! A finished reply, in one form for all wire formats, and its conversion into a message of the transcript.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::history::{made_up_id, wire_name};
use super::{Format, ToolSchema};
use crate::secrets::Redactor;
use crate::transcript::{Arguments, ArgumentsError, Block, Message, Replay, Role, ToolCall, Usage};

/// Why the model stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It has answered, and made no call.
    Done,
    /// It waits for the results of at least one call.
    Calls,
    /// It reached the output limit. The reply may hold calls, whole or cut off.
    TokenLimit,
    /// It continues when the transcript is sent again.
    Paused,
    /// It declined. The reply holds no call.
    Refused,
    /// It filled the context window. The reply may hold calls, whole or cut off.
    Overflow,
}

/// The text of a tool call as far as it has arrived. [`Reply::into_message`] makes it a [`ToolCall`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct CallText {
    pub id: String,
    pub name: String,
    /// Not redacted, and not always JSON.
    pub arguments: String,
    /// The token limit ended the call early, so it must never run.
    pub cut_off: bool,
    pub replay: Option<Value>,
}

/// One block of a reply, not yet redacted.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum ReplyPart {
    Text { text: String, replay: Option<Value> },
    Thinking { text: String, replay: Option<Value> },
    Call(CallText),
}

/// One whole answer of the model.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub stop: Stop,
    pub usage: Usage,
    /// Why the model declined, if the provider says.
    pub refusal: Option<String>,
    format: Format,
    /// `PROVIDER/NAME`.
    model: Option<String>,
    parts: Vec<ReplyPart>,
}

impl Reply {
    /// Applies the rules that hold for every format. Servers mislabel stops, so the calls decide.
    pub(super) fn new(format: Format, mut parts: Vec<ReplyPart>, stop: Stop, usage: Usage) -> Self {
        let truncated = matches!(stop, Stop::TokenLimit | Stop::Overflow);
        let count = parts.len();
        let mut ids = HashSet::new();
        for (position, part) in parts.iter_mut().enumerate() {
            let ReplyPart::Call(call) = part else { continue };
            call.cut_off |= truncated && (position + 1 == count || !is_json(&call.arguments));
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".to_owned();
            }
            let mut number = position;
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = made_up_id(number);
                number += 1;
            }
        }
        parts.retain(|part| match part {
            ReplyPart::Text { text, .. } => !text.is_empty(),
            ReplyPart::Thinking { text, replay } => !text.is_empty() || replay.is_some(),
            ReplyPart::Call(_) => stop != Stop::Refused,
        });
        let stop = match stop {
            Stop::Done | Stop::Calls | Stop::Paused if !ids.is_empty() => Stop::Calls,
            Stop::Calls => Stop::Done,
            other => other,
        };
        Self { stop, usage, refusal: None, format, model: None, parts }
    }

    pub(super) fn has_reasoning_content(&self) -> bool {
        let has_it = |part: &ReplyPart| matches!(part, ReplyPart::Thinking { replay: Some(replay), .. } if replay["field"] == "reasoning_content");
        self.parts.iter().any(has_it)
    }

    /// Notes which model replied, and gives back their own names to tools that were renamed for the wire.
    pub(super) fn made_by(mut self, model: &str, tools: &[ToolSchema]) -> Self {
        self.model = Some(model.into());
        for part in &mut self.parts {
            if let ReplyPart::Call(call) = part
                && let Some(tool) = tools.iter().find(|tool| wire_name(&tool.name) == call.name)
            {
                call.name.clone_from(&tool.name);
            }
        }
        self
    }

    /// The model's words, not redacted.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            ReplyPart::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The reply for the transcript, and its calls in the same order.
    pub fn into_message(self, redactor: &Redactor) -> (Message, Vec<ToolCall>) {
        let keep = |data: Option<Value>| {
            data.map(|data| Replay { format: self.format.name().to_owned(), model: self.model.clone(), data })
        };
        let mut calls = Vec::new();
        let blocks = self.parts.into_iter().map(|part| match part {
            ReplyPart::Text { text, replay } => {
                Block::Text { text: redactor.redact(&text), replay: keep(replay) }
            }
            ReplyPart::Thinking { text, replay } => {
                let redacted = redactor.redact(&text);
                // A signature fails for changed text, and encrypted thinking would hold the secret.
                let is_unsigned =
                    |replay: &Replay| replay.data.as_object().is_some_and(|data| data.keys().eq(["field"]));
                let replay =
                    keep(replay).filter(|replay| is_unsigned(replay) || redacted.as_str() == text.as_str());
                Block::Thinking { text: redacted, replay }
            }
            ReplyPart::Call(CallText { id, name, arguments, cut_off, replay }) => {
                let arguments = if cut_off {
                    Arguments::unusable(&arguments, ArgumentsError::CutOff, redactor)
                } else {
                    Arguments::parse(&arguments, redactor)
                };
                let block = Block::Call {
                    id: id.clone(),
                    name: redactor.redact(&name),
                    arguments: arguments.redacted.clone(),
                    replay: keep(replay),
                };
                calls.push(ToolCall { id, name, arguments });
                block
            }
        });
        (Message { role: Role::Assistant, blocks: blocks.collect() }, calls)
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
