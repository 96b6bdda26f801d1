//! `plugin sync`: fetches the pinned plugins that are not in the home yet.

use std::process::ExitCode;

use serde_json::json;

use super::{installer, report_failure};
use crate::frontend::cli::App;
use crate::frontend::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Fail without a cofferdam.lock, and leave your own plugins alone
    #[arg(long)]
    locked: bool,
    /// Use no network; fail when a plugin is not cached
    #[arg(long)]
    offline: bool,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let installer = installer(&host);
    let pins = installer.pins_to_sync(args.locked)?;
    let (mut code, mut results) = (ExitCode::SUCCESS, Vec::new());
    for pin in &pins {
        match installer.sync(pin, args.offline).await {
            Ok(fetched) if app.json => {
                results.push(json!({ "name": pin.name, "digest": pin.digest, "fetched": fetched }))
            }
            Ok(fetched) => {
                terminal::line(&format!("{} {}", if fetched { "Fetched" } else { "Cached " }, pin.name))
            }
            Err(error) => {
                report_failure(&pin.name, &error.into());
                code = ExitCode::FAILURE;
            }
        }
    }
    if app.json {
        terminal::json(&results);
    } else if pins.is_empty() {
        terminal::line("Nothing is pinned.");
    }
    Ok(code)
}
