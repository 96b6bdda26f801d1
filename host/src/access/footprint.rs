//! A call's footprint: what the scheduler needs to tell whether two calls may run at the same time.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::HostPattern;

/// The resolved claims of one call, reduced to what can conflict.
#[derive(Debug, Clone, Default)]
pub struct Footprint {
    exclusive: bool,
    moves_links: bool,
    /// Each resource, and whether the call writes to it.
    resources: Vec<(Resource, bool)>,
}

#[derive(Debug, Clone)]
enum Resource {
    /// Lower case and ending in `/`. Case is folded on every file system: on a case-sensitive one, the only
    /// cost is that a few calls wait needlessly.
    Path(String),
    Inode(u64, u64),
    Host(HostPattern),
    Named(String),
}

impl Footprint {
    /// The footprint of a call that runs alone.
    pub fn exclusive() -> Self {
        Self { exclusive: true, moves_links: true, resources: Vec::new() }
    }

    /// Whether the call may change symbolic links. If so, later calls must wait for it before their paths can
    /// be resolved.
    pub fn moves_links(&self) -> bool {
        self.moves_links
    }

    /// Whether the two calls must run one after the other.
    pub fn conflicts(&self, other: &Self) -> bool {
        let clash = |(a, a_writes): &(Resource, bool)| {
            other.resources.iter().any(|(b, b_writes)| (*a_writes || *b_writes) && a.overlaps(b))
        };
        // A call that writes a whole tree can change a link in it, and any other path may go through that
        // link.
        let reroutes = |mover: &Self, user: &Self| {
            mover.moves_links
                && user.resources.iter().any(|(resource, _)| matches!(resource, Resource::Path(_)))
        };
        self.exclusive
            || other.exclusive
            || reroutes(self, other)
            || reroutes(other, self)
            || self.resources.iter().any(clash)
    }

    /// Adds a real path.
    pub fn add_path(&mut self, path: &Path, write: bool, tree: bool) {
        self.moves_links |= write && tree;
        if let Ok(file) = std::fs::symlink_metadata(path)
            && file.is_file()
            && file.nlink() > 1
        {
            self.resources.push((Resource::Inode(file.dev(), file.ino()), write));
        }
        // A write creates its missing parents, which other calls can see.
        let missing = path.ancestors().skip(1).take_while(|parent| write && !parent.is_dir()).last();
        let mut key = missing.unwrap_or(path).to_string_lossy().to_lowercase();
        if !key.ends_with('/') {
            key.push('/');
        }
        self.resources.push((Resource::Path(key), write));
    }

    pub fn add_host(&mut self, host: HostPattern, write: bool) {
        self.resources.push((Resource::Host(host), write));
    }

    /// Adds something known by name alone, such as a plugin's private store.
    pub fn add_named(&mut self, name: &str, write: bool) {
        self.resources.push((Resource::Named(name.into()), write));
    }
}

impl Resource {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(a), Self::Path(b)) => a.starts_with(b) || b.starts_with(a),
            (Self::Inode(a_device, a), Self::Inode(b_device, b)) => (a_device, a) == (b_device, b),
            (Self::Host(a), Self::Host(b)) => a.shares_host(b),
            (Self::Named(a), Self::Named(b)) => a == b,
            _ => false,
        }
    }
}
