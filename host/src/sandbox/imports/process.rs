//! `process`: the commands that a call claimed, and those that its plugin left in the background.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::Result;

use super::bindings::cofferdam::plugin::process::{Finished, Host, Status, Update};
use super::types::Spool;
use crate::access::{Command, Grant};
use crate::command::Background;
use crate::sandbox::{CommandServices, State};
use crate::spool::{self, Original};

/// A command ends this long before the call must, so that its output so far can still be returned.
pub(super) const DEADLINE_MARGIN: Duration = Duration::from_millis(200);
/// How long `start` waits for a command to fail or to listen.
const START_WAIT: Duration = Duration::from_secs(1);

impl Host for State {
    async fn run(&mut self, line: String, timeout_seconds: Option<u32>) -> Result<Result<Finished, String>> {
        Ok(match self.run_command(&line, timeout_seconds).await {
            Ok((output, exit_code)) => Ok(Finished { output: self.table.push(Spool(output))?, exit_code }),
            Err(message) => Err(message),
        })
    }

    async fn start(&mut self, line: String) -> Result<Result<Update, String>> {
        let started = self.start_command(&line).await;
        self.update(started)
    }

    async fn check(
        &mut self,
        id: u32,
        wait_seconds: u32,
        input: Option<String>,
        stop: bool,
    ) -> Result<Result<Update, String>> {
        let checked = self.check_command(id, Duration::from_secs(wait_seconds.into()), input, stop).await;
        self.update(checked)
    }

    fn started(&mut self) -> Result<Result<Vec<Status>, String>> {
        Ok(self.own_commands().map(|(_, commands)| commands.iter().map(|command| status(command)).collect()))
    }
}

/// A command's output, with the host's notes after it.
struct CommandOutput<'a> {
    services: &'a dyn CommandServices,
    /// Made at the first output, so that it knows the secrets that were found as the command started.
    spool: Option<spool::Spool>,
    is_line_open: bool,
}

impl<'a> CommandOutput<'a> {
    fn new(services: &'a dyn CommandServices) -> Self {
        Self { services, spool: None, is_line_open: false }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.is_line_open = bytes.last().map_or(self.is_line_open, |last| *last != b'\n');
        self.spool.get_or_insert_with(|| self.services.spool()).push(bytes);
    }

    fn finish(mut self, notes: impl IntoIterator<Item = String>) -> Original {
        for note in notes {
            let start = if self.is_line_open { "\n" } else { "" };
            self.push(format!("{start}[cofferdam: {note}]\n").as_bytes());
        }
        self.spool.unwrap_or_else(|| self.services.spool()).finish()
    }
}

impl State {
    fn claimed(&self, line: &str) -> Result<(Arc<dyn CommandServices>, Command), String> {
        let services = self.services(|capability| capability.command(line).map(drop))?.commands();
        let claimed = self.call.capability.command(line).map_err(|refusal| refusal.to_string())?;
        self.call.audit.touch("run", line);
        Ok((services, claimed.clone()))
    }

    #[allow(clippy::type_complexity)]
    fn own_commands(&self) -> Result<(Arc<dyn CommandServices>, Vec<Arc<Background>>), String> {
        let services = self
            .services(|capability| capability.require(&Grant::Process, "use a background command"))?
            .commands();
        let commands = services.session()?.in_background(services.plugin());
        Ok((services, commands))
    }

    /// Completes when the call is cancelled, or just before its deadline.
    fn call_ends(&self) -> impl Future<Output = ()> + use<> {
        let (left, cancel) = (self.time_left(), self.stop.cancel.clone());
        async move { drop(tokio::time::timeout(left, cancel.cancelled()).await) }
    }

    fn time_left(&self) -> Duration {
        self.stop.deadline.saturating_duration_since(Instant::now() + DEADLINE_MARGIN)
    }

    async fn run_command(
        &mut self,
        line: &str,
        timeout_seconds: Option<u32>,
    ) -> Result<(Original, Option<i32>), String> {
        self.files.publish_closed();
        let (services, command) = self.claimed(line)?;
        let left = self.time_left();
        let asked =
            timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())).filter(|asked| *asked < left);
        let (call_ends, running) = (self.call_ends(), self.command_running.clone());
        let _running = running.lock().await;
        let mut collected = CommandOutput::new(&*services);
        let ended = services
            .session()?
            .run(&command, services.gate(), asked.unwrap_or(left), call_ends, &mut |bytes| {
                collected.push(bytes)
            })
            .await;
        let ended = ended.map_err(|error| error.to_string())?;

        let exit_code = ended.exit_code;
        let timed_out = exit_code.is_none().then(|| match asked {
            Some(asked) => format!(
                "timed out after {asked:?}; the command and its children were ended. Raise `timeout_s`, or use `background` for a server"
            ),
            None => format!("timed out at the limit of {:?} (`limits.command_time_s` in config.toml)", self.call.time()),
        });
        let notes = services.conclude(&command, ended).await;
        Ok((collected.finish(timed_out.into_iter().chain(notes)), exit_code))
    }

    async fn start_command(&mut self, line: &str) -> Result<(Status, Original), String> {
        self.files.publish_closed();
        let (services, command) = self.claimed(line)?;
        let started =
            services.session()?.start_background(services.plugin(), &command, services.gate()).await;
        let started = started.map_err(|error| error.to_string())?;
        tokio::select! {
            () = started.wait(START_WAIT, true) => {}
            () = self.call_ends() => {}
        }
        Ok(status_and_output(&*services, &started))
    }

    async fn check_command(
        &mut self,
        id: u32,
        wait: Duration,
        input: Option<String>,
        stop: bool,
    ) -> Result<(Status, Original), String> {
        let (services, commands) = self.own_commands()?;
        let command = commands.iter().find(|command| command.id == id).ok_or_else(|| {
            format!("there is no background command {id}; they end with the session, and `process` with no `id` lists them")
        })?;
        if let Some(input) = input {
            if !input.is_empty() {
                self.call
                    .capability
                    .check_no_marker("send that input", &input)
                    .map_err(|refusal| refusal.to_string())?;
                services.approve_input(&command.command, &input).await?;
            }
            command.send(input.as_bytes()).await.map_err(|error| error.to_string())?;
        }
        tokio::select! {
            () = command.wait(wait, false) => {}
            () = self.call_ends() => {}
        }
        if stop {
            command.stop().await;
        }
        Ok(status_and_output(&*services, command))
    }

    fn update(&mut self, result: Result<(Status, Original), String>) -> Result<Result<Update, String>> {
        Ok(match result {
            Ok((status, output)) => Ok(Update { status, output: self.table.push(Spool(output))? }),
            Err(message) => Err(message),
        })
    }
}

fn status(command: &Background) -> Status {
    let now = command.status();
    let mut summary = match (now.is_running, now.exit_code) {
        (true, _) => "is running".into(),
        (false, Some(code)) => format!("exited with {code}"),
        (false, None) => String::from("was stopped"),
    };
    for (inside, outside) in now.ports {
        summary += &match outside {
            Some(outside) => format!("; its port {inside} is 127.0.0.1:{outside} for the user"),
            None => format!("; its port {inside} could not be opened for the user"),
        };
    }
    Status {
        id: command.id,
        line: command.command.line.clone(),
        running: now.is_running,
        exit_code: now.exit_code,
        summary,
    }
}

/// The status is read before the output, so that a command that is said to have ended has no output left.
fn status_and_output(services: &dyn CommandServices, command: &Background) -> (Status, Original) {
    let (status, mut collected) = (status(command), CommandOutput::new(services));
    let (output, mut notes) = command.take_output();
    collected.push(&output);
    notes.push(format!("background command {} {}", status.id, status.summary));
    (status, collected.finish(notes))
}
