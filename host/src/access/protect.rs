//! The workspace (the folder that tools work in) and its protected paths, which no grant can open.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jiff::Timestamp;

use super::autorun;
use super::hard_links::{HardLinked, HardLinks};
use crate::git::Repository;
use crate::system::{resolve, resolve_parent};

/// The folder that tools work in, with its protections.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    key: String,
    /// cofferdam's home and cache. No `!` pattern in the config can unprotect them.
    own: Vec<PathBuf>,
    /// Lists the user's credential paths. It is called only when a path is outside the workspace.
    credentials: fn() -> Vec<PathBuf>,
    real_credentials: OnceLock<Vec<PathBuf>>,
    protect: Option<Gitignore>,
    protect_write: Option<Gitignore>,
    hard_links: HardLinks,
}

/// Why one entry of a folder is protected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Protection {
    /// It is named like an env file.
    EnvFile,
    /// It is named like a private key.
    KeyFile,
    /// It may not be read, whatever it holds.
    Hidden,
    /// The user's `protect_write` names it.
    ReadOnly,
}

/// Tools would work in a folder that holds cofferdam's home or cache.
#[derive(Debug, thiserror::Error)]
#[error(
    "the workspace `{workspace}` contains `{}`, which commands must not reach; work in a project's folder, or name one with -C",
    own.display()
)]
pub struct HoldsOwnFiles {
    workspace: String,
    own: PathBuf,
}

impl Workspace {
    /// `root` and `own` are real paths. The patterns are the user's, as in `.gitignore`.
    pub fn new(
        root: PathBuf,
        own: Vec<PathBuf>,
        credentials: fn() -> Vec<PathBuf>,
        protect: &[String],
        protect_write: &[String],
    ) -> Result<Self, ignore::Error> {
        let compile = |patterns: &[String]| {
            if patterns.is_empty() {
                return Ok(None);
            }
            let mut builder = GitignoreBuilder::new("");
            builder.case_insensitive(true)?;
            for pattern in patterns {
                builder.add_line(None, pattern)?;
            }
            builder.build().map(Some)
        };
        Ok(Self {
            protect: compile(protect)?,
            protect_write: compile(protect_write)?,
            credentials,
            real_credentials: OnceLock::new(),
            hard_links: HardLinks::default(),
            key: root.to_string_lossy().into_owned(),
            root,
            own,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The workspace as the store names it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The keys of the workspaces that share its history: itself in each worktree of its repository.
    pub fn project_keys(&self) -> Vec<String> {
        crate::git::in_each_worktree(&self.root)
            .iter()
            .map(|root| root.to_string_lossy().into_owned())
            .collect()
    }

    /// The name of the lock that a process holds while it changes the workspace.
    pub fn lock_key(&self) -> String {
        Self::lock_key_of(&self.key)
    }

    /// [`Self::lock_key`] for the workspace with this key, whose folder need not exist.
    pub fn lock_key_of(key: &str) -> String {
        format!("workspace {key}")
    }

    /// cofferdam's home and cache.
    pub fn own_folders(&self) -> &[PathBuf] {
        &self.own
    }

    /// Refuses a workspace that holds cofferdam's own files.
    pub fn check(&self) -> Result<(), HoldsOwnFiles> {
        match self.own.iter().find(|own| own.starts_with(&self.root)) {
            Some(own) => Err(HoldsOwnFiles { workspace: self.key.clone(), own: own.clone() }),
            None => Ok(()),
        }
    }

    /// The user's own skills: the one part of the home that a tool may read.
    pub fn skills_folder(&self) -> Option<PathBuf> {
        self.own.first().map(|home| home.join("skills"))
    }

    /// A real path as users write it: relative inside the workspace.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).to_string_lossy().into_owned(),
        }
    }

    /// Whether a path may not be read or, with `write`, may not be written. The check ignores case, so that
    /// another spelling cannot bypass it on a case-insensitive file system.
    pub fn protects(&self, path: &Path, write: bool) -> bool {
        // `/proc` shows the host's own environment and memory.
        let is_own = self.own.iter().any(|own| starts_with_folded(path, own));
        let reads_skill = || !write && self.skills_folder().is_some_and(|skills| path.starts_with(skills));
        if path.starts_with("/proc") || is_own && !reads_skill() {
            return true;
        }
        let inside = self.inside(path);
        let names = || inside.iter().map(folded);
        let decide = |patterns: &Option<Gitignore>, default: &dyn Fn() -> bool| {
            verdict(patterns, inside, || path.is_dir()).unwrap_or_else(default)
        };
        let secret = || {
            names().any(|name| is_key_folder(&name))
                || !path.starts_with(&self.root)
                    && self.real_credentials().iter().any(|folder| starts_with_folded(path, folder))
                || names().next_back().is_some_and(|name| is_env_file(&name) || is_key_file(&name))
                    && (write || !path.is_dir())
        };
        let controls_host =
            || names().any(|name| matches!(&*name, ".git" | "cofferdam.toml" | "cofferdam.lock"));
        decide(&self.protect, &secret) || write && decide(&self.protect_write, &controls_host)
    }

    /// A path as the patterns see it.
    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).or_else(|_| path.strip_prefix("/")).unwrap_or(path)
    }

    /// How an entry of a folder is protected, for a walk that does not enter protected folders.
    pub fn protection(&self, folder: &Path, name: &OsStr, is_folder: bool) -> Option<Protection> {
        let ask = |patterns: &Option<Gitignore>| {
            patterns.as_ref().and_then(|_| verdict(patterns, self.inside(&folder.join(name)), || is_folder))
        };
        let name = folded(name);
        match ask(&self.protect) {
            Some(true) => Some(Protection::Hidden),
            None if is_key_folder(&name) => Some(Protection::Hidden),
            None if !is_folder && is_env_file(&name) => Some(Protection::EnvFile),
            None if !is_folder && is_key_file(&name) => Some(Protection::KeyFile),
            _ => (ask(&self.protect_write) == Some(true)).then_some(Protection::ReadOnly),
        }
    }

    /// The workspace's autorun files and those of these repositories, whether they exist or not.
    pub fn autorun_paths(&self, repositories: &[Repository]) -> Vec<PathBuf> {
        let named = autorun::NAMES.iter().map(|name| self.root.join(name));
        let paths = named.chain(repositories.iter().flat_map(Repository::autorun_paths));
        // With `core.hooksPath = .`, every file of the project would count.
        paths.filter(|path| !self.lifts_write(path) && !self.root.starts_with(path)).collect()
    }

    /// The autorun files that start with a folder's entry such as `.vscode`, whether they exist or not.
    pub fn autorun_paths_at(&self, entry: &Path) -> Vec<PathBuf> {
        let names = autorun::NAMES
            .iter()
            .filter(|name| entry.file_name().is_some_and(|first| Path::new(name).starts_with(first)));
        names.map(|name| entry.with_file_name(name)).filter(|path| !self.lifts_write(path)).collect()
    }

    /// Whether a path is an autorun file by its name alone. `is_moved` is for a folder or a link.
    pub(super) fn has_autorun_name(&self, path: &Path, is_moved: bool) -> bool {
        let inside = self.inside(path);
        (autorun::has_name(inside) || is_moved && autorun::is_autorun_parent(inside))
            && !self.lifts_write(path)
    }

    /// Whether a `!` pattern in `protect_write` names a path.
    fn lifts_write(&self, path: &Path) -> bool {
        verdict(&self.protect_write, self.inside(path), || path.is_dir()) == Some(false)
    }

    /// Two real paths for each credential, which may be a symbolic link or lie behind one: the entry itself
    /// and its target.
    fn real_credentials(&self) -> &[PathBuf] {
        let real = |path: &PathBuf| [resolve_parent(&self.root, path), resolve(&self.root, path)];
        self.real_credentials.get_or_init(|| (self.credentials)().iter().flat_map(real).flatten().collect())
    }

    /// Whether a file with several names had a protected one at the time `asked`.
    pub fn protects_inode(&self, file: HardLinked, asked: Timestamp) -> bool {
        self.hard_links.is_protected(self, file, asked)
    }
}

/// Whether the user's patterns protect a path, or lift its protection. `None` when none matches.
fn verdict(patterns: &Option<Gitignore>, inside: &Path, is_folder: impl Fn() -> bool) -> Option<bool> {
    let found = patterns.as_ref()?.matched_path_or_any_parents(inside, is_folder());
    (!found.is_none()).then(|| found.is_ignore())
}

fn is_key_folder(name: &str) -> bool {
    matches!(name, ".ssh" | ".gnupg" | ".aws")
}

pub fn has_env_file_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_env_file(&folded(name)))
}

/// Whether a lower-case file name is that of an env file with real values.
fn is_env_file(name: &str) -> bool {
    let samples = ["example", "sample", "template", "dist", "defaults", "tmpl"];
    let is_named = name.starts_with(".env")
        || name.ends_with(".env")
        || name.starts_with(".dev.vars")
        || name == ".flaskenv";
    is_named && !name.split(['.', '-', '_']).any(|part| samples.contains(&part))
}

fn is_key_file(name: &str) -> bool {
    let ssh_key = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key));
    let is_public_or_source =
        |(_, end)| "pub py js ts rs go rb java c h cpp cs php sh md".split(' ').any(|known| known == end);
    ssh_key && !name.rsplit_once('.').is_some_and(is_public_or_source)
        || [".pem", ".key", ".p12", ".pfx", ".ppk"].iter().any(|suffix| name.ends_with(suffix))
        || matches!(name, ".netrc" | ".git-credentials")
}

/// A name in lower case. A walk asks this of every entry, and most names already are.
fn folded(name: &OsStr) -> Cow<'_, str> {
    match name.to_string_lossy() {
        name if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) => name,
        name => name.to_lowercase().into(),
    }
}

fn starts_with_folded(path: &Path, prefix: &Path) -> bool {
    let mut parts = path.iter();
    prefix.iter().all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workspace(protect: &[&str]) -> Workspace {
        let protect: Vec<_> = protect.iter().map(|pattern| pattern.to_string()).collect();
        Workspace::new("/w".into(), vec!["/h".into()], || vec!["/u/.kube".into()], &protect, &[]).unwrap()
    }

    #[test]
    fn defaults_hide_secrets_and_freeze_what_steers_the_host() {
        let workspace = workspace(&[]);
        for path in [
            "/w/.env",
            "/w/a/.ENV.local",
            "/w/prod.env",
            "/w/.dev.vars",
            "/w/k/id_rsa",
            "/w/k/id_rsa_work.bak",
            "/w/tls.pem",
            "/h/store.db",
            "/u/.ssh/config",
            "/u/.kube/config",
            "/proc/1/environ",
        ] {
            assert!(workspace.protects(Path::new(path), false), "{path}");
        }
        for path in [
            "/w/.env.example",
            "/w/sample.env",
            "/w/id_rsa.pub",
            "/w/id_rsa_parser.py",
            "/h/skills/a/SKILL.md",
            "/w/.git/HEAD",
            "/w/cofferdam.toml",
        ] {
            assert!(!workspace.protects(Path::new(path), false), "{path}");
        }
        for path in ["/h/skills/a/SKILL.md", "/w/.git/hooks/x", "/w/sub/.GIT", "/w/cofferdam.toml"] {
            assert!(workspace.protects(Path::new(path), true), "{path}");
        }
    }

    #[test]
    fn the_users_patterns_add_and_lift_but_never_expose_the_home() {
        let workspace = workspace(&["secrets/", "!.env.test", "!*.db"]);
        assert!(workspace.protects(Path::new("/w/secrets/a"), false));
        assert!(!workspace.protects(Path::new("/w/.env.test"), false));
        assert!(workspace.protects(Path::new("/h/store.db"), false));
    }
}
