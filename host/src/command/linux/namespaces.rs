//! Makes the user, PID, IPC and network namespaces that the commands of one session share.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, mount_change};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{WaitOptions, getegid, geteuid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::mounts::{mount_new, step};
use crate::command::job::{Isolation, Overlay, RawPath};

/// Where the keeper mounts the session's scratch space. No file of the user's is there, and each command gets a
/// new `/dev` over it.
pub const STAGE: &str = "/dev/pts";
/// The kernel keeps this many of the lowest ids out of use once the ids have wrapped.
const RESERVED_PIDS: u32 = 300;

/// The keeper stays in the user's network, where it starts the commands that were approved for `network`.
pub struct Namespaces {
    network: File,
}

impl Namespaces {
    /// Returns in a new process, the first of the PID namespace, with the caches that got their overlay.
    /// The calling process must have one thread. It waits for the new one, and exits.
    pub fn enter(isolation: &Isolation) -> io::Result<(Self, Vec<RawPath>)> {
        let is_root = geteuid().is_root();
        enter_user_namespace(UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC)?;
        // SAFETY: this process has one thread.
        match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {}
            _ => {
                // SAFETY: nothing uses a descriptor after this. The host must see the new process close its socket.
                unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
                let _ = rustix::process::wait(WaitOptions::empty());
                std::process::exit(0)
            }
        }
        // A reaper tells its command's groups from its own, which needs an id in this namespace.
        rustix::process::setsid()?;
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        step("make the mounts private", mount_change("/", private))?;
        let network = in_thread(new_network)?;
        mount_new("proc", Path::new("/proc"), MountFlags::NODEV | MountFlags::NOEXEC, "")?;
        // The kernel exempts root from the limit on processes. Before Linux 6.14 this file is the whole system's.
        if is_root && kernel_version() >= (6, 14) {
            let _ = fs::write("/proc/sys/kernel/pid_max", (isolation.processes + RESERVED_PIDS).to_string());
        }
        let overlaid = isolation.overlays.iter().filter(|overlay| mount_overlay(overlay).is_ok());
        let overlaid = overlaid.map(|overlay| overlay.cache.clone()).collect();
        mount_scratch(isolation.tmp_mb)?;
        super::mounts::probe()?;
        Ok((Self { network }, overlaid))
    }

    /// Moves the calling thread into the session's network.
    pub fn join_network(&self) -> io::Result<()> {
        step("join the session's network", move_into_link_name_space(self.network.as_fd(), None))
    }

    pub fn in_network<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        in_thread(|| self.join_network().and_then(|()| work()))
    }
}

/// Each thread has its own network namespace, and none can go back to the user's.
fn in_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub fn unshare(what: &str, flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the danger is in unsharing the table of descriptors, which no caller asks for.
    step(what, unsafe { rustix::thread::unshare_unsafe(flags) })
}

fn enter_user_namespace(more: UnshareFlags) -> io::Result<()> {
    enter_user_namespace_through(&File::open("/proc")?, more)
}

/// Keeps the user's own ids, and gives all capabilities over the new namespaces. `proc` is a writable `/proc`.
pub fn enter_user_namespace_through(proc: &impl AsRawFd, more: UnshareFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare("make a user namespace", UnshareFlags::NEWUSER | more)?;
    let write = |name: &str, text: &str| {
        step(
            &format!("write `{name}`"),
            fs::write(format!("/proc/self/fd/{}/self/{name}", proc.as_raw_fd()), text),
        )
    };
    write("setgroups", "deny")?;
    write("uid_map", &format!("{user} {user} 1"))?;
    write("gid_map", &format!("{group} {group} 1"))
}

fn new_network() -> io::Result<File> {
    unshare("make a network namespace", UnshareFlags::NEWNET)?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK) as _;
    // SAFETY: the call only reads `request`, which outlives it.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } != 0 {
        return step("start the loopback interface", Err(io::Error::last_os_error()));
    }
    File::open("/proc/thread-self/ns/net")
}

fn mount_scratch(size_mb: u32) -> io::Result<()> {
    let stage = Path::new(STAGE);
    // An empty file takes no space, but about a kilobyte of the kernel's memory.
    let files = (u64::from(size_mb) * 256).max(4096);
    mount_new("tmpfs", stage, MountFlags::NODEV, &format!("size={size_mb}m,nr_inodes={files}"))?;
    for name in ["tmp", "shm", "pts"] {
        fs::create_dir(stage.join(name))?;
        fs::set_permissions(stage.join(name), Permissions::from_mode(0o1777))?;
    }
    mount_new("devpts", &stage.join("pts"), MountFlags::NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256")
}

fn mount_overlay(Overlay { cache, layer }: &Overlay) -> io::Result<()> {
    let (upper, work) = (layer.join("upper"), layer.join("work"));
    // `volatile` leaves a marker that refuses the next mount. Without it, unmounting syncs the whole disk.
    let markers = ["work", "work/incompat", "work/incompat/volatile"].map(|name| work.join(name));
    let _ = fs::remove_dir_all(&markers[1]);
    let open = |folder: &Path| fs::create_dir_all(folder).and_then(|()| File::open(folder));
    // The options cannot hold every character that a path can.
    let folders = [File::open(cache)?, open(&upper)?, open(&work)?];
    let [lower, upper, work] =
        folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile");
    mount_new("overlay", cache, MountFlags::NODEV, &options)?;
    // The kernel makes these with no permissions, so that the user could not remove the home.
    markers.iter().for_each(|folder| _ = fs::set_permissions(folder, Permissions::from_mode(0o700)));
    Ok(())
}

fn kernel_version() -> (u32, u32) {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
