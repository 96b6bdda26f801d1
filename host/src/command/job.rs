//! The job that the host gives the reaper, and its encoding as command-line arguments.

use std::ffi::OsString;

use super::Policy;
use crate::access::Command;

/// One command with its policy.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub policy: Policy,
    pub line: String,
    pub read_only: bool,
    pub network: bool,
    pub unconfined: bool,
}

impl Job {
    pub fn new(policy: &Policy, command: &Command) -> Self {
        Self {
            policy: policy.clone(),
            line: command.line.clone(),
            read_only: command.read_only,
            network: command.network,
            unconfined: command.unconfined,
        }
    }

    /// Encodes the job as keywords, some followed by a value. JSON could not carry paths that are not UTF-8.
    pub fn to_args(&self) -> Vec<OsString> {
        let mut args: Vec<OsString> = Vec::new();
        args.extend(["line".into(), OsString::from(&self.line)]);
        args.extend(["workspace".into(), OsString::from(&self.policy.workspace)]);
        for path in &self.policy.writable {
            args.extend(["writable".into(), OsString::from(path)]);
        }
        for path in &self.policy.unreadable {
            args.extend(["unreadable".into(), OsString::from(path)]);
        }
        for name in &self.policy.env {
            args.extend(["env".into(), OsString::from(name)]);
        }
        if self.read_only {
            args.push(OsString::from("read-only"));
        }
        if self.network {
            args.push(OsString::from("network"));
        }
        if self.unconfined {
            args.push(OsString::from("unconfined"));
        }
        args
    }

    pub fn from_args(args: Vec<OsString>) -> Option<Self> {
        let mut job = Self::default();
        let mut args = args.into_iter();
        while let Some(word) = args.next() {
            match word.to_str()? {
                "line" => job.line = args.next()?.into_string().ok()?,
                "workspace" => job.policy.workspace = args.next()?.into(),
                "writable" => job.policy.writable.push(args.next()?.into()),
                "unreadable" => job.policy.unreadable.push(args.next()?.into()),
                "env" => job.policy.env.push(args.next()?.into_string().ok()?),
                "read-only" => job.read_only = true,
                "network" => job.network = true,
                "unconfined" => job.unconfined = true,
                _ => return None,
            }
        }
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn values_that_look_like_options_stay_values() {
        let job = Job {
            policy: Policy {
                workspace: OsString::from_vec(b"/caf\xe9".to_vec()).into(),
                writable: vec!["network".into()],
                unreadable: vec!["/a".into(), "/b".into()],
                env: vec!["line".into()],
            },
            line: "unconfined".into(),
            read_only: true,
            ..Job::default()
        };
        assert_eq!(Job::from_args(job.to_args()), Some(job));
    }

    #[test]
    fn unknown_or_incomplete_arguments_are_refused() {
        assert_eq!(Job::from_args(vec!["other".into()]), None);
        assert_eq!(Job::from_args(vec!["line".into()]), None);
    }
}
