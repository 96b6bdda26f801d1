//! What this system can enforce on commands.

use std::sync::LazyLock;

/// Which confinement guarantees this system can enforce.
#[derive(Debug)]
pub struct Support {
    files: bool,
    truncation: bool,
    network: bool,
    metadata: bool,
    signals: bool,
    unix_sockets: bool,
    detached: bool,
}

/// Probes the system on the first call, and caches the result.
pub fn support() -> &'static Support {
    static SUPPORT: LazyLock<Support> = LazyLock::new(Support::probe);
    &SUPPORT
}

impl Support {
    #[cfg(target_os = "linux")]
    fn probe() -> Self {
        Self::of_linux(super::linux::landlock_abi(), super::linux::has_seccomp())
    }

    #[cfg(target_os = "linux")]
    fn of_linux(landlock: i64, seccomp: bool) -> Self {
        Self {
            files: landlock >= 1,
            truncation: landlock >= 3,
            network: seccomp,
            metadata: seccomp,
            signals: landlock >= 6,
            unix_sockets: landlock >= 9,
            detached: true,
        }
    }

    #[cfg(target_os = "macos")]
    fn probe() -> Self {
        let present = super::seatbelt::is_present();
        Self {
            files: present,
            truncation: present,
            network: present,
            metadata: present,
            signals: present,
            unix_sockets: present,
            detached: false,
        }
    }

    /// Whether commands are kept from files and from the network.
    pub fn confines(&self) -> bool {
        self.files && self.network
    }

    /// Whether a `read_only` command can change nothing, and so may run beside other calls.
    pub fn enforces_read_only(&self) -> bool {
        self.confines() && self.truncation && self.metadata
    }

    /// Each feature, and whether this system has it.
    pub fn features(&self) -> Vec<(&'static str, bool)> {
        vec![
            ("file reads and writes are confined", self.files),
            ("file truncation is confined", self.truncation),
            ("the network is closed by default", self.network),
            ("read-only commands cannot change modes or times", self.metadata),
            ("commands cannot signal other processes", self.signals),
            ("outside Unix sockets stay closed with `network`", self.unix_sockets),
            ("detached processes end with their command", self.detached),
        ]
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_older_kernel_promises_less() {
        let promises = |landlock, seccomp| {
            let support = Support::of_linux(landlock, seccomp);
            (support.confines(), support.enforces_read_only())
        };
        assert_eq!(promises(0, true), (false, false));
        assert_eq!(promises(9, false), (false, false));
        assert_eq!(promises(2, true), (true, false));
        assert_eq!(promises(3, true), (true, true));
    }
}
