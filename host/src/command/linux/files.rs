//! The Landlock rules for one command. Rights that the kernel does not know are left out.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::trees::trees_except;
use super::view::DEVICES;
use crate::command::job::{RawPath, Reach, SUPPLIED, is_within};

/// The newest ABI whose rights these rules were written for.
const KNOWN: ABI = ABI::V9;

/// The kernel's Landlock ABI, or 0 without Landlock.
pub fn landlock_abi() -> i64 {
    const VERSION: libc::c_uint = 1;
    let nothing = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the call reads no memory and only returns a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, nothing, 0usize, VERSION) };
    abi.max(0)
}

fn write_rights() -> BitFlags<AccessFs> {
    AccessFs::from_all(KNOWN) & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock)
}

fn new_ruleset(scope: BitFlags<Scope>) -> Result<RulesetCreated, RulesetError> {
    Ruleset::default().handle_access(AccessFs::from_all(KNOWN))?.scope(scope)?.create()
}

fn path_bufs(paths: &[RawPath]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.to_path_buf()).collect()
}

/// The rules for a command whose mounts are in place. They close sockets and pipes, which a read-only mount
/// leaves open, and keep a hidden file outside the workspace closed when its mount falls off.
pub fn over_mounts(reach: &Reach) -> Result<RulesetCreated, RulesetError> {
    let mut scope = BitFlags::from(Scope::Signal);
    // An abstract socket belongs to a network, so in the session's own it is another command's.
    scope.set(Scope::AbstractUnixSocket, reach.network);
    let mut ruleset = allow(new_ruleset(scope)?, Path::new("/"), AccessFs::ReadDir | AccessFs::Execute)?;
    let scratch = [Path::new("/tmp").canonicalize().unwrap_or_default(), "/dev/shm".into()];
    let open = [path_bufs(&reach.writable), scratch.into()].concat();
    let mut closed = path_bufs(&reach.hidden);
    closed.retain(|path| !is_within(path, &open));
    for tree in trees_except(Path::new("/"), &closed, &path_bufs(&reach.needed)) {
        ruleset = allow(ruleset, &tree, AccessFs::from_read(KNOWN))?;
    }
    for tree in &open {
        ruleset = allow(ruleset, tree, write_rights() | AccessFs::ResolveUnix)?;
    }
    DEVICES
        .into_iter()
        .chain(["/dev/pts", SUPPLIED])
        .try_fold(ruleset, |ruleset, path| allow(ruleset, Path::new(path), write_rights()))
}

/// The rules for a command without namespaces.
pub fn without_mounts(reach: &Reach, workspace: &Path, temp: &Path) -> Result<RulesetCreated, RulesetError> {
    let (read, write) = (AccessFs::from_read(KNOWN), write_rights());
    let (hidden, needed) = (path_bufs(&reach.hidden), path_bufs(&reach.needed));
    let mut ruleset = new_ruleset(Scope::Signal | Scope::AbstractUnixSocket)?;
    let readable = match &reach.allowlist {
        None => trees_except(Path::new("/"), &[&hidden[..], &["/dev".into()]].concat(), &needed),
        Some(allowlist) => {
            let closed = [&hidden[..], &path_bufs(&allowlist.covered)].concat();
            let system = allowlist
                .system
                .iter()
                .map(|tree| &**tree)
                .chain([Path::new("/proc")])
                .flat_map(|tree| trees_except(tree, &closed, &[]));
            system.chain(allowlist.shown.iter().flat_map(|tree| trees_except(tree, &hidden, &[]))).collect()
        }
    };
    for tree in readable {
        ruleset = allow(ruleset, &tree, read)?;
    }
    for device in DEVICES {
        ruleset = allow(ruleset, Path::new(device), write)?;
    }
    for tree in reach.writable.iter().flat_map(|root| trees_except(root, &hidden, &needed)) {
        ruleset = allow(ruleset, &tree, write)?;
    }
    if let Some(stand_ins) = &reach.stand_ins {
        ruleset = allow(ruleset, stand_ins, if reach.read_only { read } else { write })?;
    }
    let mut sockets = BitFlags::<AccessFs>::empty();
    sockets.set(AccessFs::ResolveUnix, reach.network);
    for tree in reach
        .allowlist
        .as_ref()
        .map_or_else(|| vec![workspace.into()], |allowlist| path_bufs(&allowlist.shown))
    {
        for part in trees_except(&tree, &hidden, &needed) {
            ruleset = allow(ruleset, &part, read | sockets)?;
        }
        // A folder with a hidden file in it gets no rule above, and could not be listed.
        if tree.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            ruleset = allow(ruleset, &tree, AccessFs::ReadDir.into())?;
        }
    }
    allow(ruleset, temp, write | sockets)
}

/// A path that cannot be opened gets no rule, and so stays closed.
fn allow(
    ruleset: RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<RulesetCreated, RulesetError> {
    // An entry that has become a link since it was listed must not open up its target.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(file) => ruleset.add_rule(PathBeneath::new(file, rights)),
        Err(_) => Ok(ruleset),
    }
}
