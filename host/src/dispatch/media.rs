//! Turns what a tool attached into text and images for its result. A guest does all the parsing.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use crate::plugin::{PluginError, Plugins};
use crate::sandbox::{Attachment, AttachmentKind, Body, Output, SandboxError};
use crate::system::Size;
use crate::transcript::Image;

/// The same as the size of a page of `read`.
const MAX_PDF_TEXT_BYTES: usize = 40_000;
/// How many pages are parsed one by one after a crash. Each costs a parse of the whole file.
const MAX_SINGLE_PAGES: u32 = 10;

#[derive(Deserialize)]
struct Scaled {
    image: Image,
    original: (u32, u32),
}

/// Adds a PDF's text, or a line on an image, to `output`, and gives the images. A result that has nothing else to
/// show fails when its attachments do.
pub async fn unpack(
    attachments: Vec<Attachment>,
    output: &mut Output,
    plugins: &Arc<Plugins>,
    context: &Context,
) -> Vec<Image> {
    let mut images = Vec::new();
    let Body::Text(text) = &mut output.body else { return images };
    let mut has_nothing = text.is_empty() && !attachments.is_empty();
    for Attachment { content, kind } in attachments {
        let size = Size(content.len() as u64);
        let shown = match kind {
            AttachmentKind::Image if !context.takes_images => Err(format!(
                "[an image ({size}) is not shown: only a model with `vision = true` in config.toml gets images]"
            )),
            AttachmentKind::Image => scale(&content, &mut images, plugins, context)
                .await
                .map_err(|cause| format!("[an image ({size}) cannot be read: {cause}]")),
            AttachmentKind::Pdf { first_page, most_pages } => {
                output.verbatim = true;
                let parsed = pdf_text(&content, first_page, most_pages, plugins, context).await;
                parsed.map_err(|cause| format!("[a PDF ({size}) cannot be read: {cause}]"))
            }
        };
        has_nothing &= shown.is_err();
        let (Ok(shown) | Err(shown)) = shown;
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&shown);
    }
    output.is_error |= has_nothing;
    images
}

async fn scale(
    content: &[u8],
    images: &mut Vec<Image>,
    plugins: &Arc<Plugins>,
    context: &Context,
) -> Result<String, String> {
    let answer = parse("image", content, json!({}), plugins, context).await;
    // The stack of a crash would tell a model nothing.
    let answer = answer.map_err(|cause| cause.to_string().lines().next().unwrap_or_default().to_owned())?;
    let Scaled { image, original: (width, height) } =
        serde_json::from_str(&answer).map_err(|cause| cause.to_string())?;
    let scaled = match (image.width, image.height) {
        size if size == (width, height) => String::new(),
        (width, height) => format!(", scaled to {width}x{height}"),
    };
    images.push(image);
    Ok(format!("[an image of {width}x{height} pixels{scaled}]"))
}

/// The parser crashes on some fonts. Then each page is parsed alone, so that the others can still be read.
async fn pdf_text(
    content: &[u8],
    first: u32,
    count: u32,
    plugins: &Arc<Plugins>,
    context: &Context,
) -> Result<String, PluginError> {
    let most_bytes = MAX_PDF_TEXT_BYTES.min(context.max_bytes / 10 * 9);
    let pages = async |first: u32, count: u32| {
        let arguments = json!({"first": first, "count": count, "most_bytes": most_bytes});
        match parse("pdf", content, arguments, plugins, context).await {
            Err(PluginError::Sandbox(SandboxError::Crash { .. })) => Ok(None),
            parsed => parsed.map(Some),
        }
    };
    if let Some(text) = pages(first, count).await? {
        return Ok(text);
    }
    let (mut text, mut more) = (String::new(), None);
    for number in first..first.saturating_add(count.min(MAX_SINGLE_PAGES)) {
        let page = match pages(number, 1).await {
            Ok(Some(page)) => page,
            Ok(None) => format!(
                "--- page {number} ---\n[this page cannot be read; a program such as `pdftotext` may read it]\n"
            ),
            // The page before was the last.
            Err(_) if number > first => return Ok(text),
            Err(cause) => return Err(cause),
        };
        let next = format!("[more pages: offset={}]\n", number + 1);
        if number > first && text.len() + page.len() > most_bytes {
            break;
        }
        text += page.strip_suffix(&next).unwrap_or(&page);
        more = page.ends_with(&next).then_some(next);
    }
    Ok(text + &more.unwrap_or_default())
}

async fn parse(
    tool: &str,
    content: &[u8],
    mut arguments: Value,
    plugins: &Arc<Plugins>,
    context: &Context,
) -> Result<String, PluginError> {
    arguments["content"] = STANDARD.encode(content).into();
    match plugins.parse_media(tool, arguments.to_string(), &context.cancel).await? {
        Output { body: Body::Text(text), is_error: false, .. } => Ok(text),
        Output { body: Body::Text(cause), .. } => Err(PluginError::Other(cause)),
        Output { body: Body::Spooled(_), .. } => Err(PluginError::Other("the parser gave no text".into())),
    }
}
