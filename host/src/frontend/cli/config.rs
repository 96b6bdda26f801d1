//! `config get|set|unset|path`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::{App, terminal};
use crate::config;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cofferdam config set model ollama/qwen3\n  cofferdam config set plugins.weather.settings.units metric\n  cofferdam config set protect '[\"secrets/\"]'"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the value in force for a dotted key, or all of them
    Get { key: Option<String> },
    /// Change a key in config.toml, keeping the rest of the file
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a key from config.toml, so that its default applies
    Unset { key: String },
    /// Print where config.toml is
    Path,
}

pub fn run(args: Args, app: &App) -> Result<ExitCode> {
    let home = app.home()?;
    match args.command {
        Command::Set { key, value } => config::set(&home, &key, &value)?,
        Command::Unset { key } => config::unset(&home, &key)?,
        Command::Path if app.json => terminal::json(&serde_json::json!({ "path": home.config_file() })),
        Command::Path => terminal::line(&home.config_file().to_string_lossy()),
        Command::Get { key } => match config::get(&home, &app.host()?.config, key.as_deref())? {
            None => bail!("`{}` is not set", key.unwrap_or_default()),
            Some(value) if app.json => terminal::json(&value),
            Some(toml::Value::Table(table)) => terminal::block(&table.to_string()),
            Some(value) => terminal::line(&config::plain(&value)),
        },
    }
    Ok(ExitCode::SUCCESS)
}
