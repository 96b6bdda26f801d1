//! Package caches. What commands write to one goes to a *layer* that belongs to the workspace, so that builds stay
//! warm and no other project runs what a command put there.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use super::environment::folder;
use super::job::{Overlay, RawPath, is_within};
use crate::system::{private_folder, sha256};

/// Sessions that run in one workspace at once each take a layer of their own.
const MAX_LAYERS: usize = 16;

struct Cache {
    /// The variable that moves it.
    variable: &'static str,
    /// Its usual place in the user's home.
    usual: &'static str,
    /// Its tool can build from it when it is read-only.
    works_read_only: bool,
}

const fn cache(variable: &'static str, usual: &'static str, works_read_only: bool) -> Cache {
    Cache { variable, usual, works_read_only }
}

/// Most tools keep their cache under `XDG_CACHE_HOME`, the first entry.
const CACHES: &[Cache] = &[
    cache("XDG_CACHE_HOME", ".cache", true),
    cache("PIP_CACHE_DIR", ".cache/pip", false),
    cache("UV_CACHE_DIR", ".cache/uv", false),
    cache("GOCACHE", ".cache/go-build", false),
    cache("YARN_CACHE_FOLDER", ".cache/yarn", false),
    cache("CARGO_HOME", ".cargo", true),
    cache("npm_config_cache", ".npm", false),
    cache("PNPM_HOME", ".local/share/pnpm", false),
    cache("YARN_GLOBAL_FOLDER", ".yarn/berry", false),
    cache("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", false),
    cache("GOPATH", "go", true),
    cache("GOMODCACHE", "go/pkg/mod", true),
    cache("GRADLE_USER_HOME", ".gradle", false),
    cache(MAVEN, ".m2/repository", true),
];
/// Maven takes its cache from an option in this variable.
const MAVEN: &str = "MAVEN_OPTS";

impl Cache {
    fn path(&self) -> Option<PathBuf> {
        let moved = folder(self.variable).or_else(|| folder(&self.variable.to_ascii_uppercase()));
        let in_parent = |parent: &Cache| {
            Some(parent.path()?.join(Path::new(self.usual).strip_prefix(parent.usual).ok()?))
        };
        let mut parents = CACHES
            .iter()
            .filter(|other| other.usual != self.usual && Path::new(self.usual).starts_with(other.usual));
        let path = moved
            .or_else(|| parents.find_map(in_parent))
            .or_else(|| Some(env::home_dir()?.join(self.usual)))?;
        Some(path.canonicalize().unwrap_or(path))
    }
}

/// The caches that exist, but for those within another and those that hold one of `kept`.
pub fn existing(kept: &[PathBuf]) -> Vec<PathBuf> {
    let mut caches: Vec<PathBuf> =
        CACHES.iter().filter_map(Cache::path).filter(|path| path.is_dir()).collect();
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    caches.retain(|cache| !kept.iter().chain(&home).any(|path| path.starts_with(cache)));
    caches.sort();
    caches.dedup_by(|inner, outer| inner.starts_with(outer));
    caches
}

/// The caches that a command may write to when it has no layer over them. None holds a folder of `programs`.
pub fn shared(programs: &[PathBuf]) -> Vec<PathBuf> {
    let parts = |cache: &Cache| match cache.variable {
        "XDG_CACHE_HOME" => &[][..],
        "CARGO_HOME" => &["registry", "git", ".package-cache", ".package-cache-mutate"],
        "PNPM_HOME" => &["store"],
        "GOPATH" => &["pkg/sumdb"],
        _ => &[""],
    };
    let paths = CACHES.iter().flat_map(|cache| {
        parts(cache).iter().filter_map(|part| cache.path()?.join(part).canonicalize().ok())
    });
    let home = env::home_dir();
    paths.filter(|cache| !programs.iter().chain(&home).any(|folder| folder.starts_with(cache))).collect()
}

/// The variables that move into `stand_ins` each cache that a command could not use where it is.
pub fn variables(writable: &[RawPath], stand_ins: &Path) -> Vec<(OsString, OsString)> {
    let is_usable = |cache: &&Cache| {
        cache.path().is_some_and(|path| is_within(&path, writable) || cache.works_read_only && path.is_dir())
    };
    let moved = CACHES.iter().filter(|cache| !is_usable(cache)).map(|cache| {
        let path = stand_ins.join(cache.usual.trim_start_matches('.'));
        let value = if cache.variable == MAVEN {
            let own = env::var(MAVEN).unwrap_or_default();
            format!("-Dmaven.repo.local={} {own}", path.display()).into()
        } else {
            path.into_os_string()
        };
        (cache.variable.into(), value)
    });
    moved.collect()
}

/// A layer that this process has to itself. Two mounts of one would damage it.
pub struct Layer {
    folder: PathBuf,
    _lock: File,
}

impl Layer {
    /// Takes the first free layer in a workspace's folder.
    pub fn take(workspace_folder: &Path) -> io::Result<Self> {
        for number in 1..=MAX_LAYERS {
            let folder = workspace_folder.join(format!("layer-{number}"));
            private_folder(&folder.join("stand-ins")).map_err(io::Error::other)?;
            // Truncating it notes the time of use.
            let lock = File::create(folder.join("lock"))?;
            if lock.try_lock().is_ok() {
                return Ok(Self { folder, _lock: lock });
            }
        }
        Err(io::Error::other("every layer is in use"))
    }

    pub fn stand_ins(&self) -> PathBuf {
        self.folder.join("stand-ins")
    }

    pub fn overlay(&self, cache: PathBuf) -> Overlay {
        let layer = self.folder.join(&sha256(cache.as_os_str().as_encoded_bytes())[..16]);
        Overlay { cache: RawPath(cache), layer: RawPath(layer) }
    }
}

/// Removes the layers of all workspaces that no command has used for `unused`.
pub fn remove_old_layers(folder: &Path, unused: std::time::Duration) {
    let entries =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for workspace in entries(folder) {
        for layer in entries(&workspace) {
            let Ok(lock) = File::open(layer.join("lock")) else { continue };
            let age =
                lock.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age >= unused) && lock.try_lock().is_ok() {
                let _ = crate::system::remove_tree(&layer);
            }
        }
        if !entries(&workspace).any(|entry| entry.is_dir()) {
            let _ = fs::remove_dir_all(&workspace);
        }
    }
}
