//! Prints the list of sessions, and one session in full.

use serde_json::{Value, json};

use crate::frontend::terminal;
use crate::host::Host;
use crate::store::{CallRecord, ClosingRecord, Session, Store, StoredMessage};
use crate::system::time::rfc3339;
use crate::transcript::{Block, Role};

/// Prints this workspace's sessions as a table.
pub fn list(host: &Host) -> anyhow::Result<()> {
    sessions(host, false, false)
}

pub fn sessions(host: &Host, all: bool, json: bool) -> anyhow::Result<()> {
    let store = host.store()?;
    if !all {
        super::attach::hint_if_renamed(host)?;
    }
    let sessions = store.sessions((!all).then(|| host.workspace.key()))?;
    if json {
        let described = sessions
            .iter()
            .map(|session| store.closing(session.key).map(|closing| describe(session, closing.as_ref())));
        terminal::json(&described.collect::<Result<Vec<_>, _>>()?);
    } else if sessions.is_empty() {
        terminal::note("there are no sessions yet");
    } else {
        let header = ["id", "kind", "state", "updated", "title", "workspace"];
        let columns = if all { header.len() } else { header.len() - 1 };
        let row = |session: &Session| {
            let state = if session.closed.is_some() { "closed" } else { "open" };
            let (updated, title) = (rfc3339(session.updated), terminal::one_line(&session.title, 60));
            let cells =
                [session.id.as_str(), session.kind.as_str(), state, &updated, &title, &session.workspace];
            cells[..columns].iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        terminal::out(&terminal::table(&header[..columns], sessions.iter().map(row).collect()));
    }
    Ok(())
}

fn describe(session: &Session, closing: Option<&ClosingRecord>) -> Value {
    json!({
        "id": session.id,
        "kind": session.kind,
        "title": session.title,
        "workspace": session.workspace,
        "created": rfc3339(session.created),
        "updated": rfc3339(session.updated),
        "closed": session.closed.map(rfc3339),
        "close_reason": session.close_reason,
        "remembered": closing.is_none_or(|closing| closing.remember),
        "digest": closing.and_then(digest_path),
        "error": closing.and_then(|closing| closing.error.as_deref()),
    })
}

fn digest_path(closing: &ClosingRecord) -> Option<&str> {
    closing.path.as_deref().filter(|_| closing.finished)
}

pub fn session(store: &Store, session: &Session, json: bool) -> anyhow::Result<()> {
    let (closing, messages, calls) =
        (store.closing(session.key)?, store.messages(session.key)?, store.calls(session.key)?);
    if json {
        let message = |StoredMessage { turn, time, message, .. }: &StoredMessage| json!({"turn": turn, "time": rfc3339(*time), "role": message.role, "content": message.text(), "blocks": message.blocks});
        let mut described = describe(session, closing.as_ref());
        described["messages"] = messages.iter().map(message).collect();
        described["calls"] = json!(calls);
        terminal::json(&described);
        return Ok(());
    }
    let mut lines = vec![format!("{} {}: {}", session.kind.as_str(), session.id, session.title)];
    if let Some(closed) = session.closed {
        lines.push(format!(
            "closed: {} ({})",
            rfc3339(closed),
            session.close_reason.as_deref().unwrap_or("no reason given")
        ));
    }
    if let Some(closing) = &closing {
        if !closing.remember {
            lines.push("memory: off".to_owned());
        }
        lines.extend(digest_path(closing).map(|path| format!("digest: {path}")));
        lines.extend(closing.error.iter().map(|error| labelled("digest failed", error)));
    }
    for turn in messages.chunk_by(|earlier, later| earlier.turn == later.turn) {
        lines.push(format!("\nturn {}, {}", turn[0].turn, rfc3339(turn[0].time)));
        lines.extend(turn.iter().flat_map(blocks));
    }
    if !calls.is_empty() {
        lines.push("\ncalls".into());
        lines.extend(calls.iter().flat_map(call));
    }
    terminal::line(&lines.join("\n"));
    Ok(())
}

/// Later lines are indented, so that no text can pass for a label.
fn labelled(label: &str, text: &str) -> String {
    format!("{label}: {}", text.trim_end().replace('\n', "\n    "))
}

fn blocks(stored: &StoredMessage) -> impl Iterator<Item = String> {
    stored.message.blocks.iter().map(|block| match block {
        Block::Text { text, .. } => {
            labelled(if stored.message.role == Role::User { "user" } else { "assistant" }, text)
        }
        Block::Note { text } => labelled("note", text),
        Block::Thinking { text, .. } => labelled("thinking", text),
        Block::Call { name, arguments, .. } => labelled("call", &format!("{name} {arguments}")),
        Block::Result { text, is_error, .. } => labelled(if *is_error { "error" } else { "result" }, text),
        Block::Image { image, .. } => labelled("image", &image.label()),
    })
}

fn call(call: &CallRecord) -> Vec<String> {
    let turn = if call.turn == 0 { String::new() } else { format!("turn {}, ", call.turn) };
    let arguments = terminal::one_line(&call.arguments, 100);
    let mut lines = vec![format!("{} {arguments} ({turn}{})", call.tool, call.status.as_str())];
    lines.extend(call.claims.lines().map(|claim| format!("  claim: {claim}")));
    lines.extend(call.refusals.lines().map(|refusal| format!("  refused: {refusal}")));
    lines.extend(call.shaping.handle.iter().map(|handle| format!("  output: {handle}")));
    lines
}
