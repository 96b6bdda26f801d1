//! Runs each job at its times, and follows changes to the config.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Job, JobError, Report, open_host};
use crate::host::Host;
use crate::system::time::now;

/// How often the config and the clock are read. A timer stands still while the machine sleeps.
const TICK: Duration = Duration::from_millis(500);
/// A job is checked at least this often, as its folder may come back, and the clock may be set.
const RECHECK: Duration = Duration::from_secs(30);

pub enum ServeEvent {
    Ran(Report),
    /// The config has changed, and has this many jobs.
    Reloaded(usize),
    /// The config has changed and cannot be used, so the jobs stay as they were.
    BadConfig(crate::host::Error),
}

#[derive(Default)]
struct State {
    is_running: bool,
    /// When it was last checked, and its next time.
    checked: Option<(Instant, Option<i64>)>,
    /// Why it last could not start. The same fault is reported only once.
    fault: Option<String>,
}

/// Runs the jobs until cancelled. A config change does not affect a run that has started.
pub async fn serve(mut host: Arc<Host>, cancel: &CancellationToken, observer: impl Fn(ServeEvent)) {
    let files = [host.home.config_file(), host.project.config_path()];
    let read_files = || files.each_ref().map(|file| std::fs::read(file).ok());
    let (mut seen, mut states, mut running) =
        (read_files(), HashMap::<String, State>::new(), FuturesUnordered::new());
    while !cancel.is_cancelled() || !running.is_empty() {
        if std::mem::replace(&mut seen, read_files()) != seen {
            match open_host(&host, host.workspace.root().into()) {
                Ok(fresh) => {
                    host = fresh;
                    states.values_mut().for_each(|state| state.checked = None);
                    observer(ServeEvent::Reloaded(host.config.jobs.len()));
                }
                Err(cause) => observer(ServeEvent::BadConfig(cause)),
            }
        }
        for name in host.config.jobs.keys().filter(|_| !cancel.is_cancelled()) {
            let state = states.entry(name.clone()).or_default();
            let is_due = |(at, next): (Instant, Option<i64>)| {
                at.elapsed() >= RECHECK || at.elapsed() >= TICK && next.is_some_and(|next| next <= now())
            };
            if !state.is_running && state.checked.is_none_or(is_due) {
                state.is_running = true;
                let (host, name) = (host.clone(), name.clone());
                running.push(async move { (run_if_due(&host, &name, cancel).await, name, host) });
            }
        }
        let (result, name, used) = tokio::select! {
            Some(ended) = running.next() => ended,
            () = tokio::time::sleep(TICK) => continue,
        };
        let (state, fault) =
            (states.entry(name.clone()).or_default(), result.as_ref().err().map(JobError::cause));
        let next = result.as_ref().ok().and_then(|(_, next)| *next);
        let is_new_fault = state.fault != fault;
        *state = State {
            is_running: false,
            checked: Arc::ptr_eq(&used, &host).then(|| (Instant::now(), next)),
            fault,
        };
        let report = result.map_or_else(
            |error| is_new_fault.then(|| Report::not_started(&name, &error)),
            |(report, _)| report,
        );
        if let Some(report) = report {
            observer(ServeEvent::Ran(report));
        }
    }
}

/// Also gives the job's next time.
async fn run_if_due(
    host: &Arc<Host>,
    name: &str,
    cancel: &CancellationToken,
) -> Result<(Option<Report>, Option<i64>), JobError> {
    let job = Job::open(host, name)?;
    Ok((job.run(false, cancel).await?, job.progress()?.1))
}
