//! Writes a step as each format's event stream.

use serde_json::{Value, json};

use super::rules::signature;
use super::{Step, Wire};

/// The events for request `number`, which makes its call ids unique.
pub(super) fn reply(wire: Wire, step: &Step, number: usize, request_bytes: usize) -> Vec<Value> {
    let usage = step.usage.unwrap_or([request_bytes as u64 / 4, 0, 0, 10]);
    match wire {
        Wire::Anthropic => anthropic(step, number, usage),
        Wire::Responses => responses(step, number, usage),
        Wire::Chat => chat(step, number, usage),
    }
}

pub(super) fn as_stream(wire: Wire, events: &[Value]) -> String {
    let mut lines = vec![": keep-alive\n\n".to_owned()];
    lines.extend(events.iter().map(|event| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }));
    if wire == Wire::Chat {
        lines.push("data: [DONE]\n\n".to_owned());
    }
    lines.concat()
}

pub(super) fn overflow(wire: Wire) -> Value {
    match wire {
        Wire::Anthropic => json!({"type": "invalid_request_error", "message": "prompt is too long"}),
        Wire::Responses | Wire::Chat => json!({
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
            "message": "The input is too long for this model.",
        }),
    }
}

fn add(object: &mut Value, fields: Value) {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
}

fn call_id(number: usize, position: usize) -> String {
    format!("call_{number}_{position}")
}

/// Every text comes in two deltas, so that clients must join them.
fn halves(text: &str) -> [&str; 2] {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second]
}

fn anthropic(step: &Step, number: usize, [input, read, written, output]: [u64; 4]) -> Vec<Value> {
    let deltas = |kind: &str, field: &str, text: &str| {
        halves(text).map(|half| json!({"type": kind, field: half})).to_vec()
    };
    let mut blocks = Vec::new();
    if let Some(text) = &step.thinking {
        let mut deltas = deltas("thinking_delta", "thinking", text);
        deltas.push(json!({"type": "signature_delta", "signature": signature(text)}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if let Some(text) = &step.text {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", text)));
    }
    for (position, (name, arguments)) in step.calls.iter().enumerate() {
        let start = json!({"type": "tool_use", "id": call_id(number, position), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }
    let usage = json!({
        "input_tokens": input,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": 1,
    });
    let message = json!({"id": "msg", "type": "message", "model": "m", "role": "assistant", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = stop_reason(step, ["max_tokens", "tool_use", "end_turn"]);
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}

fn stop_reason(step: &Step, [limit, calls, done]: [&'static str; 3]) -> &'static str {
    match (step.cut_off, step.calls.is_empty()) {
        (true, _) => limit,
        (false, false) => calls,
        (false, true) => done,
    }
}

fn responses(step: &Step, number: usize, [input, read, written, output]: [u64; 4]) -> Vec<Value> {
    let mut items = Vec::new();
    if let Some(text) = &step.thinking {
        let summary = json!([{"type": "summary_text", "text": text}]);
        let item = json!({"type": "reasoning", "summary": summary, "encrypted_content": signature(text)});
        items.push((item, "response.reasoning_summary_text.delta", text));
    }
    if let Some(text) = &step.text {
        let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
        let item = json!({"type": "message", "role": "assistant", "status": "completed", "content": content});
        items.push((item, "response.output_text.delta", text));
    }
    for (position, (name, arguments)) in step.calls.iter().enumerate() {
        let id = call_id(number, position);
        let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
        items.push((item, "response.function_call_arguments.delta", arguments));
    }
    let mut response = json!({
        "id": "resp", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": [],
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
    });
    let mut events = vec![json!({"type": "response.created", "response": response})];
    let mut done = Vec::new();
    for (index, (mut item, delta, text)) in items.into_iter().enumerate() {
        item["id"] = json!(format!("item_{number}_{index}"));
        let (mut partial, mut place) =
            (item.clone(), json!({"type": delta, "output_index": index, "item_id": item["id"]}));
        let (empty, position) = match item["type"].as_str().unwrap() {
            "reasoning" => (json!({"summary": [], "encrypted_content": null}), json!({"summary_index": 0})),
            "message" => (json!({"content": []}), json!({"content_index": 0, "logprobs": []})),
            _ => (json!({"arguments": ""}), json!({})),
        };
        add(&mut partial, empty);
        add(&mut place, position);
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": partial}));
        for half in halves(text) {
            place["delta"] = json!(half);
            events.push(place.clone());
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        done.push(item);
    }
    let status = if step.cut_off { "incomplete" } else { "completed" };
    let usage = json!({
        "input_tokens": input + read + written,
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input + read + written + output,
    });
    let details = step.cut_off.then(|| json!({"reason": "max_output_tokens"}));
    add(
        &mut response,
        json!({"status": status, "incomplete_details": details, "usage": usage, "output": done}),
    );
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events.iter_mut().zip(0..).for_each(|(event, number)| event["sequence_number"] = json!(number));
    events
}

fn chat(step: &Step, number: usize, [input, read, written, output]: [u64; 4]) -> Vec<Value> {
    let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let mut events = vec![chunk(json!({"role": "assistant", "content": null}))];
    for (field, text) in [("reasoning_content", &step.thinking), ("content", &step.text)] {
        if let Some(text) = text {
            events.extend(halves(text).map(|half| chunk(json!({field: half}))));
        }
    }
    for (index, (name, arguments)) in step.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": ""});
        let start =
            json!({"index": index, "id": call_id(number, index), "type": "function", "function": function});
        events.push(chunk(json!({"tool_calls": [start]})));
        for half in halves(arguments) {
            events.push(chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]})));
        }
    }
    let stop = stop_reason(step, ["length", "tool_calls", "stop"]);
    events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}));
    let usage = json!({
        "prompt_tokens": input + read + written,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens": output,
        "total_tokens": input + read + written + output,
    });
    events.push(json!({"choices": [], "usage": usage}));
    for event in &mut events {
        add(event, json!({"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "m"}));
    }
    events
}
