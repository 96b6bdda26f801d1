//! Recognises output that suggests the sandbox stopped a command, and says how to get what it needed.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::Support;
use super::job::{RawPath, Reach};
use super::network::users_listeners;

/// How much of the output's start, and of its end, is searched.
const KEPT_BYTES: usize = 32 * 1024;

const DENIED: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "resource busy",
    "eacces",
    "eperm",
    "erofs",
    "ebusy",
];
const REFUSED: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect", "could not connect", "failed to connect"];
const FULL: &[&str] = &["no space left", "enospc"];
const OUT_OF_PROCESSES: &[&str] = &[
    "fork: retry",
    "fork: resource",
    "cannot fork",
    "can't start new thread",
    "blockingioerror: [errno 11]",
];
/// How many files or variables one note names.
const MAX_NAMED: usize = 3;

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
    "enetunreach",
    "unknownhostexception",
    "dial udp",
];

/// What was withheld from a command, and the two ends of its output.
pub struct Hints {
    pub line: String,
    pub workspace: PathBuf,
    /// `None` for an unconfined command.
    pub sandbox: Option<(Reach, Support)>,
    pub withheld: Vec<String>,
    pub kept: Vec<u8>,
}

/// A command's output, to look for signs in.
struct Output {
    text: String,
    lower: String,
    has_failed: bool,
}

impl Output {
    fn shows(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.lower.contains(sign))
    }

    /// A pipe hides an exit code, so a line that names both the thing and a refusal counts without one.
    fn refuses(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let mut naming = self.lower.lines().filter(|line| has_word(line, &name));
        naming.any(|line| DENIED.iter().any(|sign| line.contains(sign)))
    }
}

impl Hints {
    pub fn read(&mut self, bytes: &[u8]) {
        self.kept.extend_from_slice(bytes);
        if self.kept.len() > 3 * KEPT_BYTES {
            self.kept.drain(KEPT_BYTES..self.kept.len() - KEPT_BYTES);
        }
    }

    pub fn notes(&self, has_failed: bool) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.kept).into_owned();
        let output = Output { lower: text.to_lowercase(), text, has_failed };
        let mut notes = Vec::from_iter(self.about_variables(&output));
        if let Some((reach, support)) = self.sandbox.as_ref().filter(|(_, support)| support.confines()) {
            let named = self.about_guarded_files(&output, reach);
            if named.is_empty() {
                notes.extend(about_refusal(&output, reach, support).map(String::from));
            }
            notes.extend(named);
            notes.extend(self.about_real_tmp(&output).filter(|_| support.is_isolated()));
            notes.extend(self.about_network(&output).filter(|_| !reach.network));
            notes.extend(about_limits(&output, support).map(String::from));
        }
        notes
    }

    fn about_variables(&self, output: &Output) -> Option<String> {
        let is_wanted = |name: &&String| {
            let in_line =
                ["$", "${", "printenv "].iter().any(|start| has_word(&self.line, &format!("{start}{name}")));
            in_line || output.has_failed && has_word(&output.text, name)
        };
        let names = listed(self.withheld.iter().filter(is_wanted).cloned())?;
        Some(format!(
            "Withheld from commands: the user's {names}. The user can add a name to `commands.env` in config.toml."
        ))
    }

    fn about_guarded_files(&self, output: &Output, reach: &Reach) -> Vec<String> {
        let shown = |path: &RawPath| {
            path.strip_prefix(&self.workspace).unwrap_or(path).to_string_lossy().into_owned()
        };
        let is_refused = |path: &&RawPath| {
            let name = if path.starts_with(&self.workspace) {
                shown(path)
            } else {
                path.file_name().unwrap_or_default().to_string_lossy().into()
            };
            output.refuses(&name)
        };
        let masked = || reach.view.masks.iter().map(|(path, _)| path);
        let is_shown_masked = |path: &&RawPath| {
            has_word(&self.line, &shown(path)) || output.has_failed && output.text.contains("REDACTED")
        };
        let mut notes = Vec::new();
        let has_denial = output.shows(DENIED);
        if let Some(names) =
            listed(masked().filter(|path| has_denial && is_refused(path) || is_shown_masked(path)).map(shown))
        {
            notes.push(format!(
                "Commands get a read-only copy of {names}, with REDACTED_SECRET for each secret value. A call of `shell` with \
                 `network`, which the user must approve, reads the real one, and only \
                 one with `unconfined` changes it."
            ));
        }
        if let Some(names) =
            listed(reach.view.frozen.iter().filter(|path| has_denial && is_refused(path)).map(shown))
        {
            notes.push(format!(
                "The sandbox keeps commands from changing {names}. Use `edit` or `write` there, or call `shell` with \
                 `unconfined`; the user must approve either. If git failed to update it, run that git command `unconfined` \
                 before you commit."
            ));
        }
        let hidden: Vec<_> = reach.hidden.iter().filter(|path| has_denial && is_refused(path)).collect();
        if let Some(names) = listed(hidden.iter().copied().map(shown)) {
            let advice = if hidden.iter().any(|path| path.starts_with(&self.workspace)) {
                "For a key or an env file in the workspace, the user can add `!PATH` to `protect` in config.toml. \
                 Otherwise they must approve a call of `shell` with `unconfined`. Keep throwaway keys in $TMPDIR."
            } else {
                "If this command needs access, call `shell` with `unconfined`, which the user must approve."
            };
            notes.push(format!("The sandbox hides {names} from commands. {advice}"));
        }
        notes
    }

    fn about_real_tmp(&self, output: &Output) -> Option<String> {
        let words = self.line.split(|c: char| c.is_whitespace() || "'\";|&<>()=".contains(c));
        let is_missed = |word: &&str| {
            word.starts_with("/tmp/")
                && output
                    .lower
                    .lines()
                    .any(|line| line.contains("no such file") && line.contains(&word.to_lowercase()))
                && Path::new(word).exists()
        };
        let names = listed(words.filter(is_missed).map(String::from))?;
        Some(format!(
            "Commands have a /tmp of their own, and {names} is in the user's. The user can move it into the workspace, \
             or add it to `commands.writable` in config.toml."
        ))
    }

    fn about_network(&self, output: &Output) -> Option<String> {
        // `curl -s` fails in silence.
        let is_local = ["localhost:", "127.0.0.1:"].iter().any(|host| self.line.contains(host));
        if output.shows(REFUSED) || output.has_failed && is_local {
            let is_named = |address: &SocketAddr| {
                [&self.line, &output.text].iter().any(|text| has_word(text, &address.port().to_string()))
            };
            if let Some(port) = users_listeners().into_iter().find(is_named).map(|address| address.port()) {
                return Some(format!(
                    "Commands have a loopback of their own, so the user's service on port {port} is closed to them. The user \
                     can open it with `--allow-host 127.0.0.1:{port}`, or `commands.hosts` in config.toml."
                ));
            }
        }
        (output.has_failed && output.shows(OFFLINE)).then(|| {
            "The only way out of the sandbox is the proxy in $HTTPS_PROXY. For a program that cannot use it, such as \
             `ssh`, call `shell` with `network`, which the user must approve."
                .into()
        })
    }
}

fn about_refusal(output: &Output, reach: &Reach, support: &Support) -> Option<&'static str> {
    if output.refuses("kill") {
        return Some(
            "A command cannot signal another command's processes. To end a background one, call `process` with `stop`.",
        );
    }
    if !output.has_failed || !output.shows(DENIED) {
        return None;
    }
    if support.is_isolated() && output.shows(&["resource busy", "ebusy"]) {
        return Some(
            "The sandbox keeps commands from moving or removing a folder that holds git's hooks, an env file or a key. \
             Call `shell` with `unconfined`, which the user must approve.",
        );
    }
    Some(match (reach.read_only, support.is_isolated()) {
        (true, _) => {
            "The sandbox may have stopped this command: with `read_only` it can write only in $TMPDIR. Call `shell` \
             without `read_only` to change the workspace."
        }
        (false, true) => {
            "The sandbox may have stopped this command: it can write only in the workspace, /tmp and package caches, and \
             cannot read credentials or use the sockets of the user's programs. The user can add a folder to \
             `commands.writable` in config.toml, or approve a call of `shell` with `unconfined`."
        }
        (false, false) => {
            "The sandbox may have stopped this command. This system has no user namespaces, so it can write only in the \
             workspace and $TMPDIR, and not beside a hidden path. The user can add a folder such as /tmp or /dev/shm to \
             `commands.writable` in config.toml. A call of `shell` with `network`, which the user must approve, has all \
             sockets and the package caches; one with `unconfined` has everything."
        }
    })
}

fn about_limits(output: &Output, support: &Support) -> Option<&'static str> {
    if !support.moves_between_folders() && output.shows(&["cross-device link"]) {
        Some(
            "This kernel's Landlock (ABI 1) refuses to move or link a file between folders. Call `shell` with `unconfined`, \
             which the user must approve; `cofferdam doctor` says how to lift the limit.",
        )
    } else if output.has_failed && support.is_isolated() && output.shows(FULL) {
        Some(
            "The commands' /tmp may be full. Remove files there; the user can raise `commands.tmp_mb` in config.toml.",
        )
    } else if output.has_failed && output.shows(OUT_OF_PROCESSES) {
        Some(
            "The commands may have reached their limit of processes; the user can raise `commands.processes` in config.toml.",
        )
    } else {
        None
    }
}

/// Whether `word` is in `text`, and is not part of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        let after = &text[at + word.len()..];
        let goes_on = after.starts_with(is_name)
            || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_name));
        !(goes_on || word.starts_with(is_name) && text[..at].ends_with(is_name))
    })
}

fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let names: Vec<_> = names.take(MAX_NAMED).map(|name| format!("`{}`", name.escape_debug())).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(output: &str, has_failed: bool) -> String {
        let mut reach = Reach::default();
        reach.view.frozen.push(RawPath("/w/.husky".into()));
        reach.hidden = vec![RawPath("/w/key.pem".into()), RawPath("/data/cofferdam".into())];
        let mut hints = Hints {
            line: "make".into(),
            workspace: "/w".into(),
            sandbox: Some((reach, Support::with_namespaces())),
            withheld: vec!["API_KEY".into()],
            kept: Vec::new(),
        };
        output.as_bytes().chunks(7).for_each(|chunk| hints.read(chunk));
        assert!(hints.kept.len() <= 3 * KEPT_BYTES);
        hints.notes(has_failed).join("\n")
    }

    #[test]
    fn a_refused_write_names_the_setting_at_either_end_of_long_output() {
        let filler = "ok\n".repeat(100_000);
        for output in [format!("Permission denied\n{filler}"), format!("{filler}EACCES")] {
            assert!(notes(&output, true).contains("commands.writable"));
        }
    }

    #[test]
    fn a_guarded_file_is_named_also_when_a_pipe_hid_the_failure() {
        assert!(notes("rm: cannot remove '.husky/a': Read-only file system", false).contains("`.husky`"));
    }

    #[test]
    fn lifting_a_protection_is_suggested_only_in_the_workspace() {
        assert!(notes("cat: key.pem: Permission denied", true).contains("`!PATH`"));
        let in_home = notes("cat: /data/cofferdam/config.toml: Permission denied", true);
        assert!(in_home.contains("hides `/data/cofferdam`") && !in_home.contains("!PATH"), "{in_home}");
    }

    #[test]
    fn an_ordinary_result_has_no_hint() {
        assert_eq!(notes("assertion failed: MY_API_KEY_2 == 2", true), "");
        assert_eq!(notes("src/a.c: /* permission denied, API_KEY */", false), "");
    }
}
