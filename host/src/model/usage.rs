//! Reads token counts from the many ways in which servers report them, and keeps those of failed requests.

use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::Format;
use super::stream::{Decoder, tokens};
use crate::system::locked;
use crate::transcript::Usage;

/// Where servers of OpenAI's two formats put each count. The first that is above 0 is used.
const INPUT: &[&str] = &["/prompt_tokens", "/input_tokens"];
const OUTPUT: &[&str] = &["/completion_tokens", "/output_tokens"];
const CACHE_READ: &[&str] = &[
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cache_read_input_tokens",
    "/cached_tokens",
    "/num_cached_tokens",
];
const CACHE_WRITE: &[&str] = &[
    "/prompt_tokens_details/cache_write_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/cache_creation_input_tokens",
];
const THINKING: &[&str] =
    &["/completion_tokens_details/reasoning_tokens", "/output_tokens_details/reasoning_tokens"];

/// `None` if `usage` has no count. `cached` is a count of cached tokens from elsewhere in the event.
pub(super) fn read(usage: &Value, cached: Option<i64>) -> Option<Usage> {
    let count = |paths: &[&str]| {
        paths.iter().filter_map(|path| tokens(usage.pointer(path)?)).find(|count| *count > 0)
    };
    let [input, output, write, thinking] =
        [INPUT, OUTPUT, CACHE_WRITE, THINKING].map(|paths| count(paths).unwrap_or(0));
    let read = count(CACHE_READ).or(cached).unwrap_or(0);
    // The total shows what the two counts leave out: thinking for Gemini and xAI, the cache for some gateways.
    let unlisted = count(&["/total_tokens"]).map(|total| (total - input - output).max(0));
    let is_cache_apart = read + write > input || unlisted == Some(read + write) && unlisted != Some(thinking);
    let thinking_apart = match unlisted {
        Some(unlisted) if is_cache_apart => (unlisted - read - write).max(0),
        Some(unlisted) => unlisted,
        None if thinking > output => thinking,
        None => 0,
    };
    let total_input = if is_cache_apart { input + read + write } else { input };
    Some(Usage::from_total(total_input, read, write, output + thinking_apart))
        .filter(|usage| usage.total() > 0)
}

/// Finds the usage in a reply that is only passed on: an event stream, or one JSON document.
pub struct Meter {
    format: Format,
    decoder: Decoder,
    is_failed: bool,
    /// `None` for a stream.
    document: Option<Vec<u8>>,
}

impl Meter {
    /// The usage of a longer document is not read.
    const MAX_DOCUMENT_BYTES: usize = 8 << 20;

    pub fn new(format: Format, is_document: bool) -> Self {
        Self { format, decoder: Decoder::new(format), is_failed: false, document: is_document.then(Vec::new) }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        match &mut self.document {
            Some(bytes) if bytes.len() < Self::MAX_DOCUMENT_BYTES => bytes.extend_from_slice(chunk),
            None if !self.is_failed => self.is_failed = self.decoder.feed(chunk, &|_| {}).is_err(),
            _ => {}
        }
    }

    pub fn usage(&self) -> Usage {
        let Some(bytes) = &self.document else { return self.decoder.usage() };
        let usage = &serde_json::from_slice::<Value>(bytes).unwrap_or_default()["usage"];
        let mut counted = read(usage, None).unwrap_or_default();
        if self.format == Format::Anthropic {
            counted.input = tokens(&usage["input_tokens"]).unwrap_or(0);
        }
        counted
    }
}

/// The usage of requests that gave no reply: those that failed, were sent again or were cancelled.
#[derive(Default)]
pub struct Unanswered(Mutex<Vec<Usage>>);

impl Unanswered {
    pub fn take(&self) -> Vec<Usage> {
        std::mem::take(&mut self.list())
    }

    pub(super) fn add(&self, usage: Usage) {
        self.list().push(usage);
    }

    fn list(&self) -> MutexGuard<'_, Vec<Usage>> {
        locked(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_billed_token_is_counted_once() {
        let cached = json!({"cached_tokens": 70});
        let thinking = json!({"reasoning_tokens": 25});
        for usage in [
            json!({"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130, "prompt_tokens_details": cached, "completion_tokens_details": thinking}),
            json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 130, "prompt_tokens_details": cached}),
            json!({"prompt_tokens": 100, "completion_tokens": 5, "cached_tokens": 70, "completion_tokens_details": thinking}),
            json!({"prompt_tokens": 100, "completion_tokens": 30, "prompt_cache_hit_tokens": 70, "prompt_cache_miss_tokens": 30}),
            json!({"prompt_tokens": 30, "completion_tokens": 30, "total_tokens": 130, "cache_read_input_tokens": 70}),
            json!({"input_tokens": 100, "output_tokens": 30, "input_tokens_details": cached, "output_tokens_details": thinking}),
        ] {
            assert_eq!(
                read(&usage, None),
                Some(Usage { input: 30, cache_read: 70, cache_write: 0, output: 30 }),
                "{usage}"
            );
        }
    }
}
