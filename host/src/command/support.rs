//! What this system can enforce on commands.

use std::sync::LazyLock;

/// Ubuntu sets this from 24.04 on.
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// Which confinement guarantees this system can enforce.
#[derive(Debug, Clone)]
pub struct Support {
    /// Why commands get no namespaces, if they do not.
    pub no_namespaces: Option<String>,
    /// Landlock's ABI, or 0.
    landlock: i64,
    seccomp: bool,
    seatbelt: bool,
}

/// What the kernel offers when there are no namespaces. The first call probes it.
pub fn without_namespaces(cause: &str) -> Support {
    static KERNEL: LazyLock<Support> = LazyLock::new(|| {
        #[cfg(target_os = "linux")]
        let (landlock, seccomp, seatbelt) =
            (super::linux::landlock_abi(), super::linux::has_seccomp(), false);
        #[cfg(target_os = "macos")]
        let (landlock, seccomp, seatbelt) = (0, false, super::seatbelt::is_present());
        Support { no_namespaces: None, landlock, seccomp, seatbelt }
    });
    Support { no_namespaces: Some(cause.into()), ..KERNEL.clone() }
}

impl Support {
    pub(super) fn with_namespaces() -> Self {
        Self { no_namespaces: None, ..without_namespaces("") }
    }

    /// Whether commands have namespaces. Only then is it safe to leave a model running.
    pub fn is_isolated(&self) -> bool {
        self.no_namespaces.is_none()
    }

    /// Whether commands are kept from files and from the network, and a `read_only` one can change nothing.
    pub fn confines(&self) -> bool {
        self.is_isolated() || self.landlock >= 1 && self.seccomp || self.seatbelt
    }

    pub(super) fn has_seccomp(&self) -> bool {
        self.seccomp
    }

    /// Whether Landlock keeps a command from the socket files of other programs.
    pub(super) fn closes_sockets(&self) -> bool {
        self.landlock >= 9
    }

    pub(super) fn moves_between_folders(&self) -> bool {
        self.is_isolated() || self.landlock != 1
    }

    fn stops_signals(&self) -> bool {
        self.is_isolated() || self.landlock >= 6 || self.seatbelt
    }

    /// One line on what is not enforced in `auto` mode, if anything.
    pub fn gaps(&self) -> Option<String> {
        if self.is_isolated() {
            return None;
        }
        let what = if !self.confines() {
            "commands cannot be confined, so each needs approval"
        } else if self.stops_signals() {
            "a command's change to a git hook or the like is only taken back once it ends"
        } else {
            "a command can signal your other programs, and its change to a git hook or the like is only taken back once it ends"
        };
        Some(format!(
            "not enforced on this system, which has no user namespaces: {what} (see `cofferdam doctor`)"
        ))
    }

    /// Each feature, and whether this system has it.
    pub fn features(&self) -> Vec<(&'static str, bool)> {
        vec![
            ("files and the network are confined", self.confines()),
            ("files can move between folders, as rustc needs", self.moves_between_folders()),
            ("commands cannot signal other processes", self.stops_signals()),
            (
                "outside Unix sockets stay closed with `network`",
                self.is_isolated() || self.closes_sockets() || self.seatbelt,
            ),
            ("detached processes end with their command", !self.seatbelt),
        ]
    }

    /// What is lost without namespaces, and how to get them.
    pub fn advice(&self) -> Option<String> {
        let lost = format!(
            "missing: user namespaces ({}). Commands get no private /tmp or terminals, and one that could read an env \
             file or a key needs approval.",
            self.no_namespaces.as_ref()?
        );
        if !cfg!(target_os = "linux") {
            return Some(lost);
        }
        let program = std::env::current_exe().unwrap_or_default();
        let is_restricted = std::fs::read(APPARMOR_SWITCH).is_ok_and(|switch| switch.starts_with(b"1"));
        let cause = if is_restricted {
            "AppArmor closes them here"
        } else {
            "A container must allow `unshare` and `mount`. If AppArmor closes them"
        };
        Some(format!(
            "{lost}\n{cause}: save this as /etc/apparmor.d/cofferdam, and run `sudo apparmor_parser -r` on it.\n  \
             abi <abi/4.0>,\n  profile cofferdam {program:?} flags=(unconfined) {{\n    userns,\n  }}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_kernel_promises_less() {
        let support = |landlock, seccomp| Support {
            no_namespaces: Some("closed".into()),
            landlock,
            seccomp,
            seatbelt: false,
        };
        assert!(!support(0, true).confines() && !support(9, false).confines());
        assert!(support(1, true).confines() && !support(1, true).moves_between_folders());
        assert!(
            support(5, true).gaps().unwrap().contains("signal")
                && !support(6, true).gaps().unwrap().contains("signal")
        );
        assert_eq!(Support { no_namespaces: None, ..support(0, true) }.gaps(), None);
    }
}
