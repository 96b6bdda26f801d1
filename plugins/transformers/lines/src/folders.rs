//! Writes a list of paths as one line for each folder.

use crate::{groups, sorted_by};

/// One line for each folder. A folder with more than `limit` names shows a few and counts the rest.
pub fn by_folder<'a>(paths: impl IntoIterator<Item = &'a str>, limit: usize) -> Vec<String> {
    let entries = paths.into_iter().map(|path| {
        let (folder, name) =
            path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
        (folder, (folder, name))
    });
    let line = |entries: Vec<(&str, &str)>| {
        let folder = if entries[0].0.is_empty() { "./" } else { entries[0].0 };
        let names: Vec<&str> = entries.iter().map(|entry| entry.1).collect();
        match names.as_slice() {
            [name] => format!("{}{name}", entries[0].0),
            _ if names.len() <= limit => format!("{folder}: {}", join(&names)),
            _ => format!("{folder} ({}): {}", names.len(), sample(&names, limit.min(20))),
        }
    };
    groups(entries).into_iter().map(line).collect()
}

fn join(names: &[&str]) -> String {
    names.join(if names.iter().any(|name| name.contains(' ')) { ", " } else { " " })
}

/// Names of the rarest kinds come first: they are the ones that a count would hide.
fn sample(names: &[&str], shown: usize) -> String {
    let kinds = groups(names.iter().map(|name| (extension(name), *name)));
    let kinds = sorted_by(&kinds, |names| names.len() as f64);
    let mut words: Vec<&str> = kinds.iter().flatten().copied().take(shown).collect();
    words.push("…");
    let counts = kinds.iter().rev().take(3).map(|kind| format!("{} *{}", kind.len(), extension(kind[0])));
    format!("{} ({})", join(&words), counts.collect::<Vec<_>>().join(", "))
}

fn extension(name: &str) -> &str {
    name.rfind('.').map_or("", |dot| &name[dot..])
}
