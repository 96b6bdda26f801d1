//! Works out what one command may reach, from the policy and from what is in the workspace now.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::autorun::{changeable, is_git_config};
use super::git_settings::GitSettings;
use super::job::{RawPath, Reach, is_within, raw_paths};
use super::secret_files::SecretFiles;
use super::survey::Findings;
use super::{Policy, credential_paths};
use crate::access::{Command, Protection};
use crate::git::{self, Repository};
use crate::system::{real_path, resolve_with_links};

/// What is known just before a command starts.
pub struct ReachInputs<'a> {
    pub policy: &'a Policy,
    pub command: &'a Command,
    /// The real folders that it may change.
    pub writable: Vec<PathBuf>,
    pub is_background: bool,
    pub is_isolated: bool,
    pub findings: &'a Findings,
    pub secret_files: &'a SecretFiles,
    /// Those whose hooks and config get mounts.
    pub repositories: &'a [Repository],
}

impl Policy {
    /// The real folders whose files commands may change.
    pub(super) fn writable_roots(&self) -> Vec<PathBuf> {
        let root = self.workspace.root();
        let mut writable = vec![root.to_owned()];
        writable.extend(git::outside_folders(root).map(|folders| folders.common));
        for path in self.writable.iter().map(|path| root.join(path)) {
            // Nothing can be mounted on the root itself.
            match path.parent() {
                Some(_) => writable.push(path),
                None => writable.extend(top_folders()),
            }
        }
        roots(&writable, root)
    }

    /// What is hidden whatever the workspace holds, as it is written.
    pub(super) fn closed_paths(&self) -> Vec<PathBuf> {
        let mut closed = credential_paths();
        closed.retain(|path| path.symlink_metadata().is_ok());
        closed.extend(self.unreadable.iter().map(|path| self.workspace.root().join(path)));
        closed.extend_from_slice(self.workspace.own_folders());
        closed
    }
}

fn top_folders() -> impl Iterator<Item = PathBuf> {
    let entries = Path::new("/").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| !path.is_symlink() && !is_within(path, &["/dev", "/proc", "/sys"]))
}

impl ReachInputs<'_> {
    /// `closed` is [`Policy::closed_paths`]. The reach has no caches and no addresses yet.
    pub fn reach(&self, closed: &[PathBuf]) -> (Reach, GitSettings) {
        let Command { read_only, network, .. } = *self.command;
        let mut reach = Reach { read_only, network, processes: self.policy.processes, ..Reach::default() };
        reach.writable = raw_paths(self.writable.clone());
        let mut frozen = self.protected(Protection::ReadOnly).collect::<Vec<_>>();
        let mut hidden = Vec::new();
        for path in closed.iter().cloned().chain(self.protected(Protection::Hidden)) {
            let (real, mut links) = resolve_with_links(Path::new("/"), &path).unwrap_or((path, Vec::new()));
            // A history file is often a link to `/dev/null`, which every command needs.
            if real != Path::new("/dev/null") {
                hidden.push(real);
            }
            // A command that replaced a link would redirect the path.
            links.retain(|link| is_within(link, &reach.writable));
            if self.is_isolated {
                frozen.extend(links);
            } else {
                hidden.extend(links);
            }
        }
        let secrets = self.secret_files;
        if self.is_isolated {
            hidden.extend_from_slice(&secrets.hidden);
            // Were a link to a secret file removed, the next command would not know the file by its name.
            let named = self.protected(Protection::EnvFile).chain(self.protected(Protection::KeyFile));
            let links: Vec<_> = named.filter(|path| path.is_symlink()).collect();
            frozen.extend(changeable(&links, &reach.writable).into_iter().filter(|path| path.is_symlink()));
            let copies = secrets.masks.iter().chain(&secrets.plain);
            if network {
                frozen.extend(copies.map(|(path, _)| path.clone()));
            } else {
                reach.view.masks.extend(copies.map(|(path, text)| (RawPath(path.clone()), text.clone())));
            }
        } else if !network {
            // Landlock cannot hide a file in a folder where files may be made, so that command needed approval.
            hidden.extend(secrets.paths().filter(|path| !is_within(path, &reach.writable)).cloned());
        }
        reach.hidden = raw_paths(hidden);
        if !read_only {
            self.guard_autorun(&mut reach, &mut frozen);
        }
        if !self.is_isolated {
            return (reach, GitSettings::default());
        }
        frozen.retain(|path| is_within(path, &reach.writable));
        let mut frozen = raw_paths(frozen);
        frozen.dedup_by(|inner, outer| inner.starts_with(&*outer));
        reach.view.frozen = frozen;

        let root = self.policy.workspace.root();
        let replaced = secrets.paths().map(|path| &**path).chain(reach.hidden.iter().map(|path| &**path));
        let replaced: Vec<&Path> = replaced.filter(|path| path.starts_with(root)).collect();
        let mut git = GitSettings::new(root, &self.findings.repositories, &replaced, read_only);
        reach.view.masks.extend(git.masks.drain(..).map(|(path, text)| (RawPath(path), text)));
        (reach, git)
    }

    fn protected(&self, wanted: Protection) -> impl Iterator<Item = PathBuf> {
        self.findings.protected.iter().filter(move |(_, kind)| *kind == wanted).map(|(path, _)| path.clone())
    }

    fn guard_autorun(&self, reach: &mut Reach, frozen: &mut Vec<PathBuf>) {
        let mut paths = self.policy.workspace.autorun_paths(self.repositories);
        for Repository { worktree, own, common } in self.repositories {
            let entry = worktree.join(".git");
            if entry.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                frozen.push(entry);
            }
            if own != common && own.join("gitdir").exists() {
                paths.push(own.join("gitdir"));
            }
            // `undo` may miss what a background command does between calls, so git's folder is read-only for it.
            if self.is_background {
                frozen.push(common.clone());
            }
        }
        for path in raw_paths(changeable(&paths, &reach.writable)) {
            match path.symlink_metadata() {
                Ok(found)
                    if found.is_file() && found.len() < git::MAX_FILE_BYTES && self.gets_draft(&path) =>
                {
                    match git::read_start(&path) {
                        Some(content) => reach.view.drafts.push((path, content)),
                        None => frozen.push(path.0),
                    }
                }
                Ok(_) => frozen.push(path.0),
                // A command could open the folder again, and then write there.
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                    frozen.extend(path.ancestors().find(|folder| folder.exists()).map(Path::to_owned));
                }
                // An editor's own `git status` would follow it at once.
                Err(_) if path.ends_with("commondir") => reach.forbidden.push(path),
                Err(_) if path.ends_with("config.worktree") => {}
                Err(_) => reach.absent.push(path),
            }
        }
        reach.absent.extend_from_slice(&reach.forbidden);
    }

    fn gets_draft(&self, path: &Path) -> bool {
        self.is_isolated && !self.is_background && is_git_config(path)
    }
}

/// Resolves the writable paths that exist. A path inside another writable path is left out: either it is
/// covered already, or it is a symbolic link that an earlier command could have pointed anywhere.
fn roots(paths: &[PathBuf], workspace: &Path) -> Vec<PathBuf> {
    let resolved: Vec<PathBuf> = paths.iter().map(|path| resolve(path)).collect();
    let is_nested = |path: &Path| {
        // A step without a name is `..`, which no command can redirect.
        let steps = path.ancestors().filter(|step| step.file_name().is_some());
        let mut folders = steps.filter_map(Path::parent);
        folders.any(|folder| resolved.contains(&resolve(folder)))
    };
    let kept = paths.iter().filter(|path| path.as_path() == workspace || !is_nested(path));
    kept.filter_map(|path| path.canonicalize().ok()).collect()
}

/// The real path, or `path` unchanged if it cannot be resolved, as with a loop of links.
pub fn resolve(path: &Path) -> PathBuf {
    real_path(path).unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn folders() -> (tempfile::TempDir, PathBuf, PathBuf) {
        let root = tempfile::tempdir().unwrap();
        let real = root.path().canonicalize().unwrap();
        let (workspace, other) = (real.join("workspace"), real.join("other"));
        fs::create_dir(&workspace).unwrap();
        fs::create_dir_all(other.join("inner")).unwrap();
        symlink(&other, workspace.join("link")).unwrap();
        (root, workspace, other)
    }

    #[test]
    fn a_link_in_the_workspace_does_not_make_its_target_writable() {
        let (_root, workspace, _) = folders();
        let paths = [workspace.clone(), workspace.join("link"), workspace.join("link/inner")];
        assert_eq!(roots(&paths, &workspace), [workspace]);
    }

    #[test]
    fn a_folder_beside_the_workspace_can_be_writable() {
        let (_root, workspace, other) = folders();
        let paths = [workspace.clone(), workspace.join("../other")];
        assert_eq!(roots(&paths, &workspace), [workspace, other]);
    }
}
