//! What each named provider's servers do differently: their address, what they refuse, and how they stream.

use serde_json::{Value, json};

use super::rules::signature;
use super::{Wire, list, messages};
use crate::support::http::Request;

pub const KEY: &str = "key-of-the-test";

/// A provider, and a model that brings out its rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vendor {
    pub name: &'static str,
    pub model: &'static str,
    pub wire: Wire,
    pub key_variable: &'static str,
    /// What the user adds to the server's origin, and what the client must then add.
    pub base: &'static str,
    pub(super) path: &'static str,
    overflow: &'static str,
}

const CHAT: Vendor = Vendor {
    name: "compatible",
    model: "local",
    wire: Wire::Chat,
    key_variable: "COFFERDAM_API_KEY",
    base: "",
    path: "/v1/chat/completions",
    overflow: "This model's maximum context length is 1000000 tokens. However, you requested more.",
};
const OPENAI: Vendor = Vendor {
    name: "openai",
    model: "gpt-5.4",
    wire: Wire::Responses,
    key_variable: "OPENAI_API_KEY",
    path: "/v1/responses",
    overflow: "Your input exceeds the context window of this model.",
    ..CHAT
};

impl Vendor {
    pub const ALL: [Self; 13] = [
        Self {
            name: "anthropic",
            model: "claude-opus-4-7",
            wire: Wire::Anthropic,
            key_variable: "ANTHROPIC_AUTH_TOKEN",
            path: "/v1/messages",
            overflow: "Input is too long for requested model.",
            ..CHAT
        },
        OPENAI,
        Self { name: "azure", key_variable: "AZURE_OPENAI_API_KEY", path: "/openai/v1/responses", ..OPENAI },
        Self {
            name: "gemini",
            model: "gemini-3.5-flash",
            key_variable: "GEMINI_API_KEY",
            base: "/v1beta/openai",
            path: "/v1beta/openai/chat/completions",
            overflow: "The input token count exceeds the maximum number of tokens allowed.",
            ..CHAT
        },
        Self { name: "deepseek", model: "deepseek-v4-pro", key_variable: "DEEPSEEK_API_KEY", ..CHAT },
        Self {
            name: "mistral",
            model: "mistral-large-latest",
            key_variable: "MISTRAL_API_KEY",
            overflow: "Prompt too long",
            ..CHAT
        },
        Self {
            name: "groq",
            model: "openai/gpt-oss-120b",
            key_variable: "GROQ_API_KEY",
            overflow: "Please reduce the length of the messages or completion.",
            ..CHAT
        },
        Self {
            name: "xai",
            model: "grok-4.7",
            key_variable: "XAI_API_KEY",
            overflow: "This model's maximum prompt length is 2000000 but the request contains more tokens.",
            ..CHAT
        },
        Self {
            name: "openrouter",
            model: "anthropic/claude-opus-4.7",
            key_variable: "OPENROUTER_API_KEY",
            overflow: "prompt is too long",
            ..CHAT
        },
        Self { name: "ollama", ..CHAT },
        Self { name: "llama-cpp", overflow: "the request exceeds the available context size", ..CHAT },
        Self {
            name: "lm-studio",
            overflow: "The number of tokens to keep is greater than the context length",
            ..CHAT
        },
        CHAT,
    ];

    pub fn named(name: &str) -> Self {
        Self::ALL.into_iter().find(|vendor| vendor.name == name).unwrap()
    }

    /// The body of an error.
    pub(super) fn error(self, status: u16, message: &str) -> Value {
        match self.name {
            "gemini" => {
                json!([{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}])
            }
            "openrouter" => {
                let raw = json!({"error": {"message": message}}).to_string();
                json!({"error": {"code": status, "message": "Provider returned error", "metadata": {"raw": raw}}})
            }
            "mistral" => json!({"object": "error", "message": message, "type": "invalid_request_error"}),
            "xai" => json!({"code": "Client specified an invalid argument", "error": message}),
            _ => json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}}),
        }
    }

    pub(super) fn overflow(self) -> Value {
        self.error(400, self.overflow)
    }

    /// Refuses what this provider would refuse, and what would cost more than it needs to.
    pub(super) fn check(self, request: &Request, body: &Value) -> Result<(), String> {
        let require = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
        let bearer = format!("Bearer {KEY}");
        let has_key = match self.name {
            "azure" => request.header("api-key") == Some(KEY),
            _ => request.header("authorization") == Some(&bearer),
        };
        require(has_key, "no key")?;
        check_schemas(body)?;
        let from_model = || messages(body).iter().filter(|message| message["role"] == "assistant");
        let has = |field: &str| from_model().any(|message| message.get(field).is_some());
        let calls = || from_model().flat_map(|message| list(&message["tool_calls"]));
        if self.wire == Wire::Chat {
            check_roles(body)?;
            let has_foreign_field = calls().any(|call| call.get("extra_content").is_some());
            require(
                self.name == "gemini" || !has_foreign_field,
                "extra_content: extra inputs are not permitted",
            )?;
        }
        match self.name {
            "anthropic" => {
                require(
                    body["thinking"]["type"] != "enabled",
                    "thinking.type.enabled is not supported for this model",
                )?;
                require(
                    body.get("cache_control").is_none(),
                    "cache_control: extra inputs are not permitted",
                )?;
                require(
                    body["thinking"].get("block_binding").is_none(),
                    "block_binding: extra inputs are not permitted",
                )?;
                let last = messages(body).last().and_then(|message| list(&message["content"]).last());
                require(
                    last.is_some_and(|block| block["cache_control"].is_object()),
                    "nothing would be cached",
                )
            }
            "openai" | "azure" => {
                require(body["reasoning"]["effort"].is_string(), "the model would not think")?;
                require(
                    from_model().all(|message| message["content"].is_string()),
                    "output_text needs `annotations`",
                )
            }
            "gemini" => {
                let is_signed = |call: &Value| {
                    let given = &call["extra_content"]["google"]["thought_signature"];
                    *given == signature(call["function"]["name"].as_str().unwrap())
                        || given == "skip_thought_signature_validator"
                };
                let mut firsts = from_model().filter_map(|message| list(&message["tool_calls"]).first());
                require(firsts.all(is_signed), "Function call is missing a thought_signature")
            }
            "deepseek" => {
                let is_given = |message: &Value| {
                    message["reasoning_content"].as_str().is_some_and(|text| !text.is_empty())
                };
                require(from_model().all(is_given), "reasoning_content is missing in an assistant message")
            }
            "mistral" => {
                require(
                    body.get("stream_options").is_none(),
                    "stream_options: extra inputs are not permitted",
                )?;
                require(!has("reasoning_content") && !has("reasoning"), "messages: extra inputs, reasoning")?;
                let is_short = |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
                require(
                    calls().all(|call| is_short(call["id"].as_str().unwrap())),
                    "Tool call id must have a length of 9",
                )
            }
            "groq" => {
                require(!has("reasoning_content"), "messages: property 'reasoning_content' is unsupported")
            }
            "openrouter" if body["tools"].is_array() => require(
                body["cache_control"]["type"] == "ephemeral" && body["session_id"].is_string(),
                "nothing would be cached",
            ),
            _ => Ok(()),
        }
    }

    /// Changes a format's usual events into this provider's.
    pub(super) fn restyle(self, events: &mut Vec<Value>) {
        for event in events.iter_mut() {
            if self.name == "azure" && event["type"] == "response.output_item.done" {
                event["item"].as_object_mut().unwrap().remove("encrypted_content");
            }
            if let Some(delta) = event.pointer_mut("/choices/0/delta") {
                self.restyle_delta(delta);
            }
            if self.wire == Wire::Chat && event["usage"].is_object() {
                self.restyle_usage(event);
            }
        }
        if self.name == "mistral" {
            let usage = events.pop().unwrap()["usage"].take();
            events.last_mut().unwrap()["usage"] = usage;
        }
    }

    fn restyle_delta(self, delta: &mut Value) {
        if let Some(id) = delta["tool_calls"][0]["id"].as_str().map(str::to_owned) {
            let call = &mut delta["tool_calls"][0];
            match self.name {
                "gemini" if call["index"] == 0 => {
                    call["extra_content"] = json!({"google": {"thought_signature": signature(call["function"]["name"].as_str().unwrap())}})
                }
                "mistral" => call["id"] = json!(signature(&id)[3..12]),
                _ => {}
            }
        }
        if self.name == "mistral" && delta["tool_calls"][0]["function"]["arguments"].is_string() {
            // Its SDK wants a name on each piece.
            let function = delta["tool_calls"][0]["function"].as_object_mut().unwrap();
            function.entry("name").or_insert(json!(""));
        }
        let Some(thought) = delta.as_object_mut().unwrap().remove("reasoning_content") else { return };
        match self.name {
            "gemini" => {}
            "mistral" => {
                delta["content"] =
                    json!([{"type": "thinking", "thinking": [{"type": "text", "text": thought}]}])
            }
            "groq" | "ollama" | "openrouter" => delta["reasoning"] = thought,
            _ => delta["reasoning_content"] = thought,
        }
    }

    fn restyle_usage(self, event: &mut Value) {
        let usage = &mut event["usage"];
        match self.name {
            // Thinking is in the total alone.
            "gemini" | "xai" => usage["completion_tokens"] = json!(1),
            "deepseek" => {
                usage["prompt_cache_hit_tokens"] =
                    usage["prompt_tokens_details"].take()["cached_tokens"].take()
            }
            "groq" => event["x_groq"] = json!({"usage": usage.take()}),
            _ => {}
        }
    }
}

fn check_schemas(body: &Value) -> Result<(), String> {
    for (place, tool) in list(&body["tools"]).iter().enumerate() {
        let schema = [&tool["input_schema"], &tool["parameters"], &tool["function"]["parameters"]]
            .into_iter()
            .find(|schema| !schema.is_null());
        let is_plain = |schema: &Value| {
            schema["type"] == "object"
                && schema["properties"].is_object()
                && ["anyOf", "oneOf", "allOf"].iter().all(|key| schema.get(key).is_none())
        };
        if !schema.is_some_and(is_plain) {
            return Err(format!("tools.{place}: the schema must be a plain object"));
        }
    }
    Ok(())
}

/// The order of Mistral and of the strictest chat templates.
fn check_roles(body: &Value) -> Result<(), String> {
    let roles: Vec<_> = messages(body).iter().map(|message| message["role"].as_str().unwrap()).collect();
    for pair in roles.windows(2) {
        if !matches!(
            pair,
            ["system", "user"]
                | ["user" | "tool", "assistant"]
                | ["assistant", "user" | "tool"]
                | ["tool", "tool"]
        ) {
            return Err(format!("Unexpected role '{}' after role '{}'", pair[1], pair[0]));
        }
    }
    if roles.last() == Some(&"assistant") { Err("Expected last role User or Tool".into()) } else { Ok(()) }
}
