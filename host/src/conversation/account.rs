//! Records a session's model requests in the ledger, the store's account of where tokens went.

use std::sync::Arc;

use super::TurnError;
use crate::model::{Model, Reply, Request};
use crate::secrets::Redacted;
use crate::store::{NewPart, NewRequest, Purpose, Store, StoreError};
use crate::system::time;
use crate::transcript::{Message, Role, Usage, tokens};
use crate::window::{Part, PartSource, Window};

pub(super) struct Account {
    store: Arc<Store>,
    session: i64,
    /// The digest, source and label of each part of the last step's request.
    sent: Vec<(i64, PartSource, Redacted)>,
    usage: Usage,
}

/// A request that got its reply.
pub(super) struct Answered<'a> {
    pub turn: u32,
    pub model: &'a str,
    pub started: i64,
    pub usage: Usage,
}

/// A request of one message and no tools, outside the steps of a turn.
pub(super) struct SideRequest<'a> {
    pub purpose: Purpose,
    pub turn: u32,
    pub instructions: &'a Redacted,
    pub prompt: &'a Redacted,
    pub max_tokens: u32,
}

impl Account {
    pub fn open(store: Arc<Store>, session: i64) -> Result<Self, StoreError> {
        Ok(Self { sent: store.last_sent(session)?, usage: store.usage(session)?, store, session })
    }

    pub fn usage(&self) -> Usage {
        self.usage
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
            added: added.iter().map(|part| row(part)).collect(),
            ..self.request(Purpose::Turn, answered)
        };
        self.store.record_request(&request, reply)?;
        self.usage += request.usage;
        self.sent.truncate(kept);
        self.sent.extend(added.iter().map(|part| (part.digest, part.source, part.label.clone())));
        Ok(())
    }

    /// Sends a request and records it. The transcript is left to the caller.
    pub async fn ask(&mut self, model: &Model, side: SideRequest<'_>) -> Result<Reply, TurnError> {
        let started = time::now();
        tokens::warm();
        let reply = side.send(model).await?;
        let parts = [
            Part::new(PartSource::System, side.instructions.clone()),
            Part::new(PartSource::User, side.prompt.clone()),
        ];
        let answered = Answered { turn: side.turn, model: model.name(), started, usage: reply.usage };
        let added = parts.iter().map(row).collect();
        let request = NewRequest { added, ..self.request(side.purpose, &answered) };
        self.store.record_request(&request, None)?;
        self.usage += request.usage;
        Ok(reply)
    }

    fn request<'a>(&self, purpose: Purpose, answered: &Answered<'a>) -> NewRequest<'a> {
        NewRequest {
            session: self.session,
            turn: answered.turn,
            purpose,
            model: answered.model,
            started: answered.started,
            usage: answered.usage,
            kept: 0,
            changed: None,
            added: Vec::new(),
        }
    }

    /// Describes the first part that differs from the previous request, which is where the provider's cache
    /// stops matching. Names the old part at `position`, or a new tool that has taken its place.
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

impl SideRequest<'_> {
    /// Sends the request, and records nothing.
    pub async fn send(&self, model: &Model) -> Result<Reply, TurnError> {
        let messages = [Message::words(Role::User, self.prompt.clone())];
        let request = Request {
            system: self.instructions,
            tools: &[],
            messages: &messages,
            cache_key: "",
            max_output_tokens: Some(self.max_tokens.min(model.max_output_tokens()).max(1)),
        };
        Ok(model.complete(&request, &|_| {}).await?)
    }
}

/// A part's row in the ledger. It does not wait for the tokenizer.
fn row(part: &Part) -> NewPart<'_> {
    NewPart {
        source: part.source,
        label: &part.label,
        digest: part.digest,
        call: part.result.as_ref().and_then(|result| result.call.as_deref()),
        text: &part.text,
        is_pointer: part.points_to.is_some(),
        tokens: (part.is_image || tokens::ready()).then(|| part.tokens() as i64),
    }
}
