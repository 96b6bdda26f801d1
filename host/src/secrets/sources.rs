//! Collects the secret values that the host can know, so that they are redacted wherever they appear.

use std::io;
use std::path::Path;

use super::redact::{env_file_secrets, env_secrets, secrets_by_context};
use super::{SecretSource, Vault, VaultError};
use crate::git::read_start;
use crate::system::{FileError, Text, file_error};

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

/// The secrets of an env file of the project at `root`. They also turn up in logs and in other files.
///
/// A development password is often the project's name. Masking that would damage every path and import.
pub fn in_env_file(path: &Path, root: &Path) -> Result<Vec<String>, FileError> {
    let is_name = |secret: &str| secret.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let names_the_project = |word: &str| {
        let folders = || [root, path.parent().unwrap_or(root)].into_iter();
        let parts = [word.to_owned(), format!("src/{word}"), format!("{word}.py")];
        folders().any(|folder| folder.ends_with(word) || parts.iter().any(|part| folder.join(part).exists()))
    };
    match Text::open(path, MAX_ENV_FILE_BYTES) {
        // Bytes that cannot be decoded become U+FFFD here, as they do in a command's output.
        Ok(text) => {
            let mut secrets = env_file_secrets(&text.plain());
            secrets.retain(|secret| !(is_name(secret) && names_the_project(secret)));
            Ok(secrets)
        }
        // Skipping the file would leave its values unredacted.
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
            let cause = io::Error::other(format!("{cause}; shorten it, or move it out of the workspace"));
            Err(file_error("redact the values of", path)(cause))
        }
        // A command cannot read it either.
        Err(_) => Ok(Vec::new()),
    }
}

/// The secrets of a file that a command names, which may print only a part of them, as `tail` does.
pub fn in_named_file(path: &Path) -> Vec<String> {
    secrets_by_context(&read_start(path).unwrap_or_default())
}
