//! The reaper: the process between the host and the shell. It starts the command confined, then kills the
//! processes that the command leaves behind and removes its temporary folder.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, process};

use rustix::process::Pid;

use super::descendants::Descendants;
use super::environment;
use super::job::Job;
#[cfg(target_os = "linux")]
use super::linux::confined;
use super::reach::Reach;
#[cfg(target_os = "macos")]
use super::seatbelt::confined;

/// Starts a line of stderr that the host shows as a note.
pub const NOTE: &str = "note: ";
/// Starts the reason why the command could not be run.
pub const FAILURE: &str = "failure: ";

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the reaper's arguments are not valid: restart cofferdam if it was just upgraded")]
    Arguments,
    #[error("cannot make a temporary folder: {0} (check TMPDIR)")]
    Temp(io::Error),
    #[error("cannot open the workspace: {0}")]
    Workspace(io::Error),
    #[error("the workspace lies in a folder that commands may not read: move it, or change config.toml")]
    UnreadableWorkspace,
    #[error("cannot confine it: {0} (see `cofferdam doctor`)")]
    Confine(io::Error),
    #[error("cannot start the shell: {0} (see `cofferdam doctor`)")]
    Shell(io::Error),
    #[error("cannot follow its processes: {0}")]
    Follow(io::Error),
}

/// The reaper's `main`; exits with the command's code. Call it before any thread starts.
pub fn reap(args: Vec<OsString>) -> ! {
    let code = in_temp_folder(args).unwrap_or_else(|failure| {
        report(FAILURE, &failure.to_string());
        1
    });
    process::exit(code)
}

fn report(kind: &str, text: &str) {
    // The host may be gone, and `eprintln!` would panic.
    let _ = writeln!(io::stderr(), "{kind}{text}");
}

fn in_temp_folder(args: Vec<OsString>) -> Result<i32, Failure> {
    let job = Job::from_args(args).ok_or(Failure::Arguments)?;
    let descendants = Descendants::adopt().map_err(Failure::Follow)?;
    let temp = tempfile::Builder::new()
        .prefix("cofferdam-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(env::temp_dir().canonicalize().map_err(Failure::Temp)?)
        .map_err(Failure::Temp)?
        .keep();
    let outcome = supervise(&job, &temp, &descendants);
    if remove(&temp).is_err() {
        report(NOTE, "The command's temporary folder could not be removed.");
    }
    outcome
}

fn supervise(job: &Job, temp: &Path, descendants: &Descendants) -> Result<i32, Failure> {
    let workspace = job.policy.workspace.canonicalize().map_err(Failure::Workspace)?;
    let reach = Reach::new(job, &workspace, temp);
    let mut shell = if job.unconfined {
        Command::new(shell_program())
    } else if reach.hides(&workspace) {
        return Err(Failure::UnreadableWorkspace);
    } else {
        confined(&shell_program(), &reach).map_err(Failure::Confine)?
    };
    shell
        .args(["-c", "--", job.line.as_str()])
        .current_dir(&workspace)
        .env_clear()
        .envs(environment::for_command(job, temp));
    let shell = spawn(shell).map_err(Failure::Shell)?;

    let code = descendants.wait_for(shell);
    if !descendants.end(shell) {
        report(NOTE, "A process that the command started could not be ended; it may belong to another user.");
    }
    let code = code.map_err(Failure::Follow)?;
    if cfg!(target_os = "linux")
        && code.is_some_and(|code| code != 0)
        && !(job.unconfined || job.read_only)
        && reach.hidden.iter().any(|path| path.starts_with(&workspace))
    {
        report(
            NOTE,
            "The workspace holds a path that commands may not read, so they cannot list, create \
             or remove files in the folders above that path. The user can move it elsewhere.",
        );
    }
    Ok(code.unwrap_or(128 + libc::SIGKILL))
}

fn shell_program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    [PathBuf::from("/bin")]
        .into_iter()
        .chain(env::split_paths(&path).filter(|folder| folder.is_absolute()))
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}

/// Starts the shell in a session of its own, so that it has no terminal.
fn spawn(mut shell: Command) -> io::Result<Pid> {
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    shell.stdin(Stdio::null()).stderr(output);
    let detach = || rustix::process::setsid().map(drop).map_err(io::Error::from);
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { shell.pre_exec(detach) };
    shell.spawn().map(|child| Pid::from_child(&child))
}

/// Removes a folder, also when the command took the permissions off folders in it.
fn remove(temp: &Path) -> io::Result<()> {
    match fs::remove_dir_all(temp) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {}
        _ => return Ok(()),
    }
    let mut folders = vec![temp.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(temp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locked_folders_are_removed_and_link_targets_stay() {
        let root = tempfile::tempdir().unwrap();
        let (temp, kept) = (root.path().join("temp"), root.path().join("kept"));
        fs::create_dir_all(temp.join("locked/inner")).unwrap();
        fs::create_dir_all(kept.join("inner")).unwrap();
        std::os::unix::fs::symlink(&kept, temp.join("link")).unwrap();
        fs::set_permissions(temp.join("locked"), Permissions::from_mode(0o000)).unwrap();
        remove(&temp).unwrap();
        assert!(!temp.exists());
        assert!(kept.join("inner").exists());
    }
}
