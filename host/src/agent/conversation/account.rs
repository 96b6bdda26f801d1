//! Enters a session's model requests in the ledger.

use std::sync::Arc;

use super::TurnError;
use super::window::{Part, Window};
use crate::model::{Model, Reply, Request, Usage};
use crate::redact::Redacted;
use crate::store::{self, Billed, NewRequest, PartSource, Purpose, Store, StoreError};
use crate::transcript::{Message, Role};

pub(super) struct Account {
    store: Arc<Store>,
    session: i64,
    /// The digest, source and label of each part of the last step's request.
    sent: Vec<(i64, PartSource, String)>,
    billed: Billed,
}

/// A request that got its reply.
pub(super) struct Answered<'a> {
    pub turn: u32,
    pub model: &'a str,
    pub started: i64,
    pub usage: Usage,
}

/// A request of one message and no tools, outside the steps of a turn.
pub(super) struct Aside<'a> {
    pub purpose: Purpose,
    pub turn: u32,
    pub instructions: &'a Redacted,
    pub prompt: &'a Redacted,
    pub max_tokens: u32,
}

impl Account {
    pub fn open(store: Arc<Store>, session: i64) -> Result<Self, StoreError> {
        Ok(Self { sent: store.last_sent(session)?, billed: store.billed(session)?, store, session })
    }

    pub fn billed(&self) -> Billed {
        self.billed
    }

    /// Records a step that sent `window`, and appends `reply` to the stored transcript.
    pub fn record_step(
        &mut self,
        answered: &Answered,
        window: &Window,
        reply: Option<&Message>,
    ) -> Result<(), StoreError> {
        let kept = window.parts().zip(&self.sent).take_while(|(part, sent)| part.digest == sent.0).count();
        let added: Vec<&Part> = window.parts().skip(kept).collect();
        let request = NewRequest {
            kept,
            changed: self.first_change(kept, added.first().copied()),
            added: added.iter().map(|part| part.row()).collect(),
            ..self.request(Purpose::Turn, answered)
        };
        self.store.record_request(&request, reply)?;
        self.billed += request.billed;
        self.sent.truncate(kept);
        self.sent.extend(added.iter().map(|part| (part.digest, part.source, part.label.clone())));
        Ok(())
    }

    /// Sends a request and records it. The transcript is left to the caller.
    pub async fn ask(&mut self, model: &Model, aside: Aside<'_>) -> Result<Reply, TurnError> {
        let messages = [Message::words(Role::User, aside.prompt.clone())];
        let request = Request {
            system: aside.instructions,
            tools: &[],
            messages: &messages,
            cache_key: "",
            max_output_tokens: Some(aside.max_tokens.min(model.max_output_tokens()).max(1)),
        };
        let started = store::now();
        crate::tokens::warm();
        let reply = model.complete(&request, &|_| {}).await?;
        let parts = [
            Part::new(PartSource::System, aside.instructions.clone()),
            Part::new(PartSource::User, aside.prompt.clone()),
        ];
        let answered = Answered { turn: aside.turn, model: model.name(), started, usage: reply.usage };
        let added = parts.iter().map(Part::row).collect();
        let request = NewRequest { added, ..self.request(aside.purpose, &answered) };
        self.store.record_request(&request, None)?;
        self.billed += request.billed;
        Ok(reply)
    }

    fn request<'a>(&self, purpose: Purpose, answered: &Answered<'a>) -> NewRequest<'a> {
        NewRequest {
            session: self.session,
            turn: answered.turn,
            purpose,
            model: answered.model,
            started: answered.started,
            billed: answered.usage.into(),
            kept: 0,
            changed: None,
            added: Vec::new(),
        }
    }

    /// Names the part of the last request at `position`, or the new tool that has taken its place.
    fn first_change(&self, position: usize, now: Option<&Part>) -> Option<String> {
        let (_, source, label) = self.sent.get(position)?;
        let is_new_tool = |part: &&Part| {
            part.source == PartSource::Schemas && self.sent.iter().all(|(_, _, label)| *label != part.label)
        };
        let (source, label) =
            now.filter(is_new_tool).map_or((*source, label), |part| (part.source, &part.label));
        Some(format!("part {} ({}): {label}", position + 1, source.as_str()))
    }
}
