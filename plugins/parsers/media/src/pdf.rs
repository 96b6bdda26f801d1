//! Gives the text of some pages of a PDF.

use cofferdam_sdk::{Claim, Output, Result, Tool};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use schemars::JsonSchema;
use serde::Deserialize;

/// Take the text out of a PDF.
#[derive(Deserialize, JsonSchema)]
pub struct Pdf {
    /// Base64
    content: String,
    /// Counted from 1
    first: u32,
    count: u32,
    /// No page is begun that would pass this, but for the first
    most_bytes: usize,
}

impl Tool for Pdf {
    const NAME: &'static str = "pdf";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn call(self) -> Result<Output> {
        let document =
            Document::load_mem(&crate::decode(self.content)?).map_err(|cause| cause.to_string())?;
        // Loading has already decrypted a document whose password is empty.
        if document.is_encrypted() {
            return Err("it needs a password".into());
        }
        let total = document.get_pages().len() as u32;
        if self.first > total {
            return Err(format!("page {} is past the end: it has {total}", self.first).into());
        }
        let (mut text, mut next) = (String::new(), self.first);
        while next <= total && next - self.first < self.count {
            let page = format!("--- page {next} of {total} ---\n{}\n", page_text(&document, next));
            if next > self.first && text.len() + page.len() > self.most_bytes {
                break;
            }
            text += &page;
            next += 1;
        }
        if next <= total {
            text += &format!("[more pages: offset={next}]\n");
        }
        Ok(Output::text(text))
    }
}

fn page_text(document: &Document, number: u32) -> String {
    let mut text = String::new();
    if let Err(cause) = output_doc_page(document, &mut PlainTextOutput::new(&mut text), number) {
        return format!("[this page cannot be read: {cause}]");
    }
    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    if lines.is_empty() { "[no text: this page may be a scan or a drawing]".into() } else { lines.join("\n") }
}
