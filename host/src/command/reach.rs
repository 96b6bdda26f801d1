//! Works out what one command may reach: the policy and the defaults, as resolved paths.

use std::path::{Path, PathBuf};

use super::job::Job;
use super::{caches, credential_paths, git};
use crate::system::real_path;

/// What a confined command may reach. It may read whatever is not hidden.
#[derive(Debug)]
pub struct Reach {
    pub workspace: PathBuf,
    /// Always writable.
    pub temp: PathBuf,
    /// Empty for a read-only command.
    pub writable: Vec<PathBuf>,
    /// Neither readable nor writable, even beneath a writable path.
    pub hidden: Vec<PathBuf>,
    pub read_only: bool,
    pub network: bool,
}

impl Reach {
    /// `workspace` and `temp` must be resolved already.
    pub fn new(job: &Job, workspace: &Path, temp: &Path) -> Self {
        let policy = &job.policy;
        let mut hidden = credential_paths();
        hidden.retain(|path| path.symlink_metadata().is_ok());
        hidden.extend(policy.unreadable.iter().map(|path| workspace.join(path)));

        let mut writable = Vec::new();
        if !job.read_only && !job.unconfined {
            writable.push(workspace.to_owned());
            writable.extend(git::linked_worktree(workspace).map(|folders| folders.common));
            writable.extend(caches::writable());
            writable.extend(policy.writable.iter().map(|path| workspace.join(path)));
            // POSIX semaphores live here, and Python's `multiprocessing` needs them.
            writable.push("/dev/shm".into());
        }
        let writable = roots(&writable, workspace);
        let replaceable = |link: &PathBuf| writable.iter().any(|root| link.starts_with(root));
        let exposed: Vec<PathBuf> = hidden.iter().flat_map(|path| links(path)).filter(replaceable).collect();
        // A history file is often a link to `/dev/null`, which every command needs.
        let targets = hidden.iter().map(|path| resolve(path)).filter(|path| path != Path::new("/dev/null"));
        Self {
            workspace: workspace.to_owned(),
            temp: temp.to_owned(),
            writable,
            hidden: targets.chain(exposed).collect(),
            read_only: job.read_only,
            network: job.network,
        }
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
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

/// The links on the way to `path`. A command that replaced one would redirect the path.
fn links(path: &Path) -> Vec<PathBuf> {
    let links = path.ancestors().filter(|step| step.is_symlink());
    links.filter_map(|link| Some(resolve(link.parent()?).join(link.file_name()?))).collect()
}

/// The real path, or `path` unchanged if it cannot be resolved, as with a loop of links.
fn resolve(path: &Path) -> PathBuf {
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

    #[test]
    fn a_missing_path_behind_a_link_resolves_and_names_the_link() {
        let (_root, workspace, other) = folders();
        let path = workspace.join("link/later");
        assert_eq!(resolve(&path), other.join("later"));
        assert!(links(&path).contains(&workspace.join("link")));
    }

    #[test]
    fn a_hidden_link_hides_its_target_unless_that_is_the_null_device() {
        let (_root, workspace, other) = folders();
        symlink("/dev/null", workspace.join("history")).unwrap();
        let mut job = Job { read_only: true, ..Job::default() };
        job.policy.unreadable = vec!["history".into(), "link".into()];
        let reach = Reach::new(&job, &workspace, &workspace);
        assert!(reach.hides(&other) && !reach.hides(Path::new("/dev/null")));
    }
}
