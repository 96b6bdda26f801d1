//! Builds a conversation as another agent would send it.

use serde_json::{Value, json};

use crate::support::model::Wire;

pub struct Agent {
    pub wire: Wire,
    pub messages: Vec<Value>,
    /// Each of its calls comes after signed thinking. For Anthropic only.
    pub thinks: bool,
}

impl Agent {
    pub fn new(wire: Wire, task: &str) -> Self {
        Self { wire, messages: vec![json!({"role": "user", "content": task})], thinks: false }
    }

    pub fn run(&mut self, command: &str, output: &str) -> &mut Self {
        self.call("Bash", &json!({"command": command}), output, false)
    }

    pub fn read(&mut self, path: &str, text: &str) -> &mut Self {
        self.call("Read", &json!({"file_path": path}), text, false)
    }

    pub fn call(&mut self, name: &str, input: &Value, output: &str, is_error: bool) -> &mut Self {
        let (id, arguments) = (format!("call_{}", self.messages.len()), input.to_string());
        self.messages.extend(match self.wire {
            Wire::Anthropic => {
                let thinking = self.thinks.then(|| json!({"type": "thinking", "thinking": "Next.", "signature": id}));
                let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
                let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error});
                [
                    json!({"role": "assistant", "content": thinking.into_iter().chain([call]).collect::<Value>()}),
                    json!({"role": "user", "content": [result]}),
                ]
            }
            Wire::Responses => [
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": id, "output": output}),
            ],
            Wire::Chat => {
                let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                [
                    json!({"role": "assistant", "tool_calls": [call]}),
                    json!({"role": "tool", "tool_call_id": id, "content": output}),
                ]
            }
        });
        self
    }

    /// With spacing, escapes and a number that would not survive being parsed and written again.
    pub fn body(&self) -> String {
        let key = if self.wire == Wire::Responses { "input" } else { "messages" };
        let thinking = if self.thinks { r#""thinking": {"type": "adaptive"}, "# } else { "" };
        let messages = serde_json::to_string_pretty(&self.messages).unwrap();
        format!(
            r#"{{ "model" : "scripted", {thinking}"top_p": 1.000, "user": "caf\u00e9\/", "{key}": {messages} }}"#
        )
    }
}
