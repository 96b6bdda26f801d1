//! Implements a plugin's `model` import. The plugin's prompts and their replies are recorded in a *fork*, a
//! separate session whose parent is the current one.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::TurnError;
use super::account::{Account, SideRequest};
use crate::host::Host;
use crate::model::{Model, Reply, Stop, Unanswered};
use crate::sandbox::{Completer, Question};
use crate::store::{Purpose, Session};
use crate::transcript::tokens::BYTES_PER_TOKEN;
use crate::transcript::{Block, Message, Role};

/// The model as a plugin gets it.
pub struct PluginModel {
    host: Arc<Host>,
    model: Arc<Model>,
    /// `None` for a plugin that is only being tried, when nothing may be stored.
    parent: Option<Session>,
    /// An answer that is cut off is an error. A tool may set a low limit on purpose, but a digest must be whole.
    needs_whole_answers: bool,
    /// Made at first use. It is held through a call, so that each prompt is followed by its own reply.
    fork: Mutex<Option<Fork>>,
}

struct Fork {
    key: i64,
    turns: u32,
    account: Account,
}

impl PluginModel {
    pub fn for_tools(host: Arc<Host>, model: Arc<Model>, parent: Session) -> Self {
        Self { host, model, parent: Some(parent), needs_whole_answers: false, fork: Mutex::new(None) }
    }

    pub fn for_distiller(host: Arc<Host>, model: Model, parent: Option<Session>) -> Self {
        Self { host, model: model.into(), parent, needs_whole_answers: true, fork: Mutex::new(None) }
    }

    async fn answer(&self, question: Question<'_>) -> Result<(String, u64), TurnError> {
        let redactor = self.host.secrets.redactor();
        let (instructions, prompt) =
            (&redactor.redact(question.instructions), &redactor.redact(question.prompt));
        let request = SideRequest {
            purpose: Purpose::Plugin,
            turn: 0,
            instructions,
            prompt,
            max_tokens: question.max_tokens,
        };
        let mut reply = self.ask(&request).await?;
        let mut used = tokens_used(&request, &reply);
        if (self.needs_whole_answers || reply.text().trim().is_empty())
            && let Some(again) =
                request.again(&reply, &self.model, question.tokens_left.saturating_sub(used) as u32)
        {
            reply = self.ask(&again).await?;
            used += tokens_used(&again, &reply);
        }
        match reply.stop {
            Stop::TokenLimit | Stop::Overflow if self.needs_whole_answers => Err(TurnError::AnswerCutOff),
            Stop::Refused if self.needs_whole_answers => Err(TurnError::Declined),
            _ => Ok((redactor.redact(&reply.text()).into_string(), used)),
        }
    }

    async fn ask(&self, request: &SideRequest<'_>) -> Result<Reply, TurnError> {
        let Some(parent) = &self.parent else {
            return request.send(&self.model, &Unanswered::default()).await;
        };
        let (store, redactor) = (self.host.store()?, self.host.secrets.redactor());
        let mut slot = self.fork.lock().await;
        let fork = match slot.take() {
            Some(fork) => fork,
            None => {
                let title = redactor.redact(&format!("model calls for {}", parent.id));
                let key = store.create_closed_fork(parent, &title)?.key;
                Fork { key, turns: 0, account: Account::open(store.clone(), key)? }
            }
        };
        let fork = slot.insert(fork);
        fork.turns += 1;
        let mut asked = Message::words(Role::User, request.prompt.clone());
        asked.blocks.insert(0, Block::Note { text: request.instructions.clone() });
        store.append_message(fork.key, fork.turns, &asked)?;
        let reply = fork.account.ask(&self.model, &SideRequest { turn: fork.turns, ..*request }).await?;
        store.append_message(
            fork.key,
            fork.turns,
            &Message::words(Role::Assistant, redactor.redact(&reply.text())),
        )?;
        Ok(reply)
    }
}

/// Estimates when the server reports no usage, or the plugin's token budget would never run out.
fn tokens_used(request: &SideRequest, reply: &Reply) -> u64 {
    match reply.usage.total() {
        0 => {
            let bytes = request.instructions.len() + request.prompt.len() + reply.text().len();
            (bytes as u64).div_ceil(BYTES_PER_TOKEN)
        }
        reported => reported,
    }
}

#[async_trait]
impl Completer for PluginModel {
    async fn complete(&self, question: Question<'_>) -> Result<(String, u64), String> {
        self.answer(question)
            .await
            .map_err(|error| self.host.secrets.redact(&error.to_string()).into_string())
    }

    fn context_window(&self) -> Option<u32> {
        Some(self.model.context_window())
    }
}
