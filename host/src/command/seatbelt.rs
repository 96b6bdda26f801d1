//! Confines a command on macOS, with `sandbox-exec` and a generated profile.

use std::ffi::OsString;
use std::path::Path;

use super::job::Reach;
#[cfg(target_os = "macos")]
use super::{job::Job, keeper::Shared};

#[cfg(target_os = "macos")]
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The last rule that matches decides. System services are closed but for a few, since many
/// would act for the command outside the sandbox.
const BASE: &str = r#"(version 1)
(allow default)
(deny file-write* network* signal process-info* mach-lookup mach-priv-task-port)
(deny appleevent-send lsopen job-creation user-preference-write)
(allow signal process-info* (target same-sandbox))
(deny file-read* (regex #"^/dev/(ttys|r?disk)"))
(allow file-write-data (regex #"^/dev/(null|zero|tty|dtracehelper|stdout|stderr|fd/[0-9]+)$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper"))
"#;

const NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.trustd.agent"))
"#;

#[cfg(target_os = "macos")]
pub fn is_present() -> bool {
    Path::new(SANDBOX_EXEC).is_file()
}

/// Nothing here changes while a command runs.
#[cfg(target_os = "macos")]
pub struct Confinement;

#[cfg(target_os = "macos")]
impl Confinement {
    /// Gives a command that runs the shell within `reach`, as far as this system can enforce it.
    pub fn prepare(
        shared: &Shared,
        job: &Job,
        reach: &Reach,
    ) -> std::io::Result<(std::process::Command, Self)> {
        if !is_present() {
            return Ok((std::process::Command::new(&*job.shell), Self));
        }
        let Shared::Plain(folder) = shared;
        let profile = Profile::new(reach, &job.workspace, &super::keeper::temp_in(folder));
        let mut command = std::process::Command::new(SANDBOX_EXEC);
        for parameter in &profile.parameters {
            command.arg("-D").arg(parameter);
        }
        command.arg("-p").arg(&profile.text).arg("--").arg(&*job.shell);
        Ok((command, Self))
    }

    pub fn begin(&mut self) -> std::io::Result<()> {
        Ok(())
    }

    pub fn event(&self) -> Option<rustix::event::PollFd<'_>> {
        None
    }

    pub fn renew(&self) -> Result<(), String> {
        Ok(())
    }

    pub fn changed_drafts(&self) -> Vec<(usize, Vec<u8>)> {
        Vec::new()
    }
}

/// A command that may listen does so on the user's own loopback, so there is nothing to forward.
#[cfg(target_os = "macos")]
#[derive(Default)]
pub struct OwnListeners;

#[cfg(target_os = "macos")]
impl OwnListeners {
    pub fn changed(&mut self) -> Option<Vec<std::net::SocketAddr>> {
        None
    }
}

/// Paths are passed as parameters, so that no file name can become a rule.
struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn new(reach: &Reach, workspace: &Path, temp: &Path) -> Self {
        let mut profile = Self { text: BASE.to_owned(), parameters: Vec::new() };
        profile.rule("allow file-write*", "subpath", temp);
        if !reach.read_only {
            for path in &reach.writable {
                profile.rule("allow file-write*", "subpath", path);
            }
        }
        for address in &reach.addresses {
            profile.text +=
                &format!("(allow network-outbound (remote ip \"localhost:{}\"))\n", address.port());
        }
        if reach.network {
            profile.text.push_str(NETWORK);
            profile.rule("allow network*", "subpath", workspace);
            profile.rule("allow network*", "subpath", temp);
        }
        for path in &reach.hidden {
            if !path.is_symlink() {
                profile.rule("deny file-read* file-write*", "subpath", path);
            }
            // Rules go by name, so renaming a folder above the path would uncover it.
            for step in path.ancestors() {
                if reach.writable.iter().any(|root| step.starts_with(root)) {
                    profile.rule("deny file-write-unlink", "literal", step);
                }
            }
        }
        if let Some(stand_ins) = &reach.stand_ins {
            // They lie in cofferdam's home, which is hidden.
            profile.rule(
                if reach.read_only { "allow file-read*" } else { "allow file*" },
                "subpath",
                stand_ins,
            );
        }
        profile
    }

    fn rule(&mut self, action: &str, filter: &str, path: &Path) {
        let name = format!("P{}", self.parameters.len());
        self.text += &format!("({action} ({filter} (param \"{name}\")))\n");
        let mut parameter = OsString::from(name + "=");
        parameter.push(path);
        self.parameters.push(parameter);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::job::raw_paths;

    fn profile(network: bool) -> Profile {
        let writable = raw_paths(["/w\")(allow default".into(), "/x".into()]);
        let reach = Reach { writable, hidden: raw_paths(["/x/keys".into()]), network, ..Reach::default() };
        Profile::new(&reach, Path::new("/w"), Path::new("/t"))
    }

    #[test]
    fn a_file_name_cannot_become_a_rule() {
        let profile = profile(false);
        assert_eq!(profile.text.matches("allow default").count(), 1);
        assert_eq!(profile.parameters[1], "P1=/w\")(allow default");
    }

    #[test]
    fn hidden_paths_win_over_writable_ones() {
        let text = profile(false).text;
        assert!(text.rfind("(allow").unwrap() < text.find("(deny file-read* file-write*").unwrap());
    }

    #[test]
    fn the_network_opens_only_on_request() {
        assert!(!profile(false).text.contains("allow network"));
        assert!(profile(true).text.contains("allow network"));
    }
}
