//! Child processes that are this same program: the compiler for strangers' components, and the
//! subreaper for commands.

use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

const MARK: &str = "--cofferdam-child";
static READY: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, before any thread starts.
///
/// The host runs the current program again to compile a stranger's component and to supervise a
/// command. In such a child this function does that job and exits; otherwise it returns at once.
pub fn init() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == MARK) {
        match args.next() {
            Some(job) if job == "reap" => crate::sandbox::command::reap(args.collect()),
            _ => crate::sandbox::compile_child(args.collect()),
        }
    }
    READY.store(true, Ordering::Relaxed);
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
