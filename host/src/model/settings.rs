//! What the user chooses about a model.

use std::fmt;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use serde::{Serialize, Serializer};

/// Which model to use, and how.
#[derive(Debug, Clone)]
pub struct Settings {
    /// `PROVIDER/NAME`.
    pub model: String,
    /// Replaces the provider's address. It works with or without `/v1`.
    pub base_url: Option<String>,
    pub max_output_tokens: Option<u32>,
    /// `None` leaves it to the model.
    pub thinking: Option<Thinking>,
    /// How long the server may send nothing, also before its first byte.
    pub idle_timeout: Duration,
    /// How often a failed request is sent again.
    pub retries: u32,
    pub context_window: Option<u32>,
    /// Whether it takes images.
    pub vision: bool,
}

/// How much the model thinks before it answers: `"adaptive"` or a number of tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thinking {
    Adaptive,
    Budget(u32),
}

/// Whether two names of the form `provider/model` have one provider.
pub fn same_provider(one: &str, other: &str) -> bool {
    let provider = |name: &str| name.split('/').next().map(str::to_ascii_lowercase);
    provider(one) == provider(other)
}

impl Thinking {
    /// The nearest level, for providers that take no number.
    pub(super) fn effort(self) -> Option<&'static str> {
        match self {
            Self::Adaptive => None,
            Self::Budget(0..4096) => Some("low"),
            Self::Budget(4096..16384) => Some("medium"),
            Self::Budget(_) => Some("high"),
        }
    }
}

impl Serialize for Thinking {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Adaptive => serializer.serialize_str("adaptive"),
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
        formatter.write_str("\"adaptive\" or a number of tokens")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Thinking, E> {
        if text.eq_ignore_ascii_case("adaptive") {
            return Ok(Thinking::Adaptive);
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
