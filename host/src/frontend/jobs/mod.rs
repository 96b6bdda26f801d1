//! Runs the jobs of the config on their cron schedules.

mod cap;
mod prompt;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::config;
use crate::host::{Host, Options};
use crate::memory::{Closing, Idle, close_idle};
use crate::store::{JobRun, Kind, StoreError};
use crate::system::FileError;
use crate::system::expand_home;
use crate::system::time::{now, rfc3339};

const MINUTE_MS: i64 = 60_000;
/// A timer stands still while the machine sleeps, so the clock is read again this often.
const MAX_WAIT_MS: i64 = 30_000;
const MIN_WAIT_MS: i64 = 200;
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
pub struct Job {
    name: String,
    cron: Cron,
    settings: config::Job,
    host: Arc<Host>,
}

/// A job's schedule and its latest run.
#[derive(Debug, Serialize)]
pub struct Listing {
    pub name: String,
    pub cron: String,
    pub workspace: String,
    /// In the past when the job is due.
    pub next: Option<String>,
    pub last: Option<JobRun>,
}

/// What came of starting a job.
#[derive(Debug, Serialize)]
pub struct Report {
    pub name: String,
    #[serde(flatten)]
    pub run: JobRun,
}

impl Report {
    pub fn failed(&self) -> bool {
        self.run.ok == Some(false)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "job {}{}: {}", self.name, if self.failed() { " failed" } else { "" }, self.run.outcome)
    }
}

/// The named jobs, or all of them.
pub fn load(host: &Arc<Host>, names: &[String]) -> Result<Vec<Job>, JobError> {
    let jobs = &host.config.jobs;
    if let Some(name) = names.iter().find(|name| !jobs.contains_key(*name)) {
        let cause = "config.toml has no such job; `cofferdam jobs list` shows them".into();
        return Err(JobError::Invalid { name: name.clone(), cause });
    }
    let chosen = jobs.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    chosen
        .map(|(name, settings)| {
            Job::new(host, name, settings).map_err(|cause| JobError::Invalid { name: name.clone(), cause })
        })
        .collect()
}

impl Job {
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
            Some(folder) => {
                let mut options = Options::new(host.workspace.root().join(expand_home(folder)));
                options.home = Some(host.home.root.clone());
                options.cache = Some(host.home.cache.clone());
                Host::open(options).map_err(|cause| cause.to_string())?
            }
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

    pub fn listing(&self) -> Result<Listing, JobError> {
        let (key, next) = self.progress()?;
        Ok(Listing {
            name: self.name.clone(),
            cron: self.settings.cron.clone(),
            workspace: self.host.workspace.key().into(),
            next: next.map(rfc3339),
            last: self.host.store()?.latest_job_run(key)?,
        })
    }

    /// Runs the job if it is due, or if `forced`. After downtime, it runs once to catch up. Runs of one
    /// job never overlap.
    pub async fn run(&self, forced: bool, cancel: &CancellationToken) -> Result<Option<Report>, JobError> {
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
                .run_until_cancelled(self.close_idle_chats(days))
                .await
                .unwrap_or_else(|| Err("cancelled".into())),
            _ => prompt::run(self, key, &mut run, cancel).await,
        };
        run.ok = Some(result.is_ok());
        run.outcome = self.host.secrets.redact(&result.unwrap_or_else(|cause| cause)).into_string();
        store.save_job_run(key, &run)?;
        Ok(Some(report(run)))
    }

    /// Runs the job at each of its times until cancelled.
    pub async fn serve(&self, cancel: &CancellationToken, tell: &(dyn Fn(Result<Report, JobError>) + Sync)) {
        while !cancel.is_cancelled() {
            let ran = self.run(false, cancel).await;
            let next = if ran.is_ok() { self.progress().ok().and_then(|(_, next)| next) } else { None };
            if let Some(news) = ran.transpose() {
                tell(news);
            }
            let wait = next.map_or(MAX_WAIT_MS, |next| (next - now()).clamp(MIN_WAIT_MS, MAX_WAIT_MS));
            cancel.run_until_cancelled(tokio::time::sleep(Duration::from_millis(wait.unsigned_abs()))).await;
        }
    }

    async fn close_idle_chats(&self, days: f64) -> Result<String, String> {
        let options = Closing { reason: "idle".into(), distiller: None, remember: true, model: None };
        let idle = Idle { kind: Kind::Chat, days, since: None, limit: None };
        let results = close_idle(&self.host, idle, &options).await.map_err(|cause| cause.to_string())?;
        let closed = format!("idle chats closed: {}", results.len());
        let failures: Vec<_> =
            results.iter().filter_map(|result| result.as_ref().err()).map(ToString::to_string).collect();
        if failures.is_empty() { Ok(closed) } else { Err(format!("{closed}\n{}", failures.join("\n"))) }
    }
}
