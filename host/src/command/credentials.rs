//! The places in the user's home that hold credentials, which commands may not read.

use std::path::PathBuf;

use super::environment::folder;

const IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".oci",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".minisign",
    ".gem/credentials",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".local/share/keyrings",
    ".mozilla",
    ".thunderbird",
    ".pki/nssdb/key4.db",
    ".local/share/kwalletd",
    ".local/share/opencode/auth.json",
    ".gemini/oauth_creds.json",
    "snap/firefox",
    "snap/chromium",
    ".local/share/fish/fish_history",
    ".psql_history",
    ".mysql_history",
    ".bash_history",
    ".zsh_history",
    "Library/Keychains",
    "Library/Cookies",
];

const IN_CONFIG: &[&str] = &[
    "gh",
    "glab-cli",
    "hub",
    "gcloud",
    "doctl",
    "op",
    "rclone",
    "sops",
    "git/credentials",
    "containers/auth.json",
    "google-chrome",
    "chromium",
    "BraveSoftware",
    "microsoft-edge",
    "github-copilot",
];

/// Where people export their keys.
const SHELL_SETTINGS: &[&str] =
    &[".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".config/fish/config.fish"];

pub fn shell_settings() -> impl Iterator<Item = PathBuf> {
    std::env::home_dir().into_iter().flat_map(|home| SHELL_SETTINGS.iter().map(move |name| home.join(name)))
}

/// The usual credential folders and files of this user, whether they exist or not.
pub fn credential_paths() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else {
        return Vec::new();
    };
    let mut paths: Vec<PathBuf> = IN_HOME.iter().map(|name| home.join(name)).collect();
    for config in folder("XDG_CONFIG_HOME").into_iter().chain([home.join(".config")]) {
        paths.extend(IN_CONFIG.iter().map(|name| config.join(name)));
    }
    for cargo in folder("CARGO_HOME").into_iter().chain([home.join(".cargo")]) {
        paths.extend(["credentials", "credentials.toml"].map(|name| cargo.join(name)));
    }
    // This file also names the registry, so it stays readable unless it holds a login.
    let npmrc = home.join(".npmrc");
    if std::fs::read(&npmrc).is_ok_and(|bytes| holds_login(&String::from_utf8_lossy(&bytes))) {
        paths.push(npmrc);
    }
    paths
}

fn holds_login(npmrc: &str) -> bool {
    let mut settings = npmrc.lines().filter_map(|line| line.split_once('='));
    settings.any(|(key, value)| {
        let key = key.to_ascii_lowercase();
        key.contains("_auth")
            || key.contains("_password")
            || key.trim() == "key"
            || url::Url::parse(value.trim()).is_ok_and(|url| !url.username().is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npm_settings_are_a_credential_only_with_a_login() {
        assert!(!holds_login("registry=https://example.com/\r\nfund=false\r\n"));
        assert!(holds_login("//example.com/:_authToken=abc"));
        assert!(holds_login("registry = https://user:pass@example.com/"));
    }
}
