//! JSON-RPC with the editor: one message a line, on stdin and stdout.

use std::collections::HashMap;
use std::io::{BufRead, Read, stdin};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::frontend::terminal;
use crate::system::locked;

const MAX_MESSAGE_BYTES: u64 = 32 << 20;

/// What the editor is told in place of a result.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the message is not JSON of at most 32 MiB: {0}")]
    Parse(serde_json::Error),
    #[error("there is no method `{0}`")]
    Method(String),
    #[error("{0}")]
    Params(String),
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// The requests that the editor has still to answer.
#[derive(Default)]
pub struct Editor {
    asked: AtomicU64,
    open: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
}

impl Editor {
    /// The result, or null for an error.
    pub async fn ask(&self, method: &str, params: Value) -> Value {
        let (id, (sender, answer)) = (self.asked.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        locked(&self.open).insert(id, sender);
        terminal::json(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        answer.await.unwrap_or_default()
    }

    pub fn take_answer(&self, mut message: Value) {
        if let Some(waiting) = message["id"].as_u64().and_then(|id| locked(&self.open).remove(&id)) {
            let _ = waiting.send(message["result"].take());
        }
    }
}

pub fn update(session: &str, update: Value) {
    let params = json!({"sessionId": session, "update": update});
    terminal::json(&json!({"jsonrpc": "2.0", "method": "session/update", "params": params}));
}

pub fn respond(id: &Value, result: Result<Value, Fault>) {
    let error = |fault: Fault| {
        let code = match fault {
            Fault::Parse(_) => -32700,
            Fault::Method(_) => -32601,
            Fault::Params(_) => -32602,
            Fault::Failed(_) => -32603,
        };
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": fault.to_string()}})
    };
    terminal::json(
        &result.map_or_else(error, |result| json!({"jsonrpc": "2.0", "id": id, "result": result})),
    );
}

/// The editor's messages, until it closes stdin.
pub fn messages() -> mpsc::Receiver<Value> {
    let (sender, receiver) = mpsc::channel(16);
    // A plain thread, as the runtime would wait for one of its own that is blocked on stdin.
    std::thread::spawn(move || {
        let (mut input, mut line) = (stdin().lock(), Vec::new());
        while (&mut input).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            if !line.ends_with(b"\n") {
                let _ = input.skip_until(b'\n');
            }
            let text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
            match serde_json::from_str(&crate::system::json::with_whole_characters(&text)) {
                Ok(message) => drop(sender.blocking_send(message)),
                Err(_) if text.trim().is_empty() => {}
                Err(cause) => respond(&Value::Null, Err(Fault::Parse(cause))),
            }
        }
    });
    receiver
}
