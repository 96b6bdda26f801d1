//! The folder of digests and its index, which are the user's files as much as the host's.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::MemoryError;
use crate::host::Host;
use crate::system::{self, FileError, Text, expand_home, real_path};

const HEADING: &str = "# index";
const MAX_INDEX_BYTES: u64 = 64 << 20;

/// `memory.digests`, which is relative to the home, or `digests/`.
pub fn locate(host: &Host) -> PathBuf {
    host.home.root.join(expand_home(host.config.memory.digests.as_deref().unwrap_or("digests")))
}

/// `STEM.md`, or `STEM (2).md` and so on. Case is ignored, as it is in links and on some disks.
pub fn free_path(folder: &Path, stem: &str) -> Result<PathBuf, FileError> {
    system::private_folder(folder)?;
    let names = || -> io::Result<HashSet<String>> {
        folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().to_lowercase())).collect()
    };
    let taken = names().map_err(system::file_error("list", folder))?;
    let (mut name, mut number) = (format!("{stem}.md"), 1);
    // The disk also knows which names it folds together, such as two forms of an accent.
    while taken.contains(&name.to_lowercase()) || folder.join(&name).symlink_metadata().is_ok() {
        number += 1;
        name = format!("{stem} ({number}).md");
    }
    Ok(folder.join(name))
}

/// Adds `- DATE [[chat]] → [[digest]]` to the index, unless it is there. The rest of the file stays.
pub fn add_to_index(folder: &Path, date: &str, chat: &str, digest: &str) -> Result<(), MemoryError> {
    let path = folder.join("index.md");
    let path = real_path(&path).map_err(system::file_error("find", &path))?;
    let old = system::read_optional(&path, MAX_INDEX_BYTES)?.unwrap_or_else(Text::empty);
    let entry = format!("[[{chat}]] → [[{digest}]]");
    if old.content.contains(&entry) {
        return Ok(());
    }
    let mut new = old.content.clone();
    // Front matter has to stay first.
    if !new.starts_with("---") && !new.lines().any(|line| line.trim().eq_ignore_ascii_case(HEADING)) {
        new.insert_str(0, &format!("{HEADING}\n\n"));
    }
    let gap = if new.ends_with('\n') { "" } else { "\n" };
    new += &format!("{gap}- {date} {entry}\n");
    Ok(system::write_atomically(&path, &old.encode_file(&new))?)
}
