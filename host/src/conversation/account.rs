//! Records a session's model requests in the ledger, the store's account of where tokens went.

use std::sync::Arc;

use super::TurnError;
use crate::model::{Model, Reply, Request, Stop, Unanswered};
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
    unanswered: Unanswered,
    /// The purpose, turn, model and start of the latest request.
    latest: Option<(Purpose, u32, String, i64)>,
}

impl Drop for Account {
    /// A request that was cancelled is billed too.
    fn drop(&mut self) {
        let _ = self.record_unanswered();
    }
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
        let (sent, usage) = (store.last_sent(session)?, store.usage(session)?);
        Ok(Self { sent, usage, store, session, unanswered: Unanswered::default(), latest: None })
    }

    /// Call this before a request. The model client adds the usage of failed attempts to the result.
    pub fn begin(&mut self, purpose: Purpose, turn: u32, model: &Model) -> Result<&Unanswered, StoreError> {
        self.record_unanswered()?;
        self.latest = Some((purpose, turn, model.name().into(), time::now()));
        Ok(&self.unanswered)
    }

    /// Records the requests that were billed and gave no reply.
    pub fn record_unanswered(&mut self) -> Result<(), StoreError> {
        let Some((purpose, turn, model, started)) = &self.latest else { return Ok(()) };
        for usage in self.unanswered.take() {
            let answered = Answered { turn: *turn, model, started: *started, usage };
            let kept = if *purpose == Purpose::Turn { self.sent.len() } else { 0 };
            self.store.record_request(&NewRequest { kept, ..self.request(*purpose, &answered) }, None)?;
            self.usage += usage;
        }
        Ok(())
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
    pub async fn ask(&mut self, model: &Model, side: &SideRequest<'_>) -> Result<Reply, TurnError> {
        let started = time::now();
        tokens::warm();
        let reply = side.send(model, self.begin(side.purpose, side.turn, model)?).await;
        self.record_unanswered()?;
        let reply = reply?;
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
    pub async fn send(&self, model: &Model, unanswered: &Unanswered) -> Result<Reply, TurnError> {
        let messages = [Message::words(Role::User, self.prompt.clone())];
        let request = Request {
            system: self.instructions,
            tools: &[],
            messages: &messages,
            cache_key: "",
            max_output_tokens: Some(self.max_tokens.min(model.max_output_tokens()).max(1)),
        };
        Ok(model.complete(&request, &|_| {}, unanswered).await?)
    }

    /// The request to send if `reply` is empty or cut off. A model that thinks can spend a small limit on that
    /// alone, so this one has up to `most` tokens.
    pub fn again(&self, reply: &Reply, model: &Model, most: u32) -> Option<Self> {
        let prompt = tokens::count(self.instructions) + tokens::count(self.prompt);
        let room = u64::from(model.context_window()).saturating_sub(prompt + prompt / 4 + 100);
        let max_tokens = (room.min(most.into()) as u32).min(model.max_output_tokens());
        let is_worth_it = match reply.stop {
            Stop::TokenLimit => max_tokens > self.max_tokens,
            Stop::Refused | Stop::Overflow => false,
            _ => reply.text().trim().is_empty(),
        };
        is_worth_it.then_some(Self { max_tokens: max_tokens.max(self.max_tokens), ..*self })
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
        // The saving of a shaped output is its transformer's.
        is_pointer: part.points_to.is_some()
            && part.result.as_ref().is_some_and(|info| info.is_exact || info.handle.is_none()),
        tokens: (part.is_image || tokens::ready()).then(|| part.tokens() as i64),
    }
}
