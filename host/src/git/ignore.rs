//! Decides which paths git ignores, as `gitignore(5)` describes.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gix_glob::pattern::Case;
use gix_glob::wildmatch;

use super::{Repository, index, read_at_most, read_regular};

/// The most that is read of one file of patterns.
pub const MAX_IGNORE_BYTES: u64 = 16 << 20;
/// A longer pattern matches no path.
const MAX_PATTERN_BYTES: usize = 4096;

/// The patterns of one file.
pub struct Patterns(Vec<gix_glob::Pattern>);

impl Patterns {
    pub fn parse(bytes: &[u8]) -> Self {
        let patterns = gix_ignore::parse(bytes, false).map(|(pattern, ..)| pattern);
        Self(patterns.filter(|pattern| pattern.text.len() <= MAX_PATTERN_BYTES).collect())
    }

    /// Whether the last pattern that matches ignores `path`. The patterns start from `folder`.
    pub fn ignore(&self, folder: &Path, path: &Path, is_folder: bool, folds_case: bool) -> Option<bool> {
        let inside = below(folder, path)?;
        let name_start = memchr::memrchr(b'/', inside).map(|slash| slash + 1);
        let (case, mode) =
            (if folds_case { Case::Fold } else { Case::Sensitive }, wildmatch::Mode::NO_MATCH_SLASH_LITERAL);
        let matches = |pattern: &&gix_glob::Pattern| {
            pattern.matches_repo_relative_path(inside.into(), name_start, Some(is_folder), case, mode)
        };
        self.0.iter().rev().find(matches).map(|pattern| !pattern.is_negative())
    }
}

fn below<'a>(folder: &Path, path: &'a Path) -> Option<&'a [u8]> {
    let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes())?;
    Some(rest.strip_prefix(b"/").unwrap_or(rest))
}

/// Whether the sorted paths of an index include `inside`, or one below it.
pub fn is_tracked(tracked: &[Vec<u8>], inside: &[u8]) -> bool {
    let start = [inside, b"/"].concat();
    tracked.binary_search_by(|path| path[..].cmp(inside)).is_ok()
        || tracked
            .get(tracked.partition_point(|path| *path < start))
            .is_some_and(|path| path.starts_with(&start))
}

/// One file of patterns, and those that it overrides.
struct Layer {
    patterns: Patterns,
    folder: PathBuf,
    outer: Option<Arc<Layer>>,
}

struct Worktree {
    repository: Repository,
    folds_case: bool,
    /// Read when the first path matches a pattern.
    tracked: OnceLock<Vec<Vec<u8>>>,
}

/// What applies to the entries of one folder.
#[derive(Clone, Default)]
pub struct Ignores {
    innermost: Option<Arc<Layer>>,
    worktree: Option<Arc<Worktree>>,
    /// The folder itself is ignored, so only what git tracks in it counts.
    is_within_ignored: bool,
}

impl Ignores {
    /// For the folder where a walk starts. If that folder is itself ignored, the rules above it are dropped, as the
    /// caller asked for it by name. Outside a repository, the rules start at `root`.
    pub fn starting_at(start: &Path, root: &Path) -> Self {
        let top = start
            .ancestors()
            .find_map(repository_at)
            .map_or_else(|| root.to_owned(), |repository| repository.worktree);
        let mut folders: Vec<_> =
            start.ancestors().skip(1).take_while(|folder| folder.starts_with(&top)).collect();
        folders.reverse();
        let above =
            folders.into_iter().fold(Self::default(), |outer, folder| outer.enter(folder, true, true));
        let outer = if above.matches(start, true) { Self::default() } else { above };
        outer.enter(start, true, true)
    }

    /// For the entries of `folder`, which is an entry here. A repository of its own has only its own rules.
    pub fn enter(&self, folder: &Path, may_have_git: bool, may_have_patterns: bool) -> Self {
        let mut inner = match may_have_git.then(|| repository_at(folder)).flatten() {
            Some(repository) => Self::of(repository),
            None => Self { is_within_ignored: self.matches(folder, true), ..self.clone() },
        };
        if may_have_patterns {
            // Git follows no `.gitignore` that is a link.
            inner.add(folder, read_regular(&folder.join(".gitignore"), MAX_IGNORE_BYTES, libc::O_NOFOLLOW));
        }
        inner
    }

    fn of(repository: Repository) -> Self {
        let mut ignores = Self::default();
        let own = repository.pattern_file("core.excludesfile", "ignore");
        for file in own.into_iter().chain([repository.common.join("info/exclude")]) {
            ignores.add(&repository.worktree, read_at_most(&file, MAX_IGNORE_BYTES));
        }
        let folds_case = repository.is_set("core.ignorecase");
        Self {
            worktree: Some(Arc::new(Worktree { repository, folds_case, tracked: OnceLock::new() })),
            ..ignores
        }
    }

    fn add(&mut self, folder: &Path, file: Option<Vec<u8>>) {
        if let Some(patterns) =
            file.map(|bytes| Patterns::parse(&bytes)).filter(|patterns| !patterns.0.is_empty())
        {
            self.innermost =
                Some(Arc::new(Layer { patterns, folder: folder.into(), outer: self.innermost.take() }));
        }
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let folds_case = self.worktree.as_ref().is_some_and(|worktree| worktree.folds_case);
        let mut layers = std::iter::successors(self.innermost.as_deref(), |layer| layer.outer.as_deref());
        self.is_within_ignored
            || layers.find_map(|layer| layer.patterns.ignore(&layer.folder, path, is_folder, folds_case))
                == Some(true)
    }

    /// Whether git leaves out this entry. No rule makes it leave out what it tracks.
    pub fn leave_out(&self, path: &Path, is_folder: bool) -> bool {
        let tracks = |worktree: &Arc<Worktree>| {
            let tracked = worktree
                .tracked
                .get_or_init(|| index::tracked(|name| worktree.repository.read_index_file(name)));
            below(&worktree.repository.worktree, path).is_some_and(|inside| is_tracked(tracked, inside))
        };
        self.matches(path, is_folder) && !self.worktree.as_ref().is_some_and(tracks)
    }
}

/// Git passes over a `.git` that is not a repository.
fn repository_at(folder: &Path) -> Option<Repository> {
    Repository::at(folder).filter(|repository| repository.own.join("HEAD").exists())
}
