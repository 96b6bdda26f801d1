//! `cofferdam compression`: reports on where tokens went.

mod chart;
mod export;
mod replay;
mod tables;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use serde::Serialize;
pub use tables::transformers as transformer_table;

use super::{App, UsageError, terminal};
use crate::host::Host;
use crate::ledger::Ledger;
use crate::store::{Decision, Session, StoreError};

const DEFAULT_ROWS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    report: Option<Report>,
    /// An id, the start of one, or a title [default: the workspace's latest]
    #[arg(long, global = true)]
    session: Option<String>,
    /// Every session, unless --session names one, and every row
    #[arg(long, global = true)]
    all: bool,
    /// The most rows to list [default: 10]
    #[arg(long, global = true, value_name = "N")]
    limit: Option<usize>,
}

impl Args {
    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(if self.all { usize::MAX } else { DEFAULT_ROWS })
    }
}

#[derive(clap::Subcommand)]
enum Report {
    /// Totals: outputs, savings, the provider's counts and the cost (the default)
    Stats,
    /// Tokens by source, dear schemas, opportunities and cache busts
    #[command(visible_alias = "report")]
    Profile,
    /// The latest model requests
    Requests,
    /// The parts of one model request
    Request {
        /// Its number, as `requests` shows it
        id: u32,
    },
    /// The latest requests, outputs, retrievals and compactions
    Events,
    /// The latest outputs that were not shaped, with the reason
    Skipped,
    /// The latest outputs for which the host's own cut was used, with the reason
    Fallback,
    /// What became of one call's output
    Tool {
        /// The model's id for the call, its number in a list, or its handle
        call_id: String,
    },
    /// Write every record as JSON or CSV
    Export(export::ExportArgs),
    /// Estimate what your past sessions of Claude Code or Codex would have cost behind the proxy
    Replay(replay::Args),
}

#[derive(Parser)]
#[command(name = "/compression", no_binary_name = true)]
struct InChat {
    #[command(flatten)]
    args: Args,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

pub async fn run(args: Args, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    let limit = args.row_limit();
    match args.report {
        Some(Report::Replay(wanted)) => replay::run(wanted, &host, limit, app.json).await?,
        _ => show(&host, None, args, app.json)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs chat's `/compression WORDS`. Unless the words choose another, it reports on `session`.
pub fn report(host: &Host, session: Option<&Session>, words: &[String]) -> Result<()> {
    match InChat::try_parse_from(words) {
        Ok(parsed) => show(host, session, parsed.args, parsed.json),
        Err(error) if error.use_stderr() => {
            Err(UsageError(error.to_string().trim_start_matches("error: ").into()).into())
        }
        Err(help) => {
            terminal::out(&help.to_string());
            Ok(())
        }
    }
}

fn show(host: &Host, current: Option<&Session>, args: Args, json: bool) -> Result<()> {
    let (store, workspace) = (host.store()?, host.workspace.key());
    let session = match (args.session.as_deref(), current) {
        (None, _) if args.all => None,
        (None, Some(current)) => Some(current.clone()),
        (name, _) => Some(match store.find_session(workspace, name) {
            Err(StoreError::NoSession) => store.main_session(workspace)?,
            found => found?,
        }),
    };
    let ledger = Ledger::load(store, session.as_ref(), &host.config.prices)?;
    let limit = args.row_limit();
    match args.report.unwrap_or(Report::Stats) {
        Report::Stats => print(&ledger.stats(), json, |stats| {
            let bars = if session.is_some() { ledger.bars() } else { Vec::new() };
            format!(
                "{}\n\n{}",
                tables::stats(stats).trim_end(),
                chart::draw(&bars, args.limit.unwrap_or(chart::DEFAULT_ROWS))
            )
        }),
        Report::Replay(_) => bail!("run `cofferdam compression replay` in a shell"),
        Report::Profile => print(&ledger.profile(), json, |profile| tables::profile(profile, limit)),
        Report::Requests => list(&ledger.requests(), limit, json, tables::requests),
        Report::Request { id } => match ledger.request(id.into()).as_slice() {
            [only] => print(only, json, tables::request),
            [] => bail!("there is no request {id}; `cofferdam compression requests` lists them"),
            _ => bail!("several sessions have a request {id}; choose one with --session"),
        },
        Report::Events => list(&ledger.events(), limit, json, tables::events),
        Report::Skipped => list(&ledger.decided(Decision::Skipped), limit, json, tables::outputs),
        Report::Fallback => list(&ledger.decided(Decision::Fallback), limit, json, tables::outputs),
        Report::Tool { call_id } => {
            let calls = ledger.calls_named(call_id.trim());
            if calls.is_empty() {
                bail!("there is no call `{call_id}`; `cofferdam compression events` lists them");
            }
            list(&calls, limit, json, tables::calls);
        }
        Report::Export(wanted) => {
            export::run(wanted, &ledger, session.as_ref(), host.workspace.root(), json)?
        }
    }
    Ok(())
}

fn print<T: Serialize>(report: &T, json: bool, table: impl Fn(&T) -> String) {
    if json { terminal::json(report) } else { terminal::line(table(report).trim_end()) }
}

/// Prints the latest `limit` rows.
fn list<T: Serialize>(rows: &[T], limit: usize, json: bool, table: impl Fn(&[T]) -> String) {
    let shown = &rows[rows.len().saturating_sub(limit)..];
    print(&shown, json, |shown| if shown.is_empty() { "none".to_owned() } else { table(shown) });
    if !json && shown.len() < rows.len() {
        terminal::note(&format!("the latest {} of {}; --limit shows more", shown.len(), rows.len()));
    }
}
