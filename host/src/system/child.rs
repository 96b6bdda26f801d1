//! Starts child processes: the user's package managers, and this same executable. That has two jobs: compiling an
//! untrusted component, and supervising shell commands (the keeper of the `command` module).

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

const MARK: &str = "--cofferdam-child";
/// How many lines of a failed program's messages are shown.
const SHOWN_LINES: usize = 8;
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

/// Where the `PATH` has a program.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let folders: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH")?).filter(|folder| folder.is_absolute()).collect();
    folders.into_iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Runs a program with no input. The error names it, with the start of its messages.
pub fn run_to_end(command: &mut Command) -> Result<(), String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => format!("`{program}` is not installed"),
        _ => format!("`{program}` cannot be run: {cause}"),
    })?;
    if output.status.success() {
        return Ok(());
    }
    let messages = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = messages.lines().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES).collect();
    Err(format!("`{program}` failed:\n{}", lines.join("\n")))
}
