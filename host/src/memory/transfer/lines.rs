//! Reads JSON Lines: plain `{"session","time","role","content"}` messages, and cofferdam's exports.
//! A file is not trusted to be redacted, even an export.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::history::{History, HistoryItem};
use super::{Imported, input};
use crate::host::Host;
use crate::memory::MemoryError;
use crate::secrets::{Redacted, Redactor};
use crate::store::{CallRecord, ImportedSession, LedgerRow, SessionHeader};
use crate::system;
use crate::transcript::{Block, Message, Role};

const ID_CHARS: usize = 12;

/// A session from an export, with the handle and the text of each stored output.
struct Exported {
    session: ImportedSession,
    outputs: Vec<(String, Redacted)>,
}

/// Gathers the sessions of one import, in the order in which they first appear.
pub struct Reader<'a> {
    host: &'a Host,
    redactor: Arc<Redactor>,
    ledger_columns: BTreeMap<String, Vec<String>>,
    exports: Vec<Exported>,
    export_indexes: HashMap<String, usize>,
    histories: Vec<History>,
    history_indexes: HashMap<String, usize>,
}

impl<'a> Reader<'a> {
    pub fn new(host: &'a Host) -> Result<Self, MemoryError> {
        Ok(Self {
            host,
            redactor: host.secrets.redactor(),
            ledger_columns: host.store()?.ledger_columns()?,
            exports: Vec::new(),
            export_indexes: HashMap::new(),
            histories: Vec::new(),
            history_indexes: HashMap::new(),
        })
    }

    pub fn read(&mut self, file: &Path) -> Result<(), MemoryError> {
        for (line, record) in input::records(&input::read(file)?) {
            if let Err(cause) = record.and_then(|record| self.add(record)) {
                let cause = self.redactor.redact(&cause).into_string();
                return Err(MemoryError::Line { file: file.display().to_string(), line, cause });
            }
        }
        Ok(())
    }

    fn add(&mut self, record: Value) -> Result<(), String> {
        if !record.is_object() {
            return Err("it is not an object; write one `{\"session\", \"role\", \"content\"}` a line".into());
        }
        let name = input::text(field(&record, "session")).trim().to_owned();
        if name.is_empty() {
            return Err("`session` is missing; give each conversation a name".into());
        }
        if record["type"] == "session" {
            return self.add_header(typed(&record)?);
        }
        match self.export_indexes.get(&name) {
            Some(&index) => self.add_exported(index, &record),
            None => self.add_plain(name, &record),
        }
    }

    fn add_plain(&mut self, name: String, record: &Value) -> Result<(), String> {
        let (time, content) = (time(record)?, field(record, "content"));
        let named = record
            .as_object()
            .is_some_and(|fields| fields.keys().any(|key| key.eq_ignore_ascii_case("content")));
        if !named || (content.is_object() && content.get("text").is_none()) {
            return Err("`content` is missing, or is neither a string nor a list of text parts".into());
        }
        let text = input::text(content);
        let blank = text.trim().is_empty();
        let entry = match input::text(field(record, "role")).trim().to_lowercase().as_str() {
            "user" | "human" => HistoryItem::Words(Role::User, text),
            "assistant" | "ai" | "model" => HistoryItem::Words(Role::Assistant, text),
            "system" | "developer" | "tool" | "function" => HistoryItem::Note(text),
            _ => return Err("`role` must be `user`, `assistant`, `system` or `tool`".into()),
        };
        let index = *self.history_indexes.entry(name).or_insert_with_key(|name| {
            let workspace = self.host.workspace.key().to_owned();
            let source = format!("lines {workspace}\n{name}");
            self.histories.push(History {
                source,
                workspace,
                title: Some(name.clone()),
                ..History::default()
            });
            self.histories.len() - 1
        });
        if !blank {
            self.histories[index].entries.push((time, entry));
        }
        Ok(())
    }

    fn add_header(&mut self, mut header: SessionHeader) -> Result<(), String> {
        if header.id.len() != ID_CHARS || !header.id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(format!("`session` must be an id of {ID_CHARS} hexadecimal digits"));
        }
        let mut texts = vec![&mut header.title];
        let mut notes = vec![&mut header.close_reason];
        if let Some(closing) = &mut header.closing {
            notes.push(&mut closing.error);
            texts.extend(closing.digest.iter_mut().flat_map(|digest| {
                [&mut digest.title, &mut digest.summary, &mut digest.body]
                    .into_iter()
                    .chain(&mut digest.distiller)
            }));
        }
        texts.into_iter().for_each(|text| *text = self.redactor.redact(text));
        notes.into_iter().flatten().for_each(|note| redact_plain(&self.redactor, note));
        self.export_indexes.insert(header.id.clone(), self.exports.len());
        let workspace = self.host.workspace.key().into();
        let session = ImportedSession {
            workspace,
            header,
            mark: None,
            messages: Vec::new(),
            calls: Vec::new(),
            rows: Vec::new(),
        };
        self.exports.push(Exported { session, outputs: Vec::new() });
        Ok(())
    }

    fn add_exported(&mut self, index: usize, record: &Value) -> Result<(), String> {
        let (redactor, Exported { session, outputs }) = (&*self.redactor, &mut self.exports[index]);
        match record["type"].as_str() {
            Some("call") => session.calls.push(redact_call(redactor, typed(record)?)),
            Some("output") => outputs
                .push((input::text(&record["handle"]), redactor.redact(&input::text(&record["content"])))),
            Some("row") => {
                let mut row: LedgerRow = typed(record)?;
                let known = self.ledger_columns.get(&row.table);
                if !known.is_some_and(|known| row.values.keys().all(|column| known.contains(column))) {
                    return Err(
                        "this version does not know its `table` or one of its `values`; upgrade cofferdam"
                            .into(),
                    );
                }
                for value in row.values.values_mut() {
                    if let Value::String(text) = value {
                        let json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
                        *text = if json { redactor.redact_json(text) } else { redactor.redact(text) }
                            .into_string();
                    }
                }
                session.rows.push(row);
            }
            Some(other) => {
                return Err(format!("this version does not know the `type` {other:.40}; upgrade cofferdam"));
            }
            None => {
                let mut message: Message = typed(record)?;
                message.blocks.iter_mut().for_each(|block| redact_block(redactor, block));
                let least = session.messages.last().map_or(1, |(turn, ..)| *turn);
                let turn = record["turn"]
                    .as_u64()
                    .and_then(|turn| u32::try_from(turn).ok())
                    .filter(|turn| *turn >= least);
                let turn = turn.ok_or_else(|| format!("`turn` must be a number of {least} or more"))?;
                session.messages.push((turn, time(record)?.unwrap_or(session.header.updated), message));
            }
        }
        Ok(())
    }

    /// Stores the outputs of the exported sessions that are new, and gives those sessions and the
    /// plain histories.
    pub fn finish(self, report: &mut Imported) -> Result<(Vec<ImportedSession>, Vec<History>), MemoryError> {
        let store = self.host.store()?;
        let (mut sessions, mut sizes) = (Vec::new(), HashMap::<String, usize>::new());
        'exports: for Exported { mut session, outputs } in self.exports {
            let size = session.messages.len() + session.calls.len();
            // A session that has grown since it was imported comes in beside its older copy.
            loop {
                let id = &mut session.header.id;
                let stored = store.session_size(id)?.map(|stored| stored as usize);
                match stored.or(sizes.get(id.as_str()).copied()) {
                    None => break,
                    Some(stored) if stored < size => *id = system::sha256(id.as_bytes())[..ID_CHARS].into(),
                    Some(_) => {
                        report.unchanged += 1;
                        continue 'exports;
                    }
                }
            }
            let mut handles = HashMap::new();
            for (handle, text) in outputs {
                let mut artifact = store.new_artifact(&session.workspace)?;
                artifact
                    .append(&text)
                    .map_err(system::file_error("store an output in", &self.host.home.root))?;
                handles.insert(handle, artifact.commit()?);
            }
            for handle in session.calls.iter_mut().filter_map(|call| call.shaping.handle.as_mut()) {
                if let Some(stored) = handles.get(handle.as_str()) {
                    handle.clone_from(stored);
                }
            }
            sizes.insert(session.header.id.clone(), size);
            sessions.push(session);
        }
        Ok((sessions, self.histories))
    }
}

/// A field, whatever the case of its name.
fn field<'a>(record: &'a Value, name: &str) -> &'a Value {
    let found = record.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn time(record: &Value) -> Result<Option<i64>, String> {
    let given = Some(field(record, "time"))
        .filter(|time| !time.is_null())
        .unwrap_or_else(|| field(record, "timestamp"));
    input::optional_time(given).map_err(|cause| format!("`time`: {cause}"))
}

fn typed<T: DeserializeOwned>(record: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(record).map_err(|cause| cause.to_string())
}

fn redact_plain(redactor: &Redactor, text: &mut String) {
    *text = redactor.redact(text).into_string();
}

fn redact_block(redactor: &Redactor, block: &mut Block) {
    match block {
        Block::Text { text, replay } | Block::Thinking { text, replay } => {
            let clean = redactor.redact(text);
            // A signature holds only for the text that it was made for.
            if clean != *text {
                *text = clean;
                *replay = None;
            }
        }
        Block::Note { text } => *text = redactor.redact(text),
        Block::Result { id, text, .. } => {
            redact_plain(redactor, id);
            *text = redactor.redact(text);
        }
        Block::Image { .. } => {}
        Block::Call { id, name, arguments, .. } => {
            redact_plain(redactor, id);
            *name = redactor.redact(name);
            *arguments = redactor.redact_json(arguments);
        }
    }
}

fn redact_call(redactor: &Redactor, mut call: CallRecord) -> CallRecord {
    call.arguments = redactor.redact_json(&call.arguments);
    for text in [
        &mut call.id,
        &mut call.tool,
        &mut call.claims,
        &mut call.touched,
        &mut call.refusals,
        &mut call.printed,
        &mut call.result,
    ] {
        *text = redactor.redact(text);
    }
    redact_plain(redactor, &mut call.plugin);
    for text in [&mut call.shaping.reason, &mut call.shaping.transformer].into_iter().flatten() {
        redact_plain(redactor, text);
    }
    for attempt in &mut call.shaping.attempts {
        redact_plain(redactor, &mut attempt.plugin);
        attempt.cause = attempt.cause.as_ref().map(|cause| redactor.redact(cause));
        attempt.printed = redactor.redact(&attempt.printed);
    }
    call
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_of_an_imported_call_is_redacted() {
        let token = ["gh", "p_a1B2c3D4e5", "f6G7h8I9j0k1"].concat();
        let attempt = serde_json::json!({
            "plugin": token, "outcome": "used", "micros": 1, "cause": token, "printed": token,
        });
        let record = serde_json::json!({
            "turn": 1, "episode": 1, "id": token, "tool": token, "plugin": token, "arguments": "{}",
            "claims": token, "touched": token, "refusals": token, "printed": token, "irreversible": false,
            "status": "ok", "started": 1, "result": token, "reason": token, "transformer": token,
            "original_bytes": 1, "critical_total": 0, "critical_kept": 0, "critical_restored": 0,
            "attempts": [attempt],
        });
        let call = redact_call(&Redactor::default(), typed(&record).unwrap());
        let stored = serde_json::to_string(&call).unwrap();
        assert!(!stored.contains(&token), "{stored}");
        assert!(call.printed.starts_with("[REDACTED:token#"), "{stored}");
    }
}
