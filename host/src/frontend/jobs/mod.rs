//! Runs the jobs of the config on their cron schedules.

mod cap;
mod prompt;
mod serve;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use self::serve::{ServeEvent, serve};
use crate::config;
use crate::host::{Host, Options};
use crate::memory::{Closing, Idle, close_idle};
use crate::store::{JobRun, Kind, StoreError};
use crate::system::time::{now, rfc3339};
use crate::system::{FileError, expand_home};

const MINUTE_MS: i64 = 60_000;
const MAX_ATTEMPTS: u32 = 20;

/// Why a job could not be listed or started. What goes wrong in a run is part of its [`Report`].
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("job `{name}`: {cause}")]
    Invalid { name: String, cause: String },
}

/// A checked `[jobs.NAME]`, with the host of its workspace.
struct Job {
    name: String,
    cron: Cron,
    settings: config::Job,
    host: Arc<Host>,
}

/// A job's schedule and its latest run.
#[derive(Debug, Default, Serialize)]
pub struct Listing {
    pub name: String,
    pub cron: String,
    pub workspace: String,
    /// In the past when the job is due.
    pub next: Option<String>,
    pub last: Option<JobRun>,
    /// Why it cannot start.
    pub error: Option<String>,
}

/// What came of starting a job.
#[derive(Debug, Serialize)]
pub struct Report {
    pub name: String,
    #[serde(flatten)]
    pub run: JobRun,
}

impl Report {
    fn not_started(name: &str, error: &JobError) -> Self {
        let run =
            JobRun { started: rfc3339(now()), ok: Some(false), outcome: error.cause(), ..JobRun::default() };
        Self { name: name.into(), run }
    }

    pub fn failed(&self) -> bool {
        self.run.ok == Some(false)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "job {}{}: {}", self.name, if self.failed() { " failed" } else { "" }, self.run.outcome)
    }
}

impl JobError {
    /// Without the job's name.
    fn cause(&self) -> String {
        if let Self::Invalid { cause, .. } = self { cause.clone() } else { self.to_string() }
    }
}

/// The names given, if each is a job's, or else those of all jobs.
pub fn names(host: &Host, given: Vec<String>) -> Result<Vec<String>, JobError> {
    if let Some(name) = given.iter().find(|name| !host.config.jobs.contains_key(*name)) {
        let cause = "config.toml has no such job; `cofferdam jobs list` shows them".into();
        return Err(JobError::Invalid { name: name.clone(), cause });
    }
    Ok(host.config.jobs.keys().filter(|name| given.is_empty() || given.contains(name)).cloned().collect())
}

/// Every job. One that cannot start has an `error`.
pub fn list(host: &Arc<Host>) -> Vec<Listing> {
    let listing = |(name, settings): (&String, &config::Job)| {
        let mut listing = Listing { name: name.clone(), cron: settings.cron.clone(), ..Listing::default() };
        let filled = Job::open(host, name).and_then(|job| {
            let (key, next) = job.progress()?;
            listing.workspace = job.host.workspace.key().into();
            listing.next = next.map(rfc3339);
            listing.last = job.host.store()?.latest_job_run(key)?;
            Ok(())
        });
        Listing { error: filled.err().map(|error| error.cause()), ..listing }
    };
    host.config.jobs.iter().map(listing).collect()
}

/// Runs one job if it is due, or if `forced`. One that cannot start has failed.
pub async fn run(host: &Arc<Host>, name: &str, forced: bool, cancel: &CancellationToken) -> Option<Report> {
    let ran = async { Job::open(host, name)?.run(forced, cancel).await };
    ran.await.unwrap_or_else(|error| Some(Report::not_started(name, &error)))
}

/// A host with the home of `host`, and the config as it is now.
fn open_host(host: &Host, workspace: PathBuf) -> Result<Arc<Host>, crate::host::Error> {
    let (home, cache) = (Some(host.home.root.clone()), Some(host.home.cache.clone()));
    Host::open(Options { home, cache, ..Options::new(workspace) })
}

impl Job {
    /// `name` is that of a job of the config.
    fn open(host: &Arc<Host>, name: &str) -> Result<Self, JobError> {
        Self::new(host, name, &host.config.jobs[name])
            .map_err(|cause| JobError::Invalid { name: name.into(), cause })
    }

    fn new(host: &Arc<Host>, name: &str, settings: &config::Job) -> Result<Self, String> {
        let cron = settings.cron.trim().parse::<Cron>().map_err(|cause| {
            format!("`cron` is not a schedule ({cause}); \"0 3 * * *\" is every day at 03:00")
        })?;
        match (settings.prompt.as_deref().map(str::trim), settings.close_idle_days) {
            (Some(""), None) => return Err("`prompt` is empty".into()),
            (None, Some(days)) if days.is_nan() || days < 0.0 => {
                return Err("`close_idle_days` must be 0 or more".into());
            }
            (Some(_), None) | (None, Some(_)) => {}
            _ => return Err("set either `prompt` or `close_idle_days`".into()),
        }
        if !(1..=MAX_ATTEMPTS).contains(&settings.attempts) {
            return Err(format!("`attempts` must be from 1 to {MAX_ATTEMPTS}"));
        }
        // A job with a prompt gets its own `Host`, so that its MCP servers' tools are not in another job's
        // catalogue.
        let host = match settings.workspace.as_deref().or(settings.prompt.as_ref().and(Some("."))) {
            Some(folder) => open_host(host, host.workspace.root().join(expand_home(folder)))
                .map_err(|cause| cause.to_string())?,
            None => host.clone(),
        };
        Ok(Self { name: name.into(), cron, settings: settings.clone(), host })
    }

    /// The job's key in the store, and its first scheduled time that has not run yet. For a new job the
    /// current minute counts, because system cron starts `jobs run` just after the scheduled time.
    fn progress(&self) -> Result<(i64, Option<i64>), JobError> {
        let (key, served) =
            self.host.store()?.job_progress(self.host.workspace.key(), &self.name, now() - MINUTE_MS)?;
        let whole_second = Timestamp::from_second(served.div_euclid(1000)).unwrap_or_default();
        let next = self.cron.find_next_occurrence(&whole_second.to_zoned_datetime(TimeZone::system()), false);
        Ok((key, next.ok().map(|time| time.timestamp().as_millisecond())))
    }

    /// Runs the job if it is due, or if `forced`. After downtime, it runs once to catch up. Runs of one
    /// job never overlap.
    async fn run(&self, forced: bool, cancel: &CancellationToken) -> Result<Option<Report>, JobError> {
        let report = |run| Report { name: self.name.clone(), run };
        let mut run = JobRun { started: rfc3339(now()), ..JobRun::default() };
        let Some(_lock) =
            self.host.home.try_lock(&format!("job {} {}", self.host.workspace.key(), self.name))?
        else {
            run.outcome = "skipped, as it is already running".into();
            return Ok(forced.then(|| report(run)));
        };
        let (job, next) = self.progress()?;
        if !forced && next.is_none_or(|next| next > now()) {
            return Ok(None);
        }
        let store = self.host.store()?;
        run.outcome = "running, or interrupted".into();
        let key = store.start_job_run(job, &run)?;
        let result = match (&self.settings.prompt, self.settings.close_idle_days) {
            (None, Some(days)) => cancel
                .run_until_cancelled(self.close_idle_chats(days, &mut run))
                .await
                .unwrap_or_else(|| Err("cancelled".into())),
            _ => prompt::run(self, key, &mut run, cancel).await,
        };
        run.ok = Some(result.is_ok());
        run.outcome = self.host.secrets.redact(&result.unwrap_or_else(|cause| cause)).into_string();
        store.save_job_run(key, &run)?;
        Ok(Some(report(run)))
    }

    /// What a session's requests have cost since a time, with those of its distiller.
    fn cost_since(&self, session: &str, time: i64) -> Option<f64> {
        let store = self.host.store().ok()?;
        let session = store.find_session(self.host.workspace.key(), Some(session)).ok()?;
        crate::ledger::session_cost(store, &session, time, &self.host.config.prices).ok()?
    }

    async fn close_idle_chats(&self, days: f64, run: &mut JobRun) -> Result<String, String> {
        let began = now();
        let options = Closing { reason: "idle".into(), distiller: None, remember: true, model: None };
        let idle = Idle { kind: Kind::Chat, days, since: None, limit: None };
        let results = close_idle(&self.host, idle, &options).await.map_err(|cause| cause.to_string())?;
        let closed = results.iter().flatten().map(|closed| closed.session.as_str());
        run.cost =
            closed.filter_map(|session| self.cost_since(session, began)).reduce(|sum, cost| sum + cost);
        let closed = format!("idle chats closed: {}", results.iter().flatten().count());
        let failures: Vec<_> =
            results.iter().filter_map(|result| result.as_ref().err()).map(ToString::to_string).collect();
        if failures.is_empty() { Ok(closed) } else { Err(format!("{closed}\n{}", failures.join("\n"))) }
    }
}
