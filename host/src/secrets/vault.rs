//! The vault: a private folder that holds the values of `secret set` and old file contents for `undo`. It is
//! the only place in the home with unredacted text, and is never indexed, exported or shown.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, setsid};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::Redactor;
use super::redact::{TagKey, random_key};
use crate::system::{self, FileError, Home};

/// How much of the end of a failed command's stderr is quoted.
const QUOTED_WORDS: usize = 60;
/// How long the pipes of a killed command may stay open. A process that left its group can hold them for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// A credential that the host adds to a plugin's HTTP requests.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    pub source: SecretSource,
    /// The header that carries the bare value; `Authorization: Bearer` when unset.
    pub header: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretSource {
    Value(String),
    /// Run each time that a call needs the secret, so that short-lived tokens work.
    Command(String),
}

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("`{}` is damaged at line {line}; move it away and set the secrets again", path.display())]
    Damaged { path: PathBuf, line: usize },
    #[error("there is no secret `{0}`; set it with `cofferdam secret set {0}`")]
    Missing(String),
    #[error("the command of secret `{name}` {cause}")]
    Command { name: String, cause: String },
}

#[derive(Debug, Clone)]
pub struct Vault {
    home: Home,
    folder: PathBuf,
}

impl Vault {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), folder: home.root.join("vault") }
    }

    pub fn secrets(&self) -> Result<BTreeMap<String, Secret>, VaultError> {
        let path = self.folder.join("secrets.json");
        let Some(text) = system::read_own_file(&path)? else { return Ok(BTreeMap::new()) };
        // The parser's message could quote a value.
        serde_json::from_str(&text).map_err(|error| VaultError::Damaged { path, line: error.line() })
    }

    /// Sets a secret, or with `None` removes it.
    pub fn set(&self, name: &str, secret: Option<Secret>) -> Result<(), VaultError> {
        let _lock = self.home.lock("secrets")?;
        let mut secrets = self.secrets()?;
        match secret {
            Some(secret) => drop(secrets.insert(name.into(), secret)),
            None => drop(secrets.remove(name).ok_or_else(|| VaultError::Missing(name.into()))?),
        }
        let text = serde_json::json!(secrets).to_string();
        Ok(system::write_atomically(&self.folder.join("secrets.json"), text.as_bytes())?)
    }

    /// The value of a secret and its header. This runs its command, if it has one, until `deadline`.
    pub async fn reveal(
        &self,
        name: &str,
        deadline: Instant,
        redactor: &Redactor,
    ) -> Result<(String, Option<String>), VaultError> {
        let secret = self.secrets()?.remove(name).ok_or_else(|| VaultError::Missing(name.into()))?;
        let line = match secret.source {
            SecretSource::Value(value) => return Ok((value, secret.header)),
            SecretSource::Command(line) => line,
        };
        let failed = |cause| VaultError::Command { name: name.into(), cause };
        let ran = self.run(&line, deadline).await;
        let (output, in_time) = ran.map_err(|cause| failed(format!("did not start: {cause}")))?;
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        let cause = if !in_time {
            "was ended at the call's time limit".to_owned()
        } else if !output.status.success() {
            format!("failed ({})", output.status)
        } else if value.is_empty() {
            "printed nothing".to_owned()
        } else {
            return Ok((value, secret.header));
        };
        // The command's stdout may be the secret, and a shell trace would repeat it on stderr.
        let said = redactor.with_secrets([value]).redact(&String::from_utf8_lossy(&output.stderr));
        let words: Vec<_> = said.split_whitespace().collect();
        let last = words[words.len().saturating_sub(QUOTED_WORDS)..].join(" ");
        Err(failed(if last.is_empty() { cause } else { format!("{cause}: {last}") }))
    }

    /// A command's output, and whether it ended in time. Dropping the future ends it too.
    async fn run(&self, line: &str, deadline: Instant) -> io::Result<(Output, bool)> {
        let mut command = Command::new("sh");
        // Not in the workspace, where a cloned repository could supply the program.
        command.args(["-c", line]).current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Start a new session, so that a prompt on the terminal fails. In a background process group of the
        // same session it would hang.
        let detach = || setsid().map(drop).map_err(io::Error::from);
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(detach) };
        let child = command.spawn()?;
        let mut group = KillOnDrop(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let mut output = pin!(child.wait_with_output());
        if let Ok(finished) = tokio::time::timeout_at(deadline.into(), &mut output).await {
            // Do not kill the group: the command may have started a daemon that caches a login.
            group.0.take();
            return Ok((finished?, true));
        }
        drop(group);
        let nothing = Output { status: ExitStatus::default(), stdout: Vec::new(), stderr: Vec::new() };
        let drained = tokio::time::timeout(DRAIN_TIMEOUT, output).await.unwrap_or(Ok(nothing));
        Ok((drained?, false))
    }

    /// The key of the markers' tags, which is made for the first marker. Where it cannot be kept, as on a full
    /// disk, markers hold for this process only.
    pub fn tag_key(&self) -> TagKey {
        let vault = self.clone();
        TagKey::new(move || {
            let (path, new) = (vault.folder.join("marker.key"), random_key());
            let stored = || std::fs::read(&path).ok().filter(|key| key.len() == new.len());
            stored().unwrap_or_else(|| {
                let _lock = vault.home.lock("marker key");
                stored().unwrap_or_else(|| {
                    let _ = system::write_atomically(&path, &new);
                    new.into()
                })
            })
        })
    }

    /// The folder of old file contents, each named by its SHA-256.
    pub fn undo_folder(&self) -> PathBuf {
        self.folder.join("undo")
    }

    pub fn snapshot_folder(&self) -> PathBuf {
        self.folder.join("snapshots")
    }

    pub fn snapshot_path(&self, workspace: &str) -> PathBuf {
        self.snapshot_folder().join(&system::sha256(workspace.as_bytes())[..32])
    }
}

/// Kills a process group when it is dropped.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn process_that_outlives_the_command_does_not_delay_the_deadline() {
        let temp = tempfile::tempdir().unwrap();
        let vault = Vault::new(&Home { root: temp.path().into(), cache: temp.path().join("cache") });
        // It holds the pipes until the test's folder is removed.
        let line = "setsid sh -c 'while [ -e secrets.json ]; do sleep 0.1; done'";
        vault.set("a", Some(Secret { source: SecretSource::Command(line.into()), header: None })).unwrap();
        let redactor = Redactor::default();
        let revealing = vault.reveal("a", Instant::now() + Duration::from_millis(300), &redactor);
        let error = tokio::time::timeout(Duration::from_secs(30), revealing).await.unwrap().unwrap_err();
        assert!(error.to_string().contains("time limit"), "{error}");
    }
}
