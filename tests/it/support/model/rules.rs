//! The checks by which real providers refuse a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Wire, entries, list, messages};

/// Depends on the text alone, so a session can resume against a new server.
pub(super) fn signature(thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    thinking.hash(&mut hasher);
    format!("sig{:x}", hasher.finish())
}

/// The call that `entry` answers, if it is a tool result.
pub(super) fn result_id(entry: &Value) -> Option<&str> {
    match entry["type"].as_str() {
        Some("tool_result") => entry["tool_use_id"].as_str(),
        Some("function_call_output") => entry["call_id"].as_str(),
        _ => entry["tool_call_id"].as_str(),
    }
}

fn call_id(entry: &Value) -> Option<&str> {
    match entry["type"].as_str()? {
        "tool_use" | "function" => entry["id"].as_str(),
        "function_call" => entry["call_id"].as_str(),
        _ => None,
    }
}

pub(super) fn check(wire: Wire, request: &Value) -> Result<(), String> {
    if messages(request).is_empty() {
        return Err("the request has no messages".to_owned());
    }
    let mut seen = HashSet::new();
    let mut open: Vec<&str> = Vec::new();
    for message in messages(request) {
        if message["role"] == "assistant" && wire != Wire::Responses {
            all_answered(&open)?;
        }
        for entry in entries(message) {
            // Mistral's thinking is a part of the same name, with no signature.
            if wire != Wire::Chat || entry["type"] != "thinking" {
                check_entry(entry)?;
            }
            if let Some(id) = call_id(entry) {
                if !seen.insert(id) {
                    return Err(format!("the call id {id} is used twice"));
                }
                open.push(id);
            } else if let Some(id) = result_id(entry) {
                let position = open.iter().position(|call| *call == id);
                open.remove(position.ok_or_else(|| format!("the result {id} has no call"))?);
            } else if message["role"] == "user" && (wire != Wire::Anthropic || entry["type"] == "text") {
                all_answered(&open)?;
            }
        }
    }
    all_answered(&open)
}

fn all_answered(open: &[&str]) -> Result<(), String> {
    open.first().map_or(Ok(()), |id| Err(format!("the call {id} has no result")))
}

fn check_entry(entry: &Value) -> Result<(), String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let summary = || list(&entry["summary"]).iter().map(|part| text(&part["text"])).collect::<String>();
    let is_object = |json: &Value| serde_json::from_str::<Value>(&text(json)).is_ok_and(|v| v.is_object());
    let fault = match entry["type"].as_str().unwrap_or_default() {
        "thinking" if entry["signature"] != signature(&text(&entry["thinking"])) => {
            "invalid thinking signature"
        }
        "reasoning" if entry["encrypted_content"] != signature(&summary()) => "invalid encrypted content",
        "text" if text(&entry["text"]).trim().is_empty() => "a text block is empty",
        "tool_use" if !entry["input"].is_object() => "a call's input is not an object",
        "function" if !is_object(&entry["function"]["arguments"]) => "a call's arguments are not an object",
        _ => return Ok(()),
    };
    Err(fault.to_owned())
}
