//! The Chat Completions format, with the deviations of the servers that copy it.

use serde_json::{Map, Value, json};

use super::history::{Said, Turn, turns, wire_name};
use super::reply::Part;
use super::stream::{Assembly, append, arguments, check_blocks, list, string, tokens};
use super::{
    CallText, Format, Model, ModelError, Progress, Reply, Request, Stop, Thinking, ToolSchema, Usage,
};

/// The names under which servers stream plain reasoning. It goes back under the same one.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// The fields of an entry of `reasoning_details` that hold no readable text.
const OPAQUE_FIELDS: [&str; 6] = ["type", "id", "format", "index", "signature", "data"];

pub(super) fn body(model: &Model, request: &Request<'_>, max_tokens: u32) -> Value {
    let endpoint = &model.endpoint;
    let mut body =
        json!({"model": endpoint.model, "stream": true, "stream_options": {"include_usage": true}});
    let openai = endpoint.is_under("openai.com") || endpoint.is_under("openai.azure.com");
    body[if openai { "max_completion_tokens" } else { "max_tokens" }] = json!(max_tokens);
    if let Some(thinking) = model.thinking {
        if endpoint.provider.name == "openrouter" {
            body["reasoning"] = match thinking {
                Thinking::Budget(budget) if budget < max_tokens => json!({"max_tokens": budget}),
                _ => json!({"enabled": true}),
            };
        } else if let Some(effort) = thinking.effort() {
            body["reasoning_effort"] = json!(effort);
        }
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for turn in turns(request.messages, Format::Chat, model.vision) {
        match turn {
            Turn::User { results, texts } => {
                // A tool's message holds only text, so its images follow in one from the user.
                let mut parts = Vec::new();
                for result in results {
                    if !result.images.is_empty() {
                        parts.push(json!({"type": "text", "text": format!("From the result of call {}:", result.id)}));
                    }
                    parts.extend(
                        result.images.iter().map(
                            |image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
                        ),
                    );
                    messages.push(json!({"role": "tool", "tool_call_id": result.id, "content": result.text}));
                }
                // Many chat templates refuse two user messages in a row.
                if !parts.is_empty() {
                    parts.extend(texts.iter().map(|text| json!({"type": "text", "text": text})));
                    messages.push(json!({"role": "user", "content": parts}));
                } else if !texts.is_empty() {
                    messages.push(json!({"role": "user", "content": texts.join("\n\n")}));
                }
            }
            Turn::Assistant(said) => messages.push(assistant(&said)),
        }
    }
    body["messages"] = Value::Array(messages);
    body
}

fn tool(tool: &ToolSchema) -> Value {
    json!({
        "type": "function",
        "function": {"name": wire_name(&tool.name), "description": tool.description, "parameters": tool.schema},
    })
}

fn assistant(said: &[Said<'_>]) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    let (mut texts, mut details, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for said in said {
        match said {
            Said::Text { text, .. } => texts.push(*text),
            Said::Thinking { text, replay } => {
                let field = string(&replay["field"]);
                if let Some(detail) = replay["detail"].as_object() {
                    let mut detail = detail.clone();
                    if !field.is_empty() {
                        detail.insert(field.to_owned(), json!(text));
                    }
                    details.push(Value::Object(detail));
                } else if REASONING_FIELDS.contains(&field) {
                    message[field] = json!(text);
                }
            }
            Said::Call { id, name, arguments, .. } => {
                let function = json!({"name": name, "arguments": arguments});
                calls.push(json!({"id": id, "type": "function", "function": function}));
            }
        }
    }
    message["content"] = Value::String(texts.join("\n"));
    for (field, entries) in [("reasoning_details", details), ("tool_calls", calls)] {
        if !entries.is_empty() {
            message[field] = Value::Array(entries);
        }
    }
    message
}

/// One entry of `reasoning_details`. `field` names where its text belongs, if it has any.
#[derive(Default)]
struct Detail {
    opaque: Map<String, Value>,
    field: &'static str,
    text: String,
}

#[derive(Default)]
pub(super) struct Events {
    text: String,
    reasoning: String,
    reasoning_field: &'static str,
    details: Vec<Detail>,
    calls: Vec<(Option<u64>, CallText)>,
    refused: bool,
    stop: Option<Stop>,
    usage: Usage,
}

impl Assembly for Events {
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError> {
        let choice = &event["choices"][0];
        if let Some(failed) = [event, choice].into_iter().find(|value| !value["error"].is_null()) {
            return Err(ModelError::reported(None, failed));
        }
        let delta = &choice["delta"];
        if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !string(&delta[*field]).is_empty()) {
            self.reasoning_field = field;
            append(&mut self.reasoning, string(&delta[field]), Progress::Thinking, progress);
        }
        append(&mut self.text, string(&delta["content"]), Progress::Text, progress);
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
        match string(&choice["finish_reason"]) {
            "" => {}
            "error" => return Err(ModelError::Interrupted),
            "length" => self.stop = Some(Stop::TokenLimit),
            "content_filter" => self.stop = Some(Stop::Refused),
            _ => self.stop = self.stop.or(Some(Stop::Done)),
        }
        self.count(event);
        // The usage comes after the finish reason, so only `[DONE]` ends the stream.
        Ok(false)
    }

    fn blocks(&self) -> usize {
        self.calls.len() + self.details.len()
    }

    fn finish(self: Box<Self>, over: bool) -> Result<Reply, ModelError> {
        let Self { text, reasoning, reasoning_field, details, calls, refused, stop, usage } = *self;
        let stop = stop.or(over.then_some(Stop::Done)).ok_or(ModelError::Interrupted)?;
        let mut parts = Vec::new();
        // Details repeat the plain reasoning, and add the signatures.
        if details.is_empty() && !reasoning.is_empty() {
            parts.push(Part::Thinking { text: reasoning, replay: Some(json!({"field": reasoning_field})) });
        }
        for Detail { opaque, field, text } in details {
            parts.push(Part::Thinking { text, replay: Some(json!({"field": field, "detail": opaque})) });
        }
        parts.push(Part::Text { text, replay: None });
        parts.extend(calls.into_iter().map(|(_, call)| Part::Call(call)));
        Ok(Reply::new(Format::Chat, parts, if refused { Stop::Refused } else { stop }, usage))
    }
}

impl Events {
    /// The index may be missing or always 0 and the id may be missing, so a piece starts a call
    /// when its index or id is new, or when it names a tool after arguments that have closed.
    fn add_call(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), string(&piece["id"]));
        let name = string(&piece["function"]["name"]);
        let arguments = arguments(&piece["function"]["arguments"]);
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
                return;
            }
        }
        self.calls
            .push((index, CallText { id: id.to_owned(), name: name.to_owned(), arguments, cut_off: false }));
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

    fn count(&mut self, event: &Value) {
        let (usage, timings) = (&event["usage"], &event["timings"]);
        let Some(total) = tokens(&usage["prompt_tokens"]) else { return };
        let details = &usage["prompt_tokens_details"];
        self.usage = Usage::from_total(
            total,
            tokens(&details["cached_tokens"]).or(tokens(&timings["cache_n"])).unwrap_or(0),
            tokens(&details["cache_write_tokens"]).unwrap_or(0),
            tokens(&usage["completion_tokens"]).unwrap_or(0),
        );
    }
}
