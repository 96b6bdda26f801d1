//! Lists the files of a project that a build or a test can depend on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::bindings;

/// Folders that toolchains fill, wherever they are. Hidden folders are left out too.
const PRODUCT_FOLDERS: [&str; 6] =
    ["target", "node_modules", "__pycache__", "zig-out", "venv", bindings::FOLDER];

/// The files at or below `start`, by their paths from `project`. Links are followed.
pub(super) fn files(project: &Path, start: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !is_folder || entry.depth() == 0 || !(name.starts_with('.') || PRODUCT_FOLDERS.contains(&&*name))
    };
    let mut walk = ignore::WalkBuilder::new(project.join(start));
    let entries = walk.standard_filters(false).follow_links(true).filter_entry(is_wanted).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(|file| file.path().strip_prefix(project).unwrap_or(file.path()).to_owned()).collect()
}

/// The size and the time of each source. Two of these differ after a save.
#[derive(PartialEq)]
pub struct Stamps(BTreeMap<PathBuf, (u64, Option<SystemTime>)>);

impl Stamps {
    pub fn of(project: &Path) -> Self {
        let manifest = std::fs::read_to_string(project.join("plugin.toml")).unwrap_or_default();
        let inputs = crate::plugin::Manifest::parse(&manifest).ok().and_then(|manifest| manifest.build);
        let starts = inputs.into_iter().flat_map(|build| build.inputs).chain([PathBuf::new()]);
        let sources = starts.flat_map(|start| files(project, &start));
        let stamp = |path: PathBuf| {
            let found = project.join(&path).metadata().ok()?;
            Some((path, (found.len(), found.modified().ok())))
        };
        Self(
            sources
                .filter(|path| path.extension().is_none_or(|end| end != "wasm"))
                .filter_map(stamp)
                .collect(),
        )
    }
}
