//! Resolves paths. A "real" path is absolute and contains no symbolic link, `.` or `..`.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// The real form of an absolute path, which need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    resolve(Path::new("/"), path)
}

/// Follows every link of `path` from the real folder `base`. Unlike `canonicalize`, it also follows
/// a dangling link and accepts missing parts, because a write may create them.
pub fn resolve(base: &Path, path: &Path) -> io::Result<PathBuf> {
    resolve_with_links(base, path).map(|(real, _)| real)
}

/// Like [`resolve`], and also gives each link on the way. Replacing one of those would redirect the path.
pub fn resolve_with_links(base: &Path, path: &Path) -> io::Result<(PathBuf, Vec<PathBuf>)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.len() > MAX_PATH_BYTES || bytes.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a path has at most 4096 bytes and no NUL"));
    }
    let mut real = base.to_owned();
    let mut pending = Vec::new();
    push_parts(&mut pending, path);
    let mut links = Vec::new();
    while let Some(part) = pending.pop() {
        if part == ".." {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(target) = std::fs::read_link(&real) {
            links.push(real.clone());
            if links.len() > MAX_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            real.pop();
            push_parts(&mut pending, &target);
        }
    }
    Ok((real, links))
}

/// Like [`resolve`], but does not follow a symbolic link in the last component.
pub fn resolve_parent(base: &Path, path: &Path) -> io::Result<PathBuf> {
    match (path.parent(), path.components().next_back()) {
        (Some(parent), Some(Component::Normal(name))) => Ok(resolve(base, parent)?.join(name)),
        _ => resolve(base, path),
    }
}

fn push_parts(pending: &mut Vec<OsString>, path: &Path) {
    let parts = path.components().rev().filter(|part| *part != Component::CurDir);
    pending.extend(parts.map(|part| part.as_os_str().to_owned()));
}

/// A path where `~/` is the user's home folder.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
