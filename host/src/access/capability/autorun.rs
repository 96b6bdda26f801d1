//! The part of a capability that is about autorun files. A claim on a tree does not cover those in it.

use std::path::{Path, PathBuf};

use super::{Capability, Use};
use crate::access::Claim;
use crate::git::Repository;
use crate::system::resolve;

impl Capability {
    /// Whether one of this call's claims lets it change an autorun file.
    pub fn changes_autorun(&self, claim: &Claim) -> bool {
        let path = claim.path().filter(|_| claim.changes()).map(|path| self.workspace.root().join(path));
        path.is_some_and(|path| self.is_autorun(&path, matches!(claim, Claim::WriteTree(_))))
    }

    pub(super) fn is_unclaimed_autorun(&self, real: &Path, wanted: Use) -> bool {
        let names_it = |(path, used): &(PathBuf, Use)| {
            used.writes() && real.starts_with(path) && self.is_autorun(path, used.is_tree())
        };
        self.is_autorun(real, wanted.is_tree()) && !self.paths.iter().any(names_it)
    }

    fn is_autorun(&self, real: &Path, is_tree: bool) -> bool {
        self.workspace.has_autorun_name(real, is_tree)
            || self.autorun.get_or_init(|| self.find_autorun()).iter().any(|path| real.starts_with(path))
    }

    fn find_autorun(&self) -> Vec<PathBuf> {
        let written = self.paths.iter().filter(|(_, used)| used.writes());
        let mut repositories: Vec<_> = written.filter_map(|(path, _)| Repository::enclosing(path)).collect();
        repositories.dedup();
        let root = self.workspace.root();
        let real = self
            .workspace
            .autorun_paths(&repositories)
            .into_iter()
            .filter_map(|path| resolve(root, &path).ok());
        real.filter(|path| !root.starts_with(path)).collect()
    }
}
