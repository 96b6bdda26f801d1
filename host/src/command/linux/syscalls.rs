//! The seccomp filters for one command: they refuse what its mounts and Landlock do not cover.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use crate::command::channel;
use crate::command::job::Reach;

/// For each refused call, the cases in which it is refused; none means always.
type Refusals = BTreeMap<i64, Vec<SeccompRule>>;

/// Always refused: io_uring does I/O that seccomp cannot see, the kernel's keyrings hold credentials, and a
/// command that makes namespaces of its own must not rearrange its mounts there.
const ALWAYS: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    OPEN_TREE_ATTR,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
];

/// System V's queues, semaphores and shared memory. Without a namespace, they are those of the user's programs.
const SYSTEM_V: &[i64] = &[
    libc::SYS_msgctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_semctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmctl,
    libc::SYS_shmat,
];

// Recent calls have one number on every architecture, and `libc` does not name them on all.
pub const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
const OPEN_TREE_ATTR: i64 = 467;
const FILE_SETATTR: i64 = 469;

/// Landlock does not cover these, so without namespaces they go to the broker.
const METADATA: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
];

#[cfg(target_arch = "x86_64")]
const OLD_METADATA: &[i64] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA: &[i64] = &[];

/// These fail as on a file system that has no such attributes, which programs expect.
const ATTRIBUTES: &[i64] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
    FILE_SETATTR,
];

/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which change a file that is open only for reading.
const ATTRIBUTE_IOCTLS: [i32; 2] = [0x4008_6602, 0x401c_5820];

/// Whether the kernel takes filters, and one can be built for this architecture.
pub fn has_seccomp() -> bool {
    let action: u32 = libc::SECCOMP_RET_ERRNO;
    let (query, flags): (libc::c_uint, libc::c_uint) = (libc::SECCOMP_GET_ACTION_AVAIL, 0);
    // SAFETY: the call only reads `action`, which outlives it.
    let answer = unsafe { libc::syscall(libc::SYS_seccomp, query, flags, &raw const action) };
    answer == 0 && TargetArch::try_from(ARCH).is_ok()
}

pub struct Filters {
    refusing: Vec<BpfProgram>,
    /// The calls that wait for the broker, and the same calls refused.
    brokered: Option<[BpfProgram; 2]>,
}

impl Filters {
    pub fn new(reach: &Reach, is_isolated: bool, landlock_abi: i64) -> Result<Self, BackendError> {
        let mut refusals = always(ALWAYS);
        // Lowering the reaper's limits would keep it from finding the processes to end.
        let new_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
        refusals.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![argument(0, Ne, 0)?, new_limit])?]);
        // Netlink lists the interfaces, which Node asks for even when offline.
        let families = [libc::AF_NETLINK, libc::AF_UNIX, libc::AF_INET, libc::AF_INET6];
        let others = families.into_iter().map(|family| argument(0, Ne, family));
        refusals.insert(libc::SYS_socket, vec![SeccompRule::new(others.collect::<Result<_, _>>()?)?]);
        refusals.insert(libc::SYS_socketpair, vec![case(0, Ne, libc::AF_UNIX)?]);
        if is_isolated {
            return Ok(Self { refusing: vec![compile(refusals, libc::EPERM)?], brokered: None });
        }

        refusals.extend(always(SYSTEM_V));
        let requests = ATTRIBUTE_IOCTLS.into_iter().map(|request| case(1, Eq, request));
        refusals.insert(libc::SYS_ioctl, requests.collect::<Result<_, _>>()?);
        let mut brokered = always(&[METADATA, OLD_METADATA].concat());
        if !reach.network {
            brokered.extend(always(&[libc::SYS_connect, libc::SYS_listen]));
            refuse_sending_unconnected(&mut refusals, landlock_abi)?;
        }
        let mut refusing = vec![compile(always(ATTRIBUTES), libc::EOPNOTSUPP)?];
        if landlock_abi < 3 {
            refuse_truncation(&mut refusals)?;
            // Its flags are out of seccomp's sight. Programs fall back to `openat`.
            refusing.push(compile(always(&[libc::SYS_openat2]), libc::ENOSYS)?);
        }
        refusing.push(compile(refusals, libc::EPERM)?);
        let refused = compile(brokered, libc::EPERM)?;
        let mut waiting = refused.clone();
        let refusal = (libc::BPF_RET as u16, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        waiting
            .iter_mut()
            .filter(|step| (step.code, step.k) == refusal)
            .for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
        Ok(Self { refusing, brokered: Some([waiting, refused]) })
    }

    /// Binds the calling thread and its children, and tells the broker where their calls wait.
    pub fn apply(&self, broker: Option<&UnixStream>) -> io::Result<()> {
        let apply = |filter| seccompiler::apply_filter(filter).map_err(io::Error::other);
        if let Some(([waiting, refused], broker)) = self.brokered.as_ref().zip(broker) {
            match apply_with_listener(waiting) {
                Some(listener) => channel::send(broker, &(), &[listener.as_fd()])?,
                // A process can have only one broker, so this happens inside another sandbox.
                None => apply(refused)?,
            }
        }
        self.refusing.iter().try_for_each(|filter| apply(filter))
    }
}

fn apply_with_listener(filter: &BpfProgram) -> Option<OwnedFd> {
    let program =
        libc::sock_fprog { len: filter.len().try_into().ok()?, filter: filter.as_ptr().cast_mut().cast() };
    // From Linux 5.19, a signal need not interrupt a call that the broker has begun, which would repeat it.
    [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0].into_iter().find_map(|more| {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | more;
        // SAFETY: the call only reads the program, which outlives it.
        let file = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
        };
        // SAFETY: the descriptor is new, and nothing else owns it.
        (file >= 0).then(|| unsafe { OwnedFd::from_raw_fd(file as i32) })
    })
}

/// Leaves `connect` as the only way to name a peer.
fn refuse_sending_unconnected(refusals: &mut Refusals, landlock_abi: i64) -> Result<(), BackendError> {
    let of_kind = |kind: i32| argument(1, MaskedEq(0xf), kind);
    for kind in (0..=0xf).filter(|kind| *kind != libc::SOCK_STREAM) {
        let rule = SeccompRule::new(vec![argument(0, Ne, libc::AF_NETLINK)?, of_kind(kind)?])?;
        refusals.entry(libc::SYS_socket).or_default().push(rule);
    }
    let protocol =
        vec![argument(0, Ne, libc::AF_NETLINK)?, argument(2, Ne, 0)?, argument(2, Ne, libc::IPPROTO_TCP)?];
    refusals.entry(libc::SYS_socket).or_default().push(SeccompRule::new(protocol)?);
    // One end of a datagram socket pair can send to any named socket, unless Landlock stops it.
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW].into_iter().filter(|_| landlock_abi < 9) {
        refusals.entry(libc::SYS_socketpair).or_default().push(SeccompRule::new(vec![of_kind(kind)?])?);
    }
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        refusals.insert(call, vec![case(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)?]);
    }
    Ok(())
}

/// Refuses the ways to empty a file without opening it for writing, which Landlock covers only from ABI 3.
fn refuse_truncation(refusals: &mut Refusals) -> Result<(), BackendError> {
    let mask = (libc::O_TRUNC | libc::O_ACCMODE) as u64;
    let unwritten =
        |index| [0, libc::O_ACCMODE].map(|mode| case(index, MaskedEq(mask), libc::O_TRUNC | mode));
    refusals.extend(always(&[libc::SYS_truncate]));
    refusals.insert(libc::SYS_openat, unwritten(2).into_iter().collect::<Result<_, _>>()?);
    #[cfg(target_arch = "x86_64")]
    refusals.insert(libc::SYS_open, unwritten(1).into_iter().collect::<Result<_, _>>()?);
    Ok(())
}

fn always(calls: &[i64]) -> Refusals {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn compile(refusals: Refusals, error: i32) -> Result<BpfProgram, BackendError> {
    let refuse = SeccompAction::Errno(error as u32);
    let filter = SeccompFilter::new(refusals, SeccompAction::Allow, refuse, TargetArch::try_from(ARCH)?)?;
    Ok([refuse_x32(), BpfProgram::try_from(filter)?].concat())
}

fn argument(index: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

fn case(index: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![argument(index, test, value)?])
}

/// The x32 ABI offers every call under a second number, and passes seccompiler's check of the
/// architecture.
fn refuse_x32() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use rustix::fs::{Mode, OFlags};

    use super::*;

    #[test]
    fn what_an_old_landlock_leaves_open_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        // A filter binds only its own thread.
        let attempts = move || {
            Filters::new(&Reach::default(), false, 1).unwrap().apply(None).unwrap();
            let open = |flags| rustix::fs::open(file.path(), flags | OFlags::TRUNC, Mode::empty()).is_ok();
            [
                open(OFlags::WRONLY),
                UnixStream::pair().is_ok(),
                open(OFlags::RDONLY),
                UnixDatagram::pair().is_ok(),
            ]
        };
        assert_eq!(std::thread::spawn(attempts).join().unwrap(), [true, true, false, false]);
    }
}
