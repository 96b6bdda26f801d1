//! Copies the owner, mode and extended attributes of a file to the file that replaces it.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::buffer::spare_capacity;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};

/// Linux allows no longer list of names, and no longer value.
const MAX_XATTR_BYTES: usize = 64 << 10;
/// The kernel drops these when a file's content changes, or works them out from the content.
const TIED_TO_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Copies the owner, the group, the extended attributes (access lists among them) and the mode. Gives the
/// names of those that the system does not let this user copy.
pub fn copy_attributes(old: &File, new: &File) -> io::Result<Vec<String>> {
    let before = old.metadata()?;
    set_owner(new, (before.uid(), before.gid()));
    let (after, mut lost) = (new.metadata()?, Vec::new());
    for (what, was, is) in [("owner", before.uid(), after.uid()), ("group", before.gid(), after.gid())] {
        if was != is {
            lost.push(format!("its {what} (it was {was}, and is now {is})"));
        }
    }
    let names = xattr_names(old);
    // A new file inherits its folder's default access list, which the old one may not have had.
    for inherited in xattr_names(new).iter().filter(|name| !names.contains(name)) {
        let _ = fremovexattr(new, &inherited[..]);
    }
    for name in names.iter().filter(|name| !TIED_TO_CONTENT.contains(&&name[..])) {
        let value = xattr(old, name);
        let is_kept = value.is_some_and(|value| {
            xattr(new, name).as_ref() == Some(&value)
                || fsetxattr(new, &name[..], &value, XattrFlags::empty()).is_ok()
        });
        if !is_kept {
            lost.push(format!("its extended attribute `{}`", name.escape_ascii()));
        }
    }
    new.set_permissions(before.permissions())?;
    Ok(lost)
}

/// Sets as much of a user and a group as is allowed. Only root may give a file away, but any member of a
/// group may give it that group.
pub fn set_owner(file: &File, (user, group): (u32, u32)) {
    let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
}

fn xattr_names(file: &File) -> Vec<Vec<u8>> {
    let mut list = Vec::with_capacity(MAX_XATTR_BYTES);
    // A file system without extended attributes has none to keep.
    let _ = flistxattr(file, spare_capacity(&mut list));
    list.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(<[u8]>::to_vec).collect()
}

fn xattr(file: &File, name: &[u8]) -> Option<Vec<u8>> {
    let mut value = Vec::with_capacity(MAX_XATTR_BYTES);
    fgetxattr(file, name, spare_capacity(&mut value)).ok()?;
    Some(value)
}
