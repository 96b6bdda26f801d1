//! Shapes output that does not come from a tool: the user's own command (`exec`) or a stream (`compress`).

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio_util::sync::CancellationToken;

use super::{Context, Outcome, Outputs};
use crate::output::{CommandRun, ShapingRequest};
use crate::secrets::Redacted;
use crate::spool::{Original, Spool};
use crate::store::{Status, StoreError, Survive};
use crate::system::{self, FileError, blocking, time};
use crate::transcript::{Arguments, ToolCall};

const CHUNK_BYTES: usize = 64 << 10;
/// How often a silent command is checked for having ended or been cancelled.
pub const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// The most of a `show` that is recorded. An agent's shell tool passes on less than this, so any more must
/// have gone to a file or a pipe.
const MAX_RECORDED_BYTES: usize = 256 << 10;
/// The most that a pipe can hold.
const PIPE_BYTES: usize = 1 << 20;

impl Outputs {
    /// Runs the user's own command unconfined. Gives its shaped output and its exit code.
    pub async fn exec(
        &self,
        context: &Context,
        argv: &[OsString],
        folder: &Path,
    ) -> Result<(Outcome, i32), FileError> {
        let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let line = match &words[..] {
            [shell, flag, line] if is_shell(shell) && flag == "-c" => line.to_string(),
            words => {
                // Redact before quoting, because quoting can split a secret.
                let words: Vec<_> = words.iter().map(|word| self.secrets.redact(word)).collect();
                shlex::try_join(words.iter().map(Redacted::as_str)).unwrap_or_default()
            }
        };
        let program = argv.first().cloned().unwrap_or_default();
        let mut command = Command::new(&program);
        command.args(argv.iter().skip(1)).current_dir(folder);
        let (spool, cancel, started) = (self.spool(false), context.cancel.clone(), Instant::now());
        let (original, status) = blocking(move || capture(command, spool, &cancel))
            .await
            .map_err(system::file_error("run", Path::new(&program)))?;
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        let run = CommandRun { tool: Redacted::fixed("exec"), line: Some(line), exit_code: Some(code) };
        Ok((Outcome { started, ..self.shape_and_record(context, original, run, None).await }, code))
    }

    /// Shapes a stream as if it were the output of `run`.
    pub async fn shape_stream(
        &self,
        context: &Context,
        input: impl Read + Send + 'static,
        run: CommandRun,
        transformer: Option<String>,
    ) -> Result<Outcome, FileError> {
        let spool = self.spool(false);
        let read = move || spool.read_all(input);
        let original = blocking(read).await.map_err(system::file_error("read", Path::new("the input")))?;
        Ok(self.shape_and_record(context, original, run, transformer).await)
    }

    /// Records that `show` read back part of a stored output, which the ledger subtracts from the tokens
    /// saved. Errors are ignored, because `show` must work even where the store cannot be written.
    pub fn record_reading(&self, handle: &str, shown: &[u8]) {
        let context = Context::new(None);
        let (Ok(store), Ok(session)) = (self.store.get(), self.session_key(&context)) else { return };
        let redactor = self.secrets.redactor();
        let mut record =
            context.begin(&ToolCall::new("show", Arguments::parse("{}", &redactor)), &redactor).record;
        record.session = session;
        record.status = Status::Ok;
        record.retrieved = Some(handle.trim().to_lowercase());
        record.result =
            redactor.redact(&String::from_utf8_lossy(&shown[..shown.len().min(MAX_RECORDED_BYTES)]));
        let _ = store.record_call(&mut record, Survive::Kill);
    }

    /// The context's session, or else the workspace's main one.
    fn session_key(&self, context: &Context) -> Result<i64, StoreError> {
        match &context.session {
            Some(session) => Ok(session.key),
            None => Ok(self.store.get()?.main_session(self.workspace.key())?.key),
        }
    }

    async fn shape_and_record(
        &self,
        context: &Context,
        original: Original,
        run: CommandRun,
        transformer: Option<String>,
    ) -> Outcome {
        let redactor = self.secrets.redactor();
        // The request cannot be cancelled: what an interrupted command printed is still worth shaping.
        let request = ShapingRequest {
            max_bytes: context.max_bytes,
            transformer,
            ..ShapingRequest::of_command(run, context.reader, &redactor)
        };
        let origin = &request.origin;
        let arguments = Arguments::from_value(serde_json::json!({ "command": origin.command }), &redactor);
        let mut outcome = context.begin(&ToolCall::new(origin.tool.as_str(), arguments), &redactor);
        outcome.record.status = if origin.exit_code.unwrap_or(0) == 0 { Status::Ok } else { Status::Failed };
        self.shape_into(&mut outcome, original, &request).await;
        outcome.ended = Instant::now();
        outcome.record.ended = Some(time::now());
        // Shaping goes on where the store cannot be written, as inside another agent's sandbox.
        if let Ok(session) = self.session_key(context) {
            outcome.record.session = session;
            self.record(&mut outcome, Survive::Kill).await;
            self.upkeep.tidy_if_due().await;
        }
        outcome
    }
}

/// Whether `PROGRAM -c LINE` runs the line as a shell does.
fn is_shell(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| ["sh", "ash", "bash", "dash", "ksh", "zsh"].contains(&name))
}

/// Reads a command's stdout and stderr until the command exits. It does not wait for end of file, because a
/// daemon that the command started may keep the pipe open.
fn capture(
    mut command: Command,
    mut spool: Spool,
    cancel: &CancellationToken,
) -> io::Result<(Original, ExitStatus)> {
    let (mut output, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let mut chunk = vec![0; CHUNK_BYTES];
    let (mut bytes_after_exit, mut asked_to_stop) = (None, false);
    while bytes_after_exit.is_none_or(|bytes| bytes < PIPE_BYTES) {
        if child.try_wait()?.is_some() {
            bytes_after_exit.get_or_insert(0);
        } else if cancel.is_cancelled() && !std::mem::replace(&mut asked_to_stop, true) {
            rustix::process::kill_process(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::TERM,
            )?;
        }
        match poll(&mut [PollFd::new(&output, PollFlags::IN)], Some(&POLL_INTERVAL)) {
            Ok(0) if bytes_after_exit.is_some() => break,
            Ok(0) | Err(rustix::io::Errno::INTR) => continue,
            ready => drop(ready?),
        }
        let count = output.read(&mut chunk)?;
        match (count, bytes_after_exit) {
            (0, Some(_)) => break,
            // The command closed its output but still runs. Keep looping, so that it can be cancelled.
            (0, None) => std::thread::sleep(Duration::from_micros(200)),
            _ => {}
        }
        spool.push(&chunk[..count]);
        bytes_after_exit = bytes_after_exit.map(|bytes| bytes + count);
    }
    Ok((spool.finish(), child.wait()?))
}
