//! Finds the paths that a call will use: those that its command lines name, and the skills that it claims.

use std::path::{Path, PathBuf};

use globset::Glob;

use crate::access::{Claim, Grant, Grants, ShellLine, Workspace};
use crate::system::resolve;

/// How many words of one command line are tried as paths, and how many paths are kept.
const MAX_PATHS: usize = 64;

/// The real paths in the workspace that exist and that a command line names.
pub(super) fn named_in_command(line: &str, root: &Path) -> Vec<PathBuf> {
    let (mut folder, mut paths) = (root.to_owned(), Vec::new());
    let commands = ShellLine::split(line).commands;
    let words = commands.iter().flat_map(|words| words.iter().skip(1).map(|word| (words[0] == "cd", word)));
    for (is_entered, word) in words.filter(|(_, word)| !word.starts_with('-')).take(MAX_PATHS) {
        match resolve(&folder, Path::new(word)).ok().filter(|path| path.starts_with(root)) {
            Some(path) if path.exists() => {
                if is_entered {
                    folder.clone_from(&path);
                }
                paths.push(path);
            }
            Some(pattern) if word.contains(['*', '?']) => paths.extend(matches(&pattern).unwrap_or_default()),
            _ => {}
        }
    }
    paths.truncate(MAX_PATHS);
    paths
}

/// The regular files that a pattern in the last part of a path stands for.
fn matches(pattern: &Path) -> Option<Vec<PathBuf>> {
    let entries = pattern.parent()?.read_dir().ok()?.flatten();
    let glob =
        Glob::new(pattern.file_name()?.to_str().filter(|name| name.len() < 256)?).ok()?.compile_matcher();
    let files = entries.filter(|entry| {
        glob.is_match(entry.file_name()) && entry.file_type().is_ok_and(|kind| kind.is_file())
    });
    Some(files.map(|entry| entry.path()).collect())
}

/// Adds to `grants` a read grant for each claimed path in the user's skills folder.
pub(super) fn with_claimed_skills(mut grants: Grants, claims: &[Claim], workspace: &Workspace) -> Grants {
    let is_skill = |path: &&str| {
        let goes_up = Path::new(path).iter().any(|name| name == "..");
        !goes_up && workspace.skills_folder().is_some_and(|skills| Path::new(path).starts_with(skills))
    };
    grants
        .allow
        .extend(claims.iter().filter_map(Claim::path).filter(is_skill).map(|path| Grant::Read(path.into())));
    grants
}
