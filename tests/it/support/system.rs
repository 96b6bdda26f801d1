//! Systems that lack a feature, made by refusing its system calls as a container's seccomp profile does.

use std::process::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    AsItIs,
    /// As in most containers.
    NoNamespaces,
    /// As under AppArmor, which lets a namespace be made and refuses what follows.
    NoMounts,
    NoLandlock,
    /// Neither namespaces nor Landlock.
    NoConfinement,
}

impl System {
    pub fn has_namespaces(self) -> bool {
        matches!(self, Self::AsItIs | Self::NoLandlock)
    }

    /// Whether the test can run on this machine as that system. If not, it is skipped.
    pub fn can_be_tested(self) -> bool {
        let mut probe = Command::new("unshare");
        probe.args(["--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]);
        let can = cfg!(target_os = "linux")
            && (!self.has_namespaces() || probe.output().is_ok_and(|ran| ran.status.success()));
        if !can {
            super::skip("this machine has no user namespaces");
        }
        can
    }

    #[cfg(target_os = "linux")]
    pub fn impose_on(self, command: &mut Command) {
        use std::os::unix::process::CommandExt;

        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

        let refused: &[i64] = match self {
            Self::AsItIs => return,
            Self::NoNamespaces => &[libc::SYS_unshare],
            Self::NoMounts => &[libc::SYS_mount],
            Self::NoLandlock => &[libc::SYS_landlock_create_ruleset],
            Self::NoConfinement => &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset],
        };
        let rules = refused.iter().map(|call| (*call, Vec::new())).collect();
        let (refuse, arch) =
            (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter: BpfProgram =
            SeccompFilter::new(rules, SeccompAction::Allow, refuse, arch).unwrap().try_into().unwrap();
        // SAFETY: between fork and exec this makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error())
            })
        };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn impose_on(self, _: &mut Command) {}
}
