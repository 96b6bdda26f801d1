//! Unpacks a stranger's archive: regular files only, inside one folder, within limits.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

const MAX_UNPACKED_MB: u64 = 512;
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 32;
/// What the headers of a tar file may take, beside its files.
const HEADER_BYTES: u64 = 64 << 20;

struct Unpacker<'a> {
    folder: &'a Path,
    room: u64,
    entries: usize,
    files: Vec<PathBuf>,
}

impl<'a> Unpacker<'a> {
    fn new(folder: &'a Path) -> Self {
        Self { folder, room: MAX_UNPACKED_MB << 20, entries: 0, files: Vec::new() }
    }

    /// Links, devices and folders have no `content`, and are left out. The first `skipped` parts of the name
    /// are removed.
    fn add(&mut self, name: &Path, skipped: usize, content: Option<(u64, &mut dyn Read)>) -> io::Result<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!("it has over {MAX_ENTRIES} entries")));
        }
        let parts: Vec<_> = name.components().filter(|part| *part != Component::CurDir).collect();
        if parts.len() > MAX_DEPTH || !parts.iter().all(|part| matches!(part, Component::Normal(_))) {
            let name = name.to_string_lossy();
            return Err(io::Error::other(format!(
                "the path `{:.200}` leads out of the package, or is too deep",
                name.escape_debug().to_string()
            )));
        }
        let path: PathBuf = parts.into_iter().skip(skipped).collect();
        let Some((size, content)) = content.filter(|_| path.file_name().is_some()) else { return Ok(()) };
        let too_large = || io::Error::other(format!("it unpacks to over {MAX_UNPACKED_MB} MB"));
        self.room = self.room.checked_sub(size).ok_or_else(too_large)?;
        let target = self.folder.join(&path);
        fs::create_dir_all(target.parent().unwrap_or(self.folder))?;
        if io::copy(&mut content.take(size + 1), &mut File::create(target)?)? != size {
            return Err(io::Error::other("a file in it does not have its stated size"));
        }
        self.files.push(path);
        Ok(())
    }

    fn into_files(mut self) -> Vec<PathBuf> {
        self.files.sort();
        self.files.dedup();
        self.files
    }
}

/// Unpacks an npm package, whose files lie in one top folder. Gives their paths, sorted.
pub fn tarball(archive: File, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut unpacker = Unpacker::new(folder);
    let bytes = flate2::read::GzDecoder::new(archive).take(unpacker.room + HEADER_BYTES);
    for entry in tar::Archive::new(bytes).entries()? {
        let mut entry = entry?;
        let (name, size) = (entry.path()?.into_owned(), entry.size());
        let is_file = entry.header().entry_type().is_file();
        unpacker.add(&name, 1, is_file.then_some((size, &mut entry)))?;
    }
    Ok(unpacker.into_files())
}

/// Unpacks a Python wheel. Gives the paths of its files, sorted.
pub fn wheel(archive: File, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut unpacker, mut archive) =
        (Unpacker::new(folder), zip::ZipArchive::new(io::BufReader::new(archive))?);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let (name, size) =
            (PathBuf::from(String::from_utf8_lossy(entry.name_raw()).into_owned()), entry.size());
        let is_file = entry.is_file();
        unpacker.add(&name, 0, is_file.then_some((size, &mut entry)))?;
    }
    Ok(unpacker.into_files())
}
