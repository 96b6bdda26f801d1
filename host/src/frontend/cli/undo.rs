//! `undo`: takes back the file changes of the latest turn.

use std::process::ExitCode;

use super::{App, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Leave the files that have changed since, and take back the rest
    #[arg(long)]
    keep_changed: bool,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let undone = host.change_history()?.undo(args.keep_changed)?;
    if app.json {
        terminal::json(&undone);
    } else {
        terminal::line(&undone.to_string());
    }
    Ok(ExitCode::SUCCESS)
}
