//! What the scripted model does for one request.

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub(super) enum Kind {
    #[default]
    Reply,
    Error(u16, String),
    Overflow,
    Hang,
    KeepAlive,
}

/// The answer to one request.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub(super) kind: Kind,
    pub(super) thinking: Option<String>,
    pub(super) text: Option<String>,
    /// Each tool and its argument text.
    pub(super) calls: Vec<(String, String)>,
    pub(super) usage: Option<[u64; 4]>,
    pub(super) cut_off: bool,
    pub(super) dies_halfway: bool,
    pub(super) split_bytes: bool,
    pub(super) retry_after_ms: Option<u64>,
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::default().saying(text)
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::raw_calls(calls.into_iter().map(|(name, arguments)| (name, arguments.to_string())))
    }

    /// Calls whose argument text need not be JSON.
    pub fn raw_calls<'a, T: Into<String>>(calls: impl IntoIterator<Item = (&'a str, T)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.into()));
        Self { calls: calls.collect(), ..Self::default() }
    }

    pub fn status(status: u16) -> Self {
        Self::error(status, "scripted failure")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self { kind: Kind::Error(status, message.to_owned()), ..Self::default() }
    }

    /// The format's error for a request over the window. It names no window size.
    pub fn overflow() -> Self {
        Self { kind: Kind::Overflow, ..Self::default() }
    }

    /// Sends nothing until the client goes away.
    pub fn hang() -> Self {
        Self { kind: Kind::Hang, ..Self::default() }
    }

    /// Opens a stream, and sends only comments and pings.
    pub fn keep_alive() -> Self {
        Self { kind: Kind::KeepAlive, ..Self::default() }
    }

    /// Adds words before the calls.
    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    pub fn thinking(self, text: impl Into<String>) -> Self {
        Self { thinking: Some(text.into()), ..self }
    }

    /// `input` is the uncached part. By default it is a quarter of the request's bytes, nothing is
    /// cached, and the output is 10.
    pub fn usage(self, input: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self { usage: Some([input, cache_read, cache_write, output]), ..self }
    }

    /// Stops at the token limit. The last call's arguments stay as given, so that only the stop
    /// reason keeps it from running; use [`Self::raw_calls`] for broken ones.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// Closes the connection after half of the stream's bytes.
    pub fn dies_halfway(self) -> Self {
        Self { dies_halfway: true, ..self }
    }

    /// Sends one byte in each HTTP chunk.
    pub fn split_bytes(self) -> Self {
        Self { split_bytes: true, ..self }
    }

    pub fn retry_after_ms(self, wait: u64) -> Self {
        Self { retry_after_ms: Some(wait), ..self }
    }
}
