//! The model's context window: what the next request contains, and the size of each part in tokens.
//!
//! The window is computed from the stored messages, which never change. Two things keep it small:
//!
//! - The *reducer* (see `reduce`) sends pointers for repeated lines, and puts old outputs away when that pays.
//! - A *compaction* removes old text when the window is nearly full. It leaves a *handle*: a short id with
//!   which the `retrieve` tool reads that text back.
//!
//! This module uses neither the store nor a model.

mod compact;
mod part;
pub mod reduce;
mod reducing;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use compact::{Archive, Goal, stub};
pub use part::{Part, PartSource, ResultInfo, label};

pub use reduce::POINTER_START;
use reduce::Reducer;
pub use reducing::Economy;

use crate::secrets::Redacted;
use crate::transcript::{Block, Message, Role};

/// The tokens that a provider adds around each part, for example for its role and a call's id.
const FRAME_TOKENS: u64 = 24;
/// The upper bound on the ratio of the provider's token count to ours.
const MAX_SCALE: f64 = 2.0;

/// Providers limit the number of images in a request, and its bytes.
const MAX_IMAGES: usize = 20;

/// The reason that reports give for a result that was sent as a pointer.
pub const REPEATED_READ: &str = "repeated_read";

/// The words before a handle in a stub.
const READ_BACK: &str = "retrieve handle ";

/// The index of a message, and of a block in it.
type BlockIndex = (usize, usize);

/// Each message with the [`ResultInfo`] of each of its results. A compaction stores this, and
/// [`Window::push`] makes the same window from it again.
pub type Snapshot = Vec<(Message, Vec<ResultInfo>)>;

#[derive(Clone)]
pub struct Window {
    /// The schemas, then the system prompt: the order in which providers cache them.
    preamble: Vec<Part>,
    messages: Vec<Message>,
    /// One for each block of each message.
    parts: Vec<Vec<Part>>,
    /// How many messages the last request held, and the provider's count for it.
    measured: Option<(usize, u64)>,
    /// The ratio of the provider's count to ours, saved when an edit of the messages made `measured` stale.
    settled_scale: Option<f64>,
    economy: Economy,
    reducer: Reducer<Redacted>,
    /// Where each result is, with its entry in the reducer.
    result_entries: Vec<(BlockIndex, usize)>,
    /// What was pushed, each with its time.
    pushed: Vec<(Message, Vec<ResultInfo>, Option<i64>)>,
}

impl Window {
    pub fn new(economy: Economy) -> Self {
        Self {
            preamble: Vec::new(),
            messages: Vec::new(),
            parts: Vec::new(),
            measured: None,
            settled_scale: None,
            reducer: Reducer::new(economy.prices, READ_BACK),
            economy,
            result_entries: Vec::new(),
            pushed: Vec::new(),
        }
    }

    /// `tools` has the name and the definition of each tool.
    pub fn set_preamble(&mut self, tools: impl Iterator<Item = (Redacted, Redacted)>, system: &Redacted) {
        self.preamble.clear();
        for (name, definition) in tools {
            let mut part = Part::new(PartSource::Schemas, definition);
            part.label = name;
            self.preamble.push(part);
        }
        self.preamble.push(Part::new(PartSource::System, system.clone()));
    }

    /// Removes the images of the first `count` messages, but for the latest `kept`.
    pub fn drop_images(&mut self, count: usize, kept: usize) {
        let images: Vec<_> =
            self.block_indexes(0..count).filter(|index| self.part(*index).is_image).collect();
        for (message, block) in images.into_iter().rev().skip(kept) {
            self.settle_scale();
            let note = Block::Note {
                text: Redacted::fixed("[An image was removed to save room. Make its call again to see it.]"),
            };
            self.parts[message][block] = Part::of_block(Role::User, &note, None);
            self.messages[message].blocks[block] = note;
        }
    }

    /// Replaces the first `count` messages with `message`, which must contain no tool results.
    pub fn replace_start(&mut self, count: usize, message: Message) {
        self.settle_scale();
        let parts = message.blocks.iter().map(|block| Part::of_block(message.role, block, None));
        self.parts.splice(..count, [parts.collect()]);
        self.messages.splice(..count, [message]);
    }

    fn replace_result(&mut self, (message, block): BlockIndex, new_text: Redacted, info: ResultInfo) {
        if self.measured.is_some_and(|(messages, _)| message < messages) {
            self.settle_scale();
        }
        let result = &mut self.messages[message].blocks[block];
        if let Block::Result { text, .. } = result {
            *text = new_text;
        }
        self.parts[message][block] = Part::of_block(Role::User, result, Some(info));
    }

    /// Removes all thinking blocks. Providers tie each one to the history before it, so it is invalid once
    /// that history is edited.
    pub fn drop_thinking(&mut self) {
        self.settle_scale();
        for (message, parts) in self.messages.iter_mut().zip(&mut self.parts) {
            message.blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
            parts.retain(|part| part.source != PartSource::Thinking);
        }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Every part, in the order sent.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.preamble.iter().chain(self.parts.iter().flatten())
    }

    fn part(&self, (message, block): BlockIndex) -> &Part {
        &self.parts[message][block]
    }

    fn block_indexes(&self, messages: Range<usize>) -> impl Iterator<Item = BlockIndex> {
        messages.flat_map(move |message| (0..self.parts[message].len()).map(move |block| (message, block)))
    }

    /// Where the results in these messages are, oldest first.
    fn results(&self, messages: Range<usize>) -> Vec<BlockIndex> {
        self.block_indexes(messages).filter(|index| self.part(*index).result.is_some()).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for (message, parts) in self.messages.iter().zip(&self.parts) {
            let mut message = message.clone();
            for (block, part) in message.blocks.iter_mut().zip(parts) {
                if let (Block::Result { text, .. }, Some(whole)) = (block, &part.points_to) {
                    text.clone_from(whole);
                }
            }
            snapshot.push((message, parts.iter().filter_map(|part| part.result.clone()).collect()));
        }
        snapshot
    }

    /// An upper bound on [`Self::size`] that needs no tokenizer, as no token is shorter than a byte.
    pub fn size_at_most(&self) -> u64 {
        self.parts()
            .map(|part| FRAME_TOKENS + if part.is_image { part.tokens() } else { part.text.len() as u64 })
            .sum()
    }

    /// The request's size as the provider is expected to count it.
    pub fn size(&self) -> u64 {
        self.scaled(counted(self.parts()))
    }

    /// The size of the schemas and the system prompt.
    pub fn preamble_size(&self) -> u64 {
        self.scaled(counted(&self.preamble))
    }

    /// The index from which the latest messages fit in `budget`. It never separates a call from its
    /// result, and always includes the last exchange.
    pub fn recent(&self, budget: u64) -> usize {
        let budget = (budget as f64 / self.scale()) as u64;
        let (mut size, mut start) = (0, None);
        for (index, parts) in self.parts.iter().enumerate().rev() {
            size += counted(parts);
            if size > budget && start.is_some() {
                break;
            }
            if parts.iter().all(|part| part.result.is_none()) {
                start = Some(index);
            }
        }
        start.unwrap_or(0)
    }

    /// Records the provider's token count for a request with the current messages, to calibrate estimates.
    pub fn measure(&mut self, input_tokens: u64) {
        self.measured = Some((self.messages.len(), input_tokens));
    }

    pub fn forget_scale(&mut self) {
        self.measured = None;
        self.settled_scale = None;
    }

    /// Converts our token count to an estimate of the provider's.
    pub fn scaled(&self, tokens: u64) -> u64 {
        (tokens as f64 * self.scale()).ceil() as u64
    }

    fn scale(&self) -> f64 {
        let Some((messages, theirs)) = self.measured else { return self.settled_scale.unwrap_or(1.0) };
        let ours = counted(&self.preamble) + counted(self.parts[..messages].iter().flatten());
        (theirs as f64 / ours.max(1) as f64).clamp(1.0, MAX_SCALE)
    }

    fn settle_scale(&mut self) {
        self.settled_scale = Some(self.scale());
        self.measured = None;
    }
}

fn counted<'a>(parts: impl IntoIterator<Item = &'a Part>) -> u64 {
    parts.into_iter().map(|part| part.tokens() + FRAME_TOKENS).sum()
}
