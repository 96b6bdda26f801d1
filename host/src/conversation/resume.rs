//! Rebuilds the context window from the store, and gives a result to each call that an interrupted turn left
//! without one.

use std::collections::{HashMap, VecDeque};

use super::results::{result_block, result_info};
use super::{Conversation, TurnError};
use crate::dispatch::Context;
use crate::secrets::Redacted;
use crate::store::{CallRecord, Status};
use crate::transcript::{Arguments, Block, Message, Role, ToolCall};
use crate::window::{POINTER_START, ResultInfo, Snapshot, Window, stub};

const UNKNOWN: &str =
    "Interrupted while this call was running: outcome unknown. Check what it did before you call it again.";
const NOT_RUN: &str = "This call was not run: the turn was interrupted. Call it again if you still need it.";

impl Conversation {
    pub(super) fn resume(&mut self) -> Result<(), TurnError> {
        let (key, redactor) = (self.session.key, self.host.secrets.redactor());
        let (compacted_to, snapshot) = self.store.compacted_window::<Snapshot>(key)?.unwrap_or_default();
        let messages = self.store.messages_from_turn_of(key, compacted_to)?;
        // A call id can repeat across replies, but each call has one record, so match them in order.
        let mut records: HashMap<(u32, Redacted), VecDeque<CallRecord>> = HashMap::new();
        let mut episode = 0;
        for record in self.store.calls_from_turn(key, messages.first().map_or(1, |first| first.turn))? {
            episode = record.episode;
            records.entry((record.turn, record.id.clone())).or_default().push_back(record);
        }
        let mut take = |turn: u32, id: &str| records.get_mut(&(turn, redactor.redact(id)))?.pop_front();

        let mut window = Window::new(self.archive.economy(&self.model));
        for (message, results) in snapshot {
            self.push_stored(&mut window, message, results, None);
        }
        for stored in messages {
            self.turn = stored.turn;
            let mut results = Vec::new();
            for block in &stored.message.blocks {
                if let Block::Result { id, .. } = block {
                    results.push(take(stored.turn, id).as_ref().map(result_info).unwrap_or_default());
                }
            }
            if stored.position > compacted_to {
                self.push_stored(&mut window, stored.message, results, Some(stored.time));
            }
        }

        let context = Context { turn: self.turn, episode, ..Context::new(Some(self.session.clone())) };
        let (mut blocks, mut results) = (Vec::new(), Vec::new());
        for (id, tool, arguments) in window.messages().last().into_iter().flat_map(Message::calls) {
            let record = match take(self.turn, id) {
                Some(record) if record.status == Status::Running => {
                    CallRecord { result: Redacted::fixed(UNKNOWN), ..record }
                }
                Some(record) => record,
                None => {
                    let arguments = Arguments::parse(arguments, &redactor);
                    let call = ToolCall { id: id.into(), name: tool.to_string(), arguments };
                    self.record_without_tool(&context, &call, Status::Cancelled, NOT_RUN)?.record
                }
            };
            blocks.push(result_block(id, &record));
            results.push(result_info(&record));
        }
        self.window = window;
        if !blocks.is_empty() {
            self.store_and_push(Message { role: Role::User, blocks }, results)?;
            self.notices.push("the last turn was interrupted; none of its calls is run again".into());
        }
        Ok(())
    }

    /// Appends a stored message to the window. A store of schema version 1 holds a repeated read as a
    /// pointer, with the full text under its handle. The window computes pointers itself, so the full text is
    /// put back first.
    fn push_stored(
        &self,
        window: &mut Window,
        mut message: Message,
        results: Vec<ResultInfo>,
        time: Option<i64>,
    ) {
        let texts = message.blocks.iter_mut().filter_map(|block| match block {
            Block::Result { text, .. } => Some(text),
            _ => None,
        });
        for (text, info) in texts.zip(&results) {
            if info.is_exact
                && text.starts_with(POINTER_START)
                && let Some(handle) = &info.handle
            {
                let file = self.store.open_artifact(handle, Some(self.host.workspace.key())).ok();
                *text = match file.and_then(|file| std::io::read_to_string(file).ok()) {
                    Some(whole) => self.host.secrets.redact(&whole),
                    // Left as it is, the pointer could outlive its target.
                    None => stub(handle),
                };
            }
        }
        window.push(message, results, time);
    }
}
