//! Keeps a project's last build, and gives it again while no source has changed. Python and JavaScript builds
//! are slow and differ each time, so this is also what makes the published plugin the tested one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::AuthorError;
use super::sources;
use crate::system::{self, sha256};

/// What only `plugin test` reads, and the manifest, which is added afterwards.
const NOT_SOURCES: [&str; 3] = ["cases.toml", "samples", "plugin.toml"];

/// The hash of each source, by its path.
type Hashes = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    settings: String,
    sources: Hashes,
    /// The files among the sources that some build made, such as a lockfile.
    products: BTreeSet<String>,
    digest: String,
}

pub(super) struct LastBuild<'a> {
    project: &'a Path,
    /// With the extensions `json` and `wasm`.
    path: PathBuf,
    force: bool,
    pub is_reused: bool,
}

impl<'a> LastBuild<'a> {
    pub fn new(project: &'a Path, cache: &Path, force: bool) -> Self {
        let path = cache.join("builds").join(sha256(project.as_os_str().as_encoded_bytes()));
        Self { project, path, force, is_reused: false }
    }

    /// The last build if the project's files, the `inputs` outside it and the `settings` are as they were then.
    /// Otherwise what `make` gives.
    pub fn or_make(
        &mut self,
        inputs: &[PathBuf],
        is_product: &dyn Fn(&Path) -> bool,
        settings: &[u8],
        make: impl FnOnce() -> Result<Vec<u8>, AuthorError>,
    ) -> Result<Vec<u8>, AuthorError> {
        let (record_path, kept_path) = (self.path.with_extension("json"), self.path.with_extension("wasm"));
        let text = system::read_own_file(&record_path)?.unwrap_or_default();
        let last: Record = serde_json::from_str(&text).unwrap_or_default();
        let settings = sha256(&[env!("CARGO_PKG_VERSION").as_bytes(), settings].concat());
        let mut sources = self.hashes(inputs, is_product);
        if !self.force
            && (&last.settings, &last.sources) == (&settings, &sources)
            && let Some(kept) = std::fs::read(&kept_path).ok().filter(|kept| sha256(kept) == last.digest)
        {
            self.is_reused = true;
            return Ok(kept);
        }
        let (made, mut products) = (make()?, last.products);
        // A source keeps its hash from before the build, so that a save during the build counts as a change.
        for (path, hash) in self.hashes(inputs, is_product) {
            if !sources.contains_key(&path) || products.contains(&path) {
                products.insert(path.clone());
                sources.insert(path, hash);
            }
        }
        let record = Record { settings, sources, products, digest: sha256(&made) };
        system::write_atomically(&kept_path, &made)?;
        system::write_atomically(&record_path, serde_json::json!(record).to_string().as_bytes())?;
        Ok(made)
    }

    fn hashes(&self, inputs: &[PathBuf], is_product: &dyn Fn(&Path) -> bool) -> Hashes {
        let mut paths = sources::files(self.project, Path::new(""));
        paths.retain(|path| !is_product(path) && !NOT_SOURCES.iter().any(|name| path.starts_with(name)));
        paths.extend(inputs.iter().flat_map(|input| sources::files(self.project, input)));
        let hash = |path: &Path| system::hash_file(&File::open(self.project.join(path))?, &mut io::sink());
        paths
            .iter()
            .map(|path| (path.to_string_lossy().into_owned(), hash(path).unwrap_or_default()))
            .collect()
    }
}
