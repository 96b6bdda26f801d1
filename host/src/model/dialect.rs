//! A *dialect* is the set of choices in which servers of one wire format differ. It starts as the provider's,
//! and changes when a server refuses a request for one of those choices.

use super::ModelError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    /// A header that carries the key, beside `Authorization`.
    pub key_header: Option<&'static str>,
    pub output_limit_field: &'static str,
    /// The highest reply limit that the server has named.
    pub max_output_tokens: u32,
    /// Send `stream_options`.
    pub asks_for_usage: bool,
    /// The field that keeps a session with one cache.
    pub session_field: Option<&'static str>,
    pub cache_marks: CacheMarks,
    /// Call ids are nine letters or digits.
    pub short_call_ids: bool,
    /// Each step's first call needs a thought signature.
    pub signed_calls: bool,
    pub reasoning: Reasoning,
    pub thinking_field: ThinkingField,
    /// The model does not think unless it is given an effort.
    pub effort_by_default: bool,
    pub reasoning_summaries: bool,
    /// Ask the server to drop thinking that no longer fits its history, in place of refusing the request.
    pub binds_thinking: bool,
    /// The one form of Anthropic's `thinking` that the model takes, if that is known.
    pub thinking_form: Option<ThinkingForm>,
}

/// Where `cache_control` goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CacheMarks {
    Nowhere,
    /// At the top level, where it follows the last block.
    Request,
    Blocks,
}

/// Which assistant messages carry `reasoning_content`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reasoning {
    AsReceived,
    Always,
    Never,
}

/// How a request asks for thinking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ThinkingField {
    /// The format's own field.
    Usual,
    /// OpenRouter's `reasoning` object.
    Reasoning,
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ThinkingForm {
    Adaptive,
    Budget,
}

type Repair = fn(&mut Dialect);

/// Each entry has lower-case words that must all occur in the server's error message, and the change that avoids
/// that error. The first matching entry that changes the dialect is used.
const REPAIRS: &[(&[&str], Repair)] = &[
    (&["stream_options"], |dialect| dialect.asks_for_usage = false),
    (&["max_tokens", "use 'max_completion_tokens'"], |dialect| {
        dialect.output_limit_field = "max_completion_tokens"
    }),
    (&["thought_signature"], |dialect| dialect.signed_calls = true),
    (&["call id", "9"], |dialect| dialect.short_call_ids = true),
    (&["reasoning_content", "missing"], |dialect| dialect.reasoning = Reasoning::Always),
    (&["reasoning_content", "must be"], |dialect| dialect.reasoning = Reasoning::Always),
    (&["reasoning", "unsupported", "messages"], |dialect| dialect.reasoning = Reasoning::Never),
    (&["reasoning", "extra", "messages"], |dialect| dialect.reasoning = Reasoning::Never),
    (&["summar", "verif"], |dialect| dialect.reasoning_summaries = false),
    (&["reasoning.summary"], |dialect| dialect.reasoning_summaries = false),
    (&["block_binding"], |dialect| dialect.binds_thinking = false),
    (&["anthropic-beta"], |dialect| dialect.binds_thinking = false),
    (&["cache_control"], |dialect| {
        let is_top_level = dialect.cache_marks == CacheMarks::Request;
        dialect.cache_marks = if is_top_level { CacheMarks::Blocks } else { CacheMarks::Nowhere };
    }),
    (&["enabled", "not supported"], |dialect| dialect.thinking_form = Some(ThinkingForm::Adaptive)),
    (&["budget_tokens", "not supported"], |dialect| dialect.thinking_form = Some(ThinkingForm::Adaptive)),
    (&["adaptive thinking", "not supported"], |dialect| dialect.thinking_form = Some(ThinkingForm::Budget)),
    (&["effort", "unsupported parameter"], |dialect| dialect.thinking_field = ThinkingField::Refused),
    (&["effort", "does not support parameter"], |dialect| dialect.thinking_field = ThinkingField::Refused),
    (&["does not support thinking"], |dialect| dialect.thinking_field = ThinkingField::Refused),
];

/// A number below this in a refusal is no reply limit.
const MIN_NAMED_LIMIT: u32 = 256;

impl Dialect {
    pub const PLAIN: Self = Self {
        key_header: None,
        output_limit_field: "max_tokens",
        max_output_tokens: u32::MAX,
        asks_for_usage: true,
        session_field: None,
        cache_marks: CacheMarks::Nowhere,
        short_call_ids: false,
        signed_calls: false,
        reasoning: Reasoning::AsReceived,
        thinking_field: ThinkingField::Usual,
        effort_by_default: false,
        reasoning_summaries: true,
        binds_thinking: false,
        thinking_form: None,
    };

    /// The dialect that avoids what `error` refuses, if there is one. `max_tokens` is the limit that was sent.
    pub fn repaired(self, error: &ModelError, max_tokens: u32) -> Option<Self> {
        let ModelError::Server { status: Some(400 | 422), message, .. } = error else { return None };
        let message = message.to_lowercase();
        let apply = |(_, repair): &(_, Repair)| {
            let mut dialect = self;
            repair(&mut dialect);
            (dialect != self).then_some(dialect)
        };
        let mut matching =
            REPAIRS.iter().filter(|(words, _)| words.iter().all(|word| message.contains(word)));
        matching.find_map(apply).or_else(|| {
            let names_limit = ["max_tokens", "max_completion_tokens", "max_output_tokens"]
                .iter()
                .any(|field| message.contains(field));
            let numbers =
                message.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
            let limit = numbers.filter(|number| (MIN_NAMED_LIMIT..max_tokens).contains(number)).max();
            limit
                .filter(|_| names_limit && !message.contains("budget"))
                .map(|limit| Self { max_output_tokens: limit, ..self })
        })
    }
}
