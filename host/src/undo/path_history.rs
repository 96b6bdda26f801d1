//! The changes that one change set made to one path.

use std::collections::BTreeMap;
use std::path::Path;

use crate::store::{FileChange, PathState};

/// Oldest first, and never empty.
pub struct PathHistory<'a>(Vec<&'a FileChange>);

/// A folder sorts before what it holds.
pub fn by_path(changes: &[FileChange]) -> BTreeMap<&Path, PathHistory<'_>> {
    let mut paths = BTreeMap::new();
    for change in changes {
        paths.entry(change.path.as_path()).or_insert(PathHistory(Vec::new())).0.push(change);
    }
    paths
}

/// Whether two states hold the same work. An owner cannot always be restored, and a new folder gets its mode
/// from the umask, so neither counts.
pub fn is_same(a: &PathState, b: &PathState) -> bool {
    match (a, b) {
        (PathState::File { staged: Some(a), .. }, PathState::File { staged: Some(b), .. }) => a == b,
        (PathState::File { digest, mode, .. }, PathState::File { digest: other, mode: other_mode, .. }) => {
            (digest, mode) == (other, other_mode)
        }
        _ => a == b || a.is_folder() && b.is_folder(),
    }
}

/// Whether a path can be in `state` after this change. A tool's change is recorded first, so it may never have
/// been made.
fn may_leave(change: &FileChange, state: &PathState) -> bool {
    is_same(state, &change.after) || is_same(state, &change.before)
}

impl<'a> PathHistory<'a> {
    pub fn original(&self) -> &'a PathState {
        &self.0[0].before
    }

    pub fn ends_removed(&self) -> bool {
        self.0[self.0.len() - 1].after == PathState::Absent
    }

    /// What someone else put at the path between two of the changes.
    pub fn saves(&self) -> impl Iterator<Item = &'a PathState> {
        self.0.windows(2).filter(|pair| !may_leave(pair[0], &pair[1].before)).map(|pair| &pair[1].before)
    }

    /// The contents that reversing the changes can need.
    pub fn digests(&self) -> impl Iterator<Item = &'a str> {
        [self.original()].into_iter().chain(self.saves()).filter_map(PathState::digest)
    }

    /// Whether `current` results from these changes, or from a reversal of them that was killed.
    pub fn explains(&self, current: &PathState) -> bool {
        let (original, last) = (self.original(), self.0[self.0.len() - 1]);
        // Swapping a folder for a file takes two steps.
        let is_half_swapped = *current == PathState::Absent
            && last.after != PathState::Absent
            && original.is_folder() != last.after.is_folder();
        is_same(current, original) || may_leave(last, current) || is_half_swapped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(digest: &str) -> PathState {
        PathState::File { digest: digest.into(), mode: 0o644, owner: None, staged: None }
    }

    fn change(before: PathState, after: PathState) -> FileChange {
        FileChange { path: "/w/a".into(), before, after }
    }

    #[test]
    fn a_change_that_was_recorded_but_never_made_is_explained() {
        let changes = [change(file("1"), file("2")), change(file("2"), file("3"))];
        let history = PathHistory(changes.iter().collect());
        for digest in ["1", "2", "3"] {
            assert!(history.explains(&file(digest)), "{digest}");
        }
        assert!(!history.explains(&file("4")) && !history.explains(&PathState::Absent));
        assert_eq!(history.digests().collect::<Vec<_>>(), ["1"]);
    }

    #[test]
    fn an_edit_between_two_changes_is_the_users_and_stays_in_the_vault() {
        let changes = [change(file("1"), file("2")), change(file("mine"), file("3"))];
        let history = PathHistory(changes.iter().collect());
        assert_eq!(history.saves().collect::<Vec<_>>(), [&file("mine")]);
        assert_eq!(history.digests().collect::<Vec<_>>(), ["1", "mine"]);
    }

    #[test]
    fn a_swap_that_was_killed_halfway_is_explained() {
        let swap = change(file("1"), PathState::Folder { mode: 0o755, owner: None });
        assert!(PathHistory(vec![&swap]).explains(&PathState::Absent));
    }
}
