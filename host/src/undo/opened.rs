//! Gives the user full permissions on their own folders for the time of a reversal, which would otherwise fail
//! after a command such as `chmod -R 644`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;

use super::disk::{NameInFolder, PERMISSIONS};
use crate::store::FileChange;

const OWNER_ALL: u32 = 0o700;

/// Each opened folder with its real mode. Dropping this restores the modes of those that are still listed.
pub struct OpenedFolders(pub BTreeMap<PathBuf, u32>);

impl OpenedFolders {
    /// A folder that cannot be opened shows later, as a path that cannot be put back.
    pub fn on_the_way_to(changes: &[FileChange], workspace: &Path) -> Self {
        let mut folders = BTreeSet::new();
        for change in changes {
            let own = (change.before.is_folder() || change.after.is_folder()).then_some(&*change.path);
            folders.extend(
                change.path.ancestors().skip(1).take_while(|folder| folder.starts_with(workspace)).chain(own),
            );
        }
        let user = rustix::process::geteuid().as_raw();
        let open = |path: &Path| {
            let place = NameInFolder::find(path).ok()??;
            let found = place.metadata().ok()??;
            let is_closed = found.is_dir() && found.uid() == user && found.mode() & OWNER_ALL != OWNER_ALL;
            (is_closed && place.set_mode(found.mode() | OWNER_ALL).is_ok())
                .then(|| (path.into(), found.mode() & PERMISSIONS))
        };
        Self(folders.into_iter().filter_map(open).collect())
    }
}

impl Drop for OpenedFolders {
    fn drop(&mut self) {
        for (path, mode) in self.0.iter().rev() {
            let _ = NameInFolder::require(path).and_then(|place| place.set_mode(*mode));
        }
    }
}
