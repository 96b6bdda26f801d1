//! `undo`: takes back the file changes of the latest turn.

use std::process::ExitCode;

use super::{App, terminal};
use crate::agent::undo::{undo, undo_unchanged};

#[derive(clap::Args)]
pub struct Args {
    /// Leave the files that have changed since, and take back the rest
    #[arg(long)]
    keep_changed: bool,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let undone = if args.keep_changed { undo_unchanged(&host) } else { undo(&host) }?;
    if app.json {
        terminal::json(&undone);
    } else {
        terminal::line(&undone.to_string());
    }
    Ok(ExitCode::SUCCESS)
}
