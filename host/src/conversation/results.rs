//! Runs the calls of one reply, and appends their results as one message.

use std::sync::Arc;

use futures::StreamExt;

use super::instructions::Instructions;
use super::repetition::{Repetition, Verdict, WARNING, fingerprint, waits};
use super::toolbox::Route;
use super::{Conversation, Event, Observer, Stopped, TurnError};
use crate::dispatch::{CallEvent, Context, Outcome};
use crate::output::{ASKED_FOR, VERBATIM};
use crate::secrets::{Redacted, joined};
use crate::store::{CallRecord, Status, Survive, call_reference};
use crate::transcript::{Block, Message, Role, ToolCall};
use crate::window::{PartSource, REPEATED_READ, ResultInfo, label};

/// What is tracked across the steps of one turn.
#[derive(Default)]
pub(super) struct TurnState {
    repetition: Repetition,
    /// The first tool that lacked an approval which nobody could give, and how the user can allow it.
    pub unapproved: Option<Stopped>,
}

impl Conversation {
    /// Gives every call one result, also when the turn is cancelled.
    pub(super) async fn answer_calls(
        &mut self,
        calls: Vec<ToolCall>,
        context: &Arc<Context>,
        state: &mut TurnState,
        observer: &Observer,
    ) -> Result<Verdict, TurnError> {
        let ids: Vec<_> = calls.iter().map(|call| call.id.clone()).collect();
        let fingerprints: Vec<_> = calls.iter().map(fingerprint).collect();
        let is_poll = calls.iter().any(waits);
        let outcomes = self.run_calls(calls, context).await?;
        if let Some((outcome, advice)) =
            outcomes.iter().find_map(|outcome| Some((outcome, outcome.unapproved.as_ref()?)))
        {
            let (tool, advice) =
                (outcome.record.tool.to_string(), self.host.secrets.redact(advice).into_string());
            state.unapproved.get_or_insert(Stopped::Unapproved { tool, advice });
        }
        let records = || outcomes.iter().map(|outcome| &outcome.record);
        let verdict = state.repetition.observe(fingerprints.into_iter().zip(records()), is_poll);

        let mut blocks: Vec<_> =
            ids.iter().zip(records()).map(|(id, record)| result_block(id, record)).collect();
        for (id, outcome) in ids.iter().zip(&outcomes) {
            blocks.extend(
                outcome.images.iter().map(|image| Block::Image { id: id.clone(), image: image.clone() }),
            );
        }
        blocks.extend(self.new_instructions(&outcomes).into_iter().map(|text| Block::Note { text }));
        if verdict == Verdict::Warn {
            blocks.push(Block::Note { text: Redacted::fixed(WARNING) });
            observer(Event::Notice { text: "the model is repeating itself, and was told so".into() });
        }
        if !context.cancel.is_cancelled() {
            let words = |words: String| Block::Text { text: self.host.secrets.redact(&words), replay: None };
            blocks.extend(self.steering.take().into_iter().map(words));
        }
        let message = Message { role: Role::User, blocks };
        self.store_and_push(message, records().map(result_info).collect())?;
        match outcomes.into_iter().find_map(|outcome| outcome.store_error) {
            Some(cause) => Err(TurnError::Unrecorded(cause)),
            None => Ok(verdict),
        }
    }

    /// The instructions of the subfolders that these calls reached, unless the window holds them.
    fn new_instructions(&mut self, outcomes: &[Outcome]) -> Vec<Redacted> {
        let (mut instructions, mut found) =
            (Instructions::new(&self.host, self.capacity), Vec::<Redacted>::new());
        for path in outcomes.iter().flat_map(|outcome| &outcome.reached) {
            let is_known = |heading: &str| {
                let notes =
                    self.window.parts().filter(|part| part.source == PartSource::User).map(|part| &part.text);
                self.system.contains(heading) || notes.chain(&found).any(|note| note.starts_with(heading))
            };
            let new = instructions.below_root(path, &is_known);
            found.extend(new);
        }
        for notice in instructions.notices {
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
        found
    }

    /// The outcome of each call, in the order asked.
    async fn run_calls(
        &mut self,
        calls: Vec<ToolCall>,
        context: &Arc<Context>,
    ) -> Result<Vec<Outcome>, TurnError> {
        let redactor = self.host.secrets.redactor();
        let (mut for_tools, mut answered_here) = (Vec::new(), Vec::new());
        for call in calls {
            match self.toolbox.route(&call, context.max_bytes, &redactor) {
                Route::Answered(status, text) => {
                    let outcome = self.record_without_tool(context, &call, status, &text)?;
                    let record = &outcome.record;
                    (context.observer)(CallEvent::Started {
                        id: &record.id,
                        tool: &record.tool,
                        summary: "",
                        arguments: &record.arguments,
                    });
                    (context.observer)(CallEvent::Finished(&outcome));
                    answered_here.push(Some(outcome));
                    continue;
                }
                Route::Unchanged => for_tools.push(call),
                Route::Unwrapped(inner) => for_tools.push(*inner),
            }
            answered_here.push(None);
        }
        let from_tools: Vec<_> = self.host.dispatcher.submit_all(context, for_tools).collect().await;
        let mut from_tools = from_tools.into_iter();
        Ok(answered_here.into_iter().filter_map(|outcome| outcome.or_else(|| from_tools.next())).collect())
    }

    /// Records a call that the conversation answers itself.
    pub(super) fn record_without_tool(
        &self,
        context: &Context,
        call: &ToolCall,
        status: Status,
        result: &str,
    ) -> Result<Outcome, TurnError> {
        let redactor = self.host.secrets.redactor();
        let mut outcome = context.begin(call, &redactor);
        let record = &mut outcome.record;
        record.status = status;
        record.ended = Some(record.started);
        record.result = redactor.redact(result);
        record.shaping.original_bytes = record.result.len() as i64;
        self.store.record_call(record, Survive::Kill)?;
        Ok(outcome)
    }
}

pub(super) fn result_block(id: &str, record: &CallRecord) -> Block {
    Block::Result { id: id.to_owned(), text: record.result.clone(), is_error: record.status != Status::Ok }
}

pub(super) fn result_info(record: &CallRecord) -> ResultInfo {
    let is_exact_text =
        matches!(record.shaping.reason.as_deref(), Some(VERBATIM | ASKED_FOR | REPEATED_READ));
    ResultInfo {
        call: call_reference(&record.id, record.ended),
        about: label(&joined![record.tool, " ", record.arguments]),
        handle: record.shaping.handle.clone(),
        is_exact: record.status == Status::Ok && is_exact_text,
    }
}
