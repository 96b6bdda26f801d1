//! Runs each language's compiler in a project's folder, and returns the WebAssembly that it made.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use super::error::AuthorError;
use super::new::world;
use crate::access::PluginKind;
use crate::plugin::BuildCommand;
use crate::system;

/// Something that a build needs, and the command that installs it.
#[derive(Clone, Copy)]
struct Requirement {
    what: &'static str,
    install: &'static str,
}

const CARGO: Requirement = Requirement {
    what: "cargo",
    install: "curl -sSf https://sh.rustup.rs | sh -s -- -y --target wasm32-unknown-unknown",
};
const RUST_TARGET: Requirement =
    Requirement { what: "Rust's WebAssembly target", install: "rustup target add wasm32-unknown-unknown" };
const COMPONENTIZE_PY: Requirement =
    Requirement { what: "componentize-py", install: "pip install componentize-py==0.25.1" };
const ZIG: Requirement =
    Requirement { what: "Zig, which compiles C plugins,", install: "pip install ziglang==0.17.1" };
const GO: Requirement = Requirement {
    what: "Go",
    install: if cfg!(target_os = "macos") { "brew install go" } else { "conda install -c conda-forge go" },
};
const NODE: Requirement = Requirement {
    what: "Node.js with npm",
    install: if cfg!(target_os = "macos") {
        "brew install node"
    } else {
        "conda install -c conda-forge nodejs"
    },
};
const NODE_PACKAGES: Requirement = Requirement {
    what: "the project's JavaScript toolchain",
    install: "npm install --include=dev --save-dev @bytecodealliance/jco esbuild",
};

const RUST_TRIPLE: &str = "wasm32-unknown-unknown";

/// The variables that are the user's settings. Cargo's others describe an outer build.
const CARGO_SETTINGS: [&str; 7] = [
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_JOBS",
    "CARGO_HTTP_",
    "CARGO_NET_",
    "CARGO_REGISTR",
    "CARGO_TERM_",
];

impl Requirement {
    fn missing(self) -> AuthorError {
        AuthorError::MissingToolchain { what: self.what, install: self.install }
    }
}

/// Builds a core module that already holds its WIT.
pub(super) fn rust(folder: &Path) -> Result<Vec<u8>, AuthorError> {
    let chosen = env::var_os("COFFERDAM_GUEST_CARGO").filter(|cargo| !cargo.is_empty()).map(PathBuf::from);
    let mut cargo = rust_command(chosen.as_deref(), "cargo", folder)?;
    cargo.args(["build", "--release", "--target", RUST_TRIPLE, "--message-format=json-render-diagnostics"]);
    let messages = match run(cargo.stdout(Stdio::piped()), CARGO) {
        Err(AuthorError::Toolchain { .. }) if lacks_target(chosen.as_deref(), folder) => {
            return Err(RUST_TARGET.missing());
        }
        result => result?,
    };
    let module = last_module(&messages).ok_or_else(|| {
        AuthorError::project(folder, "cargo made no module; set `crate-type = [\"cdylib\"]` under `[lib]`")
    })?;
    Ok(fs::read(&module).map_err(system::file_error("read", &module))?)
}

/// `cargo` or `rustc`: the usual one, or that of the `chosen` cargo's toolchain.
fn rust_command(chosen: Option<&Path>, program: &str, folder: &Path) -> Result<Command, AuthorError> {
    let Some(cargo) = chosen else { return Ok(command(program, folder)) };
    let unusable = |cause: io::Error| system::file_error("use COFFERDAM_GUEST_CARGO", cargo)(cause);
    let cargo = fs::metadata(cargo).and_then(|_| std::path::absolute(cargo)).map_err(unusable)?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = cargo.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
    let path = env::join_paths(path).map_err(io::Error::other).map_err(unusable)?;

    let mut command = command(if program == "cargo" { cargo.as_path() } else { Path::new(program) }, folder);
    command.env("PATH", path);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_of_outer_build)) {
        command.env_remove(name);
    }
    Ok(command)
}

fn is_of_outer_build(variable: &str) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| variable.starts_with(prefix));
    starts_with_any(&["CARGO", "RUSTC", "RUSTUP_TOOLCHAIN"]) && !starts_with_any(&CARGO_SETTINGS)
}

fn lacks_target(chosen: Option<&Path>, folder: &Path) -> bool {
    let Ok(mut rustc) = rust_command(chosen, "rustc", folder) else { return false };
    rustc.args(["--print", "target-libdir", "--target", RUST_TRIPLE]).stdout(Stdio::piped());
    run(&mut rustc, CARGO).is_ok_and(|printed| !Path::new(printed.trim()).exists())
}

/// The project's own module: cargo reports it after those of its dependencies.
fn last_module(messages: &str) -> Option<PathBuf> {
    messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    })
}

/// Runs the manifest's own command.
pub(super) fn custom(folder: &Path, build: &BuildCommand) -> Result<Vec<u8>, AuthorError> {
    let mut shell = command("sh", folder);
    let status =
        shell.args(["-c", &build.command]).status().map_err(system::file_error("run", Path::new("sh")))?;
    let problem = match (status.code(), folder.join(&build.output)) {
        (Some(0), output) if output.is_file() => return Ok(fs::read(&output).map_err(system::file_error("read", &output))?),
        (Some(0), _) => format!("`build.command` did not make `{}`, which `build.output` names", build.output.display()),
        (Some(127), _) => "`build.command` names a program that is not installed; a new project's README.md says how to install it".into(),
        _ => format!("`build.command` failed ({status}); its messages are above"),
    };
    Err(AuthorError::project(folder, problem))
}

/// A Python project, and the packages that it can import.
pub(super) struct Python<'a> {
    folder: &'a Path,
    packages: Vec<PathBuf>,
}

impl<'a> Python<'a> {
    /// The packages are those of the project's `.venv`, or else of the `python3` on the path.
    pub fn find(folder: &'a Path) -> Self {
        const LIST: &str =
            "import sys; print(*(path for path in sys.path if path.endswith('-packages')), sep='\\n')";
        let own = Some(folder.join(".venv/bin/python")).filter(|own| own.exists());
        let mut python = command(own.unwrap_or("python3".into()), folder);
        let listed =
            run(python.args(["-c", LIST]).stdout(Stdio::piped()), COMPONENTIZE_PY).unwrap_or_default();
        Self { folder, packages: listed.lines().map(PathBuf::from).filter(|path| path.is_dir()).collect() }
    }

    /// A text that changes when a package is installed or removed, or the compiler is upgraded.
    pub fn inventory(&self) -> String {
        let entries = self.packages.iter().flat_map(fs::read_dir).flatten().flatten();
        let installed =
            entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "dist-info"));
        let mut stamps: Vec<_> = installed
            .map(|entry| (entry.path(), entry.metadata().and_then(|found| found.modified()).ok()))
            .collect();
        stamps.sort();
        let compiler = system::child::find_program("componentize-py").and_then(|path| file_stamp(&path));
        format!("{stamps:?} {compiler:?}")
    }

    /// Builds a component.
    pub fn build(&self, kind: PluginKind) -> Result<Vec<u8>, AuthorError> {
        produce(|component| {
            let mut componentize = command("componentize-py", self.folder);
            componentize.args([
                "--quiet",
                "--wit-path",
                "wit",
                "--world",
                &world(kind),
                "componentize",
                "plugin",
            ]);
            for path in
                [".", "sdk"].map(Path::new).into_iter().chain(self.packages.iter().map(PathBuf::as_path))
            {
                componentize.arg("--python-path").arg(path);
            }
            run(componentize.env_remove("VIRTUAL_ENV").arg("--output").arg(component), COMPONENTIZE_PY)
        })
    }
}

/// One script with all that `source` imports, as the engine resolves no package names. It may be TypeScript.
/// The script ends with its source map, by which the SDK names the author's lines in a stack.
pub(super) fn javascript_bundle(folder: &Path, source: &str) -> Result<String, AuthorError> {
    if !folder.join("node_modules").exists() {
        run(command("npm", folder).args(["install", "--include=dev", "--no-audit", "--no-fund"]), NODE)?;
    }
    let mut esbuild = command(folder.join("node_modules/.bin/esbuild"), folder);
    esbuild.args([source, "--bundle", "--format=esm", "--external:cofferdam:*", "--log-level=warning"]);
    esbuild.args(["--sourcemap=inline", "--sources-content=false"]).stdout(Stdio::piped());
    let bundle = run(&mut esbuild, NODE_PACKAGES)?;
    let (script, map) =
        bundle.rsplit_once("//# sourceMappingURL=data:application/json;base64,").unwrap_or((&bundle, ""));
    Ok(format!("{script}globalThis.cofferdamSourceMap = {:?};\n", map.trim()))
}

/// A text that changes when the project's JavaScript compiler is upgraded.
pub(super) fn javascript_stamp(folder: &Path) -> String {
    let files = [".bin/jco", "@bytecodealliance/componentize-js/package.json"];
    format!("{:?}", files.map(|file| file_stamp(&folder.join("node_modules").join(file))))
}

/// A file's real path, size and time. Asking a compiler for its version would slow down every reused build.
fn file_stamp(path: &Path) -> Option<String> {
    let real = path.canonicalize().ok()?;
    let found = real.metadata().ok()?;
    Some(format!("{} {} {:?}", real.display(), found.len(), found.modified().ok()))
}

/// Builds a component.
pub(super) fn javascript(folder: &Path, bundle: &str, kind: PluginKind) -> Result<Vec<u8>, AuthorError> {
    produce(|component| {
        let script = component.with_file_name("bundle.js");
        fs::write(&script, bundle).map_err(system::file_error("write", &script))?;
        let mut componentize = command(folder.join("node_modules/.bin/jco"), folder);
        componentize.arg("componentize").arg(&script).args(["--wit", "wit", "--out"]).arg(component);
        componentize.args(["--world-name", &world(kind), "--disable", "fetch-event"]);
        if kind != PluginKind::Tool {
            componentize.arg("http");
        }
        run(&mut componentize, NODE_PACKAGES)
    })
}

/// Builds a core module that imports WASI preview 1.
pub(super) fn go(folder: &Path) -> Result<Vec<u8>, AuthorError> {
    produce(|module| {
        let mut go = command("go", folder);
        go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
        // The SDK names a few private parts of the runtime, for its memory and for relative paths.
        go.args([
            "build",
            "-buildmode=c-shared",
            "-ldflags=-checklinkname=0",
            "-trimpath",
            "-buildvcs=false",
        ]);
        run(go.arg("-o").arg(module), GO)
    })
}

/// Builds a core module that imports WASI preview 1.
pub(super) fn c(folder: &Path, kind: PluginKind) -> Result<Vec<u8>, AuthorError> {
    let mut sources = Vec::new();
    for parent in [folder.to_owned(), folder.join("sdk")] {
        for entry in fs::read_dir(&parent).map_err(system::file_error("list", &parent))? {
            sources.push(entry.map_err(system::file_error("list", &parent))?.path());
        }
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    produce(|module| {
        let compile = |program: &str| {
            let mut zig = command(program, folder);
            zig.args(["cc", "-target", "wasm32-wasi", "-mexec-model=reactor", "-O2", "-Wall", "-Isdk"]);
            zig.args(["-gline-tables-only", &format!("-ffile-prefix-map={}=.", folder.display())]);
            zig.args([
                format!("-I{}", super::bindings::FOLDER),
                format!("-DCD_{}", kind.name().to_uppercase()),
            ]);
            run(zig.args(&sources).arg("-o").arg(module), ZIG)
        };
        // The package on PyPI installs Zig under the first name.
        match compile("python-zig") {
            Err(AuthorError::MissingToolchain { .. }) => compile("zig"),
            result => result,
        }
    })
}

/// Has `make` write a file in a temporary folder, and returns its bytes.
fn produce(make: impl FnOnce(&Path) -> Result<String, AuthorError>) -> Result<Vec<u8>, AuthorError> {
    let scratch = tempfile::tempdir().map_err(system::file_error("create a folder in", &env::temp_dir()))?;
    let path = scratch.path().join("plugin.wasm");
    make(&path)?;
    Ok(fs::read(&path).map_err(system::file_error("read", &path))?)
}

/// A command whose messages all go to standard error, as standard output is for results.
fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(Stdio::inherit());
    command
}

/// Runs a command to its end, and returns its standard output if that was piped.
fn run(command: &mut Command, requirement: Requirement) -> Result<String, AuthorError> {
    let program = PathBuf::from(command.get_program());
    let output = command.output().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => requirement.missing(),
        _ => system::file_error("run", &program)(cause).into(),
    })?;
    if !output.status.success() {
        let program = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        return Err(AuthorError::Toolchain { program, status: output.status });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_program_gives_its_install_command() {
        let folder = tempfile::tempdir().unwrap();
        let mut absent = command(folder.path().join("componentize-py"), folder.path());
        let error = run(&mut absent, COMPONENTIZE_PY).unwrap_err().to_string();
        assert!(error.contains("pip install componentize-py"), "{error}");
    }

    #[test]
    fn module_is_the_last_one_that_cargo_reports() {
        let messages = r#"{"reason":"compiler-artifact","filenames":["/t/dependency.wasm"]}
            {"reason":"compiler-artifact","filenames":["/t/libmine.rlib","/t/mine.wasm"]}
            {"reason":"build-finished","success":true}"#;
        assert_eq!(last_module(messages), Some(PathBuf::from("/t/mine.wasm")));
    }

    #[test]
    fn another_cargo_keeps_settings_and_drops_the_outer_build() {
        for kept in ["CARGO_HOME", "CARGO_NET_OFFLINE", "CARGO_TARGET_DIR", "RUSTUP_HOME", "PATH"] {
            assert!(!is_of_outer_build(kept), "{kept}");
        }
        for dropped in ["CARGO", "CARGO_MANIFEST_DIR", "CARGO_ENCODED_RUSTFLAGS", "RUSTC", "RUSTUP_TOOLCHAIN"]
        {
            assert!(is_of_outer_build(dropped), "{dropped}");
        }
    }

    #[test]
    fn install_commands_name_the_versions_that_the_templates_do() {
        assert!(include_str!("../../templates/python/README.md").contains(COMPONENTIZE_PY.install));
        assert!(include_str!("../../templates/c/README.md").contains(ZIG.install));
    }
}
