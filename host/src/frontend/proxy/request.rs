//! Reads another agent's request, and notes where each output is in its bytes, so that nothing else is rewritten.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::Format;
use crate::system::json::with_whole_characters;

/// A request body in any of the three formats.
pub struct Request<'a> {
    pub text: &'a str,
    pub model: String,
    /// The JSON of each message or input item.
    pub messages: Vec<&'a str>,
    /// The JSON of Anthropic's `thinking`.
    pub thinking: Option<&'a str>,
    pub has_tools: bool,
}

/// One message, or one input item of the Responses format.
#[derive(Default)]
pub struct Message {
    pub is_from_model: bool,
    pub items: Vec<Item>,
}

/// Spans are within the message's JSON.
pub enum Item {
    Words(String),
    /// The span of an Anthropic block, up to the next block if there is one.
    Thinking(Range<usize>),
    Call {
        id: String,
        name: String,
        arguments: String,
    },
    /// One text of a result, with the span of its JSON string.
    Result {
        id: String,
        text: String,
        is_error: bool,
        span: Range<usize>,
    },
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(default)]
    model: String,
    #[serde(borrow, alias = "input")]
    messages: Vec<&'a RawValue>,
    thinking: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
}

/// The fields that a message, a block or an item can have.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Node<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Cow<'a, str>>,
    role: Option<String>,
    id: Option<String>,
    #[serde(alias = "tool_use_id", alias = "tool_call_id")]
    call_id: Option<String>,
    name: Option<String>,
    is_error: Option<bool>,
    #[serde(alias = "output")]
    content: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
    #[serde(alias = "input", alias = "action")]
    arguments: Option<&'a RawValue>,
    function: Option<&'a RawValue>,
    tool_calls: Option<&'a RawValue>,
}

/// The format of the requests to a path.
pub fn format_at(path: &str) -> Option<Format> {
    let formats = [
        ("/messages", Format::Anthropic),
        ("/responses", Format::Responses),
        ("/chat/completions", Format::Chat),
    ];
    formats.into_iter().find(|(end, _)| path.trim_end_matches('/').ends_with(end)).map(|(_, format)| format)
}

/// Where `part` is in `whole`, which it must be a slice of.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

impl<'a> Request<'a> {
    /// `None` for a body with no list of messages.
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(body).ok()?;
        let Body { model, messages, thinking, tools } = serde_json::from_str(text).ok()?;
        let messages = messages.into_iter().map(RawValue::get).collect();
        Some(Self {
            text,
            model,
            messages,
            thinking: thinking.map(RawValue::get),
            has_tools: tools.is_some(),
        })
    }
}

impl Message {
    /// What is not understood has no items, and so is sent as it is.
    pub fn parse(json: &str) -> Self {
        let node = Node::parse(json);
        let kind = node.kind.as_deref().unwrap_or("message");
        let mut message = Self {
            is_from_model: node.role.as_deref() == Some("assistant")
                || kind == "reasoning"
                || kind.ends_with("_call"),
            items: Vec::new(),
        };
        if node.role.as_deref() == Some("tool") || kind.ends_with("_call_output") {
            message.add_results(json, &node);
        } else if kind.ends_with("_call") {
            message.add_call(node.call_id.clone(), &node);
        } else {
            message.add_content(json, &node);
        }
        for call in list(node.tool_calls).into_iter().map(Node::parse) {
            message.add_call(call.id, &Node::parse(call.function.map_or("", RawValue::get)));
        }
        message
    }

    fn add_content(&mut self, json: &str, node: &Node) {
        self.items.extend(node.content.and_then(string).map(Item::Words));
        let blocks = list(node.content);
        for (place, raw) in blocks.iter().enumerate() {
            let block = Node::parse(raw);
            match block.kind.as_deref().unwrap_or_default() {
                "tool_use" => self.add_call(block.id.clone(), &block),
                "tool_result" => self.add_results(json, &block),
                "thinking" | "redacted_thinking" => {
                    let own = span(json, raw);
                    self.items.push(Item::Thinking(
                        own.start..blocks.get(place + 1).map_or(own.end, |next| span(json, next).start),
                    ));
                }
                _ => self.items.extend(block.text.and_then(string).map(Item::Words)),
            }
        }
    }

    fn add_call(&mut self, id: Option<String>, call: &Node) {
        let arguments = call.arguments.map(|raw| string(raw).unwrap_or_else(|| raw.get().into()));
        let (id, name) = (id.unwrap_or_default(), call.name.clone().unwrap_or_default());
        self.items.push(Item::Call { id, name, arguments: arguments.unwrap_or_default() });
    }

    fn add_results(&mut self, json: &str, result: &Node) {
        let parts = list(result.content).into_iter().filter_map(|part| Node::parse(part).text);
        for raw in result.content.into_iter().chain(parts) {
            let Some(text) = string(raw) else { continue };
            let (id, is_error) = (result.call_id.clone().unwrap_or_default(), result.is_error == Some(true));
            self.items.push(Item::Result { id, text, is_error, span: span(json, raw.get()) });
        }
    }
}

impl<'a> Node<'a> {
    fn parse(json: &'a str) -> Self {
        if json.starts_with('{') { serde_json::from_str(json).unwrap_or_default() } else { Self::default() }
    }
}

fn list(value: Option<&RawValue>) -> Vec<&str> {
    let items = value
        .filter(|raw| raw.get().starts_with('['))
        .and_then(|raw| serde_json::from_str::<Vec<&RawValue>>(raw.get()).ok());
    items.into_iter().flatten().map(RawValue::get).collect()
}

/// An agent that cuts a text may leave half a character.
pub fn string(value: &RawValue) -> Option<String> {
    value.get().starts_with('"').then(|| serde_json::from_str(&with_whole_characters(value.get())).ok())?
}
