//! The private `vault/`: the values of `secret set`, and old file contents for `undo`. It is the one
//! place in the home that holds unredacted text, and is never indexed, exported or shown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::home::{self, FileError, Home};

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
        let Some(text) = home::read_optional(&path)? else { return Ok(BTreeMap::new()) };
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
        Ok(home::write_atomically(&self.folder.join("secrets.json"), text.as_bytes())?)
    }

    /// The value of a secret and its header. This runs its command, if it has one.
    pub fn reveal(&self, name: &str) -> Result<(String, Option<String>), VaultError> {
        let secret = self.secrets()?.remove(name).ok_or_else(|| VaultError::Missing(name.into()))?;
        let line = match secret.source {
            SecretSource::Value(value) => return Ok((value, secret.header)),
            SecretSource::Command(line) => line,
        };
        let failed = |cause| VaultError::Command { name: name.into(), cause };
        // Not in the workspace, where a cloned repository could supply the program.
        let output =
            Command::new("sh").args(["-c", &line]).current_dir(&self.folder).stdin(Stdio::null()).output();
        let output = output.map_err(|cause| failed(format!("did not start: {cause}")))?;
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        match (output.status.success(), value.is_empty()) {
            (false, _) => Err(failed(format!("failed ({})", output.status))),
            (true, true) => Err(failed("printed nothing".into())),
            (true, false) => Ok((value, secret.header)),
        }
    }

    /// The folder of old file contents, each named by its SHA-256.
    pub fn undo_folder(&self) -> PathBuf {
        self.folder.join("undo")
    }
}
