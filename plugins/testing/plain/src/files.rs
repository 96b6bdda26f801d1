//! Steps on files. An open file has a slot, which is a name that the steps choose.

use std::collections::BTreeMap;

use wasip1::{ERRNO_BADF, ERRNO_NOSYS, Errno, Fd, Filestat, LOOKUPFLAGS_SYMLINK_FOLLOW as FOLLOW};

use crate::system::{read, read_all, write};

const WORKSPACE: Fd = 3;
const DIRENT_BYTES: usize = 24;

#[derive(Default)]
pub struct Files(BTreeMap<String, Fd>);

/// The preopened folder that a path starts from, and the rest of the path.
fn locate(path: &str) -> (Fd, &str) {
    let preopened = (WORKSPACE..).map_while(|fd| {
        let mut name = vec![0; unsafe { wasip1::fd_prestat_get(fd).ok()?.u.dir.pr_name_len }];
        unsafe { wasip1::fd_prestat_dir_name(fd, name.as_mut_ptr(), name.len()) }.ok()?;
        Some((fd, String::from_utf8(name).ok()?))
    });
    let within = |(fd, name): (Fd, String)| {
        Some((fd, path.strip_prefix(name.trim_end_matches('/'))?.strip_prefix('/')?))
    };
    preopened.filter_map(within).min_by_key(|(_, rest)| rest.len()).unwrap_or((WORKSPACE, path))
}

/// `flags` has letters for read, write, append, create, exclusive, truncate and directory.
fn open(path: &str, flags: &str) -> Result<Fd, Errno> {
    let (folder, path) = locate(path);
    let has = |letter| u16::from(flags.contains(letter));
    let how = has('c') * wasip1::OFLAGS_CREAT
        + has('x') * wasip1::OFLAGS_EXCL
        + has('t') * wasip1::OFLAGS_TRUNC
        + has('d') * wasip1::OFLAGS_DIRECTORY;
    let rights = u64::from(has('r')) * wasip1::RIGHTS_FD_READ + u64::from(has('w')) * wasip1::RIGHTS_FD_WRITE;
    unsafe { wasip1::path_open(folder, FOLLOW, path, how, rights, 0, has('a') * wasip1::FDFLAGS_APPEND) }
}

fn with_open<T>(path: &str, flags: &str, work: impl FnOnce(Fd) -> Result<T, Errno>) -> Result<T, Errno> {
    let fd = open(path, flags)?;
    let result = work(fd);
    unsafe { wasip1::fd_close(fd) }.and(result)
}

/// A small buffer makes a listing take several calls.
fn list(fd: Fd) -> Result<String, Errno> {
    let (mut names, mut cookie, mut buffer) = (Vec::new(), 0, [0; 100]);
    loop {
        let used = unsafe { wasip1::fd_readdir(fd, buffer.as_mut_ptr(), buffer.len(), cookie) }?;
        let mut rest = &buffer[..used];
        while let Some((head, tail)) = rest.split_at_checked(DIRENT_BYTES)
            && let Some((name, tail)) =
                tail.split_at_checked(u32::from_le_bytes(head[16..20].try_into().unwrap()) as usize)
        {
            names.push(format!("{}:{}", String::from_utf8_lossy(name), head[20]));
            cookie = u64::from_le_bytes(head[..8].try_into().unwrap());
            rest = tail;
        }
        if used < buffer.len() {
            names.sort();
            return Ok(names.join(" "));
        }
    }
}

fn status(found: Filestat) -> String {
    match found.filetype {
        wasip1::FILETYPE_REGULAR_FILE => format!("file {} {}", found.size, found.nlink),
        other => other.name().into(),
    }
}

fn number(text: &str) -> Result<i64, Errno> {
    text.parse().map_err(|_| ERRNO_NOSYS)
}

impl Files {
    pub fn step(&mut self, step: &[&str]) -> Result<String, Errno> {
        let ok = |()| "ok".to_owned();
        let shown = |bytes: Vec<u8>| format!("{:?}", String::from_utf8_lossy(&bytes));
        let (folder, name) = locate(step.get(1).unwrap_or(&""));
        let fd = self.0.get(*step.get(1).unwrap_or(&"")).copied().ok_or(ERRNO_BADF);
        match *step {
            ["open", slot, path, flags] => {
                let replaced = self.0.insert(slot.into(), open(path, flags)?);
                replaced.map_or(Ok(()), |fd| unsafe { wasip1::fd_close(fd) }).map(ok)
            }
            ["close", slot] => unsafe { wasip1::fd_close(self.0.remove(slot).ok_or(ERRNO_BADF)?) }.map(ok),
            ["write", _, text] => write(fd?, text.as_bytes(), None).map(ok),
            ["pwrite", _, text, at] => write(fd?, text.as_bytes(), Some(number(at)? as u64)).map(ok),
            ["read", _, most] => read(fd?, number(most)? as usize, None).map(shown),
            ["pread", _, most, at] => read(fd?, number(most)? as usize, Some(number(at)? as u64)).map(shown),
            ["seek", _, by, from] => {
                let whence =
                    [wasip1::WHENCE_SET, wasip1::WHENCE_CUR, wasip1::WHENCE_END][number(from)? as usize];
                unsafe { wasip1::fd_seek(fd?, number(by)?, whence) }.map(|position| position.to_string())
            }
            ["truncate", _, size] => {
                unsafe { wasip1::fd_filestat_set_size(fd?, number(size)? as u64) }.map(ok)
            }
            ["fstat", _] => unsafe { wasip1::fd_filestat_get(fd?) }.map(status),
            ["stat", _] => unsafe { wasip1::path_filestat_get(folder, FOLLOW, name) }.map(status),
            ["mkdir", _] => unsafe { wasip1::path_create_directory(folder, name) }.map(ok),
            ["rmdir", _] => unsafe { wasip1::path_remove_directory(folder, name) }.map(ok),
            ["unlink", _] => unsafe { wasip1::path_unlink_file(folder, name) }.map(ok),
            ["symlink", _, target] => unsafe { wasip1::path_symlink(target, folder, name) }.map(ok),
            ["rename", _, target] => {
                let (to, target) = locate(target);
                unsafe { wasip1::path_rename(folder, name, to, target) }.map(ok)
            }
            ["list", path] => with_open(path, "rd", list),
            ["cat", path] => with_open(path, "r", read_all),
            ["put", path, flags, text] => {
                with_open(path, flags, |fd| write(fd, text.as_bytes(), None)).map(ok)
            }
            ["fill", path] => with_open(path, "wc", |fd| {
                loop {
                    write(fd, &[b'x'; 1 << 16], None)?;
                }
            }),
            ["handles", path] => loop {
                open(path, "r")?;
            },
            _ => Err(ERRNO_NOSYS),
        }
    }
}
