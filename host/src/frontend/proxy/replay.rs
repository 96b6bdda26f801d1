//! Estimates what another agent's past sessions would have cost behind the proxy. It stores nothing.

use std::sync::Arc;

use serde::Serialize;

use super::conversation::Conversation;
use super::outputs::Outputs;
use super::request::{Item, Message};
use crate::host::Host;
use crate::memory::transfer::{History, HistoryItem};
use crate::transcript::Role;
use crate::transcript::tokens::BYTES_PER_TOKEN;
use crate::window::reduce::CachePrices;

/// An agent compacts its conversation at about this size, which counts here as a fresh start.
const WINDOW_BYTES: usize = 600_000;

/// One session's input, in tokens at the price of uncached input.
#[derive(Debug, Serialize)]
pub struct Estimate {
    pub title: String,
    pub calls: usize,
    pub tokens_before: u64,
    pub tokens_after: u64,
}

/// `None` for a session with no call.
pub async fn estimate(host: &Arc<Host>, history: History) -> Option<Estimate> {
    let outputs = Outputs { host: host.clone(), is_trial: true };
    let (mut conversation, mut bytes, mut was_model) = (Conversation::new(CachePrices::default()), 0, true);
    let (mut before, mut after, mut calls, mut title) = (0.0, 0.0, 0, history.title);
    for (_, item) in history.entries {
        let (is_from_model, size, item) = match item {
            HistoryItem::Words(role, text) => {
                title.get_or_insert_with(|| text.clone());
                (role == Role::Assistant, text.len(), Item::Words(text))
            }
            HistoryItem::Note(text) => (false, text.len(), Item::Words(text)),
            HistoryItem::Call { id, name, arguments } => {
                calls += 1;
                (true, arguments.len(), Item::Call { id, name, arguments })
            }
            HistoryItem::Result { id, text, is_error } => {
                (false, text.len(), Item::Result { id, text, is_error, span: 0..0 })
            }
        };
        if is_from_model && !was_model && bytes > WINDOW_BYTES {
            conversation.end_request(&outputs);
            let bill = std::mem::replace(&mut conversation, Conversation::new(CachePrices::default())).bill();
            before += bill.before;
            after += bill.after;
            bytes = 0;
        }
        conversation.add(&Message { is_from_model, items: vec![item] }, &[], &outputs).await;
        bytes += size;
        was_model = is_from_model;
    }
    conversation.end_request(&outputs);
    let tokens = |bytes: f64| (bytes / BYTES_PER_TOKEN as f64).round() as u64;
    let (bill, title) =
        (conversation.bill(), host.secrets.redact(&title.unwrap_or_default()).one_line(60).into_string());
    (calls > 0).then(|| Estimate {
        title,
        calls,
        tokens_before: tokens(before + bill.before),
        tokens_after: tokens(after + bill.after),
    })
}
