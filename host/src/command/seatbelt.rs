//! Confines a command on macOS, with `sandbox-exec` and a generated profile.

use std::ffi::OsString;
use std::path::Path;

use super::reach::Reach;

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

/// A command that runs `program` within `reach`, as far as this system can enforce it.
#[cfg(target_os = "macos")]
pub fn confined(program: &Path, reach: &Reach) -> std::io::Result<std::process::Command> {
    if !is_present() {
        return Ok(std::process::Command::new(program));
    }
    let profile = Profile::new(reach);
    let mut command = std::process::Command::new(SANDBOX_EXEC);
    for parameter in &profile.parameters {
        command.arg("-D").arg(parameter);
    }
    command.arg("-p").arg(&profile.text).arg("--").arg(program);
    Ok(command)
}

/// Paths are passed as parameters, so that no file name can become a rule.
struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn new(reach: &Reach) -> Self {
        let mut profile = Self { text: BASE.to_owned(), parameters: Vec::new() };
        profile.rule("allow file-write*", "subpath", &reach.temp);
        if !reach.read_only {
            for path in &reach.writable {
                profile.rule("allow file-write*", "subpath", path);
            }
        }
        if reach.network {
            profile.text.push_str(NETWORK);
            profile.rule("allow network*", "subpath", &reach.workspace);
            profile.rule("allow network*", "subpath", &reach.temp);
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

    fn reach() -> Reach {
        Reach {
            workspace: "/w\")(allow default".into(),
            temp: "/t".into(),
            writable: vec!["/w\")(allow default".into(), "/cache".into()],
            hidden: vec!["/cache/keys".into()],
            read_only: false,
            network: false,
        }
    }

    #[test]
    fn a_file_name_cannot_become_a_rule() {
        let profile = Profile::new(&reach());
        assert_eq!(profile.text.matches("allow default").count(), 1);
        assert_eq!(profile.parameters[1], "P1=/w\")(allow default");
    }

    #[test]
    fn hidden_paths_win_over_writable_ones() {
        let text = Profile::new(&reach()).text;
        assert!(text.rfind("(allow").unwrap() < text.find("(deny file-read* file-write*").unwrap());
    }

    #[test]
    fn the_network_opens_only_on_request() {
        assert!(!Profile::new(&reach()).text.contains("allow network"));
        let online = Reach { network: true, ..reach() };
        assert!(Profile::new(&online).text.contains("allow network"));
    }
}
