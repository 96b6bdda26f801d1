//! What the host, the keeper and a reaper tell each other.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a command with namespaces finds the files that the host made for it.
pub const SUPPLIED: &str = "/dev/cofferdam";

/// A path that can be sent even if it is not UTF-8.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "OsString", into = "OsString")]
pub struct RawPath(pub PathBuf);

impl From<OsString> for RawPath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<RawPath> for OsString {
    fn from(path: RawPath) -> Self {
        path.0.into()
    }
}

impl Deref for RawPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for RawPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

/// Sorted, so that a folder comes before what it holds, and with no path twice.
pub fn raw_paths(paths: impl IntoIterator<Item = PathBuf>) -> Vec<RawPath> {
    let mut paths: Vec<RawPath> = paths.into_iter().map(RawPath).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Whether `path` is or lies in one of `roots`.
pub fn is_within(path: &Path, roots: &[impl AsRef<Path>]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

/// The keeper's first message.
#[derive(Serialize, Deserialize)]
pub enum Setup {
    /// Make no namespaces, and keep the session's temporary folder in this one.
    Plain {
        temp: RawPath,
    },
    Isolated(Isolation),
}

#[derive(Serialize, Deserialize)]
pub struct Isolation {
    pub tmp_mb: u32,
    pub processes: u32,
    pub overlays: Vec<Overlay>,
}

/// A package cache, and the folder that takes the writes to it.
#[derive(Serialize, Deserialize)]
pub struct Overlay {
    pub cache: RawPath,
    pub layer: RawPath,
}

/// The keeper's answer to [`Setup`], unless that failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ready {
    /// The temporary folder, as commands name it.
    pub temp: RawPath,
    /// The caches that got their overlay.
    pub overlaid: Vec<RawPath>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Start a reaper. It comes with the reaper's socket, the command's output, its errors and its input.
    Reaper,
    /// Answer with a TCP socket of the session's network.
    Socket { is_ipv6: bool },
}

/// A reaper's first message. Any byte after it asks the reaper to end the command.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub line: String,
    pub shell: RawPath,
    pub workspace: RawPath,
    pub variables: Vec<(OsString, OsString)>,
    pub is_background: bool,
    /// `None` for an unconfined command.
    pub reach: Option<Reach>,
}

/// What a confined command may reach. It may read whatever is not hidden. All paths are real.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reach {
    pub read_only: bool,
    pub network: bool,
    pub processes: u32,
    /// Empty for a read-only command.
    pub writable: Vec<RawPath>,
    /// Neither readable nor writable, even beneath a writable path.
    pub hidden: Vec<RawPath>,
    /// The folder of the caches that stand in for the user's.
    pub stand_ins: Option<RawPath>,
    /// Paths that must stay reachable although they lie in a `/tmp` that is replaced, or too large to list.
    pub needed: Vec<RawPath>,
    /// The command is ended if one of these comes to exist.
    pub forbidden: Vec<RawPath>,
    /// Autorun files that do not exist. If the host dies, the reaper sets aside those that appeared.
    pub absent: Vec<RawPath>,
    /// Set for an MCP server, which may read only what this lists.
    pub allowlist: Option<ReadAllowlist>,
    /// Only used with namespaces.
    pub view: View,
    /// Without namespaces, the user's own local addresses that the command may connect to.
    pub addresses: Vec<SocketAddr>,
}

/// All that an MCP server may read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadAllowlist {
    pub system: Vec<RawPath>,
    /// What is closed: all else at the top of the file system, and the user's folders within the system's.
    pub covered: Vec<RawPath>,
    /// Paths that it may read although they lie in a closed folder.
    pub shown: Vec<RawPath>,
    /// The folder that it starts in, which must exist even if it is closed.
    pub start: RawPath,
}

/// What mounts change in a command's view of the files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct View {
    /// Read-only, although they lie beneath a writable path.
    pub frozen: Vec<RawPath>,
    /// Env files, and the read-only content that the command sees in their place.
    pub masks: Vec<(RawPath, Vec<u8>)>,
    /// Git's config files. The command changes a copy, which the host then looks at.
    pub drafts: Vec<(RawPath, Vec<u8>)>,
    /// Socket files of programs outside.
    pub sockets: Vec<RawPath>,
    /// More files for [`SUPPLIED`], by name.
    pub supplied: Vec<(String, Vec<u8>)>,
}

/// What a reaper tells the host. `Ended` or `Failed` comes last.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// A sentence for the result.
    Note(String),
    /// Where a background command listens now.
    Listening(Vec<SocketAddr>),
    /// The new content of the draft at this index.
    Draft(usize, Vec<u8>),
    /// The exit code, or `None` when the host asked to stop.
    Ended(Option<i32>),
    Failed(String),
}
