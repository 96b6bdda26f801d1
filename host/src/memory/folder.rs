//! The folder of digests and its index, which are the user's files as much as the host's.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::MemoryError;
use crate::access::expand_home;
use crate::agent::Host;
use crate::home::{self, FileError};
use crate::resolve::real_path;

const HEADING: &str = "# index";

/// `memory.digests`, which is relative to the home, or `digests/`.
pub fn locate(host: &Host) -> PathBuf {
    host.home().root.join(expand_home(host.config().memory.digests.as_deref().unwrap_or("digests")))
}

/// `STEM.md`, or `STEM (2).md` and so on. Case is ignored, as it is in links and on some disks.
pub fn free_path(folder: &Path, stem: &str) -> Result<PathBuf, FileError> {
    home::private_folder(folder)?;
    let names = || -> io::Result<HashSet<String>> {
        folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().to_lowercase())).collect()
    };
    let taken = names().map_err(home::at("list", folder))?;
    let (mut name, mut number) = (format!("{stem}.md"), 1);
    // The disk also knows which names it folds together, such as two forms of an accent.
    while taken.contains(&name.to_lowercase()) || folder.join(&name).symlink_metadata().is_ok() {
        number += 1;
        name = format!("{stem} ({number}).md");
    }
    Ok(folder.join(name))
}

/// Adds `- DATE [[chat]] → [[digest]]` to the index, unless it is there. Other bytes stay.
pub fn add_to_index(folder: &Path, date: &str, chat: &str, digest: &str) -> Result<(), MemoryError> {
    let path = folder.join("index.md");
    let path = real_path(&path).map_err(home::at("find", &path))?;
    let mut bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(home::at("read", &path))?,
    };
    if bytes.contains(&0) {
        return Err(MemoryError::Unusable { path, problem: "is not UTF-8 text; save it as UTF-8" });
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let entry = format!("[[{chat}]] → [[{digest}]]");
    if text.contains(&entry) {
        return Ok(());
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let content = text.trim_start_matches('\u{feff}');
    // Front matter has to stay first.
    if !content.starts_with("---") && !content.lines().any(|line| line.trim().eq_ignore_ascii_case(HEADING)) {
        let (mark, rest) = bytes.split_at(text.len() - content.len());
        bytes = [mark, HEADING.as_bytes(), newline.as_bytes(), newline.as_bytes(), rest].concat();
    }
    let gap = if bytes.ends_with(b"\n") { "" } else { newline };
    bytes.extend(format!("{gap}- {date} {entry}{newline}").bytes());
    Ok(home::write_atomically(&path, &bytes)?)
}
