//! Confines a command on Linux: namespaces where the system has them, no privileges, Landlock for files and
//! seccomp for the rest.

mod broker;
mod files;
mod listeners;
mod mounts;
mod namespaces;
mod syscalls;
mod trees;
mod view;

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags};

use super::job::{Job, Reach};
use super::keeper::{Shared, temp_in};
use broker::Broker;
pub use files::landlock_abi;
pub use listeners::{OwnListeners, bound_sockets, run_sockets, tcp_listeners};
pub use namespaces::Namespaces;
use syscalls::Filters;
pub use syscalls::has_seccomp;

/// What a reaper holds of its command's confinement.
pub struct Confinement {
    reach: Reach,
    /// With namespaces, the table of mounts. It signals each change.
    mount_table: Option<File>,
    originals: Option<view::Originals>,
    broker: Option<Broker>,
}

impl Confinement {
    /// Gives a command that runs the shell within `reach`, as far as this system can enforce it.
    ///
    /// The calling process must have a single thread until it has spawned the command.
    pub fn prepare(shared: &Shared, job: &Job, reach: &Reach) -> io::Result<(Command, Self)> {
        let mut confinement = Self { reach: reach.clone(), mount_table: None, originals: None, broker: None };
        let (abi, mut processes) = (landlock_abi(), u64::from(reach.processes));
        let (mut ruleset, mut writable_proc) = (None, None);
        match shared {
            Shared::Isolated(namespaces) => {
                if !reach.network {
                    namespaces.join_network()?;
                }
                // Landlock ABI 1 refuses every move between folders, so there the mounts confine files without it.
                if abi < 2 {
                    writable_proc = Some(mounts::Tree::of(Path::new("/proc"))?);
                }
                confinement.originals = Some(view::Originals::open(reach, &job.workspace));
                view::enter(reach)?;
                confinement.mount_table = Some(File::open("/proc/self/mountinfo")?);
                ruleset = (abi >= 2).then(|| files::over_mounts(reach));
            }
            Shared::Plain(folder) => {
                if abi > 0 {
                    ruleset = Some(files::without_mounts(reach, &job.workspace, &temp_in(folder)));
                }
                confinement.broker = Some(Broker::new(reach, folder)?);
                // Here the limit counts all of the user's threads.
                processes += threads_of_system();
            }
        }
        let mut ruleset = ruleset.transpose().map_err(io::Error::other)?;
        let filters = has_seccomp().then(|| Filters::new(reach, confinement.mount_table.is_some(), abi));
        let filters = filters.transpose().map_err(io::Error::other)?;
        let to_broker = confinement.broker.as_ref().map(Broker::command_socket).transpose()?;
        let enter = move || -> io::Result<()> {
            limit_processes(processes)?;
            // Without Landlock, a user namespace of its own keeps the command from the memory and mounts of
            // the session's other commands.
            if let Some(proc) = &writable_proc {
                namespaces::enter_user_namespace_through(proc, UnshareFlags::empty())?;
            }
            close_inherited_files();
            drop_privileges()?;
            if let Some(ruleset) = ruleset.take() {
                ruleset.restrict_self().map_err(io::Error::other)?;
            }
            filters.as_ref().map_or(Ok(()), |filters| filters.apply(to_broker.as_ref()))
        };
        let mut command = Command::new(&*job.shell);
        // SAFETY: the reaper has one thread, so no lock is held at the fork and the child may allocate.
        unsafe { command.pre_exec(enter) };
        Ok((command, confinement))
    }

    /// Call it once the command has started.
    pub fn begin(&mut self) -> io::Result<()> {
        self.broker.take().map_or(Ok(()), Broker::start)
    }

    /// What to wait for, so that [`Self::renew`] can be called at once.
    pub fn event(&self) -> Option<PollFd<'_>> {
        self.mount_table.as_ref().map(|table| PollFd::new(table, PollFlags::PRI))
    }

    /// Guards again what a program outside has replaced. An error says why the command must end.
    pub fn renew(&self) -> Result<(), String> {
        self.originals.as_ref().map_or(Ok(()), |originals| view::renew(&self.reach, originals))
    }

    /// The drafts of git's config that the command changed, by their index.
    pub fn changed_drafts(&self) -> Vec<(usize, Vec<u8>)> {
        let changed = |(index, (_, before)): (usize, &(_, Vec<u8>))| {
            let path = Some(view::draft_path(index)).filter(|path| !path.is_symlink())?;
            Some((index, crate::git::read_start(&path).filter(|after| after != before)?))
        };
        self.reach.view.drafts.iter().enumerate().filter_map(changed).collect()
    }
}

fn threads_of_system() -> u64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split([' ', '/']).nth(4).and_then(|count| count.parse().ok()).unwrap_or(u64::from(u16::MAX))
}

fn limit_processes(most: u64) -> io::Result<()> {
    let most = Some(getrlimit(Resource::Nproc).current.map_or(most, |limit| limit.min(most)));
    Ok(setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most })?)
}

/// Files are checked as they are opened, so one left open by the host's parent would escape.
fn close_inherited_files() {
    let (first, last): (libc::c_uint, libc::c_uint) = (3, libc::c_uint::MAX);
    // SAFETY: the call takes no pointer, and only marks descriptors to be closed by `exec`.
    unsafe { libc::syscall(libc::SYS_close_range, first, last, libc::CLOSE_RANGE_CLOEXEC) };
}

/// With `no_new_privs`, not even root regains capabilities by `exec`. It acts on the calling thread alone.
fn drop_privileges() -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    Ok(rustix::thread::set_capabilities(None, none)?)
}
