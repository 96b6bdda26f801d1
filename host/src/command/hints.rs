//! Recognises output that suggests confinement stopped a command, and says how to allow it.

use memchr::memmem;

use super::job::Job;

/// How much of the output's start, and of its end, is searched.
const KEPT_BYTES: usize = 32 * 1024;

const DENIED: &[&str] =
    &["permission denied", "operation not permitted", "read-only file system", "eacces", "eperm"];

const OFFLINE: &[&str] = &[
    "network is unreachable",
    "name resolution",
    "could not resolve",
    "couldn't resolve",
    "name or service not known",
    "nodename nor servname",
    "failed to lookup address",
    "getaddrinfo",
    "eai_again",
    "enotfound",
    "couldn't connect",
    "failed to connect",
    "failed to establish a new connection",
    "dial tcp",
    "dial udp",
];

/// The two ends of a command's output.
#[derive(Default)]
pub struct Hints {
    kept: Vec<u8>,
}

impl Hints {
    pub fn read(&mut self, bytes: &[u8]) {
        self.kept.extend_from_slice(bytes);
        if self.kept.len() > 3 * KEPT_BYTES {
            self.kept.drain(KEPT_BYTES..self.kept.len() - KEPT_BYTES);
        }
    }

    /// What to say about a confined command that failed.
    pub fn notes(&self, job: &Job) -> Vec<String> {
        let text = self.kept.to_ascii_lowercase();
        let shows = |signs: &[&str]| signs.iter().any(|sign| memmem::find(&text, sign.as_bytes()).is_some());
        let denied = shows(DENIED);
        let mut notes = Vec::new();
        if denied && job.read_only {
            notes.push(
                "The sandbox may have stopped this command: with `read_only` it can write only \
                 in $TMPDIR, and cannot change modes or times. Call `shell` without `read_only` \
                 to change the workspace, or with `unconfined`, which the user must approve.",
            );
        } else if denied {
            notes.push(
                "The sandbox may have stopped this command: it can write only in the workspace, \
                 $TMPDIR and package caches, and cannot read credentials. The user can add a \
                 folder to `commands.writable` in config.toml, or approve a call of `shell` with \
                 `unconfined`.",
            );
        }
        // A refused socket reads like a refused file.
        if !job.network && (denied || shows(OFFLINE)) {
            notes.push(
                "The sandbox gave this command no network, not even local ports or sockets. If it \
                 needs one, call `shell` with `network`, which the user must approve.",
            );
        }
        notes.into_iter().map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(job: &Job, output: &str) -> String {
        let mut hints = Hints::default();
        for chunk in output.as_bytes().chunks(7) {
            hints.read(chunk);
        }
        assert!(hints.kept.len() <= 3 * KEPT_BYTES);
        hints.notes(job).join("\n")
    }

    #[test]
    fn a_refused_write_names_the_setting_at_either_end_of_long_output() {
        let filler = "ok\n".repeat(100_000);
        for output in [format!("Permission denied\n{filler}"), format!("{filler}EACCES")] {
            assert!(notes(&Job::default(), &output).contains("commands.writable"));
        }
    }

    #[test]
    fn a_read_only_command_is_told_of_its_flag() {
        let job = Job { read_only: true, ..Job::default() };
        assert!(notes(&job, "chmod: Operation not permitted").contains("without `read_only`"));
    }

    #[test]
    fn a_failed_lookup_suggests_network_only_when_it_is_off() {
        let output = "curl: (6) Could not resolve host: example.com";
        assert!(notes(&Job::default(), output).contains("`network`"));
        assert_eq!(notes(&Job { network: true, ..Job::default() }, output), "");
    }

    #[test]
    fn an_ordinary_failure_has_no_hint() {
        assert_eq!(notes(&Job::default(), "assertion failed: 1 == 2"), "");
    }
}
