//! Turns the content blocks of an editor's prompt into text and images.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use url::Url;

use crate::access::Workspace;
use crate::sandbox::{Attachment, AttachmentKind};
use crate::system::{Text, real_path};

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    pub images: Vec<Attachment>,
    /// Tells the user what was left out.
    pub notices: Vec<String>,
}

impl Prompt {
    pub fn read(blocks: &[Value], workspace: &Workspace) -> Self {
        let mut prompt = Self::default();
        let text: String = blocks.iter().map(|block| prompt.read_block(block, workspace)).collect();
        prompt.text = text.trim().into();
        prompt
    }

    /// Gives the block's text. An attached file is only named, and the model reads it under the usual
    /// protections. A selection and unsaved text are quoted, unless their file is protected.
    fn read_block(&mut self, block: &Value, workspace: &Workspace) -> String {
        let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str());
        let url = uri.and_then(|uri| Url::parse(uri).ok());
        let path = url.as_ref().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        let is_unprotected = path.as_deref().is_none_or(|path| {
            !workspace.protects(path, false)
                && real_path(path).is_ok_and(|real| !workspace.protects(&real, false))
        });
        if block["type"] == "image"
            && is_unprotected
            && let Some(data) = block["data"].as_str().filter(|data| !data.is_empty())
        {
            let content = STANDARD.decode(data).map_err(|cause| format!("it is not Base64: {cause}"));
            let kind = AttachmentKind::Image;
            if let Err(cause) =
                content.and_then(|content| Attachment { content, kind }.add_to(&mut self.images))
            {
                self.notices.push(format!("a pasted image is left out: {cause}"));
                return " [a pasted image that is left out] ".into();
            }
            return " [pasted image] ".into();
        }
        let Some(uri) = uri else { return block["text"].as_str().unwrap_or_default().to_owned() };
        let name =
            path.as_deref().map_or_else(|| uri.to_owned(), |path| format!("@{}", workspace.show(path)));
        let Some(text) = block["resource"]["text"].as_str().filter(|_| is_unprotected) else {
            return format!(" {name} ");
        };
        // A selection has its lines in its address.
        let is_selection = url.is_some_and(|url| url.fragment().is_some());
        let remark = match path.filter(|_| !is_selection) {
            Some(path) if is_saved(&path, text) => return format!(" {name} "),
            Some(_) => " (unsaved text from the editor; the file on disk differs)",
            None => "",
        };
        format!(" {name}{remark}\n<attached>\n{text}\n</attached>\n")
    }
}

/// Whether the file holds `text`, whatever its line ends and its byte order mark.
fn is_saved(path: &Path, text: &str) -> bool {
    // In UTF-16 with CRLF, one byte of the text takes at most four.
    let max_bytes = 4 * (text.len() as u64 + 1);
    path.is_file()
        && Text::open(path, max_bytes).is_ok_and(|saved| saved.plain() == text.replace("\r\n", "\n"))
}
