//! The package caches that commands may write to by default.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::environment::folder;

/// Caches under `$HOME`, each with the environment variable that relocates it.
const IN_HOME: &[(&str, &str)] = &[("npm_config_cache", ".npm"), ("GOMODCACHE", "go/pkg/mod")];

/// Caches under the system's cache folder, each with the environment variable that relocates it.
const IN_CACHE: &[(&str, &str)] = &[
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOCACHE", "go-build"),
    ("YARN_CACHE_FOLDER", "yarn"),
];

/// Caches under `$HOME` that are writable only at these default paths.
const FIXED: &[&str] = &[
    ".m2/repository",
    ".gradle/caches",
    ".bun/install/cache",
    ".local/share/pnpm/store",
    "Library/pnpm/store",
    "go/pkg/sumdb",
];

fn movable(home: &Path) -> Vec<(&'static str, PathBuf)> {
    let cache = if cfg!(target_os = "macos") {
        home.join("Library/Caches")
    } else {
        folder("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"))
    };
    let in_home = IN_HOME.iter().map(|&(variable, name)| (variable, home.join(name)));
    let in_cache = IN_CACHE.iter().map(|&(variable, name)| (variable, cache.join(name)));
    in_home
        .chain(in_cache)
        .map(|(variable, usual)| {
            let moved = folder(variable).or_else(|| folder(&variable.to_ascii_uppercase()));
            (variable, moved.unwrap_or(usual))
        })
        .collect()
}

/// The caches that exist. Cargo's are created here if Cargo is installed, since a confined Cargo cannot
/// create them.
pub fn writable() -> Vec<PathBuf> {
    let Some(home) = env::home_dir() else {
        return Vec::new();
    };
    let cargo = folder("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
    let mut caches = vec![cargo.join("registry"), cargo.join("git")];
    for cache in &caches {
        let _ = fs::create_dir(cache);
    }
    caches.extend([".package-cache", ".package-cache-mutate"].map(|lock| cargo.join(lock)));
    caches.extend(FIXED.iter().map(|name| home.join(name)));
    caches.extend(movable(&home).into_iter().map(|(_, path)| path));

    let mut guarded = vec![home];
    guarded.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    without_guarded(caches, &guarded)
}

/// Variables that move missing caches into `temp`, because a command could not create them.
pub fn stand_ins(temp: &Path) -> Vec<(&'static str, PathBuf)> {
    let caches = env::home_dir().map(|home| movable(&home)).unwrap_or_default();
    caches
        .into_iter()
        .filter(|(_, path)| !path.exists())
        .map(|(variable, _)| (variable, temp.join(".cache").join(variable)))
        .collect()
}

/// Keeps the caches that exist and contain none of the `guarded` folders (`$HOME` and those on `PATH`).
fn without_guarded(mut caches: Vec<PathBuf>, guarded: &[PathBuf]) -> Vec<PathBuf> {
    let guarded: Vec<PathBuf> =
        guarded.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())).collect();
    caches.retain(|cache| {
        cache.canonicalize().is_ok_and(|cache| !guarded.iter().any(|path| path.starts_with(&cache)))
    });
    caches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_that_holds_programs_on_the_path_is_not_writable() {
        let home = tempfile::tempdir().unwrap();
        let [plain, mixed, missing] = ["plain", "mixed", "missing"].map(|name| home.path().join(name));
        fs::create_dir(&plain).unwrap();
        fs::create_dir_all(mixed.join("bin")).unwrap();
        let guarded = [mixed.join("bin")];
        assert_eq!(without_guarded(vec![plain.clone(), mixed, missing], &guarded), [plain]);
    }
}
