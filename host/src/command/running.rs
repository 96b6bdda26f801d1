//! The host's end of one command that has started.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::DropGuard;

use super::hints::Hints;
use super::job::{Job, Report};
use super::keeper_link::KeeperLink;
use super::{CommandError, channel};

/// Small, so that a slow sink cannot delay a stop.
const CHUNK: usize = 8 * 1024;
/// What a pipe holds by default, and the most that a process can enlarge it to.
const PIPE_USUAL: usize = 64 * 1024;
const PIPE_LARGEST: usize = 1024 * 1024;
/// A reaper that takes longer to end its command is stuck, and the whole sandbox is ended.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// Asks the reaper to end the command when it is dropped. If the host dies, the reaper sees the socket close.
pub struct StopGuard(UnixStream);

impl Drop for StopGuard {
    fn drop(&mut self) {
        let _ = self.0.write(b"!");
    }
}

pub struct Running {
    pub keeper: Arc<KeeperLink>,
    reaper: tokio::net::UnixStream,
    stop_guard: StopGuard,
    output: pipe::Receiver,
    /// Only a background command has an input.
    pub input: Option<pipe::Sender>,
    hints: Hints,
    _proxy: Option<DropGuard>,
}

/// What the reaper told of a command that has ended.
#[derive(Default)]
pub struct Reported {
    pub exit_code: Option<i32>,
    pub notes: Vec<String>,
    /// Each config file of git's whose copy the command changed, with the old and the new content.
    pub drafts: Vec<(std::path::PathBuf, Vec<u8>, Vec<u8>)>,
}

/// The host's ends of a job that a reaper has taken.
pub struct Started {
    pub reaper: tokio::net::UnixStream,
    pub stop_guard: StopGuard,
    pub output: pipe::Receiver,
    /// Only a background job has an input.
    pub input: Option<pipe::Sender>,
}

impl Started {
    /// Without `errors`, the job's standard error joins its output.
    pub fn new(keeper: &KeeperLink, job: &Job, errors: Option<OwnedFd>) -> io::Result<Self> {
        let ((reaper, theirs), (output, their_output)) = (UnixStream::pair()?, io::pipe()?);
        let (their_input, input): (OwnedFd, _) = if job.is_background {
            let (theirs, ours) = io::pipe()?;
            (theirs.into(), Some(ours))
        } else {
            (std::fs::File::open("/dev/null")?.into(), None)
        };
        let errors = errors.as_ref().map_or(their_output.as_fd(), OwnedFd::as_fd);
        keeper.start_reaper([theirs.as_fd(), their_output.as_fd(), errors, their_input.as_fd()])?;
        drop(theirs);
        // If the keeper could not start a reaper, its report says why.
        let _ = channel::send(&reaper, job, &[]);
        reaper.set_nonblocking(true)?;
        Ok(Self {
            stop_guard: StopGuard(reaper.try_clone()?),
            reaper: tokio::net::UnixStream::from_std(reaper)?,
            output: pipe::Receiver::from_owned_fd(output.into())?,
            input: input.map(|input| pipe::Sender::from_owned_fd(input.into())).transpose()?,
        })
    }
}

impl Running {
    pub fn start(
        keeper: Arc<KeeperLink>,
        job: &Job,
        hints: Hints,
        proxy: Option<DropGuard>,
    ) -> io::Result<Self> {
        let Started { reaper, stop_guard, output, input } = Started::new(&keeper, job, None)?;
        Ok(Self { keeper, reaper, stop_guard, output, input, hints, _proxy: proxy })
    }

    /// A second guard, for ending the command from outside the async runtime.
    pub fn stop_guard(&self) -> io::Result<StopGuard> {
        self.stop_guard.0.try_clone().map(StopGuard)
    }

    /// Passes output on until the command and all its processes are gone. `stop` ends them.
    pub async fn follow<Handled: Future<Output = ()>>(
        self,
        stop: impl Future<Output = ()>,
        sink: &mut (dyn FnMut(&[u8]) + Send),
        listening: impl Fn(Vec<SocketAddr>) -> Handled,
    ) -> Result<Reported, CommandError> {
        let Self { keeper, mut reaper, stop_guard, mut output, mut hints, _proxy, .. } = self;
        let drafts = hints.sandbox.as_ref().map(|(reach, _)| reach.view.drafts.clone()).unwrap_or_default();
        let mut reports = pin!(async {
            let mut reported = Reported::default();
            loop {
                match channel::next(&mut reaper).await.map_err(|_| CommandError::Unwatched)? {
                    Report::Note(note) => reported.notes.push(note),
                    Report::Listening(addresses) => listening(addresses).await,
                    Report::Draft(index, new) => {
                        reported.drafts.extend(
                            drafts.get(index).map(|(path, old)| (path.to_path_buf(), old.clone(), new)),
                        );
                    }
                    Report::Ended(exit_code) => return Ok(Reported { exit_code, ..reported }),
                    Report::Failed(cause) => return Err(CommandError::Reaper(cause)),
                }
            }
        });
        let mut pass_on = |bytes: &[u8]| {
            hints.read(bytes);
            sink(bytes);
        };
        let (mut stop, mut chunk, mut is_open) = (pin!(stop), vec![0; CHUNK], true);
        let ended = loop {
            let count = tokio::select! {
                biased;
                reported = &mut reports => break Some(reported),
                () = &mut stop => break None,
                count = output.read(&mut chunk), if is_open => count?,
            };
            is_open = count > 0;
            if is_open {
                pass_on(&chunk[..count]);
                // With heavy output the pipe is always ready, so yield to let the timer behind `stop` fire.
                tokio::task::yield_now().await;
            }
        };
        drop(stop_guard);
        let limit = if ended.is_some() { PIPE_LARGEST } else { PIPE_USUAL };
        let mut reported = match ended {
            Some(reported) => reported?,
            None => match tokio::time::timeout(STOP_TIMEOUT, reports).await {
                Ok(reported) => reported?,
                Err(_) => {
                    crate::system::blocking(move || keeper.end()).await;
                    return Err(CommandError::Unwatched);
                }
            },
        };
        drain(&output, &mut chunk, limit, &mut pass_on);
        reported.notes.extend(hints.notes(reported.exit_code != Some(0)));
        Ok(reported)
    }
}

/// Reads what is left in the non-blocking pipe. It does not wait for end of file, because the command may
/// have passed the pipe to a process that the reaper does not control.
fn drain(output: &pipe::Receiver, chunk: &mut [u8], mut limit: usize, sink: &mut dyn FnMut(&[u8])) {
    while limit > 0
        && let Ok(count @ 1..) = rustix::io::read(output, &mut *chunk)
    {
        sink(&chunk[..count]);
        limit = limit.saturating_sub(count);
    }
}
