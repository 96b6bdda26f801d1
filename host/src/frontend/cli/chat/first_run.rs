//! Asks for a model when none is set, and saves the choice.

use anyhow::Context as _;

use super::input::plain_lines;
use super::screen::{PLAIN, say};
use crate::config;
use crate::model::{Model, Provider, Settings};
use crate::system::Home;

/// The model that is offered for each provider's key.
const OFFERS: [&str; 8] = [
    "anthropic/claude-sonnet-5-5",
    "openai/gpt-6.2-sol",
    "gemini/gemini-3.8-flash",
    "deepseek/deepseek-v4-pro",
    "mistral/devstral-latest",
    "xai/grok-4.7",
    "groq/openai/gpt-oss-120b",
    "openrouter/anthropic/claude-sonnet-5.5",
];
const OTHERS: &str = "For a local server, type ollama/NAME, lm-studio/NAME or llama-cpp/NAME. Any PROVIDER/NAME of \
    `cofferdam models` works too.";

/// `settings_for` gives the settings with which a model would be used.
pub async fn choose_model(home: &Home, settings_for: impl Fn(&str) -> Settings) -> anyhow::Result<String> {
    let with_key = |model: &'static str| {
        let provider = Provider::named(model.split_once('/')?.0)?;
        let is_set = |name: &&&str| std::env::var(name).is_ok_and(|key| !key.trim().is_empty());
        Some((model, provider.key_variables.iter().find(is_set)?))
    };
    let offers: Vec<_> = OFFERS.into_iter().filter_map(with_key).collect();
    say(
        PLAIN,
        if offers.is_empty() {
            "No model is set, and no key such as ANTHROPIC_API_KEY or OPENAI_API_KEY is in the environment."
        } else {
            "No model is set. Type a number, or press Enter for the first:"
        },
    );
    for (number, (model, variable)) in (1..).zip(&offers) {
        say(PLAIN, &format!("  {number}. {model} ({variable})"));
    }
    say(PLAIN, OTHERS);
    loop {
        let line = plain_lines().await?.context("no model was chosen")?;
        let number = if line.trim().is_empty() {
            Some(1)
        } else {
            line.trim().trim_end_matches('.').parse::<usize>().ok()
        };
        let name = number
            .and_then(|number| offers.get(number.checked_sub(1)?))
            .map_or(line.trim(), |(model, _)| model);
        if name.is_empty() {
            continue;
        }
        match Model::new(settings_for(name)) {
            Ok(_) => {
                config::set(home, "model", name)?;
                say(
                    PLAIN,
                    &format!(
                        "Saved in `{}`. `cofferdam config set model` changes it.",
                        home.config_file().display()
                    ),
                );
                return Ok(name.into());
            }
            Err(cause) => say(PLAIN, &cause.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_offer_is_in_the_catalogue() {
        for model in OFFERS {
            assert!(crate::model::Known::find(model).is_some(), "{model}");
        }
    }
}
