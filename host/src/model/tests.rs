//! Tests of stream assembly and request bodies, across the three formats.

use std::time::Duration;

use serde_json::{Value, json};

use super::history::wire_name;
use super::stream::Decoder;
use super::{
    Format, Model, ModelError, Reply, Request, Settings, Stop, Thinking, ToolSchema, Usage, assemble,
};
use crate::secrets::{Redacted, Redactor};
use crate::transcript::{Block, Message, Role, ToolCall};

const FORMATS: [Format; 3] = [Format::Anthropic, Format::Responses, Format::Chat];

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect::<Vec<_>>().concat()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

/// Signed thinking, text and two calls.
fn sample(format: Format, thought: &str, cut_off: bool) -> String {
    let start =
        |i: u32, block: Value| json!({"type": "content_block_start", "index": i, "content_block": block});
    let add = |i: u32, delta: Value| json!({"type": "content_block_delta", "index": i, "delta": delta});
    let stop = |i: u32| json!({"type": "content_block_stop", "index": i});
    let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
    let either = |cut: &'static str, whole: &'static str| if cut_off { cut } else { whole };
    let input = json!({"input_tokens": 5, "cache_read_input_tokens": 7});
    sse(&match format {
        Format::Anthropic => vec![
            json!({"type": "message_start", "message": {"usage": input}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            add(0, json!({"type": "thinking_delta", "thinking": thought})),
            add(0, json!({"type": "signature_delta", "signature": "SIGNED"})),
            start(1, json!({"type": "text", "text": "é🙂"})),
            start(2, json!({"type": "tool_use", "id": "a", "name": "read", "input": {}})),
            add(2, json!({"type": "input_json_delta", "partial_json": "{\"n\":1}"})),
            stop(2),
            start(3, json!({"type": "tool_use", "id": "b", "name": "list", "input": {}})),
            stop(3),
            json!({"type": "message_delta", "delta": {"stop_reason": either("max_tokens", "tool_use")},
                "usage": {"input_tokens": null, "output_tokens": 3}}),
            json!({"type": "message_stop"}),
        ],
        Format::Responses => vec![
            done(json!({"type": "reasoning", "id": "r", "encrypted_content": "SIGNED",
                "summary": [{"text": "first"}, {"text": thought}]})),
            done(json!({"type": "message", "phase": "commentary", "content": [{"text": "é🙂"}]})),
            done(json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": "{\"n\":1}"})),
            done(json!({"type": "function_call", "call_id": "b", "name": "list", "arguments": ""})),
            json!({"type": either("response.incomplete", "response.completed"), "response": {"usage":
                {"input_tokens": 12, "input_tokens_details": {"cached_tokens": 7}, "output_tokens": 3}}}),
        ],
        Format::Chat => vec![
            delta(json!({"reasoning_details": [{"type": "reasoning.text", "text": thought}]})),
            delta(json!({"reasoning_details": [{"type": "reasoning.text", "signature": "SIGNED"}]})),
            delta(json!({"content": "é🙂"})),
            delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "read"}}]})),
            delta(json!({"tool_calls": [{"index": 1, "id": "b", "function": {"name": "list"}}]})),
            delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "{\"n\":1}"}}]})),
            json!({"choices": [{"finish_reason": either("length", "stop")}], "timings": {"cache_n": 7},
                "usage": {"prompt_tokens": 12, "completion_tokens": 3}}),
        ],
    })
}

fn reply(format: Format, thought: &str, cut_off: bool) -> Reply {
    assemble(format, sample(format, thought, cut_off).as_bytes()).unwrap()
}

fn body(format: Format, messages: &[Message]) -> Value {
    let model = match format {
        Format::Anthropic => "anthropic/m",
        Format::Responses => "openai/m",
        Format::Chat => "compatible/m",
    };
    let base_url = (format == Format::Chat).then_some("http://127.0.0.1:1");
    body_for(model, base_url, Thinking::Adaptive, messages)
}

fn body_for(model: &str, base_url: Option<&str>, thinking: Thinking, messages: &[Message]) -> Value {
    let settings = Settings {
        vision: None,
        server_window: None,
        price: None,
        model: model.into(),
        base_url: base_url.map(Into::into),
        max_output_tokens: None,
        thinking: Some(thinking),
        idle_timeout: Duration::from_secs(1),
        retries: 0,
        context_window: None,
    };
    let system = Redacted::fixed("Be brief.");
    let request = Request { system: &system, tools: &[], messages, cache_key: "k", max_output_tokens: None };
    Model::with_variables(settings, &|name| name.ends_with("KEY").then(|| "k".into()))
        .unwrap()
        .wire(&request)
        .body()
}

fn calls_of(reply: &Reply) -> Vec<ToolCall> {
    reply.clone().into_message(&Redactor::default()).1
}

fn user(text: &'static str) -> Message {
    Message::words(Role::User, Redacted::fixed(text))
}

fn call(id: &str, arguments: &'static str) -> Block {
    Block::Call {
        id: id.to_owned(),
        name: Redacted::fixed("read"),
        arguments: Redacted::fixed(arguments),
        replay: None,
    }
}

fn results(ids: &[&str]) -> Message {
    let result =
        |id: &&str| Block::Result { id: (*id).to_owned(), text: Redacted::fixed("ok"), is_error: false };
    Message { role: Role::User, blocks: ids.iter().map(result).collect() }
}

#[test]
fn every_format_gives_the_same_reply() {
    for format in FORMATS {
        let reply = reply(format, "hm", false);
        let calls: Vec<_> = calls_of(&reply)
            .iter()
            .map(|c| format!("{} {} {}", c.id, c.name, c.arguments.redacted))
            .collect();
        assert_eq!(calls, ["a read {\"n\":1}", "b list {}"], "{format:?}");
        assert_eq!((reply.stop, reply.text().as_str()), (Stop::Calls, "é🙂"));
        assert_eq!(reply.usage, Usage { input: 5, cache_read: 7, cache_write: 0, output: 3 });
    }
}

#[test]
fn chunking_line_endings_and_comments_change_nothing() {
    for format in FORMATS {
        for ending in ["\n", "\r\n", "\r"] {
            let text = sample(format, "hm", false).replace("\n\n", "\n: alive\n\n").replace('\n', ending);
            let mut decoder = Decoder::new(format);
            for byte in format!("\u{feff}{text}").as_bytes().chunks(1) {
                decoder.feed(byte, &|_| {}).unwrap();
            }
            assert_eq!(decoder.finish(&|_| {}).unwrap(), reply(format, "hm", false));
        }
    }
}

#[test]
fn data_lines_of_one_event_are_joined() {
    let text =
        "event: x\ndata: {\"choices\":\nid: 1\ndata:[{\"delta\": {\"content\": \"hi\"}}]}\n\ndata:[DONE]";
    assert_eq!(assemble(Format::Chat, text.as_bytes()).unwrap().text(), "hi");
}

#[test]
fn stream_cut_at_any_byte_is_interrupted() {
    for format in FORMATS {
        let text = sample(format, "hm", false);
        for end in 0..text.trim_end().len() {
            let outcome = assemble(format, &text.as_bytes()[..end]);
            assert!(matches!(outcome, Err(ModelError::Interrupted)), "{format:?} at {end}: {outcome:?}");
        }
    }
}

#[test]
fn token_limit_cuts_off_only_the_last_call() {
    for format in FORMATS {
        let reply = reply(format, "hm", true);
        assert_eq!(reply.stop, Stop::TokenLimit);
        assert_eq!(calls_of(&reply).iter().map(ToolCall::is_cut_off).collect::<Vec<_>>(), [false, true]);
    }
}

#[test]
fn chat_calls_without_index_or_id_stay_apart() {
    let piece =
        |n: u32| delta(json!({"tool_calls": [{"function": {"name": "read", "arguments": {"n": n}}}]}));
    let text = sse(&[piece(1), piece(2)]) + "data: [DONE]\n\n";
    let calls = calls_of(&assemble(Format::Chat, text.as_bytes()).unwrap());
    assert_eq!(
        [calls[0].arguments.redacted.as_str(), calls[1].arguments.redacted.as_str()],
        ["{\"n\":1}", "{\"n\":2}"]
    );
    assert_ne!(calls[0].id, calls[1].id);
}

#[test]
fn overload_inside_a_stream_is_transient() {
    let text = sse(&[json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})]);
    for format in FORMATS {
        assert!(matches!(assemble(format, text.as_bytes()), Err(ModelError::Server { transient: true, .. })));
    }
}

#[test]
fn endless_line_is_refused() {
    assert!(matches!(assemble(Format::Chat, &vec![b'x'; 9 << 20]), Err(ModelError::TooLarge { .. })));
}

#[test]
fn thinking_goes_back_whole_and_only_to_its_own_format() {
    for from in FORMATS {
        let said = reply(from, "a\n\nthought", false).into_message(&Redactor::default()).0;
        let messages = [user("go"), said, results(&["a", "b"])];
        for to in FORMATS {
            let sent = body(to, &messages).to_string();
            assert_eq!(sent.contains("SIGNED"), from == to, "{sent}");
            assert_eq!(sent.contains(r#""a\n\nthought""#), from == to, "{sent}");
        }
    }
}

#[test]
fn thinking_that_redaction_changes_is_not_sent_back() {
    for format in FORMATS {
        let said = reply(format, "use postgres://app:s3cr3tPassw0rd@db/main", false)
            .into_message(&Redactor::default())
            .0;
        assert!(matches!(said.blocks[0], Block::Thinking { replay: None, .. }));
    }
}

#[test]
fn each_request_starts_with_the_bytes_of_the_one_before() {
    for format in FORMATS {
        let mut messages = vec![user("go")];
        for _ in 0..3 {
            let before = body(format, &messages).to_string();
            messages.extend([
                reply(format, "hm", false).into_message(&Redactor::default()).0,
                results(&["a", "b"]),
            ]);
            assert!(body(format, &messages).to_string().starts_with(before.strip_suffix("]}").unwrap()));
        }
    }
}

#[test]
fn untidy_transcript_becomes_a_valid_request() {
    let calls = Message { role: Role::Assistant, blocks: vec![call("c.1", "{\"pa"), call("c:1", "")] };
    let note = Message { role: Role::User, blocks: vec![Block::Note { text: Redacted::fixed("note") }] };
    let silence = Message::words(Role::Assistant, Redacted::fixed(" "));
    let sent =
        body(Format::Anthropic, &[user("a"), silence, user(""), user("b"), calls, note, results(&["c:1"])]);
    let content = |turn: usize| &sent["messages"][turn]["content"];
    assert_eq!(*content(0), json!([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]));
    assert_eq!(content(1)[0]["input"], json!({"invalid_arguments": "{\"pa"}));
    for (position, id, is_error) in [(0, "call00000", true), (1, "call00001", false)] {
        assert_eq!(content(1)[position]["id"], id);
        assert_eq!(content(2)[position]["tool_use_id"], id);
        assert_eq!(content(2)[position]["is_error"], is_error);
    }
    assert_eq!(content(2)[2]["text"], "note");
}

#[test]
fn wide_batch_marks_the_end_of_the_previous_request() {
    let calls = Message { role: Role::Assistant, blocks: vec![call("a", "{}"); 10] };
    let sent = body(Format::Anthropic, &[user("go"), calls, results(&["a"; 10])]);
    assert!(sent["messages"][0]["content"][0]["cache_control"].is_object());
}

#[test]
fn tool_renamed_for_the_wire_gets_its_name_back() {
    let tools = [ToolSchema { name: "fs.read".to_owned(), description: String::new(), schema: json!({}) }];
    let name = wire_name("fs.read");
    assert!(name.starts_with("fs_read_"));
    let text = sse(&[delta(json!({"tool_calls": [{"function": {"name": name}}]}))]) + "data: [DONE]";
    let reply = assemble(Format::Chat, text.as_bytes()).unwrap().made_by("compatible/m", &tools);
    assert_eq!(calls_of(&reply)[0].name, "fs.read");
}

#[test]
fn thinking_setting_is_a_word_or_a_number() {
    let parse = serde_json::from_value::<Thinking>;
    assert_eq!(parse(json!("adaptive")).unwrap(), Thinking::Adaptive);
    assert_eq!(parse(json!(2048)).unwrap(), Thinking::Budget(2048));
    assert_eq!(parse(json!("High")).unwrap(), Thinking::Level("high"));
    assert!(parse(json!(-1)).is_err() && parse(json!("hard")).is_err());
}

#[test]
fn thinking_takes_the_form_that_the_model_accepts() {
    let sent = |model: &str, thinking| body_for(model, None, thinking, &[user("go")]);
    let new = sent("anthropic/claude-opus-4-7", Thinking::Budget(20_000));
    assert_eq!(
        (&new["thinking"]["type"], &new["output_config"]["effort"]),
        (&json!("adaptive"), &json!("high"))
    );
    for (model, thinking, budget) in [
        ("anthropic/claude-sonnet-4-20250514", Thinking::Adaptive, 8192),
        ("anthropic/claude-3-7-sonnet-latest", Thinking::Level("low"), 2048),
        ("anthropic/claude-opus-4-6", Thinking::Budget(3000), 3000),
    ] {
        assert_eq!(sent(model, thinking)["thinking"]["budget_tokens"], budget, "{model}");
    }
    assert_eq!(sent("openai/gpt-5.4", Thinking::Adaptive)["reasoning"]["effort"], "medium");
    assert!(sent("openai/gpt-4o", Thinking::Adaptive)["reasoning"].is_null());
}

#[test]
fn dialect_follows_the_address_or_the_model_behind_a_gateway() {
    let history = [
        user("go"),
        Message { role: Role::Assistant, blocks: vec![call("toolu_01", "{}")] },
        results(&["toolu_01"]),
    ];
    let sent = |model: &str, base_url| body_for(model, Some(base_url), Thinking::Adaptive, &history);
    assert!(sent("compatible/m", "https://openrouter.ai/api/v1")["session_id"] == "k");
    assert!(
        sent("compatible/m", "https://r.cognitiveservices.azure.com")["max_completion_tokens"].is_number()
    );
    let gateway = |model: &str| sent(model, "http://127.0.0.1:1")["messages"].clone();
    assert_eq!(gateway("compatible/Devstral-2")[3]["tool_call_id"], "call00000");
    assert_eq!(gateway("compatible/kimi-k2")[2]["reasoning_content"], " ");
    assert!(gateway("compatible/gemini-3")[2]["tool_calls"][0]["extra_content"]["google"].is_object());
    assert!(gateway("compatible/claude-x")[3]["content"][0]["cache_control"].is_object());
    assert_eq!(gateway("compatible/m")[2].as_object().unwrap().len(), 3);
}

#[test]
fn unknown_reason_to_stop_is_no_success() {
    let anthropic = [
        json!({"type": "message_delta", "delta": {"stop_reason": "network_error"}}),
        json!({"type": "message_stop"}),
    ];
    let responses = json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "network_error"}}});
    let chat = json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": "network_error"}]});
    for (format, text) in FORMATS.into_iter().zip([sse(&anthropic), sse(&[responses]), sse(&[chat])]) {
        let error = assemble(format, text.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("ended early, for the reason `network_error`"), "{error}");
    }
}
