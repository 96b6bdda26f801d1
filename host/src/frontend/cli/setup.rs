//! `setup`: shows what would change in another agent's files, and then changes them.

use std::process::ExitCode;

use serde_json::json;

use super::{App, terminal};
use crate::frontend::setup::{self, Agent, Scope};
use crate::secrets::Redactor;

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    #[arg(ignore_case = true)]
    agent: Agent,
    /// Take out what setup added
    #[arg(long)]
    remove: bool,
    /// Change this workspace's files instead of your own
    #[arg(long)]
    project: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only show the change
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let scope = if args.project { Scope::Project(&app.folder) } else { Scope::User };
    let changes = setup::plan(args.agent, scope, args.remove)?;
    let redactor = Redactor::default();
    let diffs: Vec<_> =
        changes.iter().map(|change| redactor.redact(&change.diff().replace("\r\n", "\n"))).collect();
    let writes = !args.dry_run && !changes.is_empty();
    let asks = writes && !args.yes;
    for diff in &diffs {
        if !app.json {
            terminal::out(diff);
        } else if asks {
            terminal::note(diff);
        }
    }

    let declined = asks && terminal::confirm("Make these changes?")? == Some(false);
    let applied = writes && !declined;
    if applied {
        setup::apply(&changes)?;
    }
    if app.json {
        let files = changes.iter().zip(&diffs);
        let files: Vec<_> =
            files.map(|(file, diff)| json!({ "path": file.path.to_string_lossy(), "diff": diff })).collect();
        terminal::json(&json!({ "agent": args.agent.name(), "applied": applied, "changes": files }));
    }
    terminal::note(match (applied, args.remove) {
        (true, false) => args.agent.next_step(),
        (true, true) => "Removed. Restart the agent.",
        _ if !changes.is_empty() => "Nothing was changed.",
        (false, false) => "Already set up.",
        (false, true) => "Nothing to remove.",
    });
    Ok(super::status(!declined))
}
