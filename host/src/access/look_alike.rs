//! Finds the file that a path means when the two names differ only in what cannot be seen: the Unicode form, the
//! kind of a space, or a character with no width.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use icu_normalizer::ComposingNormalizerBorrowed;

/// Each new file costs a listing of its folder, so that is bounded.
const MAX_ENTRIES: usize = 2000;

/// The path below `root` that looks like `missing`, if exactly one does. A file that is yet to be made keeps the
/// part of its path that nothing looks like.
pub fn find(root: &Path, missing: &Path) -> Option<PathBuf> {
    let mut path = root.to_owned();
    for name in missing.strip_prefix(root).ok()? {
        let other =
            path.join(name).symlink_metadata().is_err().then(|| only_look_alike(&path, name)).flatten();
        path.push(other.as_deref().unwrap_or(name));
    }
    (path != missing).then_some(path)
}

fn only_look_alike(folder: &Path, name: &OsStr) -> Option<OsString> {
    let wanted = as_seen(name.to_str()?);
    let names = folder.read_dir().ok()?.flatten().take(MAX_ENTRIES).map(|entry| entry.file_name());
    let mut look_alikes = names.filter(|other| {
        other
            .to_str()
            .is_some_and(|other| if other.is_ascii() { other == wanted } else { as_seen(other) == wanted })
    });
    look_alikes.next().filter(|_| look_alikes.next().is_none())
}

fn as_seen(name: &str) -> String {
    let has_no_width = |c: &char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}');
    let visible = name
        .chars()
        .filter(|c| !has_no_width(c))
        .map(|c| if matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}') { ' ' } else { c });
    ComposingNormalizerBorrowed::new_nfc().normalize_iter(visible).collect()
}
