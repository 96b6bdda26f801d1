//! The steps of a compaction that need no model. Each step "swaps" text: it stores the text and leaves a
//! one-line stub with the handle that reads it back.

use std::cmp::Reverse;

use super::reduce::STUB_START;
use super::{BlockIndex, READ_BACK, ResultInfo, Window};
use crate::secrets::{Hex, Redacted, joined};
use crate::transcript::{Block, Message, Role, tokens};

/// A shorter text costs little more than the line that would replace it.
const MIN_SWAP_BYTES: usize = 200;

/// Keeps the text that a compaction takes out, where the `retrieve` tool can read it.
pub trait Archive {
    type Error;

    /// Stores a text and gives its handle.
    fn keep(&self, text: &Redacted) -> Result<String, Self::Error>;
    /// Whether the text of a handle is still stored.
    fn has(&self, handle: &str) -> bool;
}

/// The window sizes that a compaction aims for, in tokens.
#[derive(Clone, Copy)]
pub struct Goal {
    pub target: u64,
    /// The smallest result that the model has not yet seen is swapped last, and only if the window is still
    /// above this size.
    pub ceiling: u64,
}

impl Window {
    /// Gives each result its text back, so that later steps cannot swap out what a pointer refers to.
    /// [`Window::restore`] makes the pointers again.
    pub fn expand_pointers(&mut self) {
        for index in self.results(0..self.messages.len()) {
            let part = self.part(index);
            if let Some((whole, info)) = part.points_to.clone().zip(part.result.clone()) {
                self.replace_result(index, whole, info);
            }
        }
    }

    /// Swaps every result in the first `count` messages for its handle.
    pub fn swap_old_results<A: Archive>(&mut self, count: usize, archive: &A) -> Result<(), A::Error> {
        self.results(0..count).into_iter().try_for_each(|index| self.swap_for_handle(index, archive))
    }

    /// Swaps the remaining results until the target is met: oldest first, and then the largest of
    /// those that the model has not yet seen.
    pub fn swap_recent_results<A: Archive>(&mut self, goal: Goal, archive: &A) -> Result<(), A::Error> {
        let last = self.messages.len().saturating_sub(1);
        let mut unseen = self.results(last..self.messages.len());
        unseen.retain(|index| self.part(*index).text.len() >= MIN_SWAP_BYTES);
        unseen.sort_by_key(|index| Reverse(self.part(*index).text.len()));
        let smallest_unseen = unseen.pop();
        for index in self.results(0..last).into_iter().chain(unseen) {
            if self.size() <= goal.target {
                break;
            }
            self.swap_for_handle(index, archive)?;
        }
        match smallest_unseen {
            Some(index) if self.size() > goal.ceiling => self.swap_for_handle(index, archive),
            _ => Ok(()),
        }
    }

    /// The last resort, when the user's own messages fill the window. Swaps the oldest of the prompts that
    /// were kept beside a summary, until the size is `target`. The first and the latest always stay.
    pub fn swap_old_prompts<A: Archive>(&mut self, target: u64, archive: &A) -> Result<(), A::Error> {
        let Some(first) = self.messages.first() else { return Ok(()) };
        let mut blocks = first.blocks.clone();
        let prompts = blocks.iter().take_while(|block| matches!(block, Block::Text { .. })).count();
        let mut excess = self.size().saturating_sub(target);
        let mut end = 1;
        while end + 1 < prompts && excess > 0 {
            excess = excess.saturating_sub(tokens::count(&self.part((0, end)).text));
            end += 1;
        }
        let removed = Redacted::join((1..end).map(|block| &self.part((0, block)).text), "\n\n");
        if removed.len() < MIN_SWAP_BYTES {
            return Ok(());
        }
        let handle = archive.keep(&removed)?;
        let text =
            joined!["[More of my earlier messages, which still apply: retrieve handle ", Hex(&handle), "]"];
        // The stub is a `Text` block, like the user's prompts, so the next summary keeps it.
        blocks.splice(1..end, [Block::Text { text, replay: None }]);
        self.replace_start(1, Message { role: Role::User, blocks });
        Ok(())
    }

    fn swap_for_handle<A: Archive>(&mut self, index: BlockIndex, archive: &A) -> Result<(), A::Error> {
        let part = self.part(index);
        if part.text.len() < MIN_SWAP_BYTES {
            return Ok(());
        }
        // `gc` may have removed the stored original. In that case, store the text that is in the window.
        let stored =
            part.result.as_ref().and_then(|info| info.handle.clone()).filter(|handle| archive.has(handle));
        let handle = stored.map_or_else(|| archive.keep(&part.text), Ok)?;
        self.put(index, stub(&handle), handle);
        Ok(())
    }

    fn put(&mut self, index: BlockIndex, text: Redacted, handle: String) {
        let about = self.part(index).label.clone();
        self.replace_result(
            index,
            text,
            ResultInfo { call: None, about, handle: Some(handle), is_exact: false },
        );
    }
}

/// The line that stands for a result that was taken out.
pub fn stub(handle: &str) -> Redacted {
    joined![STUB_START, READ_BACK, Hex(handle), "]"]
}
