//! Settings that keep git from staging what a command sees in place of a masked or hidden file. A later
//! `git checkout` would write that over the user's real one.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::job::SUPPLIED;
use crate::git::{Repository, outside_folders, read_start};

/// With this filter, git reads a tracked file as its staged content, and fails to stage an untracked file.
const FILTER: &str = "[filter \"cofferdam\"]\nclean = git cat-file blob :%f\nsmudge = cat\nrequired = true\n";

#[derive(Default)]
pub struct GitSettings {
    /// For the command's folder of supplied files, by name.
    pub files: Vec<(String, Vec<u8>)>,
    /// Files to show with other content.
    pub masks: Vec<(PathBuf, Vec<u8>)>,
    pub variables: Vec<(OsString, OsString)>,
}

impl GitSettings {
    /// Each repository gets settings of its own, so that those which a test suite makes are left alone.
    pub fn new(root: &Path, repositories: &[Repository], replaced: &[&Path], read_only: bool) -> Self {
        // The command may be `git init && git add -A`.
        let future = Repository { worktree: root.into(), ..Repository::bare(&root.join(".git")) };
        let has_own = repositories.iter().any(|repository| repository.worktree == root);
        let mut settings = Self::default();
        let mut count = 0;
        for repository in repositories.iter().chain((!has_own).then_some(&future)) {
            let inside = replaced.iter().filter_map(|path| path.strip_prefix(&repository.worktree).ok());
            let patterns: Vec<_> = inside.map(|path| [b"/", &pattern(path)[..]].concat()).collect();
            if patterns.is_empty() {
                continue;
            }
            let with_users = |key: &str, name: &str, end: &str| {
                let users = repository.pattern_file(key, name).and_then(|file| users_patterns(&file, root));
                let lines = patterns.iter().flat_map(|pattern| [pattern, end.as_bytes()].concat());
                (
                    format!("git-{name}-{count}"),
                    users.into_iter().flatten().chain([b'\n']).chain(lines).collect(),
                )
            };
            let config = format!(
                "[core]\nexcludesFile = {SUPPLIED}/git-ignore-{count}\n\
                 attributesFile = {SUPPLIED}/git-attributes-{count}\n{FILTER}"
            );
            settings.files.extend([
                with_users("core.excludesfile", "ignore", "\n"),
                with_users("core.attributesfile", "attributes", " filter=cofferdam\n"),
                (format!("git-config-{count}"), config.into_bytes()),
            ]);
            if !read_only && repository.has_filters() {
                settings.masks.extend(overriding_attributes(repository, root, &patterns));
            }
            let condition = [b"includeIf.gitdir:", &pattern(&repository.own)[..], b".path"].concat();
            settings.variables.extend([
                (format!("GIT_CONFIG_KEY_{count}").into(), OsString::from_vec(condition)),
                (format!("GIT_CONFIG_VALUE_{count}").into(), format!("{SUPPLIED}/git-config-{count}").into()),
            ]);
            count += 1;
        }
        if count > 0 {
            settings.variables.push(("GIT_CONFIG_COUNT".into(), count.to_string().into()));
        }
        settings
    }
}

/// A filter in the project's `.gitattributes` outranks the user's file, and only `info/attributes` outranks that.
/// A mount needs a file to cover, so an empty one is made.
fn overriding_attributes(
    repository: &Repository,
    root: &Path,
    patterns: &[Vec<u8>],
) -> Option<(PathBuf, Vec<u8>)> {
    let is_own = repository.common.starts_with(root)
        || outside_folders(root).is_some_and(|own| own.common == repository.common);
    let folder = Some(repository.common.join("info")).filter(|folder| is_own && !folder.is_symlink())?;
    let path = folder.join("attributes");
    let _ = std::fs::create_dir(folder);
    let _ = std::fs::File::create_new(&path);
    let own = read_start(&path).filter(|_| !path.is_symlink())?;
    let lines = patterns.iter().flat_map(|pattern| [b"\n", &pattern[..], b" filter=cofferdam\n"].concat());
    Some((path, own.into_iter().chain(lines).collect()))
}

/// The host copies this file for the command, and a command may have chosen its path. So it must be named
/// like a file of patterns, both as written and behind its links.
fn users_patterns(file: &Path, root: &Path) -> Option<Vec<u8>> {
    let real: PathBuf = file.canonicalize().ok()?;
    let name = real.file_name()?.to_string_lossy().to_lowercase();
    let is_patterns = ["ignore", "exclude", "attributes"].iter().any(|word| name.contains(word));
    read_start(&real).filter(|_| is_patterns && !real.starts_with(root))
}

/// A glob for a path. A `?` stands for each byte that git would not take as it is.
fn pattern(path: &Path) -> Vec<u8> {
    let is_special = |byte: u8| byte <= b' ' || b"*?[\\\"".contains(&byte);
    path.as_os_str().as_bytes().iter().map(|byte| if is_special(*byte) { b'?' } else { *byte }).collect()
}
