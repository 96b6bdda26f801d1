//! Stream events in the Chat Completions format.

use serde_json::{Map, Value, json};

use super::{IN_CONTENT, REASONING_FIELDS};
use crate::model::reply::ReplyPart;
use crate::model::stream::{Assembly, append, arguments, check_blocks, list, string, tokens};
use crate::model::{CallText, Format, ModelError, Progress, Reply, Stop, Usage, usage};

/// The fields of an entry of `reasoning_details` that hold no readable text.
const OPAQUE_FIELDS: [&str; 6] = ["type", "id", "format", "index", "signature", "data"];

/// The finish reasons whose meaning is known, in lower case. Any other ends a reply early.
const FINISH_REASONS: [(Stop, &[&str]); 4] = [
    (
        Stop::Done,
        &["stop", "tool_calls", "function_call", "end_turn", "tool_use", "stop_sequence", "eos", "eos_token"],
    ),
    (Stop::TokenLimit, &["length", "max_tokens"]),
    (Stop::Overflow, &["model_length", "model_context_window_exceeded"]),
    (Stop::Refused, &["content_filter", "refusal", "safety", "sensitive"]),
];

/// One entry of `reasoning_details`. `field` names where its text belongs, if it has any.
#[derive(Default)]
struct Detail {
    opaque: Map<String, Value>,
    field: &'static str,
    text: String,
}

#[derive(Default)]
pub struct Events {
    text: String,
    reasoning: String,
    reasoning_field: &'static str,
    reasoning_signature: String,
    details: Vec<Detail>,
    calls: Vec<(Option<u64>, CallText)>,
    refused: bool,
    stop: Option<Stop>,
    unknown_reason: Option<String>,
    usage: Usage,
}

impl Assembly for Events {
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError> {
        let choice = &event["choices"][0];
        // Kimi and Groq have places of their own for the usage.
        let reported = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        let cached = tokens(&event["timings"]["cache_n"]);
        self.usage = reported.into_iter().find_map(|usage| usage::read(usage, cached)).unwrap_or(self.usage);
        if let Some(failed) = [event, choice].into_iter().find(|value| !value["error"].is_null()) {
            return Err(ModelError::reported(None, failed));
        }
        let delta = &choice["delta"];
        if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !string(&delta[*field]).is_empty()) {
            self.reasoning_field = field;
            append(&mut self.reasoning, string(&delta[field]), Progress::Thinking, progress);
        }
        append(&mut self.text, string(&delta["content"]), Progress::Text, progress);
        for part in list(&delta["content"]) {
            self.add_part(part, progress);
        }
        append(&mut self.text, string(&delta["refusal"]), Progress::Text, progress);
        self.refused |= !string(&delta["refusal"]).is_empty();
        for piece in list(&delta["reasoning_details"]) {
            self.add_detail(piece);
            check_blocks(self.blocks())?;
        }
        for piece in list(&delta["tool_calls"]) {
            self.add_call(piece);
            check_blocks(self.blocks())?;
        }
        let reason = string(&choice["finish_reason"]).to_lowercase();
        match FINISH_REASONS.iter().find(|(_, names)| names.contains(&reason.as_str())) {
            Some((Stop::Done, _)) => self.stop = self.stop.or(Some(Stop::Done)),
            Some((stop, _)) => self.stop = Some(*stop),
            None if reason.is_empty() => {}
            None => self.unknown_reason = Some(reason),
        }
        // The usage comes after the finish reason, so only `[DONE]` ends the stream.
        Ok(false)
    }

    fn blocks(&self) -> usize {
        self.calls.len() + self.details.len()
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, is_over: bool) -> Result<Reply, ModelError> {
        if let Some(reason) = &self.unknown_reason {
            return Err(ModelError::ended_early(reason));
        }
        let emptied = Self { usage: self.usage, ..Self::default() };
        let Self {
            text,
            reasoning,
            reasoning_field,
            reasoning_signature,
            details,
            calls,
            refused,
            stop,
            usage,
            ..
        } = std::mem::replace(self, emptied);
        let stop = stop.or(is_over.then_some(Stop::Done)).ok_or(ModelError::Interrupted)?;
        let mut parts = Vec::new();
        // Details repeat the plain reasoning, and add the signatures.
        if details.is_empty() && !reasoning.is_empty() {
            let mut replay = json!({"field": reasoning_field});
            if !reasoning_signature.is_empty() {
                replay["signature"] = json!(reasoning_signature);
            }
            parts.push(ReplyPart::Thinking { text: reasoning, replay: Some(replay) });
        }
        for Detail { opaque, field, text } in details {
            parts.push(ReplyPart::Thinking { text, replay: Some(json!({"field": field, "detail": opaque})) });
        }
        parts.push(ReplyPart::Text { text, replay: None });
        parts.extend(calls.into_iter().map(|(_, call)| ReplyPart::Call(call)));
        Ok(Reply::new(Format::Chat, parts, if refused { Stop::Refused } else { stop }, usage))
    }
}

impl Events {
    /// Mistral's content is a list of parts, and so is the thinking within one.
    fn add_part(&mut self, part: &Value, progress: &dyn Fn(Progress)) {
        if part["type"] != "thinking" {
            return append(&mut self.text, string(&part["text"]), Progress::Text, progress);
        }
        self.reasoning_field = IN_CONTENT;
        self.reasoning_signature.push_str(string(&part["signature"]));
        let texts = list(&part["thinking"]).iter().map(|inner| &inner["text"]);
        for text in texts.chain([&part["thinking"]]) {
            append(&mut self.reasoning, string(text), Progress::Thinking, progress);
        }
    }

    /// The index may be missing or always 0 and the id may be missing, so a piece starts a call
    /// when its index or id is new, or when it names a tool after arguments that have closed.
    fn add_call(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), string(&piece["id"]));
        // Mistral writes this for a call with no id.
        let id = if id == "null" { "" } else { id };
        let name = string(&piece["function"]["name"]);
        let arguments = arguments(&piece["function"]["arguments"]);
        let replay = Some(&piece["extra_content"]).filter(|extra| extra.is_object()).cloned();
        let open = self.calls.iter_mut().rev().find(|(known, call)| {
            (index.is_none() || *known == index) && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        if let Some((_, call)) = open {
            let named_twice = !name.is_empty() && !call.name.is_empty();
            let reopens = arguments.starts_with('{') && call.arguments.ends_with('}');
            let same_id = !id.is_empty() && call.id == id;
            let another = named_twice && (name != call.name || (reopens && !same_id));
            if !another {
                for (known, new) in [(&mut call.id, id), (&mut call.name, name)] {
                    if known.is_empty() {
                        known.push_str(new);
                    }
                }
                call.arguments.push_str(&arguments);
                call.replay = replay.or(call.replay.take());
                return;
            }
        }
        self.calls.push((
            index,
            CallText { id: id.to_owned(), name: name.to_owned(), arguments, cut_off: false, replay },
        ));
    }

    /// Text and summaries come in pieces; encrypted entries come whole.
    fn add_detail(&mut self, piece: &Value) {
        let continues = self.details.last().is_some_and(|last| {
            let same = |field: &str| last.opaque.get(field).unwrap_or(&Value::Null) == &piece[field];
            same("type") && same("index") && piece["data"].is_null()
        });
        if !continues {
            self.details.push(Detail::default());
        }
        let Some(detail) = self.details.last_mut() else { return };
        for field in OPAQUE_FIELDS {
            if !piece[field].is_null() && piece[field] != "" {
                detail.opaque.insert(field.to_owned(), piece[field].clone());
            }
        }
        for field in ["text", "summary"] {
            if let Some(text) = piece[field].as_str() {
                detail.field = field;
                detail.text.push_str(text);
            }
        }
    }
}
