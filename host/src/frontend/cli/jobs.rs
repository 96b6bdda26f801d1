//! `cofferdam jobs`: lists, runs and serves the scheduled jobs of the config.

use std::process::ExitCode;

use super::{App, terminal};
use crate::frontend::jobs::{self, Job, JobError, Listing, Report};

const NO_JOBS: &str = "there are no jobs; add a `[jobs.NAME]` table to config.toml";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each job with its next time and its latest run
    List,
    /// Run the jobs that are due, then exit; made for system cron
    Run {
        /// Run these now, due or not
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Run each job at its times until interrupted
    Serve,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    match args.command {
        Command::List => list(&jobs::load(&host, &[])?, app.json)?,
        Command::Run { names } => {
            return run_once(&jobs::load(&host, &names)?, !names.is_empty(), app.json).await;
        }
        Command::Serve => serve(&jobs::load(&host, &[])?, app.json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(jobs: &[Job], json: bool) -> anyhow::Result<()> {
    let listings = jobs.iter().map(Job::listing).collect::<Result<Vec<_>, _>>()?;
    let row = |job: Listing| {
        let (started, outcome) = job.last.map_or_else(
            || ("never".into(), String::new()),
            |run| {
                (
                    run.started,
                    format!("{}{}", if run.ok == Some(false) { "failed: " } else { "" }, run.outcome),
                )
            },
        );
        vec![
            job.name,
            job.cron,
            job.next.unwrap_or_else(|| "never".into()),
            started,
            terminal::one_line(&outcome, 70),
        ]
    };
    if json {
        terminal::json(&listings);
    } else if listings.is_empty() {
        terminal::note(NO_JOBS);
    } else {
        terminal::out(&terminal::table(
            &["job", "cron", "next", "last", "outcome"],
            listings.into_iter().map(row).collect(),
        ));
    }
    Ok(())
}

async fn run_once(jobs: &[Job], forced: bool, json: bool) -> anyhow::Result<ExitCode> {
    let cancel = super::interrupt();
    let mut reports = Vec::new();
    for job in jobs {
        if !cancel.is_cancelled()
            && let Some(report) = job.run(forced, &cancel).await?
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
    Ok(if reports.iter().any(Report::failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn serve(jobs: &[Job], json: bool) -> anyhow::Result<()> {
    anyhow::ensure!(!jobs.is_empty(), "{NO_JOBS}");
    let cancel = super::interrupt();
    let tell = |news: Result<Report, JobError>| match news {
        Ok(report) if json => terminal::json(&report),
        Ok(report) => terminal::line(&report.to_string()),
        Err(error) => terminal::note(&format!("error: {error}")),
    };
    terminal::note("serving jobs; Ctrl-C stops");
    futures::future::join_all(jobs.iter().map(|job| job.serve(&cancel, &tell))).await;
    Ok(())
}
