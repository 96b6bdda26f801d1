//! Decides what a command sees of each file that is named like an env file or a key.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;

use super::credentials::shell_settings;
use super::job::is_within;
use super::survey::Findings;
use crate::access::Protection;
use crate::git::index::Index;
use crate::git::{Repository, read_at_most, read_start};
use crate::secrets::{self, KnownSecrets, MAX_ENV_FILE_BYTES};
use crate::system::{FileError, read_text};

#[derive(Default)]
pub struct SecretFiles {
    /// Each env file or shell profile with secrets, and its content without them.
    pub masks: Vec<(PathBuf, Vec<u8>)>,
    /// Private keys, and what cannot be read to tell.
    pub hidden: Vec<PathBuf>,
    /// The user's env files with no secret yet, and their content. Git usually ignores them, so `undo` could not
    /// bring them back.
    pub plain: Vec<(PathBuf, Vec<u8>)>,
}

impl SecretFiles {
    /// Also teaches `secrets` the values of the workspace's env files. Nothing in `closed` is read.
    pub fn read(
        findings: &Findings,
        root: &Path,
        closed: &[PathBuf],
        secrets: &KnownSecrets,
        session_start: SystemTime,
    ) -> Result<Self, FileError> {
        let named = findings
            .protected
            .iter()
            .filter(|(_, kind)| matches!(kind, Protection::EnvFile | Protection::KeyFile));
        let real = named.filter_map(|(path, kind)| {
            Some((path.canonicalize().ok()?, path.starts_with(root), *kind == Protection::EnvFile))
        });
        let real: Vec<_> = real
            .filter(|(path, ..)| path.is_file() && !is_within(path, closed) && !path.starts_with("/proc"))
            .collect();
        for (path, ..) in real.iter().filter(|(_, is_inside, is_env)| *is_inside && *is_env) {
            secrets.learn(secrets::in_env_file(path, root)?);
        }

        let repository_of = |path: &Path| {
            let holding =
                findings.repositories.iter().filter(|repository| path.starts_with(&repository.worktree));
            holding.max_by_key(|repository| repository.worktree.as_os_str().len())
        };
        let mut index_files: HashMap<&Path, Vec<u8>> = HashMap::new();
        for repository in real.iter().filter_map(|(path, ..)| repository_of(path)) {
            index_files.entry(&repository.own).or_insert_with(|| repository.read_index());
        }
        let indexes: HashMap<_, _> =
            index_files.iter().map(|(own, bytes)| (*own, Index::parse(bytes))).collect();
        // `git show` prints such a file, and a mount on it would only break git.
        let is_staged = |path: &Path, content: &[u8]| {
            repository_of(path).is_some_and(|Repository { worktree, own, .. }| {
                path.strip_prefix(worktree).is_ok_and(|inside| indexes[&**own].holds(inside, content))
            })
        };

        let mut files = Self::default();
        for (path, _, is_env) in real {
            let content = read_at_most(&path, MAX_ENV_FILE_BYTES + 1);
            match content.map(|content| (is_staged(&path, &content), content)) {
                Some((true, _)) => {}
                Some((_, content)) if is_env => match mask_unless_sample(&path, &content, secrets) {
                    Ok(Some(masked)) => files
                        .masks
                        .extend(names_of(&path, root).into_iter().map(|name| (name, masked.clone()))),
                    // A command may go on with one that the session made, as by `cp .env.example .env`.
                    Ok(None)
                        if path
                            .metadata()
                            .and_then(|file| file.created())
                            .is_ok_and(|born| born > session_start) => {}
                    Ok(None) => files.plain.push((path, content)),
                    Err(_) => files.hidden.push(path),
                },
                // Outside a repository, as in a source archive, a key in a test folder is taken for a sample.
                Some(_) if repository_of(&path).is_none() && is_test_data(&path, root) => {}
                Some((_, content)) if !may_be_private_key(&content) => {}
                _ => files.hidden.extend(names_of(&path, root)),
            }
        }
        for path in shell_settings()
            .filter_map(|path| path.canonicalize().ok())
            .filter(|path| !is_within(path, closed))
        {
            let text = String::from_utf8_lossy(&read_start(&path).unwrap_or_default()).into_owned();
            let redacted = secrets.redact(&text).into_string();
            if redacted != text {
                files.masks.push((path, redacted.into_bytes()));
            }
        }
        files.masks.sort();
        files.masks.dedup();
        Ok(files)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.masks.iter().map(|(path, _)| path).chain(&self.hidden)
    }
}

fn mask_unless_sample(path: &Path, content: &[u8], secrets: &KnownSecrets) -> io::Result<Option<Vec<u8>>> {
    // A link there could lead to the env file itself.
    let samples = [".env.example", ".env.sample", ".env.template"].map(|name| path.with_file_name(name));
    let is_own_file = |sample: &&PathBuf| {
        sample.symlink_metadata().is_ok_and(|found| found.is_file() && found.nlink() == 1)
    };
    if samples
        .iter()
        .filter(is_own_file)
        .any(|sample| sample != path && read_start(sample).is_some_and(|text| text == content))
    {
        return Ok(None);
    }
    let text = read_text(content, MAX_ENV_FILE_BYTES)?;
    let masked = secrets::mask_env_file(&text.plain(), &secrets.redactor());
    Ok(masked.map(|masked| text.encode_file(&masked)))
}

fn is_test_data(path: &Path, root: &Path) -> bool {
    let mut folders = path.parent().and_then(|folder| folder.strip_prefix(root).ok()).into_iter().flatten();
    folders.any(|name| {
        ["test", "tests", "__tests__", "testdata", "fixtures", "spec"].iter().any(|known| name == *known)
    })
}

/// A `.pem` file is as often a certificate.
fn may_be_private_key(content: &[u8]) -> bool {
    let holds = |text: &str| memmem::find(content, text.as_bytes()).is_some();
    let is_text = std::str::from_utf8(content).is_ok() && !content.contains(&0);
    let says_what_it_is = is_text && holds("-----BEGIN ");
    !content.is_empty()
        && (holds("PRIVATE KEY") || holds("Static key") || holds("PuTTY-User-Key") || !says_what_it_is)
}

/// A file's path, and its other hard links in the workspace.
fn names_of(path: &Path, root: &Path) -> Vec<PathBuf> {
    let mut names = vec![path.to_owned()];
    let Some(file) = path.metadata().ok().filter(|file| file.nlink() > 1) else { return names };
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop().filter(|_| (names.len() as u64) < file.nlink()) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            } else if entry.ino() == file.ino()
                && entry.path() != path
                && entry.metadata().is_ok_and(|found| found.dev() == file.dev())
            {
                names.push(entry.path());
            }
        }
    }
    names
}
