//! The Landlock rules for one command. Rights that the kernel does not know are left out.

use std::env;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::cover::cover;
use crate::command::reach::Reach;

/// The newest ABI whose rights these rules were written for.
const KNOWN: ABI = ABI::V9;

/// The rest of `/dev` is closed: it holds the user's terminals and, for root, the raw disks.
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// The kernel's Landlock ABI, or 0 without Landlock.
pub fn landlock_abi() -> i64 {
    const VERSION: libc::c_uint = 1;
    let nothing = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the call reads no memory and only returns a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, nothing, 0usize, VERSION) };
    abi.max(0)
}

pub fn ruleset(reach: &Reach) -> Result<RulesetCreated, RulesetError> {
    let read = AccessFs::from_read(KNOWN);
    let write =
        AccessFs::from_all(KNOWN) & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?;

    let needed = needed(reach);
    let mut closed = reach.hidden.clone();
    closed.push("/dev".into());
    for tree in cover(Path::new("/"), &closed, &needed) {
        ruleset = allow(ruleset, &tree, read)?;
    }
    for device in DEVICES {
        ruleset = allow(ruleset, Path::new(device), write)?;
    }
    for root in &reach.writable {
        for tree in cover(root, &reach.hidden, &needed) {
            ruleset = allow(ruleset, &tree, write)?;
        }
    }
    let mut sockets = BitFlags::<AccessFs>::empty();
    if reach.network {
        sockets |= AccessFs::ResolveUnix;
    }
    for tree in cover(&reach.workspace, &reach.hidden, &needed) {
        ruleset = allow(ruleset, &tree, read | sockets)?;
    }
    allow(ruleset, &reach.temp, write | sockets)
}

/// What a command must be able to read even when it lies in a crowded `/tmp`.
fn needed(reach: &Reach) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(env::home_dir())
        .chain([reach.workspace.clone()])
        .filter_map(|path| path.canonicalize().ok())
        .collect()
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
