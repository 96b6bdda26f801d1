//! Finds the secrets that the host can know, so that they are redacted wherever they turn up.

use std::collections::VecDeque;

use crate::access::{Workspace, is_env_file};
use crate::config::Config;
use crate::redact::{env_file_secrets, env_secrets};
use crate::vault::{SecretSource, Vault, VaultError};

/// Env files are looked for at every start, so the search is shallow and bounded.
const MOST_DEPTH: usize = 3;
const MOST_FOLDERS: usize = 200;
const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: u64 = 1 << 20;

/// The values of secret variables, and of `secret set`.
pub fn of_user(config: &Config, vault: &Vault) -> Result<Vec<String>, VaultError> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut secrets = env_secrets(variables);
    secrets.extend(config.redact.env.iter().filter_map(|name| std::env::var(name).ok()));
    secrets.extend(vault.secrets()?.into_values().filter_map(|secret| match secret.source {
        SecretSource::Value(value) => Some(value),
        SecretSource::Command(_) => None,
    }));
    Ok(secrets)
}

/// The values in the workspace's protected env files, which a command can still read.
pub fn of_workspace(workspace: &Workspace) -> Vec<String> {
    let mut secrets = Vec::new();
    let mut folders = VecDeque::from([(workspace.root().to_owned(), 0)]);
    let mut entries_left = MOST_ENTRIES;
    for _ in 0..MOST_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        let most = if depth == 0 { usize::MAX } else { entries_left };
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten().take(most) {
            entries_left = entries_left.saturating_sub(1);
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let generated =
                    name.starts_with('.') || matches!(&*name, "node_modules" | "target" | "venv" | "vendor");
                folders.extend((depth < MOST_DEPTH && !generated).then(|| (entry.path(), depth + 1)));
            } else if name.starts_with('.')
                && is_env_file(&name.to_lowercase())
                && workspace.protects(&entry.path(), false)
                && entry.path().metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES)
            {
                secrets.extend(env_file_secrets(&String::from_utf8_lossy(
                    &std::fs::read(entry.path()).unwrap_or_default(),
                )));
            }
        }
    }
    secrets
}
