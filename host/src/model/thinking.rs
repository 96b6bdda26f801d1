//! How much a model thinks before it answers, in the terms of each provider.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use serde::{Serialize, Serializer};

use super::dialect::ThinkingForm;

/// The smallest thinking budget that Anthropic accepts.
pub(super) const MIN_BUDGET: u32 = 1024;

/// Each level, with the budget that stands for it.
const LEVELS: [(&str, u32); 6] = [
    ("minimal", MIN_BUDGET),
    ("low", 2048),
    ("medium", 8192),
    ("high", 16_384),
    ("xhigh", 24_576),
    ("max", 31_000),
];

/// `"adaptive"`, the name of a level, or a number of tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thinking {
    Adaptive,
    Level(&'static str),
    Budget(u32),
}

impl Thinking {
    /// The nearest level, for providers that take no number.
    pub(super) fn effort(self) -> Option<&'static str> {
        match self {
            Self::Adaptive => None,
            Self::Level(name) => Some(name),
            Self::Budget(0..4096) => Some("low"),
            Self::Budget(4096..16384) => Some("medium"),
            Self::Budget(_) => Some("high"),
        }
    }

    /// The nearest number, for models that take no level. `None` if the reply limit leaves no room for it.
    pub(super) fn budget(self, max_tokens: u32) -> Option<u32> {
        let budget = match self {
            Self::Budget(budget) => budget,
            _ => {
                let name = self.effort().unwrap_or("medium");
                LEVELS.iter().find(|level| level.0 == name)?.1.min(max_tokens / 4 * 3)
            }
        };
        (MIN_BUDGET..max_tokens).contains(&budget).then_some(budget)
    }
}

/// The one form that a Claude model takes: a budget before 4.6, and adaptive thinking from 4.7 on.
pub(super) fn form_of(model: &str) -> Option<ThinkingForm> {
    let model = model.to_lowercase();
    let (_, rest) = model.split_once("claude")?;
    // A date has more digits.
    let mut numbers =
        rest.split(['-', '.', '@']).filter(|part| part.len() <= 2).filter_map(|part| part.parse::<u8>().ok());
    match (numbers.next(), numbers.next().unwrap_or(0)) {
        (Some(4), 6) => None,
        (Some(..4), _) | (Some(4), ..6) => Some(ThinkingForm::Budget),
        _ => Some(ThinkingForm::Adaptive),
    }
}

impl Serialize for Thinking {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Adaptive => serializer.serialize_str("adaptive"),
            Self::Level(name) => serializer.serialize_str(name),
            Self::Budget(tokens) => serializer.serialize_u32(tokens),
        }
    }
}

impl<'de> Deserialize<'de> for Thinking {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ThinkingVisitor)
    }
}

struct ThinkingVisitor;

impl Visitor<'_> for ThinkingVisitor {
    type Value = Thinking;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("adaptive, minimal, low, medium, high, xhigh, max or a number of tokens")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Thinking, E> {
        if text.eq_ignore_ascii_case("adaptive") {
            return Ok(Thinking::Adaptive);
        }
        if let Some((name, _)) = LEVELS.iter().find(|level| level.0.eq_ignore_ascii_case(text)) {
            return Ok(Thinking::Level(name));
        }
        text.parse().map(Thinking::Budget).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_i64<E: de::Error>(self, n: i64) -> Result<Thinking, E> {
        u32::try_from(n).map(Thinking::Budget).map_err(|_| E::invalid_value(Unexpected::Signed(n), &self))
    }

    fn visit_u64<E: de::Error>(self, n: u64) -> Result<Thinking, E> {
        u32::try_from(n).map(Thinking::Budget).map_err(|_| E::invalid_value(Unexpected::Unsigned(n), &self))
    }
}
