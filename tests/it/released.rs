//! What a released version wrote or built still works: its store, config, lockfile, plugins and undo history.
//!
//! `tests/fixtures/released/VERSION` holds a home and a workspace that were made by that version. They are never
//! made again: when a test here fails, the code needs a migration.

mod version_0_1;
mod version_0_2;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
            fs::set_permissions(&target, Permissions::from_mode(0o755)).unwrap();
        } else {
            fs::copy(entry.path(), &target).unwrap();
            // `undo` compares modes, and a checkout's depend on the umask.
            fs::set_permissions(&target, Permissions::from_mode(0o644)).unwrap();
        }
    }
}
