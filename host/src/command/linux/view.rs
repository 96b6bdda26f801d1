//! Builds one command's view of the files, in a mount namespace of its own.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;
use rustix::thread::UnshareFlags;

use super::mounts::{Tree, is_uncovered, make_read_only, make_top_read_only, mount_new};
use super::namespaces::{STAGE, unshare};
use crate::command::job::{RawPath, Reach, ReadAllowlist, SUPPLIED, is_within};

/// The rest of `/dev` is left out: it holds the user's terminals and, for root, the raw disks.
pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// Each takes a descriptor.
const MAX_ORIGINALS: usize = 256;

/// What is mounted on one guarded path.
#[derive(Clone, Copy)]
enum Cover {
    /// Itself, read-only.
    Frozen,
    /// A link to a copy. Git follows the link, and so can replace the copy.
    Draft(usize),
    Mask(usize),
    /// An empty file or folder with no permissions.
    Blank,
}

fn supplied(name: impl AsRef<Path>) -> PathBuf {
    Path::new(SUPPLIED).join(name)
}

pub fn draft_path(index: usize) -> PathBuf {
    supplied(format!("drafts/{index}"))
}

/// In the order of mounting: a later cover is not undone by an earlier one.
fn covers(reach: &Reach) -> impl Iterator<Item = (&Path, Cover)> {
    let view = &reach.view;
    let frozen = view.frozen.iter().map(|path| (&**path, Cover::Frozen));
    let drafts = view.drafts.iter().enumerate().map(|(index, (path, _))| (&**path, Cover::Draft(index)));
    let masks = view.masks.iter().enumerate().map(|(index, (path, _))| (&**path, Cover::Mask(index)));
    let blanks = view.sockets.iter().chain(&reach.hidden).map(|path| (&**path, Cover::Blank));
    frozen.chain(drafts).chain(masks).chain(blanks)
}

/// Moves this process into a new mount namespace, with everything read-only but what `reach` opens.
pub fn enter(reach: &Reach) -> io::Result<()> {
    unshare("make a mount namespace", UnshareFlags::NEWNS)?;
    let (stage, tmp) = (Path::new(STAGE), Path::new("/tmp").canonicalize()?);
    // Copies that are taken now stay writable.
    let writable: Vec<_> =
        reach.writable.iter().map(|path| Ok((path, Tree::of(path)?))).collect::<io::Result<_>>()?;
    let [own_tmp, shm, pts] = ["tmp", "shm", "pts"].map(|name| Tree::of(&stage.join(name)));
    let stand_ins = reach.stand_ins.as_ref().map(|path| Tree::of(path)).transpose()?;
    make_read_only(File::open("/")?)?;
    pin_folders(reach)?;

    let shown = reach.allowlist.as_ref().map(shown_trees).transpose()?.unwrap_or_default();
    let kept =
        reach.needed.iter().chain(&reach.writable).filter(|_| reach.allowlist.is_none()).filter_map(|path| {
            let covered =
                [&tmp, Path::new("/dev/shm")].into_iter().find(|folder| path.starts_with(folder))?;
            Some(covered.join(path.strip_prefix(covered).ok()?.iter().next()?))
        });
    let kept: BTreeSet<PathBuf> = kept.chain(DEVICES.map(PathBuf::from)).collect();
    let kept: Vec<_> = kept.iter().filter_map(|path| Some((path, Tree::of(path).ok()?))).collect();

    mount_new("tmpfs", Path::new("/dev"), MountFlags::empty(), "mode=755")?;
    supply(reach)?;
    let dev = File::open("/dev")?;
    LINKS.iter().try_for_each(|(link, target)| symlink(target, link))?;
    // Only the new `/dev` itself becomes read-only, so each mount in it needs its place made before that.
    let mut later = vec![(tmp.clone(), own_tmp?), ("/dev/shm".into(), shm?), ("/dev/pts".into(), pts?)];
    if let Some(tree) = stand_ins {
        later.push((supplied("caches"), if reach.read_only { tree.read_only()? } else { tree }));
    }
    later.extend(kept.into_iter().map(|(path, tree)| (path.clone(), tree)));
    let own_count = later.len();
    later.extend(shown);
    later.extend(writable.into_iter().map(|(path, tree)| (path.to_path_buf(), tree)));
    for (path, tree) in later.iter().filter(|(path, _)| path.starts_with("/dev")) {
        make_place(path, tree)?;
    }
    make_read_only(dev)?;
    let attach = |(path, tree): (PathBuf, Tree)| make_place(&path, &tree).and_then(|()| tree.attach(&path));
    later.drain(..own_count).try_for_each(attach)?;
    let emptied = reach.allowlist.as_ref().map(cover_the_rest).transpose()?.unwrap_or_default();
    later.into_iter().try_for_each(attach)?;
    if let Some(allowlist) = &reach.allowlist {
        fs::create_dir_all(&*allowlist.start)?;
    }
    emptied.into_iter().try_for_each(make_top_read_only)?;
    if !reach.view.drafts.is_empty() {
        mount_new("tmpfs", &supplied("drafts"), MountFlags::NODEV, "size=16m,nr_inodes=4096")?;
    }
    for (index, (_, content)) in reach.view.drafts.iter().enumerate() {
        fs::write(draft_path(index), content)?;
    }
    covers(reach).try_for_each(|(path, cover)| apply(path, cover))
}

/// A copy of each path that a server is shown, read-only as the mounts are by now.
fn shown_trees(allowlist: &ReadAllowlist) -> io::Result<Vec<(PathBuf, Tree)>> {
    let mut shown: Vec<_> = allowlist.shown.iter().filter(|path| path.symlink_metadata().is_ok()).collect();
    shown.dedup_by(|inner, outer| inner.starts_with(&**outer));
    // Nothing can be mounted on the root, and with that shown nothing is covered.
    shown
        .into_iter()
        .filter(|path| path.parent().is_some())
        .map(|path| Ok((path.to_path_buf(), Tree::of(path)?)))
        .collect()
}

/// Mounts an empty folder or a blank file on all that a server may not see. Gives the new folders.
fn cover_the_rest(allowlist: &ReadAllowlist) -> io::Result<Vec<File>> {
    let mut emptied = Vec::new();
    for path in allowlist.covered.iter().filter(|path| !is_within(path, &allowlist.shown)) {
        if path.starts_with("/tmp") {
            fs::create_dir_all(&**path)?;
        }
        if path.is_dir() {
            mount_new("tmpfs", path, MountFlags::NODEV, "mode=755,size=1m")?;
            emptied.push(File::open(&**path)?);
        } else {
            apply(path, Cover::Blank)?;
        }
    }
    Ok(emptied)
}

/// Keeps the folders above a guarded path from being renamed, which would carry it off to a name with no guard.
///
/// The kernel refuses to rename what is a mount point anywhere in the namespace. These mounts lie under the
/// writable copy, so no path crosses them, and files still move in and out of the folders.
fn pin_folders(reach: &Reach) -> io::Result<()> {
    let above = covers(reach).flat_map(|(path, _)| path.ancestors().skip(1));
    let is_movable =
        |folder: &&Path| folder.parent().is_some_and(|parent| is_within(parent, &reach.writable));
    let folders: BTreeSet<&Path> = above.filter(is_movable).collect();
    folders
        .into_iter()
        .try_for_each(|folder| unless_gone(Tree::of(folder).and_then(|tree| tree.attach(folder))))
}

/// Writes the files that covers are made from.
fn supply(reach: &Reach) -> io::Result<()> {
    for folder in ["", "drafts", "blank-folder"] {
        fs::create_dir(supplied(folder))?;
    }
    fs::write(supplied("blank-file"), "")?;
    for blank in ["blank-folder", "blank-file"] {
        fs::set_permissions(supplied(blank), Permissions::from_mode(0o000))?;
    }
    for (index, (path, content)) in reach.view.masks.iter().enumerate() {
        let mask = supplied(format!("mask-{index}"));
        fs::write(&mask, content)?;
        // Git would take another mode for a change.
        path.metadata().iter().try_for_each(|real| fs::set_permissions(&mask, real.permissions()))?;
    }
    for index in 0..reach.view.drafts.len() {
        symlink(draft_path(index), supplied(format!("draft-{index}")))?;
    }
    reach.view.supplied.iter().try_for_each(|(name, content)| fs::write(supplied(name), content))
}

fn make_place(path: &Path, tree: &Tree) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    if tree.is_folder()? {
        return fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create(path).map(drop)
}

fn apply(path: &Path, cover: Cover) -> io::Result<()> {
    // What this process cannot find, with all its capabilities, the command cannot find either.
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    let source = match cover {
        Cover::Frozen => {
            return unless_gone(Tree::of(path).and_then(Tree::read_only).and_then(|tree| tree.attach(path)));
        }
        Cover::Draft(index) => format!("draft-{index}"),
        Cover::Mask(index) => format!("mask-{index}"),
        Cover::Blank if found.is_dir() => "blank-folder".into(),
        Cover::Blank => "blank-file".into(),
    };
    unless_gone(Tree::of(&supplied(source))?.attach(path))
}

/// A path may have been removed since the host listed it.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    let is_gone = |cause: &io::Error| matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    result.or_else(|cause| if is_gone(&cause) { Ok(()) } else { Err(cause) })
}

/// The env files in the workspace that a command has a copy of, each with its change time then.
pub struct Originals(Vec<(PathBuf, File, (i64, i64))>);

impl Originals {
    /// Call it before [`enter`], which covers them.
    pub fn open(reach: &Reach, workspace: &Path) -> Self {
        let paths = reach.view.masks.iter().map(|(path, _)| path).filter(|path| path.starts_with(workspace));
        let open = |path: &RawPath| {
            let file = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
            changed(&file).map(|time| (path.to_path_buf(), file, time))
        };
        Self(paths.take(MAX_ORIGINALS).filter_map(open).collect())
    }
}

fn changed(file: &File) -> Option<(i64, i64)> {
    file.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
}

/// Mounts again each cover that fell off, as one does when a program outside replaces the file. A copy of an env
/// file that is out of date is an error.
pub fn renew(reach: &Reach, originals: &Originals) -> Result<(), String> {
    for (path, cover) in covers(reach).filter(|(path, _)| is_uncovered(path)) {
        apply(path, cover).map_err(|cause| cause.to_string())?;
    }
    match originals.0.iter().find(|(_, file, time)| changed(file) != Some(*time)) {
        Some((path, ..)) => Err(format!("`{}` was changed while it ran; start it again", path.display())),
        None => Ok(()),
    }
}
