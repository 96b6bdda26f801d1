//! Reads the standing instructions: the user's own, the workspace's, and those of its subfolders.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::access::HardLinked;
use crate::access::rules::DeniedPaths;
use crate::host::Host;
use crate::secrets::{Redacted, joined};
use crate::system::{Text, read_text, real_path};
use crate::transcript::tokens::BYTES_PER_TOKEN;

const FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The limit for a file. Only its start is sent.
pub const MAX_INSTRUCTIONS_BYTES: u64 = 16 << 20;
const MAX_SENT_BYTES: usize = 32 << 10;
/// This many bytes past the cut are also scanned, so that a secret that spans the cut is still redacted.
const MARGIN_BYTES: usize = 16 << 10;
/// These folders hold other people's code, so instruction files in them are ignored.
const PACKAGE_FOLDERS: [&str; 5] = ["node_modules", "site-packages", "vendor", "third_party", ".git"];

pub(super) struct Instructions<'a> {
    host: &'a Host,
    most_bytes: usize,
    /// For the user: what was left out.
    pub notices: Vec<String>,
}

impl<'a> Instructions<'a> {
    /// One file takes at most a fifth of a window of `capacity` tokens.
    pub fn new(host: &'a Host, capacity: u64) -> Self {
        Self {
            host,
            most_bytes: MAX_SENT_BYTES.min((capacity * BYTES_PER_TOKEN / 5) as usize),
            notices: Vec::new(),
        }
    }

    pub fn of_user(&mut self) -> Option<Redacted> {
        let path = self.host.home.root.join(FILES[0]);
        let text = self.sent_part(&path.to_string_lossy(), Text::open(&path, MAX_INSTRUCTIONS_BYTES))?;
        Some(joined!["The user's instructions for every project:\n", text])
    }

    pub fn of_workspace(&mut self) -> Option<Redacted> {
        self.of_folder(self.host.workspace.root(), &|_| false)
    }

    /// The instructions of each subfolder on the way to `path`. A file is skipped if its heading `is_known`.
    pub fn below_root(&mut self, path: &Path, is_known: &dyn Fn(&str) -> bool) -> Vec<Redacted> {
        let root = self.host.workspace.root();
        let names = path.strip_prefix(root).into_iter().flatten();
        let own = names.take_while(|name| !PACKAGE_FOLDERS.iter().any(|folder| name == folder));
        let below = own.scan(root.to_owned(), |folder, name| {
            folder.push(name);
            Some(folder.clone())
        });
        below.filter_map(|folder| self.of_folder(&folder, is_known)).collect()
    }

    fn of_folder(&mut self, folder: &Path, is_known: &dyn Fn(&str) -> bool) -> Option<Redacted> {
        let scope = if folder == self.host.workspace.root() { "" } else { " for that folder" };
        for path in FILES.map(|name| folder.join(name)).iter().filter(|path| path.symlink_metadata().is_ok())
        {
            let name = self.host.workspace.show(path).replace('\n', "\\n");
            let heading =
                self.host.secrets.redact(&format!("The project's instructions{scope}, from {name}:\n"));
            if is_known(&heading) {
                return None;
            }
            if let Some(text) = self.sent_part(&name, read_in_workspace(self.host, path)) {
                return Some(joined![heading, text]);
            }
        }
        None
    }

    fn sent_part(&mut self, name: &str, file: io::Result<Text>) -> Option<Redacted> {
        let file = match file {
            Ok(file) => file,
            Err(error) => {
                if error.kind() != io::ErrorKind::NotFound {
                    self.notices.push(format!("{name} is not used: {error}"));
                }
                return None;
            }
        };
        self.notices.extend(file.damage().map(|damage| format!("{name} is sent with gaps: {damage}")));
        let text = file.plain();
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let text =
            self.host.secrets.redact(&text[..text.floor_char_boundary(self.most_bytes + MARGIN_BYTES)]);
        let mut kept = text.slice(0..self.most_bytes);
        if kept.len() < text.len() {
            kept.push(&"\n[Cut here. Read the file for the rest.]");
            self.notices.push(format!("only the first {} KiB of {name} are sent", self.most_bytes >> 10));
        }
        Some(kept)
    }
}

/// The file may come from an untrusted repository, so it must be one that the `read` tool could read.
pub(super) fn read_in_workspace(host: &Host, named: &Path) -> io::Result<Text> {
    const PROTECTED: &str = "it is, or leads to, a protected file";
    let (workspace, real) = (&host.workspace, real_path(named)?);
    if !real.starts_with(workspace.root()) {
        return Err(io::Error::other("it leads outside the workspace"));
    }
    let denied = DeniedPaths::new(&host.config.approval.deny, "read");
    let is_closed = |path: &Path| {
        workspace.protects(path, false)
            || path.strip_prefix(workspace.root()).is_ok_and(|inside| denied.covers(inside))
    };
    if is_closed(named) || is_closed(&real) {
        return Err(io::Error::other(PROTECTED));
    }
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&real)?;
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let linked = HardLinked { inode: (found.dev(), found.ino()), changed: found.ctime(), mode: found.mode() };
    if found.nlink() > 1 && workspace.protects_inode(linked, jiff::Timestamp::now()) {
        return Err(io::Error::other(PROTECTED));
    }
    read_text(file, MAX_INSTRUCTIONS_BYTES)
}
