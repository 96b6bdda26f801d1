//! Turns "this tree, except those paths" into a list of whole trees, because a Landlock rule cannot deny.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The most entries of a shared folder, such as `/tmp`, that get a rule each. A folder with more is
/// "crowded".
const MAX_SHARED_ENTRIES: usize = 512;
const STICKY: u32 = 0o1000;

/// The largest trees beneath `root` that hold nothing `hidden`. All paths must be resolved.
///
/// Symbolic links are left out, since Landlock checks their targets. In a folder that is crowded or cannot be
/// listed, only the entries on the way to a `needed` or hidden path are considered.
pub fn trees_except(root: &Path, hidden: &[PathBuf], needed: &[PathBuf]) -> Vec<PathBuf> {
    let mut trees = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            continue;
        }
        if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            trees.push(path);
            continue;
        }
        let names = list(&path).unwrap_or_else(|| {
            let known = hidden.iter().chain(needed);
            known
                .filter_map(|known| known.strip_prefix(&path).ok()?.iter().next())
                .map(OsString::from)
                .collect()
        });
        pending.extend(names.iter().map(|name| path.join(name)));
    }
    trees
}

fn list(folder: &Path) -> Option<BTreeSet<OsString>> {
    let shared = fs::metadata(folder).ok()?.permissions().mode() & STICKY != 0;
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder).ok()?.flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            names.insert(entry.file_name());
        }
        if shared && names.len() > MAX_SHARED_ENTRIES {
            return None;
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered(root: &Path, hidden: &str, needed: &str) -> Vec<String> {
        let trees = trees_except(root, &[root.join(hidden)], &[root.join(needed)]);
        let mut names: Vec<String> =
            trees.iter().map(|tree| tree.strip_prefix(root).unwrap().display().to_string()).collect();
        names.sort();
        names
    }

    fn tree() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for folder in ["home/keys", "home/keys2", "work/src", "other"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("home/keys", root.path().join("link")).unwrap();
        root
    }

    #[test]
    fn siblings_are_covered_but_not_links_or_ancestors() {
        assert_eq!(covered(tree().path(), "home/keys", "work"), ["home/keys2", "other", "work"]);
    }

    #[test]
    fn a_hidden_path_that_is_missing_cannot_be_created() {
        let trees = covered(tree().path(), "work/later", "work");
        assert_eq!(trees, ["home", "other", "work/src"]);
    }

    #[test]
    fn nothing_beneath_a_hidden_path_is_covered() {
        assert!(trees_except(Path::new("/a/b"), &["/a".into()], &[]).is_empty());
    }

    #[test]
    fn a_crowded_shared_folder_keeps_only_what_is_needed() {
        let root = tree();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o1700)).unwrap();
        for number in 0..MAX_SHARED_ENTRIES {
            fs::write(root.path().join(number.to_string()), "").unwrap();
        }
        assert_eq!(covered(root.path(), "home/keys", "work/src"), ["home/keys2", "work"]);
    }
}
