//! Indexes, which list plugins by name: the one that ships with the program, and those of `install.indexes`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::source::{self, Source};
use super::{InstallError, Installer, download};
use crate::access::{Grant, PluginKind};
use crate::plugin::manifest::ProgramStart;
use crate::plugin::{Manifest, check_name};
use crate::system::{self, clip_lines, expand_home};

const BUILT_IN: &str = include_str!("../../../index.toml");
const MAX_INDEX_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Index {
    #[serde(default)]
    plugin: Vec<Listed>,
}

/// One entry of an index.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub name: String,
    pub source: String,
    pub digest: String,
    /// For the model, and for the user who searches.
    pub description: String,
    #[serde(default)]
    pub grants: Vec<Grant>,
    pub publisher: Option<String>,
    #[serde(skip_serializing)]
    kind: Option<PluginKind>,
    #[serde(skip_serializing)]
    program: Option<ProgramStart>,
    /// Where the index came from.
    #[serde(skip_deserializing)]
    pub index: String,
}

impl Listed {
    /// For a file that has no manifest of its own.
    pub(super) fn manifest(&self, version: String) -> Manifest {
        let Self { name, description, grants, publisher, kind, program, .. } = self.clone();
        Manifest { name, version, description, grants, publisher, kind, program, ..Manifest::default() }
    }

    /// Whether it is a version of what `source` names.
    pub(super) fn lists(&self, source: &Source) -> bool {
        Source::parse(&self.source, Path::new("/")).is_ok_and(|own| own.same_origin(source))
    }
}

/// `at` is where the index is; `None` is the built-in one.
fn parse(text: &str, at: Option<&Source>) -> Result<Vec<Listed>, String> {
    let mut entries = toml::from_str::<Index>(text).map_err(clip_lines)?.plugin;
    for entry in &mut entries {
        check_name(&entry.name).map_err(|cause| cause.to_string())?;
        let folder = if let Some(Source::File(path)) = at { path.parent() } else { None };
        let is_relative = !entry.source.contains(':');
        let written = match at {
            Some(Source::Web(url)) if is_relative => {
                url.join(&entry.source).map_err(|cause| cause.to_string())?.into()
            }
            _ => entry.source.clone(),
        };
        entry.source = match Source::parse(&written, folder.unwrap_or(Path::new("/")))
            .map_err(|cause| cause.to_string())?
        {
            Source::File(_) if folder.is_none() => {
                return Err(format!("`{}` names a file of this machine", entry.name));
            }
            source => source.to_string(),
        };
        entry.digest = entry.digest.trim().to_ascii_lowercase();
        entry.index = at.map_or_else(|| "built-in".into(), Source::to_string);
    }
    Ok(entries)
}

impl Installer<'_> {
    /// Every entry, those of the configured indexes first, and why any index could not be read.
    pub async fn listed(&self) -> (Vec<Listed>, Vec<InstallError>) {
        let (mut entries, mut problems) = (Vec::<Listed>::new(), Vec::new());
        for place in self.config.install.indexes.iter().map(Some).chain([None]) {
            match self.read_index(place.map(String::as_str)).await {
                Ok(mut more) => {
                    more.retain(|entry| entries.iter().all(|known| known.name != entry.name));
                    entries.append(&mut more);
                }
                Err(problem) => problems.push(problem),
            }
        }
        (entries, problems)
    }

    async fn read_index(&self, place: Option<&str>) -> Result<Vec<Listed>, InstallError> {
        let bad = |cause: String| InstallError::Index { what: place.unwrap_or("built-in").into(), cause };
        let Some(place) = place else { return parse(BUILT_IN, None).map_err(bad) };
        let at = Source::parse(&expand_home(place).to_string_lossy(), self.root)?;
        let text = match &at {
            Source::File(path) => system::read_text_file(path, MAX_INDEX_BYTES)?.content,
            Source::Web(url) => source::text(&download::body(url, MAX_INDEX_BYTES, &|_| {}).await?),
            _ => return Err(bad("an index is a file or an https:// URL".into())),
        };
        parse(&text, Some(&at)).map_err(bad)
    }

    /// The entries that contain every word. Those with a word in their name come first.
    pub async fn search(&self, words: &[String]) -> (Vec<Listed>, Vec<InstallError>) {
        let (mut entries, problems) = self.listed().await;
        let query = words.join(" ").to_lowercase();
        let text =
            |entry: &Listed| format!("{} {} {}", entry.name, entry.source, entry.description).to_lowercase();
        entries.retain(|entry| query.split_whitespace().all(|word| text(entry).contains(word)));
        entries.sort_by_key(|entry| !query.split_whitespace().any(|word| entry.name.contains(word)));
        (entries, problems)
    }

    /// A configured index that cannot be read is an error, as it could have given the name another meaning.
    pub(super) async fn listed_as(&self, name: &str) -> Result<Listed, InstallError> {
        let (entries, problems) = self.listed().await;
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem);
        }
        entries
            .into_iter()
            .find(|entry| entry.name == name)
            .ok_or_else(|| InstallError::NotListed(name.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_entry_pins_a_version_a_file_and_a_digest() {
        let entries = parse(BUILT_IN, None).unwrap();
        assert!(entries.len() >= 10);
        for entry in entries {
            let Ok(Source::Package(package)) = Source::parse(&entry.source, Path::new("/")) else {
                panic!("{entry:?}")
            };
            assert!(
                package.version.is_some() && package.file.is_some() && entry.digest.len() == 71,
                "{entry:?}"
            );
        }
    }
}
