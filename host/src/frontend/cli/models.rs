//! `models`: the catalogue, with what the config overrides.

use std::process::ExitCode;

use super::{App, terminal};
use crate::config::Config;
use crate::model::{Known, Price};

#[derive(clap::Args)]
pub struct Args {
    /// List only the models that have each of these in their name
    words: Vec<String>,
}

pub fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let words = args.words.join(" ").to_lowercase();
    let mut models = known(&app.host()?.config);
    models.retain(|model| words.split_whitespace().all(|word| model.id.to_lowercase().contains(word)));
    if app.json {
        terminal::json(&models);
    } else if models.is_empty() {
        terminal::note("No known model has that name. Any other works too, with `context_window` set.");
    } else {
        let header = ["MODEL", "WINDOW", "REPLY", "IMAGES", "INPUT", "CACHED", "OUTPUT"];
        terminal::out(&terminal::table(&header, models.iter().map(row).collect()));
        terminal::note("Prices are in dollars for a million tokens.");
    }
    Ok(ExitCode::SUCCESS)
}

/// The catalogue's models, and those that only the config names.
fn known(config: &Config) -> Vec<Known> {
    let mut models: Vec<Known> = Known::all().collect();
    for id in config.model.iter().chain(config.prices.keys()) {
        if !models.iter().any(|model| model.id.eq_ignore_ascii_case(id)) {
            models.extend(
                Known::find(id).or_else(|| Known::assumed(id)).map(|known| Known { id: id.clone(), ..known }),
            );
        }
    }
    for model in &mut models {
        if config.prices.keys().any(|id| id.eq_ignore_ascii_case(&model.id)) {
            model.prices = Price::of(&model.id, &config.prices);
        }
        if config.model.as_ref().is_some_and(|id| id.eq_ignore_ascii_case(&model.id)) {
            model.context_window = config.context_window.unwrap_or(model.context_window);
            model.max_output_tokens = config.max_output_tokens.unwrap_or(model.max_output_tokens);
            model.vision = config.vision.unwrap_or(model.vision);
        }
    }
    models.sort_by(|a, b| a.id.cmp(&b.id));
    models
}

fn row(model: &Known) -> Vec<String> {
    let price =
        |pick: fn(&Price) -> f64| model.prices.as_ref().map_or("-".into(), |price| pick(price).to_string());
    vec![
        model.id.clone(),
        model.context_window.to_string(),
        model.max_output_tokens.to_string(),
        if model.vision { "yes" } else { "no" }.into(),
        price(|price| price.input),
        price(|price| price.cache_read.unwrap_or(price.input)),
        price(|price| price.output),
    ]
}
