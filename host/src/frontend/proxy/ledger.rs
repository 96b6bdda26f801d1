//! Records the requests that pass the proxy: their counts, the start of each part, and the outputs that were
//! shaped. Each conversation gets a session.

use std::sync::{Arc, Mutex};

use super::known::Known;
use super::outputs::Prepared;
use crate::dispatch::Context;
use crate::host::Host;
use crate::secrets::{Redacted, joined};
use crate::store::{
    Kind, NewPart, NewRequest, Purpose, Session, Status, StoreError, Survive, call_reference,
};
use crate::system::{locked, time};
use crate::transcript::tokens::BYTES_PER_TOKEN;
use crate::transcript::{Arguments, ToolCall, Usage};
use crate::window::{PartSource, label};

/// What the ledger has of one conversation.
#[derive(Default)]
pub struct Account {
    session: Option<Session>,
    /// For each part of the last request, its size and the reference to its call.
    sent: Vec<(usize, Option<String>)>,
}

struct Part {
    source: PartSource,
    /// Not redacted.
    start: String,
    bytes: usize,
    is_put_away: bool,
    /// An output that was shaped for this request.
    new_output: Option<Arc<Prepared>>,
}

/// One request, to be recorded when its reply has ended.
pub struct Report {
    account: Arc<Mutex<Account>>,
    model: String,
    started: i64,
    /// How many parts it shares with the last one that was recorded, and the others.
    kept: usize,
    added: Vec<Part>,
    pub usage: Usage,
}

impl Report {
    pub fn new(known: &Known, model: String) -> Self {
        let (account, entries) = (locked(&known.account), &known.conversation.entries);
        let kept =
            entries.iter().zip(&account.sent).take_while(|(entry, sent)| entry.sent_bytes == sent.0).count();
        let added = entries.iter().enumerate().skip(kept).map(|(index, entry)| Part {
            source: entry.source,
            start: entry.start.clone(),
            bytes: entry.sent_bytes,
            is_put_away: entry.is_put_away,
            new_output: entry
                .output
                .clone()
                .filter(|output| index >= known.first_new && output.shaped.is_some()),
        });
        Self {
            account: known.account.clone(),
            model,
            started: time::now(),
            kept,
            added: added.collect(),
            usage: Usage::default(),
        }
    }

    /// For a request that is no part of an agent's work, such as one for a title. All of them share `account`.
    pub fn of_side_request(account: Arc<Mutex<Account>>, model: String) -> Self {
        Self { account, model, started: time::now(), kept: 0, added: Vec::new(), usage: Usage::default() }
    }

    pub fn record(self, host: &Host) -> Result<(), StoreError> {
        let (store, redactor) = (host.store()?, host.secrets.redactor());
        let labels: Vec<Redacted> =
            self.added.iter().map(|part| label(&redactor.redact(&part.start))).collect();
        let (session, mut sent) = {
            let account = locked(&self.account);
            (account.session.clone(), account.sent.clone())
        };
        let session = match session {
            Some(session) => session,
            None => {
                let prompts =
                    self.added.iter().zip(&labels).filter(|(part, _)| part.source == PartSource::User);
                let prompt = prompts.map(|(_, label)| label).find(|label| !label.starts_with(['<', '#']));
                let title = joined!["proxy: ", prompt.cloned().unwrap_or(Redacted::fixed("other requests"))];
                store.create_session(host.workspace.key(), Kind::Proxy, &title, None)?
            }
        };
        // The request before this one may have been recorded since this report was made.
        let repeated = self
            .added
            .iter()
            .zip(sent.iter().skip(self.kept))
            .take_while(|(part, sent)| part.bytes == sent.0)
            .count();
        let kept = (self.kept + repeated).min(sent.len());
        let earlier = sent.split_off(kept);
        for (place, part) in self.added.iter().skip(repeated).enumerate() {
            let call = match &part.new_output {
                Some(output) => record_output(host, &session, output)?,
                None => earlier.get(place).and_then(|(_, call)| call.clone()).filter(|_| !part.is_put_away),
            };
            sent.push((part.bytes, call));
        }
        let no_text = Redacted::default();
        let parts = self.added.iter().zip(&labels).skip(repeated).zip(&sent[kept..]).map(
            |((part, label), (_, call))| NewPart {
                source: part.source,
                label,
                digest: part.bytes as i64,
                call: call.as_deref(),
                text: &no_text,
                is_pointer: false,
                // The text is not stored, so its tokens cannot be counted later.
                tokens: Some((part.bytes as u64).div_ceil(BYTES_PER_TOKEN) as i64),
            },
        );
        let added: Vec<_> = parts.collect();
        let first = added.first().filter(|_| !earlier.is_empty());
        let changed =
            first.map(|part| format!("part {} ({}): {}", kept + 1, part.source.as_str(), part.label));
        let Self { model, started, usage, .. } = &self;
        let model = &redactor.redact(model).one_line(200);
        let request = NewRequest {
            session: session.key,
            turn: 1,
            purpose: Purpose::Turn,
            model,
            started: *started,
            usage: *usage,
            kept,
            changed,
            added,
        };
        store.record_request(&request, None)?;
        *locked(&self.account) = Account { session: Some(session), sent };
        Ok(())
    }
}

/// Gives the reference by which a part names the call.
fn record_output(host: &Host, session: &Session, prepared: &Prepared) -> Result<Option<String>, StoreError> {
    let Some((text, shaping)) = prepared.shaped.clone() else { return Ok(None) };
    let redactor = host.secrets.redactor();
    let arguments =
        Arguments::from_value(serde_json::json!({"command": prepared.output.call.text}), &redactor);
    let context = Context { turn: 1, ..Context::new(Some(session.clone())) };
    let mut record = context.begin(&ToolCall::new("shell", arguments), &redactor).record;
    record.status = if prepared.output.is_failed { Status::Failed } else { Status::Ok };
    record.result = text;
    record.shaping = shaping;
    record.ended = Some(time::now());
    host.store()?.record_call(&mut record, Survive::Kill)?;
    Ok(call_reference(&record.id, record.ended))
}
