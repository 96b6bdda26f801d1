//! `cofferdam recall`: searches past turns and digests.

use std::process::ExitCode;

use super::sessions::attach;
use super::{App, terminal};
use crate::host::Host;
use crate::store::recall::{self, Hit, Query};
use crate::system::time;

#[derive(clap::Args)]
pub struct Args {
    /// Plain words, any of which may match
    #[arg(required = true)]
    query: Vec<String>,
    /// How many hits to show: 5 by default, 20 at most
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Search only this session
    #[arg(long)]
    session: Option<String>,
    /// Leave this session out
    #[arg(long, value_name = "SESSION")]
    exclude: Option<String>,
    /// Search every workspace
    #[arg(long)]
    all: bool,
    /// Only turns since this date, time or age, such as 2026-01-31 or 7d
    #[arg(long, value_name = "WHEN", value_parser = time::parse_since)]
    since: Option<i64>,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let store = host.store()?;
    let key = |name: &Option<String>| {
        name.as_deref()
            .map(|name| store.find_session(host.workspace.key(), Some(name)).map(|found| found.key))
            .transpose()
    };
    let query = Query {
        words: args.query.join(" "),
        workspaces: (!args.all && args.session.is_none()).then(|| host.workspace.project_keys()),
        session: key(&args.session)?,
        exclude: key(&args.exclude)?,
        since: args.since,
        limit: args.limit,
    };
    let hits = recall::search(store, &query)?;
    if app.json {
        terminal::json(&hits);
    } else {
        show(&hits);
    }
    hint_at_gone_workspaces(&host, query)?;
    Ok(ExitCode::SUCCESS)
}

/// Searches this workspace and prints the hits.
pub fn print(host: &Host, query: &str) -> anyhow::Result<()> {
    let query =
        Query { words: query.into(), workspaces: Some(host.workspace.project_keys()), ..Query::default() };
    show(&recall::search(host.store()?, &query)?);
    hint_at_gone_workspaces(host, query)
}

fn hint_at_gone_workspaces(host: &Host, query: Query) -> anyhow::Result<()> {
    if query.workspaces.is_none() {
        return Ok(());
    }
    let mut gone = host.store()?.gone_workspaces(None)?;
    if !gone.is_empty() {
        let hits = recall::search(host.store()?, &Query { workspaces: Some(gone.clone()), ..query })?;
        gone.retain(|folder| hits.iter().any(|hit| hit.workspace == *folder));
        attach::hint(gone, "has turns that match");
    }
    Ok(())
}

fn show(hits: &[Hit]) {
    if hits.is_empty() {
        terminal::note("no past turn matches");
    }
    for hit @ Hit { session, turn, time, title, .. } in hits {
        let place = if *turn == 0 { "digest".into() } else { format!("turn {turn}") };
        terminal::line(&format!(
            "{session}  {place}  {time}  {}\n  {}",
            terminal::one_line(title, 60),
            hit.lines("cofferdam show").join("\n    ")
        ));
    }
}
