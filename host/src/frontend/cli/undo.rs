//! `diff`, `undo` and `redo`: show, take back and apply again the file changes of a turn.

use std::io::{IsTerminal, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use super::chat::screen::{Stream, paint_diff};
use super::{App, terminal};
use crate::host::Host;
use crate::undo::{Direction, Reversal};

pub const NO_DIFFERENCE: &str = "No file differs from before the last turn.";

#[derive(clap::Args)]
pub struct Scope {
    /// Only this session's turns: an id, the start of one, or a title [default: all of the workspace's]
    #[arg(long)]
    session: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Parser)]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave the files that have changed since, and do the rest
    #[arg(long)]
    keep_changed: bool,
    /// Replace the files that have changed since. The opposite command brings them back
    #[arg(long, conflicts_with = "keep_changed")]
    force: bool,
    /// For `redo`: apply a turn although others have changed files since it was undone
    #[arg(long)]
    older: bool,
}

impl Flags {
    /// Reads what follows a chat's `/undo` or `/redo`.
    pub fn from_words(words: &str) -> Option<Self> {
        Self::try_parse_from([""].into_iter().chain(words.split_whitespace())).ok()
    }

    pub fn reversal(&self, session: Option<i64>) -> Reversal {
        let Self { dry_run, keep_changed, force, older } = *self;
        Reversal { session, dry_run, keep_changed, force, older }
    }
}

impl Scope {
    fn session(&self, host: &Host) -> Result<Option<i64>> {
        let Some(name) = &self.session else { return Ok(None) };
        Ok(Some(host.store()?.find_session(host.workspace.key(), Some(name))?.key))
    }
}

pub fn reverse(direction: Direction, args: Args, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    let reversed =
        host.change_history()?.reverse(direction, args.flags.reversal(args.scope.session(&host)?))?;
    if app.json {
        terminal::json(&reversed);
    } else {
        if reversed.turn > 0 {
            terminal::line(&format!(
                "Turn {} of session {}: {}",
                reversed.turn, reversed.session, reversed.title
            ));
        }
        terminal::line(&reversed.to_string());
    }
    Ok(ExitCode::SUCCESS)
}

pub fn diff(scope: Scope, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    print_diff(&host, scope.session(&host)?, app.json)?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_diff(host: &Host, session: Option<i64>, json: bool) -> Result<()> {
    let diff = host.change_history()?.diff(session, &host.secrets.redactor())?;
    match diff.diff.as_str() {
        _ if json => terminal::json(&diff),
        "" => terminal::line(NO_DIFFERENCE),
        text if stdout().is_terminal() => Stream::Out.write(&paint_diff(Stream::Out, text)),
        text => terminal::out(text),
    }
    if !json {
        diff.uncovered.iter().for_each(|text| terminal::note(&format!("Not covered: {text}")));
    }
    Ok(())
}
