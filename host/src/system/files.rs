//! Private folders, hashes, and errors that name their file.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// A failed operation on a file.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} `{}`: {cause}", path.display())]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FileError {
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

/// For `map_err`: names the action and the path of an I/O error.
pub fn file_error(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> FileError {
    move |cause| FileError { action, path: path.to_owned(), cause }
}

/// Creates a folder, and its parents, that only the user can enter.
pub fn private_folder(path: &Path) -> Result<(), FileError> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(file_error("create", path))
}

/// Removes a folder if it exists, also when the permissions were taken off folders in it.
pub fn remove_tree(top: &Path) -> io::Result<()> {
    match fs::remove_dir_all(top) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {}
        _ => return Ok(()),
    }
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&folder)?.flatten() {
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(top)
}

/// Copies a file from its start, whatever its position, and gives its SHA-256 in hexadecimal.
pub fn hash_file(file: &File, copy: &mut impl Write) -> io::Result<String> {
    let (mut hash, mut buffer, mut offset) = (Sha256::new(), [0; 32 << 10], 0);
    while let count @ 1.. = file.read_at(&mut buffer, offset)? {
        hash.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
        offset += count as u64;
    }
    Ok(format!("{:x}", hash.finalize()))
}

/// Whether other machines may use the file system of `path`, and so share no memory with this one.
#[cfg(target_os = "linux")]
pub fn is_on_network(path: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, 9P, AFS, kAFS, Ceph, Coda, Lustre, GPFS, and FUSE, which serves sshfs.
    const KINDS: [u32; 12] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0102_1997,
        0x5346_414f,
        0x6b41_4653,
        0x00c3_6400,
        0x7375_7245,
        0x0bd0_0bd0,
        0x4750_4653,
        0x6573_5546,
    ];
    rustix::fs::statfs(path).is_ok_and(|found| KINDS.contains(&(found.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| found.f_flags & libc::MNT_LOCAL as u32 == 0)
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locked_folders_are_removed_and_link_targets_stay() {
        let root = tempfile::tempdir().unwrap();
        let (temp, kept) = (root.path().join("temp"), root.path().join("kept"));
        fs::create_dir_all(temp.join("locked/inner")).unwrap();
        fs::create_dir_all(kept.join("inner")).unwrap();
        std::os::unix::fs::symlink(&kept, temp.join("link")).unwrap();
        fs::set_permissions(temp.join("locked"), Permissions::from_mode(0o000)).unwrap();
        remove_tree(&temp).unwrap();
        assert!(!temp.exists());
        assert!(kept.join("inner").exists());
    }
}
