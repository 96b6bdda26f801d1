//! Turns the bytes of a server-sent event stream into a reply, with no I/O and in bounded space.

use std::mem;

use serde_json::Value;

use super::{Format, ModelError, Progress, Reply, Usage, anthropic, chat, responses};

const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_EVENT_BYTES: usize = 8 << 20;
const MAX_BLOCKS: usize = 1024;

/// Builds a reply from one format's events.
pub(super) trait Assembly: Send {
    /// Takes the next event, and says whether it was the last.
    fn event(&mut self, event: &Value, progress: &dyn Fn(Progress)) -> Result<bool, ModelError>;

    /// How many blocks the reply has so far.
    fn blocks(&self) -> usize;

    /// `is_over` says whether the last event or `[DONE]` came.
    fn finish(&mut self, is_over: bool) -> Result<Reply, ModelError>;

    /// What the server has reported so far.
    fn usage(&self) -> Usage;
}

/// Assembles a whole response body.
#[cfg(any(test, feature = "fuzzing"))]
pub fn assemble(format: Format, body: &[u8]) -> Result<Reply, ModelError> {
    let mut decoder = Decoder::new(format);
    decoder.feed(body, &|_| {})?;
    decoder.finish(&|_| {})
}

/// Takes a stream in chunks of any size. Only `data:` lines are read, as no format needs the other fields.
pub(super) struct Decoder {
    assembly: Box<dyn Assembly>,
    line: Vec<u8>,
    data: String,
    after_cr: bool,
    event_bytes: usize,
    stream_bytes: usize,
    events: usize,
    over: bool,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        let assembly: Box<dyn Assembly> = match format {
            Format::Anthropic => Box::new(anthropic::Events::default()),
            Format::Responses => Box::new(responses::Events::default()),
            Format::Chat => Box::new(chat::Events::default()),
        };
        Self {
            assembly,
            line: Vec::new(),
            data: String::new(),
            after_cr: false,
            event_bytes: 0,
            stream_bytes: 0,
            events: 0,
            over: false,
        }
    }

    /// Whether the last event has come. Later bytes are ignored.
    pub fn is_over(&self) -> bool {
        self.over
    }

    /// How many events have come, not counting those that only keep the connection alive.
    pub fn events(&self) -> usize {
        self.events
    }

    pub fn usage(&self) -> Usage {
        self.assembly.usage()
    }

    pub fn feed(&mut self, chunk: &[u8], progress: &dyn Fn(Progress)) -> Result<(), ModelError> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if self.over {
                break;
            }
            self.stream_bytes += piece.len();
            self.event_bytes += piece.len();
            within(self.stream_bytes, MAX_STREAM_BYTES, "bytes")?;
            within(self.event_bytes, MAX_EVENT_BYTES, "bytes in one event")?;
            let after_cr = mem::replace(&mut self.after_cr, piece.ends_with(b"\r"));
            match piece {
                [b'\n'] if after_cr => {}
                [text @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(text);
                    self.end_line(progress)?;
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, progress: &dyn Fn(Progress)) -> Result<Reply, ModelError> {
        // The last event may lack its blank line. If it is not whole JSON, the stream was cut.
        match self.feed(b"\n\n\n", progress) {
            Ok(()) | Err(ModelError::Malformed(_)) => self.assembly.finish(self.over),
            Err(error) => Err(error),
        }
    }

    fn end_line(&mut self, progress: &dyn Fn(Progress)) -> Result<(), ModelError> {
        let bytes = mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_start_matches('\u{feff}');
        if line.is_empty() {
            return self.end_event(progress);
        }
        if let Some(data) = line.strip_prefix("data:") {
            self.data.extend([data, "\n"]);
        }
        Ok(())
    }

    fn end_event(&mut self, progress: &dyn Fn(Progress)) -> Result<(), ModelError> {
        self.event_bytes = 0;
        match mem::take(&mut self.data).trim() {
            "" => {}
            "[DONE]" => self.over = true,
            data => {
                let event: Value = serde_json::from_str(&crate::system::json::with_whole_characters(data))
                    .map_err(|error| ModelError::Malformed(format!("an event is not JSON ({error})")))?;
                self.events += usize::from(!is_keep_alive(&event));
                // Gemini puts an error in a list.
                self.over = self.assembly.event(event.get(0).unwrap_or(&event), progress)?;
                check_blocks(self.assembly.blocks())?;
            }
        }
        Ok(())
    }
}

fn is_keep_alive(event: &Value) -> bool {
    let choice = &event["choices"][0];
    let is_empty = |delta: &serde_json::Map<_, _>| {
        delta.values().all(|value| value.is_null() || value == "" || value == "assistant")
    };
    matches!(string(&event["type"]), "ping" | "keepalive" | "response.in_progress")
        || event["type"].is_null()
            && choice["finish_reason"].is_null()
            && choice["delta"].as_object().is_none_or(is_empty)
}

pub(super) fn check_blocks(count: usize) -> Result<(), ModelError> {
    within(count, MAX_BLOCKS, "blocks")
}

fn within(count: usize, limit: usize, unit: &'static str) -> Result<(), ModelError> {
    if count > limit { Err(ModelError::TooLarge { limit, unit }) } else { Ok(()) }
}

/// A string field; empty when it is missing or of another type.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array field; empty when it is missing or of another type.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// A token count, capped so that sums over a session cannot overflow.
pub(super) fn tokens(value: &Value) -> Option<i64> {
    value.as_u64().map(|count| u32::try_from(count).unwrap_or(u32::MAX).into())
}

/// A call's arguments as text. Some servers send an object where a string belongs.
pub(super) fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Adds `delta` to `text` and shows it.
pub(super) fn append(
    text: &mut String,
    delta: &str,
    kind: fn(String) -> Progress,
    progress: &dyn Fn(Progress),
) {
    if !delta.is_empty() {
        text.push_str(delta);
        progress(kind(delta.to_owned()));
    }
}
