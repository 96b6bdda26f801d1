//! Adds to a prompt: a note about plan mode, the images that the prompt names, and what the user types while
//! the turn runs.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::results::TurnState;
use super::{Conversation, Observer, TurnError};
use crate::access::Mode;
use crate::dispatch::Context;
use crate::secrets::Redacted;
use crate::system::locked;
use crate::transcript::{Arguments, Block, Message, Role, ToolCall};

/// These go with the prompt, so that the system prompt and the provider's cache of it stay the same in all modes.
const PLAN_NOTE: &str =
    "Plan mode: change nothing. Read, run commands with `read_only`, and answer with a plan.";
const END_OF_PLAN_NOTE: &str = "The user has left plan mode. You may now change things.";
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];
const MAX_IMAGES: usize = 8;

/// What the user says during a turn. The model gets it after the results of its current calls.
#[derive(Clone, Default)]
pub struct Steering(Arc<Mutex<Vec<String>>>);

impl Steering {
    pub fn add(&self, words: String) {
        locked(&self.0).push(words);
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.0))
    }
}

impl Conversation {
    pub(super) fn note_mode(&mut self) {
        let is_planning = self.approvals.mode() == Mode::Plan;
        let mut blocks = self.window.messages().iter().flat_map(|message| &message.blocks);
        let is_note =
            |block: &Block, words: &str| matches!(block, Block::Note { text } if text.as_str() == words);
        let latest = blocks.rfind(|block| is_note(block, PLAN_NOTE) || is_note(block, END_OF_PLAN_NOTE));
        if is_planning || latest.is_some_and(|block| is_note(block, PLAN_NOTE)) {
            self.notes.push(Redacted::fixed(if is_planning { PLAN_NOTE } else { END_OF_PLAN_NOTE }));
        }
    }

    /// Reads each image that the prompt names as `@path`, as if the model had asked, so every protection holds.
    pub(super) async fn read_named_images(
        &mut self,
        prompt: &str,
        context: &Arc<Context>,
        observer: &Observer,
    ) -> Result<(), TurnError> {
        let (redactor, root) = (self.host.secrets.redactor(), self.host.workspace.root());
        let paths = prompt
            .split('@')
            .skip(1)
            .filter_map(|rest| image_path(rest).filter(|path| root.join(path).is_file()));
        let read = |path| ToolCall::new("read", Arguments::from_value(json!({"path": path}), &redactor));
        let calls: Vec<_> = paths.take(if context.takes_images { MAX_IMAGES } else { 0 }).map(read).collect();
        if calls.is_empty() {
            return Ok(());
        }
        let block = |call: &ToolCall| Block::Call {
            id: call.id.clone(),
            name: Redacted::fixed("read"),
            arguments: call.arguments.redacted.clone(),
            replay: None,
        };
        let message = Message { role: Role::Assistant, blocks: calls.iter().map(block).collect() };
        self.store_and_push(message, Vec::new())?;
        self.answer_calls(calls, context, &mut TurnState::default(), observer).await.map(drop)
    }
}

/// The text up to the first ending of an image on its line. A screenshot's name has spaces.
fn image_path(text: &str) -> Option<&str> {
    let line = text.lines().next()?.to_ascii_lowercase();
    IMAGE_ENDINGS
        .iter()
        .filter_map(|ending| Some(line.find(ending)? + ending.len()))
        .min()
        .map(|end| &text[..end])
}
