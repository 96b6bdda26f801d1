//! The seccomp filter for one command: it refuses what Landlock does not cover.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use crate::command::reach::Reach;

/// For each refused call, the cases in which it is refused; none means always.
type Refusals = BTreeMap<i64, Vec<SeccompRule>>;

/// Always refused: io_uring does I/O that seccomp cannot see, and the kernel's keyrings hold credentials.
const ALWAYS: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];

// Recent calls have one number on every architecture, and `libc` does not name them on all.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
const FILE_SETATTR: i64 = 469;

const METADATA: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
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

pub fn filter(reach: &Reach, landlock_abi: i64) -> Result<BpfProgram, BackendError> {
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let refusals = refusals(reach.read_only, reach.network, landlock_abi)?;
    let arch = TargetArch::try_from(ARCH)?;
    let filter = SeccompFilter::new(refusals, SeccompAction::Allow, refuse, arch)?;
    let mut program = refuse_x32();
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}

fn refusals(read_only: bool, network: bool, landlock_abi: i64) -> Result<Refusals, BackendError> {
    let always = |call: &i64| (*call, Vec::<SeccompRule>::new());
    let mut refusals: Refusals = ALWAYS.iter().map(always).collect();

    // Lowering the reaper's limits would keep it from finding the processes to end.
    let new_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
    let of_another = SeccompRule::new(vec![argument(0, Ne, 0)?, new_limit])?;
    refusals.insert(libc::SYS_prlimit64, vec![of_another]);

    // Netlink lists the interfaces, which Node asks for even when offline.
    let mut families = vec![libc::AF_NETLINK];
    let mut pairs = vec![case(0, Ne, libc::AF_UNIX)?];
    if network {
        families.extend([libc::AF_UNIX, libc::AF_INET, libc::AF_INET6]);
    } else {
        refusals.insert(libc::SYS_connect, Vec::new());
        // One end of a datagram socket pair can send to any named socket, unless Landlock stops it.
        if landlock_abi < 9 {
            pairs.push(case(1, MaskedEq(0xf), libc::SOCK_DGRAM)?);
            pairs.push(case(1, MaskedEq(0xf), libc::SOCK_RAW)?);
        }
    }
    let others = families.into_iter().map(|family| argument(0, Ne, family));
    let others = SeccompRule::new(others.collect::<Result<_, _>>()?)?;
    refusals.insert(libc::SYS_socket, vec![others]);
    refusals.insert(libc::SYS_socketpair, pairs);

    if read_only {
        refusals.extend(METADATA.iter().chain(OLD_METADATA).map(always));
        let requests = ATTRIBUTE_IOCTLS.into_iter().map(|request| case(1, Eq, request));
        refusals.insert(libc::SYS_ioctl, requests.collect::<Result<_, _>>()?);
    }
    Ok(refusals)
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
    use std::fs::Permissions;
    use std::net::{TcpListener, UdpSocket};
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// Which of TCP, UDP, a socket pair and `chmod` work. A filter binds only its own thread.
    fn allowed(read_only: bool, network: bool) -> [bool; 4] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let reach = Reach {
            workspace: "/".into(),
            temp: "/".into(),
            writable: Vec::new(),
            hidden: Vec::new(),
            read_only,
            network,
        };
        let attempts = move || {
            seccompiler::apply_filter(&filter(&reach, 1).unwrap()).unwrap();
            [
                TcpListener::bind("127.0.0.1:0").is_ok(),
                UdpSocket::bind("127.0.0.1:0").is_ok(),
                UnixStream::pair().is_ok(),
                std::fs::set_permissions(file.path(), Permissions::from_mode(0o640)).is_ok(),
            ]
        };
        std::thread::spawn(attempts).join().unwrap()
    }

    #[test]
    fn sockets_need_network_but_pairs_do_not() {
        assert_eq!(allowed(false, false), [false, false, true, true]);
        assert_eq!(allowed(false, true), [true; 4]);
    }

    #[test]
    fn a_read_only_command_cannot_change_modes() {
        assert_eq!(allowed(true, true), [true, true, true, false]);
    }
}
