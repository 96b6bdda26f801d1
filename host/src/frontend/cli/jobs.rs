//! `cofferdam jobs`: lists, runs and serves the scheduled jobs of the config.

use std::process::ExitCode;
use std::sync::Arc;

use super::{App, terminal};
use crate::frontend::jobs::{self, Listing, Report, ServeEvent};
use crate::host::Host;
use crate::system::quantity;

const NO_JOBS: &str = "there are no jobs; add a `[jobs.NAME]` table to config.toml";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each job with its next time, and the outcome and cost of its latest run
    List,
    /// Run the jobs that are due, then exit; made for system cron
    Run {
        /// Run these now, due or not
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Run each job at its times until interrupted, and follow changes to the config
    Serve,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let has_failed = match args.command {
        Command::List => list(jobs::list(&host), app.json),
        Command::Run { names } => run_once(&host, names, app.json).await?,
        Command::Serve => return serve(host, app.json).await,
    };
    Ok(super::status(!has_failed))
}

/// True if a job cannot start.
fn list(listings: Vec<Listing>, json: bool) -> bool {
    let row = |job: &Listing| {
        let (started, cost) = job.last.as_ref().map_or(("never", None), |run| (&run.started, run.cost));
        let outcome = match (&job.error, &job.last) {
            (Some(error), _) => format!("cannot start: {error}"),
            (_, Some(run)) if run.ok == Some(false) => format!("failed: {}", run.outcome),
            (_, run) => run.as_ref().map(|run| run.outcome.clone()).unwrap_or_default(),
        };
        let (next, cost) = (job.next.as_deref().unwrap_or("never"), cost.map(|cost| format!("${cost:.4}")));
        [&job.name, &job.cron, next, started, &cost.unwrap_or_default(), &terminal::one_line(&outcome, 70)]
            .map(String::from)
            .to_vec()
    };
    if json {
        terminal::json(&listings);
    } else if listings.is_empty() {
        terminal::note(NO_JOBS);
    } else {
        terminal::out(&terminal::table(
            &["job", "cron", "next", "last", "cost", "outcome"],
            listings.iter().map(row).collect(),
        ));
    }
    let faults: Vec<_> = listings.iter().filter_map(|job| Some((&job.name, job.error.as_ref()?))).collect();
    faults.iter().for_each(|(name, cause)| terminal::note(&format!("error: job `{name}`: {cause}")));
    !faults.is_empty()
}

/// True if a job failed.
async fn run_once(host: &Arc<Host>, names: Vec<String>, json: bool) -> anyhow::Result<bool> {
    let (cancel, forced, mut reports) = (super::interrupt(), !names.is_empty(), Vec::new());
    for name in jobs::names(host, names)? {
        if !cancel.is_cancelled()
            && let Some(report) = jobs::run(host, &name, forced, &cancel).await
        {
            if !json {
                terminal::line(&report.to_string());
            }
            reports.push(report);
        }
    }
    if json {
        terminal::json(&reports);
    }
    Ok(reports.iter().any(Report::failed))
}

async fn serve(host: Arc<Host>, json: bool) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!host.config.jobs.is_empty(), "{NO_JOBS}");
    let cancel = super::interrupt();
    let observer = |event| match event {
        ServeEvent::Ran(report) if json => terminal::json(&report),
        ServeEvent::Ran(report) => terminal::line(&report.to_string()),
        ServeEvent::Reloaded(count) => {
            terminal::note(&format!("the config changed; serving {}", quantity(count, "job")))
        }
        ServeEvent::BadConfig(cause) => {
            terminal::note(&format!("error: {cause}\nthe jobs stay as they were"))
        }
    };
    terminal::note("serving jobs; Ctrl-C stops");
    jobs::serve(host, &cancel, observer).await;
    Ok(ExitCode::SUCCESS)
}
