//! Waits for something that another process holds. A long wait says what it is for, and can be cancelled.
//!
//! The settings belong to the process, as the signals and the terminal behind them do.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio_util::sync::{CancellationToken, DropGuard};

use super::locked;

/// A shorter wait is ordinary. It is not announced, and not cancelled either, so that a cancelled call can
/// still be recorded.
const ANNOUNCE_AFTER: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

static REPORT: OnceLock<fn(&str)> = OnceLock::new();
static CANCEL: Mutex<Vec<CancellationToken>> = Mutex::new(Vec::new());

/// Sets where long waits are announced.
pub fn report_with(report: fn(&str)) {
    REPORT.get_or_init(|| report);
}

/// Tells the user what a long delay is for.
pub fn announce(text: &str) {
    REPORT.get().inspect(|report| report(text));
}

/// Until it is dropped, its token ends every long wait.
pub struct CancelScope {
    token: CancellationToken,
    _timer: Option<DropGuard>,
}

/// With a `timeout`, the token is also cancelled after that time, even while the caller's thread is waiting.
pub fn cancel_with(token: &CancellationToken, timeout: Option<Duration>) -> CancelScope {
    locked(&CANCEL).push(token.clone());
    let timer = timeout.map(|timeout| {
        let (token, dropped) = (token.clone(), CancellationToken::new());
        tokio::spawn(dropped.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(timeout).await;
            token.cancel();
        }));
        dropped.drop_guard()
    });
    CancelScope { token: token.clone(), _timer: timer }
}

impl Drop for CancelScope {
    fn drop(&mut self) {
        locked(&CANCEL).retain(|token| *token != self.token);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cancelled while waiting for {0}")]
pub struct Cancelled(String);

/// One wait, made of short pauses.
pub struct Wait<'a> {
    /// Completes "waiting for".
    what: &'a str,
    started: Instant,
    is_announced: bool,
}

impl<'a> Wait<'a> {
    pub fn new(what: &'a str) -> Self {
        Self { what, started: Instant::now(), is_announced: false }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// How long to pause before the next try.
    pub fn next_pause(&mut self) -> Result<Duration, Cancelled> {
        let elapsed = self.elapsed();
        if elapsed > ANNOUNCE_AFTER {
            if !std::mem::replace(&mut self.is_announced, true) {
                announce(&format!("waiting for {}", self.what));
            }
            if locked(&CANCEL).iter().any(CancellationToken::is_cancelled) {
                return Err(Cancelled(self.what.into()));
            }
        }
        Ok((elapsed / 4).clamp(Duration::from_micros(200), LONGEST_PAUSE))
    }

    pub fn pause(&mut self) -> Result<(), Cancelled> {
        self.next_pause().map(std::thread::sleep)
    }
}

/// Takes a lock on a file. `attempt` is [`File::try_lock`] or [`File::try_lock_shared`].
pub fn lock(file: &File, attempt: fn(&File) -> Result<(), TryLockError>, what: &str) -> io::Result<()> {
    let mut wait = Wait::new(what);
    loop {
        match attempt(file) {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => wait.pause().map_err(io::Error::other)?,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}
