//! Reads git's index, the list of what is tracked and staged.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use ring::digest;
use sha2::{Digest, Sha256};

/// The index of two million files is smaller.
pub const MAX_INDEX_BYTES: usize = 256 << 20;
/// The file does not say whether its hashes are SHA-1 or SHA-256, but only one of them fits.
const HASH_BYTES: [usize; 2] = [20, 32];

/// A hash of the paths, modes and contents that an index holds, without the times that git refreshes.
pub fn staged(index: &[u8]) -> Option<String> {
    let mut hash = Sha256::new();
    for entry in entries(index)? {
        [entry.mode, entry.object_and_flags, &entry.path, &[0]]
            .into_iter()
            .for_each(|part| hash.update(part));
    }
    Some(format!("{:x}", hash.finalize()))
}

/// The paths that git tracks, sorted. `read` gives a file of the git folder by its name.
///
/// A split index holds only the changes to a shared one. Its removals are not applied, so a path may still be
/// listed after git has stopped tracking it.
pub fn tracked(read: impl Fn(&str) -> Vec<u8>) -> Vec<Vec<u8>> {
    let index = read("index");
    let with = |hash_bytes| {
        let (own, extensions) = entries_with(&index, hash_bytes)?;
        let mut paths: Vec<_> =
            own.into_iter().map(|entry| entry.path).filter(|path| !path.is_empty()).collect();
        // A hash of zeros names no shared index.
        if let Some(hash) = split_link(extensions)
            .and_then(|link| link.get(..hash_bytes))
            .filter(|hash| hash.iter().any(|byte| *byte != 0))
        {
            let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
            let shared = read(&format!("sharedindex.{hash}"));
            paths.extend(entries_with(&shared, hash_bytes)?.0.into_iter().map(|entry| entry.path));
            paths.sort();
        }
        Some(paths)
    };
    HASH_BYTES.into_iter().find_map(with).unwrap_or_default()
}

/// The entries of an index, by path. One that cannot be parsed has none.
pub struct Index<'a>(Vec<IndexEntry<'a>>);

impl<'a> Index<'a> {
    pub fn parse(index: &'a [u8]) -> Self {
        Self(entries(index).unwrap_or_default())
    }

    /// Whether exactly this content is staged at `path`, which starts at the worktree.
    pub fn holds(&self, path: &Path, content: &[u8]) -> bool {
        let found = self.0.binary_search_by(|entry| entry.path[..].cmp(path.as_os_str().as_bytes()));
        let Ok(found) = found else { return false };
        let object = self.0[found].object_and_flags;
        let is_sha1 = object.len() < digest::SHA256_OUTPUT_LEN;
        let mut hash =
            digest::Context::new(if is_sha1 { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 });
        hash.update(format!("blob {}\0", content.len()).as_bytes());
        hash.update(content);
        object.starts_with(hash.finish().as_ref())
    }
}

/// The paths at which git expects another repository. `None` for an index that cannot be parsed.
pub fn submodules(index: &[u8]) -> Option<Vec<OsString>> {
    let links = entries(index)?.into_iter().filter(|entry| entry.mode == 0o160_000_u32.to_be_bytes());
    Some(links.map(|entry| OsString::from_vec(entry.path)).collect())
}

struct IndexEntry<'a> {
    mode: &'a [u8],
    object_and_flags: &'a [u8],
    path: Vec<u8>,
}

/// `None` also for a split index, which is not whole by itself.
fn entries(index: &[u8]) -> Option<Vec<IndexEntry<'_>>> {
    let (entries, extensions) =
        HASH_BYTES.into_iter().find_map(|hash_bytes| entries_with(index, hash_bytes))?;
    split_link(extensions).is_none().then_some(entries)
}

/// The extension that makes an index a split one. It starts with the hash of the shared index.
fn split_link(mut extensions: &[u8]) -> Option<&[u8]> {
    loop {
        let (name, rest) = extensions.split_first_chunk::<4>()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (content, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        if name == b"link" {
            return Some(content);
        }
        extensions = rest;
    }
}

/// Reads versions 2 to 4 of the format in `gitformat-index(5)`. Also gives what follows the entries.
fn entries_with(index: &[u8], hash_bytes: usize) -> Option<(Vec<IndexEntry<'_>>, &[u8])> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|version| (2..=4).contains(version))?;
    let mut entries: Vec<IndexEntry> = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(40 + hash_bytes..)?.first_chunk()?);
        let (fixed, mut name) =
            rest.split_at_checked(42 + hash_bytes + if flags & 0x4000 == 0 { 0 } else { 2 })?;
        let mut path = Vec::new();
        if version == 4 {
            // The path is the previous one, less some bytes at its end, and then the name.
            let (digits, after) = name.split_at(name.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1);
            let dropped = digits
                .iter()
                .fold(0, |sum, byte| (sum << 7) + usize::from(byte & 0x7f) + usize::from(byte >> 7));
            let previous = entries.last().map_or(&[][..], |entry| &entry.path);
            path.extend(&previous[..previous.len().checked_sub(dropped)?]);
            name = after;
        }
        let length = memchr::memchr(0, name)?;
        path.extend(&name[..length]);
        if path.len() != usize::from(flags & 0xfff) {
            return None;
        }
        rest = if version == 4 {
            &name[length + 1..]
        } else {
            rest.get((fixed.len() + length + 1).next_multiple_of(8)..)?
        };
        entries.push(IndexEntry { mode: &fixed[24..28], object_and_flags: &fixed[40..], path });
    }
    // Only a split index has entries without a path.
    (split_link(rest).is_some() || entries.iter().all(|entry| !entry.path.is_empty()))
        .then_some((entries, rest))
}
