//! A server's tool as the host sees it: its name, its call, and its result.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{ContentBlock, ResourceContents};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::server::Server;
use crate::access::{Claim, Grants};
use crate::dispatch::names::MAX_NAME;
use crate::dispatch::{External, Tool};
use crate::sandbox::{Attachment, AttachmentKind, Output};
use crate::secrets::Redactor;
use crate::system;

/// Tools, each with the way to call it.
type Offered = Vec<(Tool, Arc<dyn External>)>;

/// The tools that a server listed, ready for the host, and a sentence for each that is left out.
pub fn offer(server: &Arc<Server>, listed: Vec<Value>, redactor: &Redactor) -> (Offered, Vec<String>) {
    let plugin = safe_name(&server.name, &mut HashSet::new());
    let mut taken = HashSet::new();
    let mut seen = HashSet::new();
    let mut tools = Offered::new();
    let mut problems = Vec::new();
    for tool in &listed {
        let Some(name) = tool["name"].as_str() else {
            problems.push("a tool without a name is left out".to_owned());
            continue;
        };
        let schema = serde_json::from_str(&redactor.redact_json(&tool["inputSchema"].to_string()));
        let Some(schema) = object_schema(schema.unwrap_or_default()) else {
            problems.push(format!(
                "the tool `{:.80}` is left out, as its arguments are not an object",
                name.escape_debug().to_string()
            ));
            continue;
        };
        if !seen.insert(name) {
            continue;
        }
        let described = Tool {
            name: safe_name(name, &mut taken),
            plugin: plugin.clone(),
            description: redactor.redact(tool["description"].as_str().unwrap_or("")).into_string(),
            schema: schema.into(),
            // The server's read-only hint is ignored, because nothing enforces it.
            read_only: server
                .grants
                .as_ref()
                .is_some_and(|grants| !grants.as_claims().iter().any(Claim::changes)),
            bundled: false,
            sandboxed: server.grants.is_some(),
        };
        tools.push((described, Arc::new(Remote { server: server.clone(), tool: name.into() })));
    }
    (tools, problems)
}

/// A schema in the form that model providers take. One odd schema would make them refuse every request.
fn object_schema(schema: Value) -> Option<Value> {
    let mut schema = match schema {
        Value::Null | Value::Bool(true) => serde_json::Map::new(),
        Value::Object(schema) => schema,
        _ => return None,
    };
    let kind = schema.insert("type".into(), "object".into()).unwrap_or_default();
    if !schema.get("properties").is_some_and(Value::is_object) {
        schema.insert("properties".into(), json!({}));
    }
    schema.retain(|key, value| key != "required" || value.is_array());
    let is_object = kind.is_null()
        || kind == "object"
        || kind.as_array().is_some_and(|kinds| kinds.contains(&"object".into()));
    is_object.then(|| schema.into())
}

/// A name in `[A-Za-z0-9_-]{1,64}`. Where that would merge two names, a hash keeps them apart.
fn safe_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut safe: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if safe.is_empty() || safe.len() > MAX_NAME || taken.contains(&safe) {
        safe.truncate(MAX_NAME - 9);
        safe = format!("{safe}_{}", &system::sha256(name.as_bytes())[..8]);
    }
    taken.insert(safe.clone());
    safe
}

struct Remote {
    server: Arc<Server>,
    /// The name that the server knows.
    tool: String,
}

#[async_trait]
impl External for Remote {
    fn parallel(&self) -> bool {
        self.server.config.parallel
    }

    fn grants(&self) -> Option<&Grants> {
        self.server.grants.as_ref()
    }

    async fn call(&self, arguments: Value, cancel: CancellationToken) -> (Output, Vec<Attachment>) {
        let (result, notes) = self.server.call(&self.tool, arguments, &cancel).await;
        let mut attachments = Vec::new();
        let is_error = !result.as_ref().is_ok_and(|result| result["isError"] != true);
        let (is_error, mut text) = match result.and_then(|result| text_of(&result, &mut attachments)) {
            Ok(text) => (is_error, text),
            Err(cause) => (true, format!("MCP server `{}`: {cause}", self.server.name)),
        };
        text.extend(notes.iter().map(|note| format!("\n[cofferdam: {note}]")));
        (Output::of(if is_error { Err(text) } else { Ok(text) }), attachments)
    }
}

/// The content, and then the structured content, unless the text already holds all of it.
fn text_of(result: &Value, attachments: &mut Vec<Attachment>) -> Result<String, String> {
    if result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
        return Err("it asked for input or started a task, which is not supported".into());
    }
    let part = |block: &Value| match ContentBlock::deserialize(block) {
        Ok(block) => block_text(block, attachments),
        Err(_) => Some(block.as_str().map_or_else(
            || format!("[content of an unknown kind: {:.500}]", block.to_string()),
            str::to_owned,
        )),
    };
    let mut parts: Vec<String> = match &result["content"] {
        Value::Null => Vec::new(),
        Value::Array(blocks) => blocks.iter().filter_map(part).collect(),
        single => [single].into_iter().filter_map(part).collect(),
    };
    let structured = &result["structuredContent"];
    if !structured.is_null() && !is_repeated(structured, &parts, &result["content"]) {
        parts.push(structured.to_string());
    }
    Ok(parts.join("\n"))
}

/// SDKs send the structured content as text too, or wrap a plain result in an object with one key.
fn is_repeated(structured: &Value, parts: &[String], content: &Value) -> bool {
    if parts.is_empty() && content.as_array().is_none_or(Vec::is_empty) {
        return false;
    }
    let inner =
        structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    let is_text = |value: &Value, text: &str| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    [structured].into_iter().chain(inner).any(|value| {
        let is_listed = |items: &Vec<Value>| {
            !items.is_empty()
                && items.len() == parts.len()
                && items.iter().zip(parts).all(|(item, text)| is_text(item, text))
        };
        value == content
            || parts.iter().any(|text| is_text(value, text))
            || value.as_array().is_some_and(is_listed)
    })
}

/// `None` for a block that was attached.
fn block_text(block: ContentBlock, attachments: &mut Vec<Attachment>) -> Option<String> {
    let left_out = |what: &str| Some(format!("[{what} left out: only text, images and PDFs are passed on]"));
    let mut attach = |base64: &str, kind| {
        let content = STANDARD.decode(base64).map_err(|cause| format!("it is not Base64: {cause}"));
        let added = content.and_then(|content| Attachment { content, kind }.add_to(attachments));
        added.err().map(|cause| format!("[a file is left out: {cause}]"))
    };
    match block {
        ContentBlock::Text(content) => Some(content.text),
        ContentBlock::Image(image) => attach(&image.data, AttachmentKind::Image),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::ResourceLink(link) => Some(format!("[link: {}]", link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => Some(format!("[{uri}]\n{text}")),
            ResourceContents::BlobResourceContents { mime_type: Some(kind), blob, .. }
                if kind.starts_with("image/") =>
            {
                attach(&blob, AttachmentKind::Image)
            }
            ResourceContents::BlobResourceContents { mime_type: Some(kind), blob, .. }
                if kind == "application/pdf" =>
            {
                attach(&blob, AttachmentKind::Pdf { first_page: 1, most_pages: u32::MAX })
            }
            _ => left_out("a binary resource"),
        },
        _ => left_out("content of an unknown kind"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_names_are_valid_and_distinct() {
        let long = "x".repeat(80);
        let mut taken = HashSet::new();
        let names =
            ["a.b", "a/b", "a_b", "", "é", &long, &long[..70]].map(|name| safe_name(name, &mut taken));
        assert_eq!(names[0], "a_b");
        assert_eq!(taken.len(), names.len());
        for name in names {
            assert!((1..=MAX_NAME).contains(&name.len()), "{name}");
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
        }
    }

    #[test]
    fn structured_content_is_added_unless_the_text_repeats_it() {
        let shown = |texts: &[&str], structured: Value| {
            let content: Vec<_> = texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
            text_of(&json!({ "content": content, "structuredContent": structured }), &mut Vec::new()).unwrap()
        };
        assert_eq!(shown(&["Found 1."], json!({ "rows": [7] })), "Found 1.\n{\"rows\":[7]}");
        assert_eq!(shown(&[], json!({ "rows": [] })), "{\"rows\":[]}");
        assert_eq!(shown(&["{ \"b\": 2, \"a\": 1 }"], json!({ "a": 1, "b": 2 })), "{ \"b\": 2, \"a\": 1 }");
        assert_eq!(shown(&["sunny"], json!({ "result": "sunny" })), "sunny");
        assert_eq!(shown(&["1", "two"], json!({ "result": [1, "two"] })), "1\ntwo");
    }

    #[test]
    fn content_that_is_not_text_is_marked() {
        let content = json!([{ "type": "audio", "data": "AAAA", "mimeType": "audio/wav" }, { "type": "chart" }, "plain"]);
        assert_eq!(
            text_of(&json!({ "content": content }), &mut Vec::new()).unwrap(),
            "[audio/wav left out: only text, images and PDFs are passed on]\n[content of an unknown kind: {\"type\":\"chart\"}]\nplain"
        );
    }
}
