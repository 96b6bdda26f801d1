//! The Anthropic Messages format: request bodies and stream events.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dialect::{CacheMarks, ThinkingForm};
use super::error::printable;
use super::history::{AssistantBlock, Turn, turns, wire_name};
use super::reply::ReplyPart;
use super::stream::{Assembly, append, arguments, list, string, tokens};
use super::{CallText, Format, ModelError, Progress, Reply, Stop, Thinking, ToolSchema, Usage, Wire, schema};

/// How many blocks a cache breakpoint looks back for an earlier entry.
const CACHE_LOOKBACK: usize = 20;

pub(super) fn body(wire: &Wire) -> Value {
    let (request, marks) = (wire.request, wire.dialect.cache_marks);
    let mut body = json!({"model": wire.model.endpoint.model, "max_tokens": wire.max_tokens, "stream": true});
    let mark = |block: Option<&mut Value>| {
        if let Some(block) = block.filter(|_| marks != CacheMarks::Nowhere) {
            block["cache_control"] = breakpoint();
        }
    };
    let mark_end =
        |message: &mut Value| mark(message["content"].as_array_mut().and_then(|blocks| blocks.last_mut()));
    if marks == CacheMarks::Request {
        // At the top level the breakpoint follows the last block, and no message changes for it.
        mark(Some(&mut body));
    }
    add_thinking(wire, &mut body);
    let mut tools: Vec<Value> = request.tools.iter().map(tool).collect();
    mark(tools.last_mut());
    if !tools.is_empty() {
        body["tools"] = Value::Array(tools);
    }
    if !request.system.trim().is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system}]);
        mark(body["system"].get_mut(0));
    }
    let mut messages: Vec<Value> = turns(wire).iter().map(message).collect();
    // After a wide batch, the end of the previous request is too far back to be found unmarked.
    if let [.., previous, calls, results] = messages.as_mut_slice()
        && list(&calls["content"]).len() + list(&results["content"]).len() >= CACHE_LOOKBACK
    {
        mark_end(previous);
    }
    if let Some(last) = messages.last_mut().filter(|_| marks == CacheMarks::Blocks) {
        mark_end(last);
    }
    body["messages"] = Value::Array(messages);
    body
}

pub(super) fn breakpoint() -> Value {
    json!({"type": "ephemeral"})
}

fn add_thinking(wire: &Wire, body: &mut Value) {
    let Some(thinking) = wire.thinking else { return };
    let as_given =
        if matches!(thinking, Thinking::Budget(_)) { ThinkingForm::Budget } else { ThinkingForm::Adaptive };
    if wire.dialect.thinking_form.unwrap_or(as_given) == ThinkingForm::Budget {
        let Some(budget) = thinking.budget(wire.max_tokens) else { return };
        body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    } else {
        body["thinking"] = json!({"type": "adaptive"});
        if let Some(effort) = thinking.effort() {
            body["output_config"] = json!({"effort": if effort == "minimal" { "low" } else { effort }});
        }
    }
    if wire.dialect.binds_thinking {
        // An edit of earlier messages would otherwise make later thinking an error.
        body["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
}

fn tool(tool: &ToolSchema) -> Value {
    json!({"name": wire_name(&tool.name), "description": tool.description, "input_schema": schema::for_wire(&tool.schema)})
}

fn message(turn: &Turn<'_>) -> Value {
    match turn {
        Turn::User { results, texts } => {
            let results = results.iter().map(|result| {
                let images = result.images.iter().map(|image| {
                    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}})
                });
                let content = if result.images.is_empty() {
                    json!(result.text)
                } else {
                    [json!({"type": "text", "text": result.text})].into_iter().chain(images).collect()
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

fn block(said: &AssistantBlock<'_>) -> Value {
    match said {
        AssistantBlock::Text { text, .. } => json!({"type": "text", "text": text}),
        AssistantBlock::Thinking { text, replay } => match replay.get("data") {
            Some(data) => json!({"type": "redacted_thinking", "data": data}),
            None => json!({"type": "thinking", "thinking": text, "signature": replay["signature"]}),
        },
        AssistantBlock::Call { id, name, input, .. } => {
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }
    }
}

/// A content block and what its deltas have added.
#[derive(Default)]
struct OpenBlock {
    start: Value,
    text: String,
    signature: String,
    stopped: bool,
}

#[derive(Default)]
pub(super) struct Events {
    blocks: BTreeMap<u64, OpenBlock>,
    stop_reason: String,
    refusal: Option<String>,
    usage: Usage,
    stopped: bool,
}

impl Assembly for Events {
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        match string(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                let mut block = OpenBlock { start: event["content_block"].clone(), ..OpenBlock::default() };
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
                let details = &event["delta"]["stop_details"];
                let refusal = details["explanation"].as_str().or(details["category"].as_str());
                self.refusal = refusal.map(printable).or(self.refusal.take());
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

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, _is_over: bool) -> Result<Reply, ModelError> {
        if !self.stopped {
            return Err(ModelError::Interrupted);
        }
        let stop = match self.stop_reason.as_str() {
            "max_tokens" => Stop::TokenLimit,
            "pause_turn" => Stop::Paused,
            "refusal" => Stop::Refused,
            "model_context_window_exceeded" => Stop::Overflow,
            "schema_enforcement_failed" => {
                return Err(ModelError::Malformed("the provider could not fit it to the schema".to_owned()));
            }
            "end_turn" | "tool_use" | "stop_sequence" | "" => Stop::Done,
            unknown => return Err(ModelError::ended_early(unknown)),
        };
        let parts = std::mem::take(&mut self.blocks).into_values().filter_map(OpenBlock::part).collect();
        let mut reply = Reply::new(Format::Anthropic, parts, stop, self.usage);
        reply.refusal = self.refusal.take();
        Ok(reply)
    }
}

impl Events {
    /// Counts are cumulative. Some gateways close with null or 0 for those that they gave at the start.
    fn count(&mut self, usage: &Value) {
        for (count, field) in [
            (&mut self.usage.input, "input_tokens"),
            (&mut self.usage.cache_read, "cache_read_input_tokens"),
            (&mut self.usage.cache_write, "cache_creation_input_tokens"),
            (&mut self.usage.output, "output_tokens"),
        ] {
            *count = tokens(&usage[field]).filter(|new| *new > 0).unwrap_or(*count);
        }
    }
}

impl OpenBlock {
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

    fn part(self) -> Option<ReplyPart> {
        let Self { start, text, signature, stopped } = self;
        Some(match string(&start["type"]) {
            "text" => ReplyPart::Text { text, replay: None },
            "thinking" => ReplyPart::Thinking {
                text,
                replay: (!signature.is_empty()).then(|| json!({"signature": signature})),
            },
            "redacted_thinking" => ReplyPart::Thinking { text, replay: Some(json!({"data": start["data"]})) },
            "tool_use" => ReplyPart::Call(CallText {
                id: string(&start["id"]).to_owned(),
                name: string(&start["name"]).to_owned(),
                arguments: if text.is_empty() { arguments(&start["input"]) } else { text },
                cut_off: !stopped,
                replay: None,
            }),
            _ => return None,
        })
    }
}
