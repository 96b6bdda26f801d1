//! Implements a plugin's `model` import. The plugin's prompts and their replies are recorded in a *fork*, a
//! separate session whose parent is the current one.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::TurnError;
use super::account::{Account, SideRequest};
use crate::host::Host;
use crate::model::Model;
use crate::sandbox::Completer;
use crate::secrets::KnownSecrets;
use crate::store::{Purpose, Session};
use crate::transcript::{Block, Message, Role, Usage};

/// A model whose calls are recorded in one closed fork of a session, made at first use.
pub struct RecordedModel {
    host: Arc<Host>,
    model: Arc<Model>,
    parent: Session,
    /// Held through a call, so that each prompt is followed by its own reply.
    fork: Mutex<Option<Fork>>,
}

struct Fork {
    key: i64,
    turns: u32,
    account: Account,
}

impl RecordedModel {
    pub fn new(host: Arc<Host>, model: impl Into<Arc<Model>>, parent: Session) -> Self {
        Self { host, model: model.into(), parent, fork: Mutex::new(None) }
    }

    async fn ask(
        &self,
        instructions: &str,
        prompt: &str,
        max_tokens: u32,
    ) -> Result<(String, u64), TurnError> {
        let (store, redactor) = (self.host.store()?, self.host.secrets.redactor());
        let mut slot = self.fork.lock().await;
        let fork = match slot.take() {
            Some(fork) => fork,
            None => {
                let title = redactor.redact(&format!("model calls for {}", self.parent.id));
                let key = store.create_closed_fork(&self.parent, &title)?.key;
                Fork { key, turns: 0, account: Account::open(store.clone(), key)? }
            }
        };
        let fork = slot.insert(fork);
        fork.turns += 1;
        let (turn, instructions, prompt) =
            (fork.turns, redactor.redact(instructions), redactor.redact(prompt));
        let mut asked = Message::words(Role::User, prompt.clone());
        asked.blocks.insert(0, Block::Note { text: instructions.clone() });
        store.append_message(fork.key, turn, &asked)?;
        let side_request = SideRequest {
            purpose: Purpose::Plugin,
            turn,
            instructions: &instructions,
            prompt: &prompt,
            max_tokens,
        };
        let reply = fork.account.ask(&self.model, side_request).await?;
        let text = redactor.redact(&reply.text());
        store.append_message(fork.key, turn, &Message::words(Role::Assistant, text.clone()))?;
        let used = tokens_used(reply.usage, [&instructions, &prompt, &text]);
        Ok((text.into_string(), used))
    }
}

/// Estimates when the server reports no usage, or the plugin's token budget would never run out.
fn tokens_used(usage: Usage, texts: [&str; 3]) -> u64 {
    match usage.total() {
        0 => texts.map(str::len).iter().sum::<usize>().div_ceil(4) as u64,
        reported => reported,
    }
}

#[async_trait]
impl Completer for RecordedModel {
    async fn complete(
        &self,
        instructions: &str,
        prompt: &str,
        max_tokens: u32,
    ) -> Result<(String, u64), String> {
        let answer = self.ask(instructions, prompt, max_tokens).await;
        answer.map_err(|error| self.host.secrets.redact(&error.to_string()).into_string())
    }
}

/// A model for a plugin that is only being tried, when nothing may be stored.
pub struct UnrecordedModel {
    pub model: Model,
    pub secrets: Arc<KnownSecrets>,
}

#[async_trait]
impl Completer for UnrecordedModel {
    async fn complete(
        &self,
        instructions: &str,
        prompt: &str,
        max_tokens: u32,
    ) -> Result<(String, u64), String> {
        let (instructions, prompt) = (&self.secrets.redact(instructions), &self.secrets.redact(prompt));
        let request = SideRequest { purpose: Purpose::Plugin, turn: 0, instructions, prompt, max_tokens };
        let reply = request.send(&self.model).await;
        let reply = reply.map_err(|error| self.secrets.redact(&error.to_string()).into_string())?;
        let text = self.secrets.redact(&reply.text());
        let used = tokens_used(reply.usage, [instructions, prompt, &text]);
        Ok((text.into_string(), used))
    }
}
