//! The context that the calls of one turn share, and the outcome of each call.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::Approval;
use crate::output::Reader;
use crate::sandbox::{Completer, ScriptedServer};
use crate::secrets::{Redacted, Redactor};
use crate::store::{CallRecord, Session, Shaping, Status};
use crate::system::time;
use crate::transcript::{Image, ToolCall};

/// The one result of a call.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub record: CallRecord,
    /// The call in one line, for the screen.
    pub summary: String,
    pub started: Instant,
    pub ended: Instant,
    /// How the user can allow the call, if it lacked an approval because nobody could be asked.
    pub unapproved: Option<String>,
    /// Why the record could not be stored.
    pub store_error: Option<String>,
    /// How its output was shaped.
    pub explanation: Vec<String>,
    pub images: Vec<Image>,
    /// The real paths that it claimed, or that its commands named.
    pub reached: Vec<PathBuf>,
}

impl Outcome {
    pub fn ok(&self) -> bool {
        self.record.status == Status::Ok
    }
}

/// What a front end can show of a call as it happens.
pub enum CallEvent<'a> {
    Started {
        id: &'a str,
        tool: &'a str,
        summary: &'a str,
        arguments: &'a str,
    },
    /// More of a running command's output, redacted.
    Output(&'a str),
    Finished(&'a Outcome),
}

/// What the calls of one turn share.
#[derive(Clone)]
pub struct Context {
    /// The session that calls are recorded in. `None`, only for `exec` and `compress`, means the workspace's
    /// main session.
    pub session: Option<Session>,
    pub turn: u32,
    /// Groups the calls whose file changes one `undo` takes back.
    pub episode: i64,
    pub approval: Approval,
    pub cancel: CancellationToken,
    pub observer: Arc<dyn Fn(CallEvent) + Send + Sync>,
    pub reader: Reader,
    /// A further limit on the output budget and the page size, for a model with a small context window.
    pub max_bytes: usize,
    /// Whether the reader can be given images.
    pub takes_images: bool,
    pub close_requested: Arc<AtomicBool>,
    pub model: Option<Arc<dyn Completer>>,
    pub scripted_server: Option<Arc<dyn ScriptedServer>>,
}

impl Context {
    /// For calls that the user wrote, which need no approval.
    pub fn new(session: Option<Session>) -> Self {
        Self {
            session,
            turn: 0,
            episode: fastrand::i64(1..1 << 53),
            approval: Approval::Given,
            cancel: CancellationToken::new(),
            observer: Arc::new(|_| {}),
            reader: Reader::Tool,
            max_bytes: usize::MAX,
            takes_images: false,
            close_requested: Arc::default(),
            model: None,
            scripted_server: None,
        }
    }

    /// The outcome of a call that has not run yet.
    pub fn begin(&self, call: &ToolCall, redactor: &Redactor) -> Outcome {
        let record = CallRecord {
            key: None,
            session: self.session.as_ref().map_or(0, |session| session.key),
            turn: self.turn,
            episode: self.episode,
            id: redactor.redact(&call.id),
            tool: redactor.redact(&call.name),
            plugin: String::new(),
            arguments: call.arguments.redacted.clone(),
            claims: Redacted::default(),
            touched: Redacted::default(),
            refusals: Redacted::default(),
            printed: Redacted::default(),
            irreversible: false,
            status: Status::Running,
            started: time::now(),
            ended: None,
            result: Redacted::default(),
            shaping: Shaping::default(),
            retrieved: None,
        };
        let now = Instant::now();
        Outcome {
            record,
            summary: call.arguments.summary.clone(),
            started: now,
            ended: now,
            unapproved: None,
            store_error: None,
            explanation: Vec::new(),
            images: Vec::new(),
            reached: Vec::new(),
        }
    }
}
