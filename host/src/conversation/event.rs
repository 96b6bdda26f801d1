//! A turn's limits, the events that it reports, and the ways in which it can end.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::dispatch::{CallEvent, Outcome};
use crate::model::{ModelError, Progress};
use crate::plugin::PluginError;
use crate::secrets::Redacted;
use crate::store::StoreError;
use crate::system::{FileError, last_bytes, quantity};
use crate::transcript::Usage;

/// What one turn may use. Steps, tokens and cost are checked before each request.
#[derive(Debug, Default, Clone, Copy)]
pub struct TurnLimits {
    /// Replies of the model; `max_steps` of the config when unset.
    pub max_steps: Option<u32>,
    /// Input and output together, as the provider counts them.
    pub max_tokens: Option<u64>,
    /// In the currency of the model's price.
    pub max_cost: Option<f64>,
    pub timeout: Option<Duration>,
}

/// How a turn ended. Every call has its result, so the session can go on.
#[derive(Debug, Default)]
pub struct TurnEnd {
    /// The model's last reply that made no call.
    pub answer: Redacted,
    pub stopped: Option<Stopped>,
    /// A tool asked for the chat to be closed.
    pub close_requested: bool,
}

/// Why a turn ended with its work unfinished.
#[derive(Debug, Clone, PartialEq)]
pub enum Stopped {
    Steps(u32),
    Tokens(u64),
    Cost(f64),
    Timeout(Duration),
    Repetition,
    /// A call of this tool needed approval, and nobody could be asked.
    Unapproved {
        tool: String,
        advice: String,
    },
    Cancelled,
    /// The answer ended at the model's output limit.
    CutOff,
    /// With the provider's explanation, if it gave one.
    Declined(Option<String>),
    /// The model neither said nor did anything, also when it was asked again.
    Silent,
    /// The model wrote a call as text, also after it was told.
    PrintedCall,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steps(steps) => {
                write!(f, "the turn reached its limit of {}; raise --max-steps", quantity(steps, "step"))
            }
            Self::Tokens(tokens) => {
                write!(f, "the turn reached its limit of {}; raise --max-tokens", quantity(tokens, "token"))
            }
            Self::Cost(cost) => write!(f, "the turn reached its cost limit of ${cost}; raise --max-cost"),
            Self::Timeout(time) => write!(f, "the turn reached its time limit of {time:?}; raise --timeout"),
            Self::Repetition => {
                f.write_str("the model kept repeating a call with the same result; reword the task")
            }
            Self::Unapproved { tool, advice } => {
                write!(f, "a call of `{tool}` needed approval and nobody could be asked; {advice}")
            }
            Self::Cancelled => f.write_str("the turn was cancelled"),
            Self::CutOff => f.write_str("the model's answer was cut off; raise `max_output_tokens`"),
            Self::Declined(None) => f.write_str("the model declined to answer"),
            Self::Declined(Some(reason)) => write!(f, "the model declined to answer: {reason}"),
            Self::PrintedCall => f.write_str(
                "the model wrote a tool call as text, so nothing ran; `cofferdam doctor --model` tells whether \
                 it can call tools",
            ),
            Self::Silent => f.write_str("the model's reply was empty; try again, or use another model"),
        }
    }
}

/// Why a turn failed. What was stored until then stays, and the session can be resumed.
#[derive(Debug, thiserror::Error)]
pub enum TurnError {
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("the turn stopped because a call could not be recorded: {0}")]
    Unrecorded(String),
    #[error("session {session} belongs to the workspace `{workspace}`; name that with -C")]
    OtherWorkspace { session: String, workspace: String },
    #[error("the model gave an empty summary")]
    EmptySummary,
    #[error("the model's answer was cut off at its token limit; raise `max_output_tokens`")]
    AnswerCutOff,
    #[error("the model declined to answer")]
    Declined,
    #[error("`{0}` has no price, so its cost cannot be limited; set `prices.\"{0}\"` in config.toml")]
    NoPrice(String),
    #[error(
        "the instructions, tools and messages that must stay need about {tokens} tokens, too many for a \
         context window of {window}; shorten the prompt or raise --context-window"
    )]
    TooLarge { tokens: u64, window: u64 },
}

/// What happens during a turn.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// More of the reply, as it arrives.
    Text {
        text: String,
    },
    Thinking {
        text: String,
    },
    /// The request is being sent again. Discard the text that was streamed so far.
    Retry {
        attempt: u32,
        wait_ms: u64,
        cause: String,
    },
    /// A whole reply, after it is stored.
    Reply {
        text: String,
        usage: Usage,
    },
    CallStarted {
        id: String,
        tool: String,
        summary: String,
        #[serde(skip)]
        arguments: String,
    },
    /// The end of what a running command has just printed. It is for the screen alone.
    CallOutput {
        text: String,
    },
    CallFinished {
        id: String,
        tool: String,
        /// For the screen: a call that was refused or cancelled never started.
        #[serde(skip)]
        summary: String,
        #[serde(skip)]
        arguments: String,
        ok: bool,
        text: String,
        ms: u64,
        original_bytes: u64,
    },
    /// The window's size in tokens, before and after.
    Compacted {
        before: u64,
        after: u64,
    },
    Notice {
        text: String,
    },
}

impl From<Progress> for Event {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Text(text) => Self::Text { text },
            Progress::Thinking(text) => Self::Thinking { text },
            Progress::Retry { attempt, wait, cause } => {
                Self::Retry { attempt, wait_ms: wait.as_millis() as u64, cause }
            }
        }
    }
}

impl From<CallEvent<'_>> for Event {
    fn from(event: CallEvent<'_>) -> Self {
        match event {
            CallEvent::Started { id, tool, summary, arguments } => Self::CallStarted {
                id: id.into(),
                tool: tool.into(),
                summary: summary.into(),
                arguments: arguments.into(),
            },
            CallEvent::Output(text) => Self::CallOutput { text: last_bytes(text, 1000).into() },
            CallEvent::Finished(outcome @ Outcome { record, .. }) => Self::CallFinished {
                id: record.id.to_string(),
                tool: record.tool.to_string(),
                summary: outcome.summary.clone(),
                arguments: record.arguments.to_string(),
                ok: outcome.ok(),
                text: record.result.to_string(),
                ms: outcome.ended.saturating_duration_since(outcome.started).as_millis() as u64,
                original_bytes: record.shaping.original_bytes.unsigned_abs(),
            },
        }
    }
}
