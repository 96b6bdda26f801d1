//! The reaper: the process between the keeper and one command's shell. It starts the command confined, watches
//! it, and kills the processes that it leaves behind.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, kill_process_group};

use super::descendants::Descendants;
use super::job::{Job, Report};
use super::keeper::Shared;
#[cfg(target_os = "linux")]
use super::linux::{Confinement, OwnListeners};
#[cfg(target_os = "macos")]
use super::seatbelt::{Confinement, OwnListeners};
use super::{autorun, channel};

/// How often a running command's guarded files and listening ports are looked at.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How long a process that was signalled just before the shell ended gets to exit by itself.
const EXIT_GRACE: Duration = Duration::from_millis(50);
/// How long a background command gets to end after `SIGTERM`.
const SIGTERM_GRACE: Duration = Duration::from_secs(1);
const KILLED: i32 = 128 + libc::SIGKILL;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("cannot confine it: {0} (see `cofferdam doctor`)")]
    Confine(io::Error),
    #[error("cannot start the shell: {0} (see `cofferdam doctor`)")]
    Shell(io::Error),
    #[error("cannot follow its processes: {0}")]
    Follow(#[from] io::Error),
}

enum End {
    Exited(i32),
    /// The host asked.
    Stopped,
    HostGone,
    /// The reaper ends the command, for this reason.
    Unsafe(String),
}

struct Reaper<'a> {
    host: &'a UnixStream,
    job: &'a Job,
    descendants: Descendants,
    confinement: Option<Confinement>,
    shell: Pid,
}

/// The reaper's `main`, with its socket, the command's output, its errors and its input.
pub fn reap(shared: &Shared, [host, streams @ ..]: [OwnedFd; 4]) -> ! {
    let host = UnixStream::from(host);
    let last = supervise(shared, &host, streams);
    report(&host, last.map_or_else(|failure| Report::Failed(failure.to_string()), Report::Ended));
    process::exit(0)
}

/// Answers for a reaper that could not be started.
pub fn refuse([host, ..]: [OwnedFd; 4], cause: &io::Error) {
    let text =
        format!("cannot start a process: {cause}; stop a background command, or raise `commands.processes`");
    report(&host.into(), Report::Failed(text));
}

fn report(host: &UnixStream, report: Report) {
    // The host may be gone.
    let _ = channel::send(host, &report, &[]);
}

fn supervise(
    shared: &Shared,
    host: &UnixStream,
    [output, errors, input]: [OwnedFd; 3],
) -> Result<Option<i32>, Failure> {
    let (job, _): (Job, _) = channel::receive(host)?;
    let descendants = Descendants::adopt()?;
    let (mut shell, mut confinement) = match &job.reach {
        None => (Command::new(&*job.shell), None),
        Some(reach) => {
            let (shell, confinement) = Confinement::prepare(shared, &job, reach).map_err(Failure::Confine)?;
            (shell, Some(confinement))
        }
    };
    shell.args(["-c", "--", &job.line]).current_dir(&job.workspace).env_clear();
    shell.envs(job.variables.iter().cloned()).stdin(input).stdout(output).stderr(errors);
    let shell = spawn(shell).map_err(Failure::Shell)?;
    let begun = confinement.as_mut().map_or(Ok(()), Confinement::begin);

    let mut reaper = Reaper { host, job: &job, descendants, confinement, shell };
    let end = begun.and_then(|()| reaper.watch());
    Ok(reaper.finish(end)?)
}

/// Starts the shell in a session of its own, so that it has no terminal.
fn spawn(mut shell: Command) -> io::Result<Pid> {
    let detach = || rustix::process::setsid().map(drop).map_err(io::Error::from);
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { shell.pre_exec(detach) };
    shell.spawn().map(|child| Pid::from_child(&child))
}

impl Reaper<'_> {
    /// A command lasts as long as its shell. A background command lasts as long as any of its processes.
    fn watch(&mut self) -> io::Result<End> {
        let (mut code, mut listeners) = (None, OwnListeners::default());
        let mut next_check = Instant::now() + CHECK_INTERVAL;
        while !self.descendants.is_terminated() {
            let mut events = vec![PollFd::new(self.host, PollFlags::IN)];
            events.extend(self.confinement.as_ref().and_then(Confinement::event));
            let has_host_event = self.descendants.pause(&mut events, Some(next_check))?;
            let mounts_changed = events.len() > 2 && !events[1].revents().is_empty();
            if has_host_event {
                return Ok(if matches!({ self.host }.read(&mut [0]), Ok(1)) {
                    End::Stopped
                } else {
                    End::HostGone
                });
            }
            let is_any_left = self.descendants.collect(self.shell, &mut code);
            if let Some(code) = code.filter(|_| !(self.job.is_background && is_any_left)) {
                return Ok(End::Exited(code));
            }
            let now = Instant::now();
            if now < next_check && !mounts_changed {
                continue;
            }
            if let Err(reason) = self.check() {
                return Ok(End::Unsafe(reason));
            }
            if self.job.is_background
                && let Some(addresses) = listeners.changed()
            {
                report(self.host, Report::Listening(addresses));
            }
            // However much there is to check, it takes a small share of one core.
            next_check = now + CHECK_INTERVAL.max(now.elapsed() * 50);
        }
        Ok(End::Exited(KILLED))
    }

    fn check(&self) -> Result<(), String> {
        let mut forbidden = self.job.reach.iter().flat_map(|reach| &reach.forbidden);
        if let Some(path) = forbidden.find(|path| path.symlink_metadata().is_ok()) {
            return Err(format!("`{}` appeared, which gives git other settings", path.display()));
        }
        self.confinement.as_ref().map_or(Ok(()), Confinement::renew)
    }

    fn finish(self, end: io::Result<End>) -> io::Result<Option<i32>> {
        let note = |text: &str| report(self.host, Report::Note(text.into()));
        match &end {
            Ok(End::Exited(_)) if !self.descendants.wait_for_all(Instant::now() + EXIT_GRACE) => note(
                "The command left processes running, and they were ended. To keep a server or a watcher, \
                 call `shell` with `background`.",
            ),
            Ok(End::Stopped) if self.job.is_background => {
                let _ = kill_process_group(self.shell, Signal::TERM);
                self.descendants.wait_for_all(Instant::now() + SIGTERM_GRACE);
            }
            _ => {}
        }
        if !self.descendants.end(self.shell) {
            note("A process that the command started could not be ended; it may belong to another user.");
        }
        for (index, content) in self.confinement.iter().flat_map(Confinement::changed_drafts) {
            report(self.host, Report::Draft(index, content));
        }
        Ok(match end? {
            End::Exited(code) => Some(code),
            End::Stopped => None,
            End::HostGone => {
                if let Some(reach) = &self.job.reach {
                    autorun::set_aside_new(&reach.absent, &reach.writable);
                }
                None
            }
            End::Unsafe(reason) => {
                note(&format!("The sandbox ended this command, because {reason}."));
                Some(KILLED)
            }
        })
    }
}
