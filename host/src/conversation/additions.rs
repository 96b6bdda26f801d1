//! Adds to a prompt: a note about plan mode, the images that the user pasted or named, and what the user types
//! while the turn runs.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::results::{TurnState, result_block, result_info};
use super::{Conversation, Event, Observer, TurnError};
use crate::access::Mode;
use crate::dispatch::{Context, unpack_attachments};
use crate::sandbox::{Body, Output};
use crate::secrets::Redacted;
use crate::store::Status;
use crate::system::locked;
use crate::transcript::{Arguments, Block, Message, Role, ToolCall};

/// These go with the prompt, so that the system prompt and the provider's cache of it stay the same in all modes.
const PLAN_NOTE: &str =
    "Plan mode: change nothing. Read, run commands with `read_only`, and answer with a plan.";
const END_OF_PLAN_NOTE: &str = "The user has left plan mode. You may now change things.";
const IMAGE_EXTENSIONS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];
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

    pub(super) async fn add_images(
        &mut self,
        prompt: &str,
        context: &Arc<Context>,
        observer: &Observer,
    ) -> Result<(), TurnError> {
        self.add_pasted_images(context, observer).await?;
        self.read_named_images(prompt, context, observer).await
    }

    /// A transcript holds images only in a call's result, so the pasted ones get a call that no tool answers.
    async fn add_pasted_images(&mut self, context: &Context, observer: &Observer) -> Result<(), TurnError> {
        let pasted = std::mem::take(&mut self.pasted_images);
        let count = pasted.len();
        if count == 0 {
            return Ok(());
        }
        let mut output = Output::of(Ok(String::new()));
        let images = unpack_attachments(pasted, &mut output, &self.host.dispatcher.plugins, context).await;
        let status = if output.is_error { Status::Failed } else { Status::Ok };
        let Body::Text(text) = output.body else { return Ok(()) };
        let arguments = Arguments::from_value(json!({}), &self.host.secrets.redactor());
        let call = ToolCall::new("pasted_images", arguments);
        self.store_calls(std::slice::from_ref(&call))?;
        let record = self.record_without_tool(context, &call, status, &text)?.record;
        if images.len() < count {
            observer(Event::Notice {
                text: format!("a pasted image is left out:\n{}", record.result.as_str()),
            });
        }
        let mut blocks = vec![result_block(&call.id, &record)];
        blocks.extend(images.into_iter().map(|image| Block::Image { id: call.id.clone(), image }));
        self.store_and_push(Message { role: Role::User, blocks }, vec![result_info(&record)])
    }

    /// Reads each image that the prompt names as `@path`, as if the model had asked, so every protection holds.
    async fn read_named_images(
        &mut self,
        prompt: &str,
        context: &Arc<Context>,
        observer: &Observer,
    ) -> Result<(), TurnError> {
        if !context.takes_images {
            return Ok(());
        }
        let (redactor, root) = (self.host.secrets.redactor(), self.host.workspace.root());
        let paths = prompt
            .split('@')
            .skip(1)
            .filter_map(|rest| image_path(rest).filter(|path| root.join(path).is_file()));
        let read = |path| ToolCall::new("read", Arguments::from_value(json!({"path": path}), &redactor));
        let calls: Vec<_> = paths.take(MAX_IMAGES).map(read).collect();
        if calls.is_empty() {
            return Ok(());
        }
        self.store_calls(&calls)?;
        self.answer_calls(calls, context, &mut TurnState::default(), observer).await.map(drop)
    }

    /// Stores calls as if the model had made them.
    fn store_calls(&mut self, calls: &[ToolCall]) -> Result<(), TurnError> {
        let block = |call: &ToolCall| Block::Call {
            id: call.id.clone(),
            name: self.host.secrets.redact(&call.name),
            arguments: call.arguments.redacted.clone(),
            replay: None,
        };
        let message = Message { role: Role::Assistant, blocks: calls.iter().map(block).collect() };
        self.store_and_push(message, Vec::new())
    }
}

/// The text up to the first image extension on its line. It does not stop at a space, as the names of
/// screenshots have spaces.
fn image_path(text: &str) -> Option<&str> {
    let line = text.lines().next()?.to_ascii_lowercase();
    IMAGE_EXTENSIONS
        .iter()
        .filter_map(|ending| Some(line.find(ending)? + ending.len()))
        .min()
        .map(|end| &text[..end])
}
