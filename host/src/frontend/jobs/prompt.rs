//! Runs a job's prompt in a new session. If a file ends up over its line limit, the model is asked to shorten
//! it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::Job;
use super::cap::Cap;
use crate::access::Mode;
use crate::conversation::{Conversation, Event, SessionChoice, TurnLimits};
use crate::dispatch::{Approvals, Consent};
use crate::memory::{Closing, Failure, close};
use crate::model::Model;
use crate::store::{CallRecord, JobRun, Kind, Status};

const ANSWER_BYTES: usize = 2000;
const REFUSAL_BYTES: usize = 300;

/// Gives the start of the model's answer, then a line for each MCP server that did not start.
/// `run` is stored under `key` after each attempt.
pub async fn run(
    job: &Job,
    key: i64,
    run: &mut JobRun,
    cancel: &CancellationToken,
) -> Result<String, String> {
    let servers = cancel.run_until_cancelled(job.host.mcp_client().connect()).await.ok_or("cancelled")?;
    let result = converse(job, key, run, cancel).await;
    run.cost = run.session.as_ref().and_then(|session| job.cost_since(session, 0));
    let host = job.host.clone();
    crate::system::blocking(move || host.end_commands()).await;
    let problems: String = servers.problems().iter().flat_map(|problem| ["\n", problem.as_str()]).collect();
    servers.close().await;
    result.map(|answer| format!("{answer}{problems}")).map_err(|cause| format!("{cause}{problems}"))
}

async fn converse(
    job: &Job,
    key: i64,
    run: &mut JobRun,
    cancel: &CancellationToken,
) -> Result<String, Failure> {
    let host = &job.host;
    let settings = host
        .config
        .model_settings()
        .ok_or("no model is set; run `cofferdam config set model PROVIDER/NAME`")?;
    let model = Model::new(settings.ask_server().await)?;
    let caps =
        job.settings.max_lines.iter().map(|(name, lines)| Cap::new(host.workspace.root(), name, *lines));
    let caps = caps.collect::<Result<Vec<_>, _>>()?;
    let title = host.secrets.redact(&format!("{} {}", job.name, run.started));
    let consent = Consent { rules: job.settings.allow.clone(), ..Consent::of(Mode::Ask) };
    let approvals = Arc::new(Approvals::new(consent, None));
    let mut conversation =
        Conversation::open(host.clone(), SessionChoice::New { kind: Kind::Job, title }, model, approvals)?;
    let session = conversation.session().clone();
    run.session = Some(session.id.clone());
    host.store()?.save_job_run(key, run)?;
    let result = attempt(job, &mut conversation, &caps, key, run, cancel).await;
    drop(conversation);
    let (answer, close_requested) = result.map_err(|cause| restore(&caps, cause.to_string()))?;
    if close_requested {
        close(
            host,
            &session,
            Closing { reason: "agent".into(), distiller: None, remember: true, model: None },
        )
        .await?;
    }
    check_refusals(&host.store()?.calls(session.key)?, answer)
}

/// A model may say "done" after it was refused. The job has failed unless a later call succeeded, and the
/// refusal leads the outcome in any case.
fn check_refusals(calls: &[CallRecord], answer: String) -> Result<String, Failure> {
    let Some(last) = calls.iter().rposition(|call| call.status == Status::Refused) else { return Ok(answer) };
    let outcome = format!(
        "`{}` was refused: {}\n{answer}",
        calls[last].tool,
        calls[last].result.one_line(REFUSAL_BYTES)
    );
    if calls[last..].iter().any(|call| call.status == Status::Ok) { Ok(outcome) } else { Err(outcome.into()) }
}

/// Gives the answer, and whether the model asked to close the session.
async fn attempt(
    job: &Job,
    conversation: &mut Conversation,
    caps: &[Cap],
    key: i64,
    run: &mut JobRun,
    cancel: &CancellationToken,
) -> Result<(String, bool), Failure> {
    let started = Instant::now();
    let mut prompt = job.settings.prompt.clone().unwrap_or_default();
    loop {
        let timeout = Duration::from_secs(job.settings.timeout_s).saturating_sub(started.elapsed());
        let limits = TurnLimits { timeout: Some(timeout), ..TurnLimits::default() };
        let end = conversation.turn(&prompt, limits, cancel.child_token(), Arc::new(|_: Event| {})).await?;
        let breaches = caps.iter().filter_map(Cap::breach).collect::<Vec<_>>().join("; ");
        let fault = end.stopped.as_ref().map_or_else(|| breaches.clone(), ToString::to_string);
        let record = if fault.is_empty() { "done" } else { fault.as_str() };
        run.attempts.push(job.host.secrets.redact(record).into_string());
        job.host.store()?.save_job_run(key, run)?;
        if fault.is_empty() {
            return Ok((end.answer.head(ANSWER_BYTES).into_string(), end.close_requested));
        }
        if end.stopped.is_some() || run.attempts.len() >= job.settings.attempts as usize {
            return Err(fault.into());
        }
        prompt = format!("{breaches}. Rewrite it to fit, keeping what matters most.");
    }
}

/// Puts back each file that is still over its cap, and adds what happened to `outcome`.
fn restore(caps: &[Cap], mut outcome: String) -> String {
    for cap in caps.iter().filter(|cap| cap.breach().is_some()) {
        outcome += "; ";
        outcome += &cap.restore().map_or_else(|cause| cause.to_string(), String::from);
    }
    outcome
}
