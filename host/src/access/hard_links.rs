//! Finds out whether a file with several names has a protected one. A file does not know its names, so this
//! searches for the protected files.

use std::collections::{HashSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jiff::Timestamp;

use super::Workspace;
use crate::system::locked;

/// How far a file system may round a change time down.
const TIME_GRAIN_S: i64 = 2;
/// Package managers hard-link whole trees of world-readable files. For a world-readable file, the search
/// therefore stops after this many entries, breadth first, and skips the bulk folders below.
const SHORT_SEARCH_ENTRIES: usize = 2000;
const BULK_FOLDERS: [&str; 3] = ["node_modules", "site-packages", ".git"];
const OWN_BULK_FOLDERS: [&str; 3] = ["undo", "artifacts", "commands"];

#[derive(Clone, Copy)]
pub struct HardLinked {
    /// With its device.
    pub inode: (u64, u64),
    /// Its `ctime`, which a new link or new content updates.
    pub changed: i64,
    pub mode: u32,
}

/// The latest short search, and the latest full one.
#[derive(Debug, Default)]
pub(super) struct HardLinks([Mutex<Option<Search>>; 2]);

#[derive(Debug)]
struct Search {
    started: Timestamp,
    /// When its result was last confirmed to be current.
    checked: Timestamp,
    protected: HashSet<(u64, u64)>,
    /// Each folder of the user's that was listed, with its `ctime`. Renaming a folder can make the files in it
    /// protected, and changes only this.
    folders: Vec<(PathBuf, Option<(i64, i64)>)>,
}

fn changed(folder: &Path) -> Option<(i64, i64)> {
    folder.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
}

impl HardLinks {
    pub fn is_protected(&self, workspace: &Workspace, file: HardLinked, asked: Timestamp) -> bool {
        let is_private = file.mode & 0o004 == 0;
        let mut latest = locked(&self.0[usize::from(is_private)]);
        let now = Timestamp::now();
        let changed_by = file.changed.saturating_add(TIME_GRAIN_S);
        let is_current = |search: &Search| {
            search.checked >= asked || search.folders.iter().all(|(folder, time)| changed(folder) == *time)
        };
        let is_reusable = |search: &Search| {
            search.started <= now
                && (search.started >= asked || search.started.as_second() > changed_by && is_current(search))
        };
        let search = latest.take().filter(is_reusable).unwrap_or_else(|| search(workspace, is_private, now));
        latest.insert(Search { checked: now, ..search }).protected.contains(&file.inode)
    }
}

fn search(workspace: &Workspace, is_full: bool, started: Timestamp) -> Search {
    let mut listed = Vec::new();
    let keys = std::env::home_dir().map(|home| home.join(".ssh"));
    let mut folders: VecDeque<_> = keys
        .into_iter()
        .chain([workspace.root().into()])
        .chain(workspace.own_folders().iter().cloned())
        .collect();
    let (mut protected, mut entries_left) =
        (HashSet::new(), if is_full { usize::MAX } else { SHORT_SEARCH_ENTRIES });
    while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
        let is_own = workspace.own_folders().iter().any(|own| folder.starts_with(own));
        let bulk = if is_own { OWN_BULK_FOLDERS } else { BULK_FOLDERS };
        if !is_own {
            listed.push((folder.clone(), changed(&folder)));
        }
        // No one folder may use up a short search.
        for entry in folder.read_dir().into_iter().flatten().flatten().take(entries_left.div_ceil(2)) {
            entries_left -= 1;
            let path = entry.path();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && (is_full || !bulk.iter().any(|name| path.ends_with(name))) => {
                    folders.push_back(path)
                }
                Ok(kind) if kind.is_file() && workspace.protects(&path, false) => {
                    protected.extend(entry.metadata().map(|file| (file.dev(), file.ino())));
                }
                _ => {}
            }
        }
    }
    Search { started, checked: started, protected, folders: listed }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn protects(workspace: &Workspace, path: &Path, changed: Option<i64>) -> bool {
        let file = path.metadata().unwrap();
        let linked = HardLinked {
            inode: (file.dev(), file.ino()),
            changed: changed.unwrap_or(file.ctime()),
            mode: file.mode(),
        };
        workspace.protects_inode(linked, Timestamp::now())
    }

    #[test]
    fn new_link_to_a_protected_file_is_found() {
        let temp = tempfile::tempdir().unwrap();
        let path = |name: &str| temp.path().join(name);
        let workspace = Workspace::new(temp.path().into(), Vec::new(), Vec::new, &[], &[]).unwrap();
        let protects = |name: &str, changed| protects(&workspace, &path(name), changed);
        for name in ["plain", "tls.key"] {
            std::fs::write(path(name), "").unwrap();
        }
        assert!(!protects("plain", None));
        std::fs::hard_link(path("tls.key"), path("second")).unwrap();
        std::fs::hard_link(path("plain"), path(".env")).unwrap();
        assert!(protects("second", Some(0)), "a link to a known file, whatever the clock says");
        assert!(protects("plain", None));
    }

    #[test]
    fn renaming_a_folder_to_a_protected_name_closes_its_files_at_once() {
        let temp = tempfile::tempdir().unwrap();
        let path = |name: &str| temp.path().join(name);
        let workspace = Workspace::new(temp.path().into(), Vec::new(), Vec::new, &[], &[]).unwrap();
        std::fs::create_dir_all(path("undo/keys")).unwrap();
        std::fs::write(path("undo/keys/a"), "").unwrap();
        std::fs::hard_link(path("undo/keys/a"), path("second")).unwrap();
        assert!(!protects(&workspace, &path("second"), Some(0)));
        std::fs::rename(path("undo/keys"), path("undo/.ssh")).unwrap();
        assert!(protects(&workspace, &path("second"), Some(0)));
    }

    #[test]
    fn private_file_is_sought_everywhere() {
        let temp = tempfile::tempdir().unwrap();
        let (key, second) = (temp.path().join("node_modules/tls.key"), temp.path().join("second"));
        std::fs::create_dir(key.parent().unwrap()).unwrap();
        std::fs::write(&key, "").unwrap();
        std::fs::set_permissions(&key, std::fs::Permissions::from_mode(0o640)).unwrap();
        std::fs::hard_link(&key, &second).unwrap();
        let workspace = Workspace::new(temp.path().into(), Vec::new(), Vec::new, &[], &[]).unwrap();
        assert!(protects(&workspace, &second, None));
    }
}
