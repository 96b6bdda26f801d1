//! Runs a shell command confined by the operating system, and ends every process that it starts.
//!
//! The host starts a supervisor process, the *reaper* (this same executable), and the reaper starts the
//! shell. The reaper's stdin is the *lifeline*, a pipe that the host never writes to. When the pipe closes,
//! even because the host was killed, the reaper kills all of the command's processes. The reaper's stdout
//! carries the command's output, and its stderr carries the reaper's own reports.

mod caches;
mod credentials;
mod descendants;
mod environment;
mod git;
mod hints;
mod job;
#[cfg(target_os = "linux")]
mod linux;
mod reach;
mod reaper;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod support;
mod watch;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout};

use crate::access::Command;
pub use credentials::credential_paths;
pub use git::{linked_worktree, read_start};
use hints::Hints;
use job::Job;
pub use reaper::reap;
pub use support::support;
use watch::Watch;

/// Linux refuses a longer argument.
const MAX_LINE: usize = 128 * 1024 - 1;
/// Small, so that a slow sink cannot delay a stop.
const CHUNK: usize = 8 * 1024;
/// What a pipe holds by default, and the most that a process can enlarge it to.
const PIPE_USUAL: usize = 64 * 1024;
const PIPE_LARGEST: usize = 1024 * 1024;

/// What commands may reach beyond the defaults. Relative paths start at the workspace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Policy {
    /// Where commands start, and what they may change.
    pub workspace: PathBuf,
    /// More paths that commands may change.
    pub writable: Vec<PathBuf>,
    /// More paths that commands may neither read nor change. These win over `writable`.
    pub unreadable: Vec<PathBuf>,
    /// Names of more variables to pass on.
    pub env: Vec<String>,
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ended {
    /// `None` when the command was stopped; 128 plus the number when a signal ended it.
    pub exit_code: Option<i32>,
    /// Hints and warnings in the host's own words, to show after the output.
    pub notes: Vec<String>,
}

/// Why a command could not be run to its end.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The line cannot be an argument of the shell.
    #[error(
        "the command holds a NUL byte or is longer than {MAX_LINE} bytes: \
         write it to a script and run that"
    )]
    BadLine,
    /// Starting the reaper, or reading from it, failed.
    #[error("cannot run the command: {0} (see `cofferdam doctor`)")]
    Io(#[from] io::Error),
    /// The reaper could not confine, start or follow the shell.
    #[error("cannot run the command: {0}")]
    Reaper(String),
    /// Something killed the reaper.
    #[error(
        "the process that watched the command was killed ({0}): \
         check whether the command is still running"
    )]
    Unwatched(ExitStatus),
}

/// Runs `command` until it exits or `stop` completes, and gives its stdout and stderr to `sink`.
///
/// Returns once its descendants are gone. Dropping the future ends them too, without waiting.
pub async fn run(
    policy: &Policy,
    command: &Command,
    stop: impl Future<Output = ()> + Send,
    sink: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<Ended, CommandError> {
    if command.line.len() > MAX_LINE || command.line.contains('\0') {
        return Err(CommandError::BadLine);
    }
    let job = Job::new(policy, command);
    let mut hints = Hints::default();
    // Read-only commands run beside other calls, and cannot be the cause of a change.
    let harmless = job.read_only && !job.unconfined && support().enforces_read_only();
    let watch = (!harmless).then(|| Watch::start(&policy.workspace));

    let mut reaper = start(&job)?;
    let exit_code = follow(&mut reaper, stop, &mut |bytes: &[u8]| {
        hints.read(bytes);
        sink(bytes);
    })
    .await?;

    let mut notes = reports(&mut reaper).await?;
    if exit_code.is_some_and(|code| code != 0) && !job.unconfined && support().confines() {
        notes.extend(hints.notes(&job));
    }
    notes.extend(watch.iter().flat_map(Watch::warnings));
    Ok(Ended { exit_code, notes })
}

fn start(job: &Job) -> io::Result<Child> {
    let mut reaper = crate::system::child::command("reap")?;
    reaper
        .args(job.to_args())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // A signal for the host's group, such as Ctrl-C, must leave the reaper to clean up.
        .process_group(0);
    tokio::process::Command::from(reaper).spawn()
}

/// Passes output on until the reaper exits. Gives the exit code, or `None` after `stop`.
async fn follow(
    reaper: &mut Child,
    stop: impl Future<Output = ()> + Send,
    sink: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<Option<i32>, CommandError> {
    let lifeline = reaper.stdin.take();
    let mut output = reaper.stdout.take().expect("stdout is piped");
    let mut stop = pin!(stop);
    let mut chunk = vec![0; CHUNK];
    let mut open = true;
    let stopped = loop {
        let count = tokio::select! {
            biased;
            _ = reaper.wait() => break false,
            () = &mut stop => break true,
            count = output.read(&mut chunk), if open => count?,
        };
        open = count > 0;
        if open {
            sink(&chunk[..count]);
            // With heavy output the pipe is always ready, so yield to let the timer behind `stop` fire.
            tokio::task::yield_now().await;
        }
    };
    drop(lifeline);
    let status = reaper.wait().await?;
    let limit = if stopped { PIPE_USUAL } else { PIPE_LARGEST };
    drain(&output, &mut chunk, limit, sink);
    match status.code() {
        Some(code) => Ok((!stopped).then_some(code)),
        None => Err(CommandError::Unwatched(status)),
    }
}

/// Reads what is left in the non-blocking pipe. It does not wait for end of file, because the command may
/// have passed the pipe to a process that the reaper does not control.
fn drain(output: &ChildStdout, chunk: &mut [u8], mut limit: usize, sink: &mut dyn FnMut(&[u8])) {
    while limit > 0
        && let Ok(count @ 1..) = rustix::io::read(output, &mut *chunk)
    {
        sink(&chunk[..count]);
        limit = limit.saturating_sub(count);
    }
}

/// The notes of a reaper that has exited, or the failure that it reported.
async fn reports(reaper: &mut Child) -> Result<Vec<String>, CommandError> {
    let mut stderr = reaper.stderr.take().expect("stderr is piped");
    let mut bytes = Vec::new();
    stderr.read_to_end(&mut bytes).await?;
    let text = String::from_utf8_lossy(&bytes);
    if let Some((_, cause)) = text.split_once(reaper::FAILURE) {
        return Err(CommandError::Reaper(cause.trim().to_owned()));
    }
    let notes = text.lines().filter_map(|line| line.strip_prefix(reaper::NOTE));
    Ok(notes.map(str::to_owned).collect())
}
