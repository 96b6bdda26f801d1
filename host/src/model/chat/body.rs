//! Request bodies in the Chat Completions format.

use serde_json::{Value, json};

use super::{IN_CONTENT, REASONING_FIELDS};
use crate::model::anthropic::breakpoint;
use crate::model::dialect::{CacheMarks, Dialect, Reasoning, ThinkingField};
use crate::model::history::{AssistantBlock, Turn, WireResult, turns, wire_name};
use crate::model::stream::string;
use crate::model::{Thinking, ToolSchema, Wire, schema};

/// Mistral and strict chat templates let only the assistant speak after a tool.
const AFTER_RESULTS: &str = "I have the results.";
/// Gemini takes this in place of the signature of a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn body(wire: &Wire) -> Value {
    let (request, dialect) = (wire.request, wire.dialect);
    let mut body = json!({"model": wire.model.endpoint.model, "stream": true});
    if dialect.asks_for_usage {
        body["stream_options"] = json!({"include_usage": true});
    }
    body[dialect.output_limit_field] = json!(wire.max_tokens);
    if let Some(field) = dialect.session_field.filter(|_| !request.cache_key.is_empty()) {
        body[field] = json!(request.cache_key);
    }
    if dialect.cache_marks == CacheMarks::Request {
        body["cache_control"] = breakpoint();
    }
    match (dialect.thinking_field, wire.thinking, wire.effort()) {
        (ThinkingField::Reasoning, Some(Thinking::Budget(budget)), _) if budget < wire.max_tokens => {
            body["reasoning"] = json!({"max_tokens": budget});
        }
        (ThinkingField::Reasoning, Some(Thinking::Level(effort)), _) => {
            body["reasoning"] = json!({"effort": effort})
        }
        (ThinkingField::Reasoning, Some(_), _) => body["reasoning"] = json!({"enabled": true}),
        (_, _, Some(effort)) => body["reasoning_effort"] = json!(effort),
        _ => {}
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    body["messages"] = Value::Array(messages(wire));
    body
}

fn tool(tool: &ToolSchema) -> Value {
    let (name, parameters) = (wire_name(&tool.name), schema::for_wire(&tool.schema));
    json!({"type": "function", "function": {"name": name, "description": tool.description, "parameters": parameters}})
}

fn messages(wire: &Wire) -> Vec<Value> {
    let turns = turns(wire);
    let dialect = adapted_to_history(&turns, wire.dialect);
    let mut messages = Vec::new();
    if !wire.request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": wire.request.system}));
    }
    for turn in &turns {
        match turn {
            Turn::Assistant(said) => messages.push(assistant(said, &dialect)),
            Turn::User { results, texts } => {
                let result = |result: &WireResult| json!({"role": "tool", "tool_call_id": result.id, "content": result.text});
                messages.extend(results.iter().map(result));
                let Some(content) = user_content(results, texts) else { continue };
                if !results.is_empty() {
                    messages.push(assistant(
                        &[AssistantBlock::Text { text: AFTER_RESULTS, replay: None }],
                        &dialect,
                    ));
                }
                messages.push(json!({"role": "user", "content": content}));
            }
        }
    }
    if dialect.cache_marks == CacheMarks::Blocks {
        for index in [0, messages.len() - 1] {
            let content = &mut messages[index]["content"];
            if content.is_string() {
                *content = json!([{"type": "text", "text": content}]);
            }
            if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
                part["cache_control"] = breakpoint();
            }
        }
    }
    messages
}

/// A model that has signed a call or sent `reasoning_content` wants that on every step, whatever its name.
fn adapted_to_history(turns: &[Turn], mut dialect: Dialect) -> Dialect {
    for turn in turns {
        let Turn::Assistant(said) = turn else { continue };
        for said in said {
            match said {
                AssistantBlock::Call { replay: Some(_), .. } => dialect.signed_calls = true,
                AssistantBlock::Thinking { replay, .. }
                    if replay["field"] == "reasoning_content"
                        && dialect.reasoning == Reasoning::AsReceived =>
                {
                    dialect.reasoning = Reasoning::Always;
                }
                _ => {}
            }
        }
    }
    dialect
}

/// A tool's message holds only text, so its images go with the user's words, in one message.
fn user_content(results: &[WireResult], texts: &[&str]) -> Option<Value> {
    let mut parts = Vec::new();
    for result in results.iter().filter(|result| !result.images.is_empty()) {
        parts.push(json!({"type": "text", "text": format!("From the result of call {}:", result.id)}));
        parts.extend(
            result
                .images
                .iter()
                .map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}})),
        );
    }
    if parts.is_empty() {
        return (!texts.is_empty()).then(|| json!(texts.join("\n\n")));
    }
    parts.extend(texts.iter().map(|text| json!({"type": "text", "text": text})));
    Some(Value::Array(parts))
}

fn assistant(said: &[AssistantBlock<'_>], dialect: &Dialect) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    if dialect.reasoning == Reasoning::Always {
        // Kimi refuses an empty one.
        message["reasoning_content"] = json!(" ");
    }
    let (mut texts, mut parts, mut details, mut calls) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for said in said {
        match said {
            AssistantBlock::Text { text, .. } => texts.push(*text),
            AssistantBlock::Thinking { .. } if dialect.reasoning == Reasoning::Never => {}
            AssistantBlock::Thinking { text, replay } => {
                let field = string(&replay["field"]);
                if let Some(detail) = replay["detail"].as_object() {
                    let mut detail = detail.clone();
                    if !field.is_empty() {
                        detail.insert(field.to_owned(), json!(text));
                    }
                    details.push(Value::Object(detail));
                } else if field == IN_CONTENT {
                    let mut part = json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
                    if let Some(signature) = replay.get("signature") {
                        part["signature"] = signature.clone();
                    }
                    parts.push(part);
                } else if REASONING_FIELDS.contains(&field) {
                    message[field] = json!(text);
                }
            }
            AssistantBlock::Call { id, name, arguments, replay, .. } => {
                let mut call =
                    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                if let Some(replay) = replay {
                    call["extra_content"] = (*replay).clone();
                } else if dialect.signed_calls && calls.is_empty() {
                    call["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
                }
                calls.push(call);
            }
        }
    }
    if parts.is_empty() {
        message["content"] = json!(texts.join("\n"));
    } else {
        parts.extend(texts.iter().map(|text| json!({"type": "text", "text": text})));
        message["content"] = Value::Array(parts);
    }
    for (field, entries) in [("reasoning_details", details), ("tool_calls", calls)] {
        if !entries.is_empty() {
            message[field] = Value::Array(entries);
        }
    }
    message
}
