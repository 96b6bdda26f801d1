//! The contents of files, each stored once in the vault under its SHA-256.
//!
//! `DIGEST.lz4` is compressed. `DIGEST` is plain: a small file, a reflink or a hard link.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use sha2::{Digest, Sha256};

use crate::system::{self, hash_file};

/// No larger file is kept.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// The least that a file takes on disk, so a smaller one gains nothing from compression.
pub const BLOCK_BYTES: u64 = 4096;
/// A larger file is not held in memory.
const BUFFERED_BYTES: u64 = 256 << 10;
/// Syncing more files one at a time takes longer than syncing their file system.
pub const MAX_SINGLE_SYNCS: usize = 32;

#[derive(Clone)]
pub struct Contents {
    folder: PathBuf,
}

/// A content that is in the vault. It may not be on the disk until [`Contents::sync`].
pub struct Kept {
    pub digest: String,
    path: PathBuf,
    /// How much room it newly takes.
    pub added_bytes: u64,
}

impl Contents {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Must come before anything is kept.
    pub fn prepare(&self) -> io::Result<()> {
        system::private_folder(&self.folder).map_err(io::Error::other)
    }

    fn path(&self, digest: &str, is_compressed: bool) -> PathBuf {
        self.folder.join(digest).with_extension(if is_compressed { "lz4" } else { "" })
    }

    /// Stores the content of a file of about `size` bytes.
    pub fn keep(&self, file: &File, size: u64) -> io::Result<Kept> {
        if size > BUFFERED_BYTES {
            return self.keep_large(file);
        }
        let mut bytes = Vec::with_capacity(size as usize);
        let digest = hash_file(file, &mut bytes)?;
        let is_compressed = bytes.len() as u64 > BLOCK_BYTES;
        if is_compressed {
            let mut encoder = encoder(Vec::new());
            encoder.write_all(&bytes)?;
            bytes = encoder.finish()?;
        }
        let path = self.path(&digest, is_compressed);
        // A copy that a crash cut short does no harm: nothing refers to it yet, and it is checked here.
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                if std::fs::read(&path)? == bytes {
                    return Ok(Kept { digest, path, added_bytes: 0 });
                }
                let mut copy = tempfile::NamedTempFile::new_in(&self.folder)?;
                copy.write_all(&bytes)?;
                copy.persist(&path)?;
            }
            created => created?.write_all(&bytes)?,
        }
        Ok(Kept { digest, path, added_bytes: (bytes.len() as u64).next_multiple_of(BLOCK_BYTES) })
    }

    fn keep_large(&self, file: &File) -> io::Result<Kept> {
        let copy = tempfile::NamedTempFile::new_in(&self.folder)?;
        let is_compressed = !reflink(file, copy.as_file());
        let digest = if is_compressed {
            let mut encoder = encoder(copy.as_file());
            let digest = hash_file(file, &mut encoder)?;
            encoder.finish()?;
            digest
        } else {
            hash_file(copy.as_file(), &mut io::sink())?
        };
        let path = self.path(&digest, is_compressed);
        if path.exists() && self.is_whole(&digest) {
            return Ok(Kept { digest, path, added_bytes: 0 });
        }
        let added_bytes = copy.persist(&path)?.metadata()?.len();
        Ok(Kept { digest, path, added_bytes })
    }

    /// Keeps a file that is never rewritten, only removed, by giving it a second name. That takes no room.
    pub fn link(&self, source: &Path, file: &File) -> io::Result<Kept> {
        let digest = hash_file(file, &mut io::sink())?;
        let path = self.path(&digest, false);
        if !path.exists() {
            std::fs::hard_link(source, &path)?;
        }
        Ok(Kept { digest, path, added_bytes: 0 })
    }

    /// Waits until these are on the disk, and gives the room that they newly take.
    pub fn sync(&self, kept: &[Kept]) -> io::Result<u64> {
        if kept.len() > MAX_SINGLE_SYNCS {
            sync_file_system(&self.folder)?;
        } else if !kept.is_empty() {
            kept.iter()
                .map(|kept| &kept.path)
                .chain([&self.folder])
                .try_for_each(|path| File::open(path)?.sync_all())?;
        }
        Ok(kept.iter().map(|kept| kept.added_bytes).sum())
    }

    /// Writes a content out. It fails, perhaps only at the end, if the vault's copy is not whole.
    pub fn copy(&self, digest: &str, to: &mut impl Write) -> io::Result<()> {
        let mut stored: Box<dyn Read> = match File::open(self.path(digest, true)) {
            Ok(file) => Box::new(FrameDecoder::new(BufReader::new(file))),
            Err(_) => Box::new(File::open(self.path(digest, false))?),
        };
        let (mut hash, mut buffer) = (Sha256::new(), [0; 32 << 10]);
        while let count @ 1.. = stored.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            to.write_all(&buffer[..count])?;
        }
        if format!("{:x}", hash.finalize()) == digest {
            Ok(())
        } else {
            Err(io::Error::other("the vault's copy is damaged"))
        }
    }

    pub fn is_whole(&self, digest: &str) -> bool {
        self.copy(digest, &mut io::sink()).is_ok()
    }

    /// The content, if it is whole and has at most `most` bytes.
    pub fn read(&self, digest: &str, most: usize) -> Option<Vec<u8>> {
        let mut bytes = Bounded { bytes: Vec::new(), most };
        self.copy(digest, &mut bytes).ok().map(|()| bytes.bytes)
    }

    /// The room that each content takes, by digest. What a killed process left is listed by its own name.
    pub fn sizes(&self) -> io::Result<HashMap<String, u64>> {
        let mut sizes = HashMap::new();
        for entry in self.folder.read_dir().into_iter().flatten() {
            let entry = entry?;
            let (name, file) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?);
            let bytes = if file.nlink() > 1 { 0 } else { file.len().next_multiple_of(BLOCK_BYTES) };
            *sizes.entry(name.trim_end_matches(".lz4").to_owned()).or_default() += bytes;
        }
        Ok(sizes)
    }

    pub fn remove(&self, digest: &str) -> io::Result<()> {
        [true, false].into_iter().try_for_each(|form| match std::fs::remove_file(self.path(digest, form)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }
}

struct Bounded {
    bytes: Vec<u8>,
    most: usize,
}

impl Write for Bounded {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + more.len() > self.most {
            Err(ErrorKind::FileTooLarge.into())
        } else {
            self.bytes.write(more)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// All of an open file, whatever its position, unless it has over `most` bytes.
pub fn read_file(file: &File, most: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(file.metadata().ok()?.len()).ok().filter(|size| *size <= most)?];
    file.read_exact_at(&mut bytes, 0).ok().map(|()| bytes)
}

fn encoder<W: Write>(to: W) -> FrameEncoder<W> {
    FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), to)
}

#[cfg(target_os = "linux")]
fn reflink(from: &File, to: &File) -> bool {
    rustix::fs::ioctl_ficlone(to, from).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn reflink(_from: &File, _to: &File) -> bool {
    false
}

#[cfg(target_os = "linux")]
pub fn sync_file_system(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}

#[cfg(not(target_os = "linux"))]
pub fn sync_file_system(_folder: &Path) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_reads_back_is_stored_once_and_is_mended_when_kept_again() {
        let folder = tempfile::tempdir().unwrap();
        let contents = Contents::new(folder.path().into());
        for size in [0, 100, 50_000, 600_000] {
            let (mut file, bytes) = (tempfile::tempfile().unwrap(), b"line\n".repeat(size / 5));
            file.write_all(&bytes).unwrap();
            let keep = || contents.keep(&file, size as u64).unwrap();
            let first = keep();
            assert_eq!(keep().added_bytes, 0);
            std::fs::write(&first.path, "damaged").unwrap();
            assert!(!contents.is_whole(&first.digest));
            assert_eq!(contents.read(&keep().digest, size), Some(bytes));
        }
    }
}
