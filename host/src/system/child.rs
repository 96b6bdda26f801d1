//! Starts this same executable as a child process. There are two such jobs: compiling an untrusted component,
//! and supervising shell commands (the keeper of the `command` module).

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

const MARK: &str = "--cofferdam-child";
static READY: AtomicBool = AtomicBool::new(false);

/// If this process was started by [`command`], returns its job's name. Otherwise returns `None`,
/// and from then on [`command`] may be used.
pub fn job() -> Option<OsString> {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == MARK) {
        return Some(args.next().unwrap_or_default());
    }
    READY.store(true, Ordering::Relaxed);
    None
}

/// A command that runs this program as the child `job`.
pub fn command(job: &str) -> io::Result<Command> {
    if !READY.load(Ordering::Relaxed) {
        return Err(io::Error::other("this program must call `cofferdam::init()` first in `main`"));
    }
    // The link in /proc still works after an upgrade has replaced the program's file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.args([MARK, job]);
    Ok(command)
}
