//! The keeper: one process for each session, which holds what its commands share and forks their reapers.
//!
//! With namespaces it is the first process of the session's PID namespace, so the kernel ends every other one
//! when it exits. It exits when the host closes their socket, even by being killed.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{WaitOptions, wait};

use super::descendants::Descendants;
use super::job::{RawPath, Ready, Request, Setup};
#[cfg(target_os = "linux")]
use super::linux::Namespaces;
use super::{channel, reaper};
use crate::system::remove_tree;

pub const KEEPER_JOB: &str = "keep";
/// How long the reapers get to end their commands once the host is gone.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);

/// What the commands of one session share.
pub enum Shared {
    /// A folder with the commands' temporary folder in it.
    Plain(PathBuf),
    #[cfg(target_os = "linux")]
    Isolated(Namespaces),
}

/// The keeper's `main`. Call it before any thread starts.
pub fn keep() -> ! {
    process::exit(i32::from(serve().is_err()))
}

fn serve() -> io::Result<()> {
    let host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let (shared, ready) = match set_up(channel::receive(&host)?.0) {
        Ok(made) => made,
        Err(cause) => return channel::send(&host, &Err::<Ready, _>(cause.to_string()), &[]),
    };
    let children = Descendants::adopt()?;
    let served =
        channel::send(&host, &Ok::<_, String>(ready), &[]).and_then(|()| answer(host, &shared, &children));
    children.wait_for_all(Instant::now() + SHUTDOWN_WAIT);
    match &shared {
        Shared::Plain(folder) => remove_tree(folder).and(served),
        #[cfg(target_os = "linux")]
        Shared::Isolated(_) => served,
    }
}

fn set_up(setup: Setup) -> io::Result<(Shared, Ready)> {
    match setup {
        Setup::Plain { temp } => {
            let mut builder = tempfile::Builder::new();
            builder.prefix("cofferdam-").permissions(Permissions::from_mode(0o700));
            let made = temp.canonicalize().and_then(|temp| builder.tempdir_in(temp));
            let failed =
                |cause| io::Error::other(format!("cannot make a temporary folder: {cause} (check TMPDIR)"));
            let folder = made.map_err(failed)?.keep();
            fs::create_dir(temp_in(&folder))?;
            let ready = Ready { temp: RawPath(temp_in(&folder)), overlaid: Vec::new() };
            Ok((Shared::Plain(folder), ready))
        }
        #[cfg(target_os = "linux")]
        Setup::Isolated(isolation) => {
            let (namespaces, overlaid) = Namespaces::enter(&isolation)?;
            Ok((Shared::Isolated(namespaces), Ready { temp: RawPath("/tmp".into()), overlaid }))
        }
        #[cfg(not(target_os = "linux"))]
        Setup::Isolated(_) => Err(io::Error::other("only Linux has them")),
    }
}

/// The commands' temporary folder in that of [`Shared::Plain`].
pub fn temp_in(folder: &Path) -> PathBuf {
    folder.join("tmp")
}

/// Answers requests until the host is gone.
fn answer(host: UnixStream, shared: &Shared, children: &Descendants) -> io::Result<()> {
    while !children.is_terminated() {
        let has_request = children.pause(&mut vec![PollFd::new(&host, PollFlags::IN)], None)?;
        while let Ok(Some((_, status))) = wait(WaitOptions::NOHANG) {
            // Nothing watches a killed reaper's command any more. Ending the namespace ends it.
            if status.signaled() && !matches!(shared, Shared::Plain(_)) {
                process::exit(1);
            }
        }
        if !has_request {
            continue;
        }
        match channel::receive(&host)? {
            (Request::Reaper, files) => {
                let files: [OwnedFd; 4] =
                    files.try_into().map_err(|_| io::Error::other("files are missing"))?;
                // SAFETY: this process has one thread.
                match unsafe { libc::fork() } {
                    0 => {
                        drop(host);
                        reaper::reap(shared, files)
                    }
                    -1 => reaper::refuse(files, &io::Error::last_os_error()),
                    _ => {}
                }
            }
            (Request::Socket { is_ipv6 }, _) => match socket(shared, is_ipv6) {
                Ok(socket) => channel::send(&host, &None::<String>, &[socket.as_fd()])?,
                Err(cause) => channel::send(&host, &Some(cause.to_string()), &[])?,
            },
        }
    }
    Ok(())
}

fn socket(shared: &Shared, is_ipv6: bool) -> io::Result<OwnedFd> {
    use rustix::net::{AddressFamily, SocketType};
    let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let make = || Ok(rustix::net::socket(family, SocketType::STREAM, None)?);
    match shared {
        Shared::Plain(_) => make(),
        #[cfg(target_os = "linux")]
        Shared::Isolated(namespaces) => namespaces.in_network(make),
    }
}
