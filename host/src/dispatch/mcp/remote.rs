//! A server's tool as the host sees it: its name, its call, and its result.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::process::StderrTail;
use crate::config::McpServer;
use crate::dispatch::{External, Tool};
use crate::sandbox::{Attachment, AttachmentKind, Output};
use crate::secrets::Redactor;
use crate::system::{self, web};

/// What model providers allow.
const MAX_NAME: usize = 64;

/// Tools, each with the way to call it.
pub type Offered = Vec<(Tool, Arc<dyn External>)>;

/// The tools that the server `name` listed, ready for the host.
pub fn offer(
    name: &str,
    server: &McpServer,
    link: &Link,
    tools: Vec<model::Tool>,
    redactor: &Redactor,
) -> Offered {
    let plugin = safe_name(name, &mut HashSet::new());
    let mut taken = HashSet::new();
    let offer = |tool: model::Tool| {
        let remote: Arc<dyn External> = Arc::new(Remote {
            server: name.to_owned(),
            tool: tool.name.to_string(),
            peer: link.peer(),
            stderr: link.stderr(),
            parallel: server.parallel,
            timeout_s: server.timeout_s,
        });
        let schema = redactor.redact_json(&tool.schema_as_json_value().to_string());
        let described = Tool {
            name: safe_name(&tool.name, &mut taken),
            plugin: plugin.clone(),
            description: redactor.redact(tool.description.as_deref().unwrap_or("")).into_string(),
            schema: serde_json::from_str(&schema)
                .unwrap_or_else(|_| serde_json::json!({ "type": "object" }).into()),
            // The server's read-only hint is ignored, because nothing enforces it.
            read_only: false,
            bundled: false,
            sandboxed: false,
        };
        (described, remote)
    };
    tools.into_iter().map(offer).collect()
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
    server: String,
    /// The name that the server knows.
    tool: String,
    peer: Peer<RoleClient>,
    stderr: Option<StderrTail>,
    parallel: bool,
    timeout_s: u64,
}

#[async_trait]
impl External for Remote {
    fn parallel(&self) -> bool {
        self.parallel
    }

    async fn call(&self, arguments: Value, cancel: CancellationToken) -> (Output, Vec<Attachment>) {
        let mut attachments = Vec::new();
        let result = match self.exchange(arguments, &cancel).await {
            Ok(result) if result.is_error == Some(true) => Err(text_of(result, &mut attachments)),
            Ok(result) => Ok(text_of(result, &mut attachments)),
            Err(cause) => Err(format!("MCP server `{}`: {cause}", self.server)),
        };
        (Output::of(result), attachments)
    }
}

impl Remote {
    async fn exchange(&self, arguments: Value, cancel: &CancellationToken) -> Result<CallToolResult, String> {
        let mut params = CallToolRequestParams::new(self.tool.clone());
        if let Value::Object(arguments) = arguments {
            params = params.with_arguments(arguments);
        }
        // Dropping the request tells the server that it is cancelled.
        let answer = timeout(Duration::from_secs(self.timeout_s), self.peer.call_tool_once(params));
        match cancel.run_until_cancelled(answer).await {
            Some(Ok(Ok(CallToolResponse::Complete(result)))) => Ok(result),
            Some(Ok(Ok(_))) => Err("it asked for input or started a task, which is not supported".into()),
            Some(Ok(Err(error))) => Err(self.explain(error).await),
            Some(Err(_)) => Err(format!(
                "no answer within {} s (`timeout_s` in its config); the call may still take effect",
                self.timeout_s
            )),
            None => Err("the call was cancelled; it may still take effect".into()),
        }
    }

    async fn explain(&self, error: ServiceError) -> String {
        match (error, self.stderr.clone()) {
            (ServiceError::McpError(error), _) => error.message.into_owned(),
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(stderr)) => {
                stderr.after("it has stopped, and starts again with cofferdam's next start".into()).await
            }
            (ServiceError::TransportSend(error), None) => {
                format!("cannot reach it: {}", web::causes(&*error.error))
            }
            (ServiceError::ResponseTooLarge { max_line_length }, _) => {
                format!("its answer is larger than {} MiB: ask for less", max_line_length >> 20)
            }
            (error, _) => error.to_string(),
        }
    }
}

/// Structured content normally repeats the text, so it is used only where there is none.
fn text_of(result: CallToolResult, attachments: &mut Vec<Attachment>) -> String {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut parts: Vec<String> =
        result.content.into_iter().filter_map(|block| block_text(block, attachments)).collect();
    parts.extend(result.structured_content.filter(|_| !has_text).map(|value| value.to_string()));
    parts.join("\n")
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
    use serde_json::json;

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
    fn content_that_is_not_text_is_marked_and_structure_stands_in_for_text() {
        let sound = json!({ "type": "audio", "data": "AAAA", "mimeType": "audio/wav" });
        let result = serde_json::from_value(json!({ "content": [sound], "structuredContent": { "n": 1 } }));
        assert_eq!(
            text_of(result.unwrap(), &mut Vec::new()),
            "[audio/wav left out: only text, images and PDFs are passed on]\n{\"n\":1}"
        );
    }
}
