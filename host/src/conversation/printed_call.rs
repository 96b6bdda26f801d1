//! Recognises a reply in which a model wrote a tool call as text. Nothing is run from such text: it may be a quote.

use serde_json::Value;

/// How the chat templates of various models open a call, and how they close one.
const OPENINGS: &[&str] = &[
    "<tool_call>",
    "<function=",
    "<function_call",
    "<invoke name=",
    "<tool_use>",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<|python_tag|>",
    "<|tool_call",
    "<|channel|>commentary to=",
    "<｜tool▁call",
    "<｜DSML｜",
];
const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "input", "args"];
/// How many places in a reply are tried as the start of JSON.
const MAX_STARTS: usize = 16;

/// Whether the text starts or ends with a call. An example in the middle of an explanation does not count.
pub(super) fn is_printed_call(text: &str, is_tool: &dyn Fn(&str) -> bool) -> bool {
    let text = without_fences(text);
    let opens_call = |line: &str| OPENINGS.iter().any(|opening| line.trim_start().starts_with(opening));
    let has_opening = OPENINGS.iter().any(|opening| text.contains(opening));
    if opens_call(text) || has_opening && text.ends_with(['>', '}', ']']) {
        return true;
    }
    let starts = text.match_indices(['{', '[']).map(|(at, _)| at);
    let starts = starts.filter(|&at| at == 0 || text[..at].ends_with('\n') || text[..at].ends_with(": "));
    starts.filter(|&at| !text[..at].ends_with("\": ")).take(MAX_STARTS).any(|at| {
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>();
        let Some(Ok(value)) = values.next() else { return false };
        let is_last = at + values.byte_offset() == text.len();
        (at == 0 || is_last) && is_call(&value, is_tool)
    })
}

fn without_fences(text: &str) -> &str {
    let text = text.trim();
    let text = text
        .strip_prefix("```")
        .map_or(text, |rest| rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'));
    text.strip_suffix("```").unwrap_or(text).trim()
}

fn is_call(value: &Value, is_tool: &dyn Fn(&str) -> bool) -> bool {
    if let Some(inner) = value.get(0).or(value.get("tool_calls")).or(value.get("tool_call")) {
        return is_call(inner, is_tool);
    }
    let call = if value["function"].is_object() { &value["function"] } else { value };
    let names_tool = NAME_KEYS.iter().filter_map(|key| call[key].as_str()).any(is_tool);
    names_tool && ARGUMENT_KEYS.iter().any(|key| call.get(key).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_as_text_is_told_from_an_answer_about_one() {
        let call = r#"{"name": "write", "arguments": {"path": "a"}}"#;
        let is_printed = |text: &str| is_printed_call(text, &|name| name == "write");
        for text in [
            call,
            &format!("I will write it.\n```json\n{call}\n```"),
            &format!("[{call}]\nDone."),
            r#"{"type": "function", "function": {"name": "write", "parameters": {}}}"#,
            "Writing now. <function=write><parameter=path>a</parameter></function>",
            "[TOOL_CALLS]write[ARGS]{\"path\":",
        ] {
            assert!(is_printed(text), "{text}");
        }
        for text in [
            &format!("A call looks like this:\n{call}\nThe host then runs it."),
            r#"{"name": "shop", "parameters": {"size": 3}}"#,
            r#"{"name": "write", "version": "1.0"}"#,
            "Qwen wraps each call in `<tool_call>`.",
        ] {
            assert!(!is_printed(text), "{text}");
        }
    }
}
