//! Rebuilds the window from the store, and answers the calls that a killed turn left open.

use std::collections::{HashMap, VecDeque};

use super::results::result_block;
use super::window::{Output, Snapshot, Window};
use super::{Conversation, TurnError};
use crate::agent::{Context, ToolCall};
use crate::redact::Redacted;
use crate::store::{CallRecord, Status};
use crate::transcript::{Block, Message, Role};

const UNKNOWN: &str =
    "Interrupted while this call was running: outcome unknown. Check what it did before you call it again.";
const NOT_RUN: &str = "This call was not run: the turn was interrupted. Call it again if you still need it.";

impl Conversation {
    pub(super) fn resume(&mut self) -> Result<(), TurnError> {
        let (key, redactor) = (self.session.key, self.host.redactor());
        // An id can repeat across replies, but each call has one record, so they pair up in order.
        let mut records: HashMap<(u32, Redacted), VecDeque<CallRecord>> = HashMap::new();
        let mut episode = 0;
        for record in self.store.calls(key)? {
            episode = record.episode;
            records.entry((record.turn, record.id.clone())).or_default().push_back(record);
        }
        let mut take = |turn: u32, id: &str| records.get_mut(&(turn, redactor.redact(id)))?.pop_front();

        let (compacted_to, snapshot) = self.store.compacted_window::<Snapshot>(key)?.unwrap_or_default();
        let mut window = Window::default();
        for (message, outputs) in snapshot {
            window.push(message, outputs);
        }
        for stored in self.store.messages(key)? {
            self.turn = stored.turn;
            let mut outputs = Vec::new();
            for block in &stored.message.blocks {
                if let Block::Result { id, .. } = block {
                    outputs.push(take(stored.turn, id).as_ref().map(Output::of).unwrap_or_default());
                }
            }
            if stored.position > compacted_to {
                window.push(stored.message, outputs);
            }
        }

        let context = Context { turn: self.turn, episode, ..Context::new(Some(self.session.clone())) };
        let (mut blocks, mut outputs) = (Vec::new(), Vec::new());
        for (id, tool, arguments) in window.messages().last().into_iter().flat_map(Message::calls) {
            let record = match take(self.turn, id) {
                Some(record) if record.status == Status::Running => {
                    CallRecord { result: Redacted::fixed(UNKNOWN), ..record }
                }
                Some(record) => record,
                None => {
                    let call =
                        ToolCall { id: id.into(), tool: tool.into(), arguments: arguments.to_string() };
                    self.record_own(&context, &call, Status::Cancelled, NOT_RUN)?
                }
            };
            blocks.push(result_block(id, &record));
            outputs.push(Output::of(&record));
        }
        if !blocks.is_empty() {
            let message = Message { role: Role::User, blocks };
            self.store.append_message(key, self.turn, &message)?;
            window.push(message, outputs);
            self.notices.push("the last turn was interrupted; none of its calls is run again".into());
        }
        self.window = window;
        Ok(())
    }
}
