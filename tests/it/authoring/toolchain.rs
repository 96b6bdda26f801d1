//! Finds each language's toolchain, and lets all projects share its slow parts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use crate::support::{Ran, World, available, repository, skip};

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Readies a project for its first build. Without its toolchain, the test is skipped.
pub fn prepare(project: &Path) -> bool {
    let has = |file| project.join(file).is_file();
    if has("Cargo.toml") {
        rust_target()
    } else if has("plugin.py") {
        // The packages are those of the environment that componentize-py is installed in.
        if let Some(folder) = python_environment() {
            std::os::unix::fs::symlink(folder, project.join(".venv")).unwrap();
        }
        available("componentize-py")
    } else if has("go.mod") {
        available("go")
    } else if has("plugin.c") || has("plugin.zig") || has("plugin.cpp") {
        available("python-zig")
    } else if available("node") && available("npm") {
        std::os::unix::fs::symlink(node_modules(), project.join("node_modules")).unwrap();
        true
    } else {
        false
    }
}

/// Runs a `plugin` command that builds.
pub fn plugin(world: &World, args: &[&str]) -> Ran {
    world.command(["plugin"]).args(args).env("CARGO_TARGET_DIR", shared("guests")).output().unwrap().into()
}

fn python_environment() -> Option<PathBuf> {
    let mut programs = env::split_paths(&env::var_os("PATH")?).collect::<Vec<_>>().into_iter();
    let program = programs.find_map(|folder| folder.join("componentize-py").canonicalize().ok())?;
    Some(program.parent()?.parent()?.to_owned()).filter(|folder| folder.join("pyvenv.cfg").is_file())
}

pub fn has_python_packages() -> bool {
    let python = python_environment().map_or("python3".into(), |folder| folder.join("bin/python"));
    let found = Command::new(python)
        .args(["-c", "import pypdf, sqlglot"])
        .output()
        .is_ok_and(|ran| ran.status.success());
    if !found {
        skip("pypdf and sqlglot are not installed");
    }
    found
}

fn rust_target() -> bool {
    let installed = || {
        let mut rustc = Command::new("rustc");
        let printed = rustc.args(["--print", "target-libdir", "--target", "wasm32-unknown-unknown"]).output();
        printed.is_ok_and(|printed| Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
    };
    let found = env::var_os("COFFERDAM_GUEST_CARGO").is_some_and(|cargo| !cargo.is_empty()) || installed();
    if !found {
        skip("add the wasm32-unknown-unknown target, or set COFFERDAM_GUEST_CARGO");
    }
    found
}

fn node_modules() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        if let Some(given) = env::var_os("COFFERDAM_TEST_NODE_MODULES").filter(|given| !given.is_empty()) {
            return fs::canonicalize(given).expect("COFFERDAM_TEST_NODE_MODULES names a folder");
        }
        let folder = shared("node");
        fs::create_dir_all(&folder).unwrap();
        fs::copy(repository().join("host/templates/javascript/package.json"), folder.join("package.json"))
            .unwrap();
        let mut npm = Command::new("npm");
        npm.args(["install", "--include=dev", "--no-audit", "--no-fund"]).current_dir(&folder);
        npm.args(["yaml", "assemblyscript", "@assemblyscript/wasi-shim"]);
        Ran::from(npm.output().unwrap()).ok();
        folder.join("node_modules")
    })
}
