//! The Anthropic Messages format: request bodies and stream events.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::history::{Said, Turn, turns, wire_name};
use super::reply::Part;
use super::stream::{Assembly, append, arguments, list, string, tokens};
use super::{
    CallText, Format, Model, ModelError, Progress, Reply, Request, Stop, Thinking, ToolSchema, Usage,
};

/// How many blocks a cache breakpoint looks back for an earlier entry.
const CACHE_LOOKBACK: usize = 20;

pub(super) fn body(model: &Model, request: &Request<'_>, max_tokens: u32) -> Value {
    // At the top level the breakpoint follows the last block, and no message changes for it.
    let mut body = json!({
        "model": model.endpoint.model,
        "max_tokens": max_tokens,
        "stream": true,
        "cache_control": breakpoint(),
    });
    if let Some(thinking) = thinking(model.thinking, max_tokens) {
        body["thinking"] = thinking;
    }
    let mut tools: Vec<Value> = request.tools.iter().map(tool).collect();
    if let Some(last) = tools.last_mut() {
        last["cache_control"] = breakpoint();
        body["tools"] = Value::Array(tools);
    }
    if !request.system.trim().is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system, "cache_control": breakpoint()}]);
    }
    let mut messages: Vec<Value> =
        turns(request.messages, Format::Anthropic, model.vision).iter().map(message).collect();
    // After a wide batch, the end of the previous request is too far back to be found unmarked.
    if let [.., previous, calls, results] = messages.as_mut_slice()
        && list(&calls["content"]).len() + list(&results["content"]).len() >= CACHE_LOOKBACK
        && let Some(block) = previous["content"].as_array_mut().and_then(|blocks| blocks.last_mut())
    {
        block["cache_control"] = breakpoint();
    }
    body["messages"] = Value::Array(messages);
    body
}

fn breakpoint() -> Value {
    json!({"type": "ephemeral"})
}

fn thinking(setting: Option<Thinking>, max_tokens: u32) -> Option<Value> {
    let mut thinking = match setting? {
        Thinking::Adaptive => json!({"type": "adaptive"}),
        Thinking::Budget(budget) if budget < max_tokens => {
            json!({"type": "enabled", "budget_tokens": budget})
        }
        Thinking::Budget(_) => return None,
    };
    // Compaction edits earlier messages, which would otherwise make later thinking an error.
    thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    Some(thinking)
}

fn tool(tool: &ToolSchema) -> Value {
    json!({"name": wire_name(&tool.name), "description": tool.description, "input_schema": tool.schema})
}

fn message(turn: &Turn<'_>) -> Value {
    match turn {
        Turn::User { results, texts } => {
            let results = results.iter().map(|result| {
                let images = result.images.iter().map(|image| {
                    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}})
                });
                let content = match result.images.is_empty() {
                    true => json!(result.text),
                    false => [json!({"type": "text", "text": result.text})].into_iter().chain(images).collect(),
                };
                json!({
                    "type": "tool_result",
                    "tool_use_id": result.id,
                    "content": content,
                    "is_error": result.is_error,
                })
            });
            let texts = texts.iter().map(|text| json!({"type": "text", "text": text}));
            json!({"role": "user", "content": results.chain(texts).collect::<Value>()})
        }
        Turn::Assistant(said) => {
            json!({"role": "assistant", "content": said.iter().map(block).collect::<Value>()})
        }
    }
}

fn block(said: &Said<'_>) -> Value {
    match said {
        Said::Text { text, .. } => json!({"type": "text", "text": text}),
        Said::Thinking { text, replay } => match replay.get("data") {
            Some(data) => json!({"type": "redacted_thinking", "data": data}),
            None => json!({"type": "thinking", "thinking": text, "signature": replay["signature"]}),
        },
        Said::Call { id, name, input, .. } => {
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }
    }
}

/// A content block and what its deltas have added.
#[derive(Default)]
struct Open {
    start: Value,
    text: String,
    signature: String,
    stopped: bool,
}

#[derive(Default)]
pub(super) struct Events {
    blocks: BTreeMap<u64, Open>,
    stop_reason: String,
    usage: Usage,
    stopped: bool,
}

impl Assembly for Events {
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        match string(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                let mut block = Open { start: event["content_block"].clone(), ..Open::default() };
                block.add(&event["content_block"], progress);
                self.blocks.insert(index, block);
            }
            "content_block_delta" => match self.blocks.get_mut(&index) {
                Some(block) => block.add(&event["delta"], progress),
                None => return Err(ModelError::Malformed(format!("block {index} has no start"))),
            },
            "content_block_stop" => {
                if let Some(block) = self.blocks.get_mut(&index) {
                    block.stopped = true;
                }
            }
            "message_delta" => {
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop_reason = reason.to_owned();
                }
                self.count(&event["usage"]);
            }
            "message_stop" => self.stopped = true,
            "error" => return Err(ModelError::reported(None, event)),
            _ => {}
        }
        Ok(self.stopped)
    }

    fn blocks(&self) -> usize {
        self.blocks.len()
    }

    fn finish(self: Box<Self>, _over: bool) -> Result<Reply, ModelError> {
        let Self { blocks, stop_reason, usage, stopped } = *self;
        if !stopped {
            return Err(ModelError::Interrupted);
        }
        let stop = match stop_reason.as_str() {
            "max_tokens" => Stop::TokenLimit,
            "pause_turn" => Stop::Paused,
            "refusal" => Stop::Refused,
            "model_context_window_exceeded" => Stop::Overflow,
            "schema_enforcement_failed" => {
                return Err(ModelError::Malformed("the provider could not fit it to the schema".to_owned()));
            }
            _ => Stop::Done,
        };
        Ok(Reply::new(Format::Anthropic, blocks.into_values().filter_map(Open::part).collect(), stop, usage))
    }
}

impl Events {
    /// Counts are cumulative, and a null one keeps its earlier value.
    fn count(&mut self, usage: &Value) {
        for (count, field) in [
            (&mut self.usage.input, "input_tokens"),
            (&mut self.usage.cache_read, "cache_read_input_tokens"),
            (&mut self.usage.cache_write, "cache_creation_input_tokens"),
            (&mut self.usage.output, "output_tokens"),
        ] {
            *count = tokens(&usage[field]).unwrap_or(*count);
        }
    }
}

impl Open {
    /// A block's start and its deltas use the same field names.
    fn add(&mut self, delta: &Value, progress: &dyn Fn(Progress)) {
        match string(&self.start["type"]) {
            "text" => append(&mut self.text, string(&delta["text"]), Progress::Text, progress),
            "thinking" => {
                append(&mut self.text, string(&delta["thinking"]), Progress::Thinking, progress);
                self.signature.push_str(string(&delta["signature"]));
            }
            "tool_use" => self.text.push_str(string(&delta["partial_json"])),
            _ => {}
        }
    }

    fn part(self) -> Option<Part> {
        let Self { start, text, signature, stopped } = self;
        Some(match string(&start["type"]) {
            "text" => Part::Text { text, replay: None },
            "thinking" => Part::Thinking {
                text,
                replay: (!signature.is_empty()).then(|| json!({"signature": signature})),
            },
            "redacted_thinking" => Part::Thinking { text, replay: Some(json!({"data": start["data"]})) },
            "tool_use" => Part::Call(CallText {
                id: string(&start["id"]).to_owned(),
                name: string(&start["name"]).to_owned(),
                arguments: if text.is_empty() { arguments(&start["input"]) } else { text },
                cut_off: !stopped,
            }),
            _ => return None,
        })
    }
}
