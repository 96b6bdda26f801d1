//! What a walk left out, and why.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::walk::MAX_DEPTH;
use crate::access::Workspace;

const MAX_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Unreadable,
    TooDeep,
    /// An ignored file that the glob matches.
    IgnoredMatch,
    Ignored,
    /// Protected, or denied by a rule. Its name is not given away.
    Protected,
}

#[derive(Default)]
pub struct Skipped(BTreeMap<Reason, Entries>);

#[derive(Default)]
struct Entries {
    count: usize,
    /// The first of them, each with whether it is a folder.
    named: Vec<(PathBuf, bool)>,
}

impl Skipped {
    pub fn add(&mut self, reason: Reason, path: PathBuf, is_folder: bool) {
        let Entries { count, named } = self.0.entry(reason).or_default();
        *count += 1;
        if named.len() < MAX_NAMED && reason != Reason::Protected {
            named.push((path, is_folder));
        }
    }

    /// One line for each reason. The last two reasons are usual, and are given only with `all`.
    pub fn notes(&self, all: bool, workspace: &Workspace) -> Vec<String> {
        let note = |(reason, Entries { count, named }): (&Reason, &Entries)| {
            let why = match reason {
                Reason::Ignored | Reason::Protected if !all => return None,
                Reason::Unreadable => "that cannot be opened".into(),
                Reason::TooDeep => format!("over {MAX_DEPTH} folders deep; give one as `path` to go on"),
                Reason::IgnoredMatch | Reason::Ignored => {
                    "that git ignores; give one as `path` to include it".into()
                }
                Reason::Protected => String::from("that the user has protected or denied"),
            };
            let show = |(path, is_folder): &(PathBuf, bool)| {
                workspace.show(path).replace('\n', "\\n") + if *is_folder { "/" } else { "" }
            };
            let mut note = format!("{count} {} {why}", if *count == 1 { "path" } else { "paths" });
            if !named.is_empty() {
                let names: Vec<_> = named.iter().map(show).collect();
                note += &format!(": {}{}", names.join(", "), if *count > names.len() { ", …" } else { "" });
            }
            Some(note)
        };
        self.0.iter().filter_map(note).collect()
    }
}
