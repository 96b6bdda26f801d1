//! `media`: images and PDFs that go with a tool's result. The host only holds their bytes.

use wasmtime::Result;

use super::bindings::cofferdam::plugin::media::Host;
use crate::sandbox::State;

const MAX_ATTACHMENTS: usize = 8;
const MAX_ATTACHED_BYTES: usize = 24 << 20;

/// A file that has not been parsed yet.
pub struct Attachment {
    pub content: Vec<u8>,
    pub kind: AttachmentKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttachmentKind {
    Image,
    Pdf { first_page: u32, most_pages: u32 },
}

impl Attachment {
    /// Adds it to those of one call, unless they would be over the limits.
    pub fn add_to(self, others: &mut Vec<Self>) -> Result<(), String> {
        let bytes: usize = others.iter().chain([&self]).map(|attachment| attachment.content.len()).sum();
        if others.len() == MAX_ATTACHMENTS || bytes > MAX_ATTACHED_BYTES {
            return Err(format!(
                "one result holds at most {MAX_ATTACHMENTS} images or PDFs, of {} MiB in all",
                MAX_ATTACHED_BYTES >> 20
            ));
        }
        others.push(self);
        Ok(())
    }
}

impl State {
    fn attach(&mut self, content: Vec<u8>, kind: AttachmentKind) -> Result<(), String> {
        self.services(|_| Ok(()))?;
        self.call.audit.attach(Attachment { content, kind })
    }
}

impl Host for State {
    fn attach_image(&mut self, content: Vec<u8>) -> Result<Result<(), String>> {
        Ok(self.attach(content, AttachmentKind::Image))
    }

    fn attach_pdf(
        &mut self,
        content: Vec<u8>,
        first_page: u32,
        most_pages: Option<u32>,
    ) -> Result<Result<(), String>> {
        let most_pages = most_pages.filter(|pages| *pages > 0).unwrap_or(u32::MAX);
        Ok(self.attach(content, AttachmentKind::Pdf { first_page: first_page.max(1), most_pages }))
    }
}
