//! What is known of hosted models: windows, reply limits, vision and prices. `scripts/refresh_catalogue.py` writes
//! the data, with one model on each line, so that a look-up parses only its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::providers::Provider;
use crate::transcript::Usage;
use crate::window::reduce::CachePrices;

const CATALOGUE: &str = include_str!("../../catalogue/models.jsonl");

/// OpenRouter's names for the providers whose models it passes on, and whether it does so at their prices.
const OPENROUTER_MAKERS: [(&str, &str, bool); 6] = [
    ("anthropic", "anthropic", true),
    ("openai", "openai", true),
    ("google", "gemini", true),
    ("x-ai", "xai", true),
    ("mistralai", "mistral", false),
    ("deepseek", "deepseek", false),
];

/// One model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Known {
    /// `PROVIDER/NAME`.
    pub id: String,
    pub context_window: u32,
    pub max_output_tokens: u32,
    pub vision: bool,
    /// Whether it can think before it answers.
    pub thinking: bool,
    pub prices: Option<Price>,
}

/// Prices for a million tokens. Cached input costs as much as other input unless it has a price.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    /// A request with more input tokens than this is charged at `long` throughout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_above: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long: Option<Box<Price>>,
}

impl Price {
    /// The price that the user has set for the model `PROVIDER/NAME`, or else the catalogue's.
    pub fn of(model: &str, configured: &BTreeMap<String, Price>) -> Option<Self> {
        let own = configured.iter().find(|(name, _)| name.eq_ignore_ascii_case(model));
        own.map(|(_, price)| price.clone()).or_else(|| Known::find(model)?.prices)
    }

    /// What one request costs.
    pub fn cost(&self, usage: Usage) -> f64 {
        if let Some((above, long)) = self.long_above.zip(self.long.as_ref())
            && usage.total_input() > above
        {
            return long.cost(usage);
        }
        let priced = [
            (usage.input, self.input),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, self.cache_write.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        priced.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl From<&Price> for CachePrices {
    fn from(price: &Price) -> Self {
        let Some(read) = price.cache_read.filter(|_| price.input > 0.0) else { return Self::default() };
        Self { read: read / price.input, write: (price.cache_write.unwrap_or(0.0) / price.input).max(1.0) }
    }
}

impl Known {
    pub fn all() -> impl Iterator<Item = Self> {
        CATALOGUE.lines().filter_map(|line| serde_json::from_str(line).ok())
    }

    /// The entry for `PROVIDER/NAME`. A name that ends in an unknown date gets that of the name without it.
    pub fn find(id: &str) -> Option<Self> {
        let id = id.trim().to_lowercase();
        Self::exact(&id).or_else(|| Self::exact(without_date(&id))).or_else(|| {
            let (maker, name) = id.strip_prefix("openrouter/")?.split_once('/')?;
            let (_, provider, is_at_list_price) = OPENROUTER_MAKERS.iter().find(|known| known.0 == maker)?;
            // A variant, such as `:free`, has a price of its own.
            let (name, variant) = name.split_once(':').unwrap_or((name, ""));
            let known = [name, &name.replace('.', "-")]
                .iter()
                .find_map(|name| Self::exact(&format!("{provider}/{name}")))?;
            Some(Self { prices: known.prices.filter(|_| *is_at_list_price && variant.is_empty()), ..known })
        })
    }

    /// What is assumed of a model that is not in the catalogue. `None` if its provider is unknown too.
    pub fn assumed(id: &str) -> Option<Self> {
        let Provider { context_window, max_output_tokens, .. } = *Provider::named(id.split_once('/')?.0)?;
        let max_output_tokens = max_output_tokens.min(context_window / 4);
        Some(Self {
            id: id.into(),
            context_window,
            max_output_tokens,
            vision: false,
            thinking: false,
            prices: None,
        })
    }

    fn exact(id: &str) -> Option<Self> {
        let start = format!("{{\"id\":{},", serde_json::to_string(id).ok()?);
        serde_json::from_str(CATALOGUE.lines().find(|line| line.starts_with(&start))?).ok()
    }
}

/// The name without a closing `-20250929` or `-2025-09-29`.
fn without_date(id: &str) -> &str {
    let is_date = |rest: &str| rest.bytes().filter(u8::is_ascii_digit).count() == 6 && rest.len() <= 8;
    // The last `-20` may be the day of the month.
    let start = id.match_indices("-20").map(|(at, _)| at).find(|at| is_date(&id[at + 3..]));
    &id[..start.unwrap_or(id.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_model_that_can_be_found() {
        assert!(Known::all().count() == CATALOGUE.lines().count() && Known::all().count() > 100);
        for known in Known::all() {
            assert!(Provider::named(known.id.split('/').next().unwrap()).is_some(), "{}", known.id);
            assert!(known.context_window > 0 && known.max_output_tokens > 0, "{}", known.id);
            assert_eq!(Known::find(&known.id.to_uppercase()).unwrap().id, known.id);
        }
    }

    #[test]
    fn dated_and_passed_on_names_find_their_model() {
        let known = Known::all()
            .find(|known| known.id.starts_with("anthropic/") && !known.id.contains("-20"))
            .unwrap();
        let through_openrouter = format!("openrouter/{}", known.id);
        assert!(Known::find(&format!("{}-2099-01-01", known.id)).is_some());
        assert!(Known::find(&through_openrouter).unwrap().prices.is_some());
        assert!(Known::find(&format!("{through_openrouter}:free")).unwrap().prices.is_none());
    }

    #[test]
    fn only_a_closing_date_is_removed() {
        for id in ["a/m-20b", "a/m-20b-20250920", "a/m-20b-2025-09-29", "a/m-20b-2024-11-20"] {
            assert_eq!(without_date(id), "a/m-20b", "{id}");
        }
    }

    #[test]
    fn a_long_request_is_charged_at_its_own_prices() {
        let long = Price { input: 2.0, output: 20.0, ..Price::default() };
        let price = Price {
            input: 1.0,
            output: 10.0,
            long_above: Some(1_000_000),
            long: Some(long.into()),
            ..Price::default()
        };
        let usage = |input| Usage { input, cache_read: 500_000, cache_write: 0, output: 100_000 };
        assert_eq!([500_000, 1_500_000].map(|input| price.cost(usage(input))), [2.0, 6.0]);
    }
}
