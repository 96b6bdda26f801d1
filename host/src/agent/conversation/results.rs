//! Runs the calls of one reply, and appends their results as one message.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use super::repetition::{Repetition, Verdict, WARNING};
use super::toolbox::Route;
use super::window::{Output, REPEATED_READ};
use super::{Conversation, Event, Observer, TurnError};
use crate::agent::{Context, Outcome, ToolCall};
use crate::model::RawCall;
use crate::redact::Redacted;
use crate::store::{CallRecord, Decision, Shaping, Status, Survive};
use crate::transcript::{Block, Message, Role};

/// What the calls of a turn have shown so far.
#[derive(Default)]
pub(super) struct Conduct {
    repetition: Repetition,
    /// The first tool that lacked an approval which nobody could give.
    pub unapproved: Option<String>,
}

impl Conversation {
    /// Gives every call one result, also when the turn is cancelled.
    pub(super) async fn answer_calls(
        &mut self,
        calls: &[RawCall],
        context: &Arc<Context>,
        conduct: &mut Conduct,
        observer: &Observer,
    ) -> Result<Verdict, TurnError> {
        let (mut submitted, mut answers) = (Vec::new(), Vec::new());
        for call in calls {
            answers.push(match self.toolbox.route(call, context.max_bytes) {
                Route::Host(call) => {
                    submitted.push(call);
                    None
                }
                Route::Answered(status, text) => {
                    Some(self.answer_here(call, status, &text, context, observer)?)
                }
            });
        }
        let outcomes: Vec<Outcome> = self.host.submit_all(context, submitted).collect().await;
        let unrecorded = outcomes.iter().find_map(|outcome| outcome.store_error.clone());
        if let Some(outcome) = outcomes.iter().find(|outcome| outcome.unapproved) {
            conduct.unapproved.get_or_insert_with(|| outcome.record.tool.to_string());
        }
        let mut outcomes = outcomes.into_iter().map(|outcome| (outcome.record, outcome.verbatim));
        let records: Vec<(CallRecord, bool)> = answers
            .into_iter()
            .filter_map(|answer| answer.map(|record| (record, false)).or_else(|| outcomes.next()))
            .collect();
        let verdict = conduct.repetition.observe(records.iter().map(|(record, _)| record));

        let mut finished: Vec<CallRecord> = Vec::new();
        for (record, verbatim) in records {
            let pointer = if verbatim { self.point_back(&record, &finished) } else { None };
            finished.push(pointer.unwrap_or(record));
        }
        let mut blocks: Vec<_> =
            calls.iter().zip(&finished).map(|(call, record)| result_block(&call.id, record)).collect();
        if verdict == Verdict::Warn {
            blocks.push(Block::Note { text: Redacted::fixed(WARNING) });
            observer(Event::Notice { text: "the model is repeating a call, and was told so".into() });
        }
        let message = Message { role: Role::User, blocks };
        self.store.append_message(self.session.key, self.turn, &message)?;
        self.window.push(message, finished.iter().map(Output::of).collect());
        unrecorded.map_or(Ok(verdict), |cause| Err(TurnError::Unrecorded(cause)))
    }

    /// Records and reports a call that reaches no tool.
    fn answer_here(
        &self,
        call: &RawCall,
        status: Status,
        text: &str,
        context: &Context,
        observer: &Observer,
    ) -> Result<CallRecord, TurnError> {
        let (id, tool, arguments) = (call.id.clone(), call.name.clone(), call.arguments.clone());
        let record = self.record_own(context, &ToolCall { id, tool, arguments }, status, text)?;
        let (id, tool) = (record.id.to_string(), record.tool.to_string());
        observer(Event::CallStarted { id, tool, summary: String::new() });
        observer(Event::finished(&record, Duration::ZERO));
        Ok(record)
    }

    /// Records a call that the conversation answers itself.
    pub(super) fn record_own(
        &self,
        context: &Context,
        call: &ToolCall,
        status: Status,
        result: &str,
    ) -> Result<CallRecord, TurnError> {
        let redactor = self.host.redactor();
        let mut record = context.begin(call, &redactor).record;
        (record.status, record.ended, record.result) =
            (status, Some(record.started), redactor.redact(result));
        record.shaping.original_bytes = record.result.len() as i64;
        self.store.record_call(&mut record, Survive::Kill)?;
        Ok(record)
    }

    /// The record with a pointer for its result, if the window or an earlier call of the same
    /// reply holds the same text. When the store fails, the whole text is simply sent again.
    fn point_back(&self, record: &CallRecord, earlier: &[CallRecord]) -> Option<CallRecord> {
        if !self.host.config().output.enabled || record.status != Status::Ok || record.key.is_none() {
            return None;
        }
        let same_text = self.window.parts().filter(|part| part.text == record.result);
        let target = same_text
            .filter_map(|part| part.output.clone())
            .chain(earlier.iter().filter(|other| other.result == record.result).map(Output::of))
            .next()?;
        let pointer = format!("[Unchanged: the same text as the result of {} above.]", target.about);
        if pointer.len() * 2 > record.result.len() {
            return None;
        }
        let shaping = Shaping {
            handle: Some(self.keep(&record.result).ok()?),
            decision: Some(Decision::Transformed),
            reason: Some(REPEATED_READ.into()),
            original_bytes: record.result.len() as i64,
            ..Shaping::default()
        };
        let record = CallRecord { result: Redacted::composed(pointer), shaping, ..record.clone() };
        self.store.replace_result(&record).ok()?;
        Some(record)
    }
}

pub(super) fn result_block(id: &str, record: &CallRecord) -> Block {
    Block::Result { id: id.to_owned(), text: record.result.clone(), is_error: record.status != Status::Ok }
}
