//! The OpenAI Responses format: request bodies and stream events. The provider stores nothing.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::history::{AssistantBlock, Turn, turns, wire_name};
use super::reply::ReplyPart;
use super::stream::{Assembly, append, arguments, list, string};
use super::{CallText, Format, ModelError, Progress, Reply, Stop, ToolSchema, Usage, Wire, schema, usage};

/// The provider refuses a lower output limit.
const MIN_OUTPUT_TOKENS: u32 = 16;
const MAX_CACHE_KEY_CHARS: usize = 64;
/// Stands between the parts of a reasoning summary in a thinking block's text.
const SUMMARY_GAP: &str = "\n\n";

pub(super) fn body(wire: &Wire) -> Value {
    let request = wire.request;
    let mut body = json!({
        "model": wire.model.endpoint.model,
        "max_output_tokens": wire.max_tokens.max(MIN_OUTPUT_TOKENS),
        "stream": true,
        "store": false,
    });
    if !request.cache_key.is_empty() {
        body["prompt_cache_key"] =
            Value::String(request.cache_key.chars().take(MAX_CACHE_KEY_CHARS).collect());
    }
    // Models that do not reason refuse both fields. Those that do send encrypted content unasked.
    if let Some(effort) = wire.effort() {
        body["include"] = json!(["reasoning.encrypted_content"]);
        body["reasoning"] = json!({"effort": effort});
        if wire.dialect.reasoning_summaries {
            body["reasoning"]["summary"] = json!("auto");
        }
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if !request.system.trim().is_empty() {
        body["instructions"] = json!(request.system);
    }
    body["input"] = turns(wire).iter().flat_map(items).collect();
    body
}

/// Strict mode would make every optional argument required.
fn tool(tool: &ToolSchema) -> Value {
    json!({
        "type": "function",
        "name": wire_name(&tool.name),
        "description": tool.description,
        "parameters": schema::for_wire(&tool.schema),
        "strict": false,
    })
}

fn items(turn: &Turn<'_>) -> Vec<Value> {
    match turn {
        Turn::User { results, texts } => {
            let results = results.iter().map(|result| {
                let images = result.images.iter().map(
                    |image| json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}),
                );
                let output = if result.images.is_empty() {
                    json!(result.text)
                } else {
                    [json!({"type": "input_text", "text": result.text})].into_iter().chain(images).collect()
                };
                json!({"type": "function_call_output", "call_id": result.id, "output": output})
            });
            results.chain(texts.iter().map(|text| user_message(text))).collect()
        }
        Turn::Assistant(said) => said.iter().map(item).collect(),
    }
}

fn user_message(text: &str) -> Value {
    json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
}

fn item(said: &AssistantBlock<'_>) -> Value {
    match said {
        AssistantBlock::Text { text, replay } => {
            // As a list of parts, it would need the id, the status and the annotations of a stored item.
            let mut message = json!({"type": "message", "role": "assistant", "content": text});
            if let Some(replay) = replay {
                message["phase"] = replay["phase"].clone();
            }
            message
        }
        AssistantBlock::Thinking { text, replay } => json!({
            "type": "reasoning",
            "id": replay["id"],
            "summary": summary(text, list(&replay["summary_bytes"])),
            "encrypted_content": replay["encrypted_content"],
        }),
        AssistantBlock::Call { id, name, arguments, .. } => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
        }
    }
}

/// Splits a thinking block's text back into the parts that it was joined from.
fn summary(mut text: &str, lengths: &[Value]) -> Vec<Value> {
    let parts = lengths.iter().map_while(|length| {
        let (part, rest) = text.split_at_checked(usize::try_from(length.as_u64()?).ok()?)?;
        text = rest.strip_prefix(SUMMARY_GAP).unwrap_or(rest);
        Some(json!({"type": "summary_text", "text": part}))
    });
    parts.collect()
}

/// An output item. Until it is done, `item` is partial and `streamed` holds its deltas.
#[derive(Default)]
struct OutputItem {
    item: Value,
    streamed: String,
    done: bool,
}

#[derive(Default)]
pub(super) struct Events {
    outputs: BTreeMap<u64, OutputItem>,
    stop: Option<Stop>,
    usage: Usage,
}

impl Assembly for Events {
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError> {
        let (delta, response) = (string(&event["delta"]), &event["response"]);
        let kind = string(&event["type"]);
        self.usage = usage::read(&response["usage"], None).unwrap_or(self.usage);
        match kind.strip_prefix("response.").unwrap_or(kind) {
            "output_item.added" => self.output(event).item = event["item"].clone(),
            "output_item.done" => {
                *self.output(event) =
                    OutputItem { item: event["item"].clone(), streamed: String::new(), done: true };
            }
            "output_text.delta" | "refusal.delta" => {
                append(&mut self.output(event).streamed, delta, Progress::Text, progress);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                append(&mut self.output(event).streamed, delta, Progress::Thinking, progress);
            }
            "function_call_arguments.delta" => self.output(event).streamed.push_str(delta),
            "completed" | "incomplete" | "failed" => {
                let status = response["status"].as_str().unwrap_or(kind.trim_start_matches("response."));
                let stop = match (status, string(&response["incomplete_details"]["reason"])) {
                    _ if kind.ends_with("failed") || status == "failed" => {
                        return Err(ModelError::reported(None, &response["error"]));
                    }
                    ("completed", _) => Stop::Done,
                    ("incomplete", "content_filter") => Stop::Refused,
                    ("incomplete", "max_output_tokens" | "") => Stop::TokenLimit,
                    ("incomplete", unknown) | (unknown, _) => return Err(ModelError::ended_early(unknown)),
                };
                self.close(response, stop);
            }
            _ if kind == "error" || event["error"].is_object() => {
                return Err(ModelError::reported(None, event));
            }
            _ => {}
        }
        Ok(self.stop.is_some())
    }

    fn blocks(&self) -> usize {
        self.outputs.len()
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(&mut self, _is_over: bool) -> Result<Reply, ModelError> {
        let (outputs, usage) = (&self.outputs, self.usage);
        let stop = self.stop.ok_or(ModelError::Interrupted)?;
        let mut contents = outputs.values().flat_map(|output| list(&output.item["content"]));
        let stop = if contents.any(|content| content["type"] == "refusal") { Stop::Refused } else { stop };
        Ok(Reply::new(
            Format::Responses,
            outputs.values().filter_map(OutputItem::part).collect(),
            stop,
            usage,
        ))
    }
}

impl Events {
    /// The item that `event` is about. Without an index, that is the open one or else a new one.
    fn output(&mut self, event: &Value) -> &mut OutputItem {
        let open = self.outputs.last_key_value().map(|(index, last)| index.saturating_add(last.done.into()));
        self.outputs.entry(event["output_index"].as_u64().or(open).unwrap_or(0)).or_default()
    }

    fn close(&mut self, response: &Value, stop: Stop) {
        // Some servers give whole items only here.
        if !self.outputs.values().any(|output| output.done) {
            for (index, item) in (0..).zip(list(&response["output"])) {
                self.outputs
                    .insert(index, OutputItem { item: item.clone(), streamed: String::new(), done: true });
            }
        }
        // Azure may give the encrypted reasoning only here.
        for item in list(&response["output"]).iter().take(self.outputs.len()) {
            let is_it = |output: &&mut OutputItem| {
                output.item["type"] == "reasoning" && output.item["id"] == item["id"]
            };
            if let Some(output) =
                self.outputs.values_mut().find(is_it).filter(|_| item["encrypted_content"].is_string())
            {
                output.item["encrypted_content"] = item["encrypted_content"].clone();
            }
        }
        self.stop = Some(stop);
    }
}

impl OutputItem {
    fn part(&self) -> Option<ReplyPart> {
        let item = &self.item;
        let or_streamed = |whole: String| if self.done { whole } else { self.streamed.clone() };
        Some(match string(&item["type"]) {
            "message" => ReplyPart::Text {
                text: or_streamed(texts(&item["content"]).concat()),
                replay: item["phase"].as_str().map(|phase| json!({"phase": phase})),
            },
            "reasoning" => {
                let summary = texts(&item["summary"]);
                let lengths: Vec<usize> = summary.iter().map(|part| part.len()).collect();
                // Without its encrypted content, the provider would look for an item it never stored.
                let encrypted = item["encrypted_content"].as_str().filter(|_| self.done);
                let replay = encrypted.map(
                    |data| json!({"id": item["id"], "encrypted_content": data, "summary_bytes": lengths}),
                );
                let shown = if summary.is_empty() { texts(&item["content"]) } else { summary };
                ReplyPart::Thinking { text: or_streamed(shown.join(SUMMARY_GAP)), replay }
            }
            "function_call" => ReplyPart::Call(CallText {
                id: string(&item["call_id"]).to_owned(),
                name: string(&item["name"]).to_owned(),
                arguments: or_streamed(arguments(&item["arguments"])),
                cut_off: !self.done || item["status"] == "incomplete",
                replay: None,
            }),
            _ => return None,
        })
    }
}

fn texts(parts: &Value) -> Vec<&str> {
    list(parts).iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}
