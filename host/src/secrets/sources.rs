//! Collects the secret values that the host can know, so that they are redacted wherever they appear.

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use super::redact::{env_file_secrets, env_secrets};
use super::{SecretSource, Vault, VaultError};
use crate::system::{FileError, Text, file_error};

/// Env files are looked for at every start, so the search is shallow and bounded.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 200;
const MAX_ENTRIES: usize = 5000;
pub const MAX_ENV_FILE_BYTES: u64 = 16 << 20;

/// The user's secrets: the values stored by `secret set`, the values of environment variables whose names
/// suggest a secret, and the values of the variables named in `more_variables`.
pub fn of_user(more_variables: &[String], vault: &Vault) -> Result<Vec<String>, VaultError> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut secrets = env_secrets(variables);
    secrets.extend(more_variables.iter().filter_map(|name| std::env::var(name).ok()));
    secrets.extend(vault.secrets()?.into_values().filter_map(|secret| match secret.source {
        SecretSource::Value(value) => Some(value),
        SecretSource::Command(_) => None,
    }));
    Ok(secrets)
}

/// Reads the env files below `root`. Their values also turn up in logs and in other files.
pub fn in_env_files(root: &Path, is_env_file: impl Fn(&Path) -> bool) -> Result<Vec<String>, FileError> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([(root.to_owned(), 0)]);
    let mut entries_left = MAX_ENTRIES;
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        let limit = if depth == 0 { usize::MAX } else { entries_left };
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten().take(limit) {
            entries_left = entries_left.saturating_sub(1);
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let generated =
                    name.starts_with('.') || matches!(&*name, "node_modules" | "target" | "venv" | "vendor");
                if depth < MAX_DEPTH && !generated {
                    folders.push_back((entry.path(), depth + 1));
                }
            } else if name.starts_with('.') && is_env_file(&entry.path()) && entry.path().is_file() {
                found.extend(in_env_file(&entry.path())?);
            }
        }
    }
    Ok(found)
}

pub fn in_env_file(path: &Path) -> Result<Vec<String>, FileError> {
    match Text::open(path, MAX_ENV_FILE_BYTES) {
        // Bytes that cannot be decoded become U+FFFD here, as they do in a command's output.
        Ok(text) => Ok(env_file_secrets(&text.plain())),
        // Going on without its values would let them through.
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
            let cause = io::Error::other(format!("{cause}; shorten it, or move it out of the workspace"));
            Err(file_error("redact the values of", path)(cause))
        }
        // A command cannot read it either.
        Err(_) => Ok(Vec::new()),
    }
}
