//! The `read` tool: one page of a text file or a PDF, or an image.

use cofferdam_sdk::workspace::{self, FileError, Kind};
use cofferdam_sdk::{Claim, Error, Output, Result, Tool, media};
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::charset::{declared, is_utf16};
use crate::page::Page;
use crate::text::{is_binary, without_bom};

const DEFAULT_LINES: u32 = 2000;
const LARGEST_MEDIA_MIB: u64 = 24;
const CHUNK: u32 = 1 << 20;
/// Past this size, the rest of a file is not read just to count its lines.
const COUNTED_BYTES: u64 = 256 << 20;

/// Read a text file, with line numbers, or an image or PDF.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    path: String,
    /// First line or PDF page, from 1
    offset: Option<u32>,
    /// Number of lines
    limit: Option<u32>,
    /// Like shift_jis, if not UTF-8
    encoding: Option<String>,
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::Read(self.path.clone())])
    }

    fn call(self) -> Result<Output> {
        let path = &self.path;
        let mut chunk = workspace::read(path, 0, CHUNK).map_err(|error| explain(path, error))?;
        // Some programs write a few bytes before a PDF's header.
        let start = if path.to_ascii_lowercase().ends_with(".pdf") { 1024 } else { 5 };
        let is_pdf = memchr::memmem::find(&chunk[..chunk.len().min(start)], b"%PDF-").is_some();
        if is_pdf || is_image(&chunk) {
            let content = whole(path, chunk)?;
            if is_pdf {
                media::attach_pdf(&content, self.offset.unwrap_or(1), self.limit)?;
            } else {
                media::attach_image(&content)?;
            }
            return Ok(Output::verbatim(""));
        }
        let encoding = declared(&chunk, self.encoding.as_deref())
            .map_err(|cause| format!("cannot read `{path}`: {cause}"))?;
        if !encoding.is_some_and(is_utf16) && is_binary(&chunk) {
            return Err(format!("`{path}` ({} bytes) is a binary file", workspace::stat(path)?.size).into());
        }
        let mut decoder =
            encoding.filter(|encoding| *encoding != UTF_8).map(Encoding::new_decoder_with_bom_removal);
        let mut feed = |page: &mut Page, bytes: &[u8], is_last: bool| match &mut decoder {
            None => page.feed(bytes),
            Some(decoder) => {
                let mut text =
                    String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
                let _ = decoder.decode_to_string(bytes, &mut text, is_last);
                page.feed(text.as_bytes());
            }
        };
        let first = self.offset.unwrap_or(1).max(1);
        let mut page = Page::new(first, self.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES));
        feed(&mut page, without_bom(&chunk), chunk.len() < CHUNK as usize);
        let mut position = chunk.len() as u64;
        while chunk.len() == CHUNK as usize && (position < COUNTED_BYTES || !page.is_full()) {
            chunk = workspace::read(path, position, CHUNK)?;
            feed(&mut page, &chunk, chunk.len() < CHUNK as usize);
            position += chunk.len() as u64;
        }
        let continuation = page.finish(chunk.len() < CHUNK as usize);
        match (continuation, page.lines_seen()) {
            (Some(_), _) => Ok(Output { continuation, ..Output::verbatim(page.text) }),
            (None, 0) => Ok(Output::verbatim(format!("`{path}` is empty"))),
            (None, last) => {
                Err(format!("offset {first} is past the end: `{path}` ends at line {last}").into())
            }
        }
    }
}

fn is_image(start: &[u8]) -> bool {
    let signatures: [&[u8]; 4] = [b"\x89PNG\r\n", b"\xFF\xD8\xFF", b"GIF87a", b"GIF89a"];
    signatures.iter().any(|signature| start.starts_with(signature))
        || start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WEBP")
}

/// All of a file that starts with `content`.
fn whole(path: &str, mut content: Vec<u8>) -> Result<Vec<u8>> {
    let size = workspace::stat(path)?.size;
    if size > LARGEST_MEDIA_MIB << 20 {
        return Err(format!(
            "`{path}` has {size} bytes, and `read` takes an image or a PDF of up to {LARGEST_MEDIA_MIB} MiB"
        )
        .into());
    }
    for _ in 1..size.div_ceil(CHUNK.into()) {
        content.extend(workspace::read(path, content.len() as u64, CHUNK)?);
    }
    Ok(content)
}

fn explain(path: &str, error: FileError) -> Error {
    if matches!(workspace::stat(path), Ok(found) if matches!(found.kind, Kind::Folder)) {
        return format!("`{path}` is a folder; use `list` to see its files").into();
    }
    error.into()
}
