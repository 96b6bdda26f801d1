//! Confined servers that `npx` or `uvx` would start.
//!
//! Those download and then run, and in the sandbox the download would need the registry, the user's login and their
//! cache. So the user's own `npm` or `uv` installs the package once into the server's folder, running none of its
//! code, and the sandbox starts the installed program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::McpClient;
use super::launch::Program;
use crate::command::ServerStart;
use crate::system::{self, FileError, Home, child};

const RECORD: &str = "installed.json";
/// Options of `uvx` that take a value and that `uv tool install` has too.
const UV_OPTIONS: [&str; 9] = [
    "--with",
    "-w",
    "--python",
    "-p",
    "--index",
    "--default-index",
    "--index-url",
    "--extra-index-url",
    "--prerelease",
];
/// Options that change nothing here.
const IGNORED: [&str; 9] =
    ["-y", "--yes", "-q", "--quiet", "--silent", "--prefer-offline", "--prefer-online", "--refresh", "--"];

/// A command line of `npx` or `uvx`, taken apart.
#[derive(Debug, Default, PartialEq)]
struct RunnerLine {
    is_npm: bool,
    /// What the installer gets.
    packages: Vec<String>,
    options: Vec<String>,
    /// The program, if the line names it beside the package.
    program: Option<String>,
    args: Vec<String>,
}

/// What was installed. It lies outside the folder that the server can change.
#[derive(Serialize, Deserialize)]
struct Installed {
    /// The packages and options that it was installed with.
    request: Vec<String>,
    /// The interpreter if there is one, and the program, as paths in the server's folder.
    programs: Vec<PathBuf>,
    /// The real interpreter.
    runtime: Option<PathBuf>,
}

impl RunnerLine {
    /// `None` for a server that is not confined, or that starts in another way.
    fn of(program: &Program) -> Result<Option<Self>, String> {
        let runner = Path::new(&program.command).file_name().and_then(|name| name.to_str());
        let Some(runner @ ("npx" | "uvx")) = runner.filter(|_| program.grants.is_some()) else {
            return Ok(None);
        };
        let (mut line, mut words) =
            (Self { is_npm: runner == "npx", ..Self::default() }, program.args.iter());
        let first = loop {
            let word = words.next().ok_or_else(|| format!("its `args` name no package for `{runner}`"))?;
            if !word.starts_with('-') {
                break word.clone();
            }
            let (option, joined) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(option, value)| (option, Some(value.to_owned())));
            let mut value = || {
                joined
                    .clone()
                    .or_else(|| words.next().cloned())
                    .ok_or_else(|| format!("`{option}` lacks its value"))
            };
            match (line.is_npm, option) {
                _ if IGNORED.contains(&option) => {}
                (true, "-p" | "--package") | (false, "--from") => line.packages.push(value()?),
                (true, "--registry") => line.options.extend([option.into(), value()?]),
                (false, _) if UV_OPTIONS.contains(&option) => line.options.extend([option.into(), value()?]),
                _ => {
                    return Err(format!(
                        "`{runner} {option}` cannot be confined; install the server yourself, and name its program in `command`"
                    ));
                }
            }
        };
        if line.packages.is_empty() {
            line.packages.push(first);
        } else {
            line.program = Some(first);
        }
        Ok(Some(Self { args: words.cloned().collect(), ..line }))
    }

    fn request(&self) -> Vec<String> {
        [&self.options[..], &self.packages, self.program.as_slice()].concat()
    }

    /// The first package's name without its version.
    fn package_name(&self) -> &str {
        let package = &self.packages[0];
        package
            .char_indices()
            .skip(1)
            .find(|(_, c)| "@=<>~![ ".contains(*c))
            .map_or(package, |(at, _)| &package[..at])
    }

    fn install_with_npm(&self, folder: &Path) -> Result<Installed, String> {
        let mut npm = Command::new("npm");
        // A dependency from git is built by its own script, whatever `--ignore-scripts` says.
        npm.args([
            "install",
            "--prefix=package",
            "--ignore-scripts",
            "--git=false",
            "--no-audit",
            "--no-fund",
            "--loglevel=error",
        ]);
        child::run_to_end(npm.args(&self.options).arg("--").args(&self.packages).current_dir(folder))?;
        let (modules, name) = (Path::new("package/node_modules"), self.package_name());
        let manifest =
            fs::read_to_string(folder.join(modules).join(name).join("package.json")).unwrap_or_default();
        let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
        let only = manifest["bin"].as_object().filter(|all| all.len() == 1).and_then(|all| all.keys().next());
        let program = self
            .program
            .as_ref()
            .or(only)
            .map_or_else(|| name.rsplit('/').next().unwrap_or(name), String::as_str);
        Ok(Installed {
            request: self.request(),
            programs: vec![modules.join(".bin").join(program)],
            runtime: child::find_program("node"),
        })
    }

    fn install_with_uv(&self, folder: &Path) -> Result<Installed, String> {
        let mut uv = Command::new("uv");
        uv.args(["tool", "install", "--quiet", "--no-build", "--link-mode=copy"])
            .args(&self.options)
            .arg("--")
            .arg(&self.packages[0]);
        child::run_to_end(
            uv.env("UV_TOOL_DIR", folder.join("package"))
                .env("UV_TOOL_BIN_DIR", folder.join("bin"))
                .current_dir(folder),
        )?;
        let mut made = fs::read_dir(folder.join("package"))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        let programs =
            Path::new("package").join(made.next().ok_or("`uv` installed nothing")?.file_name()).join("bin");
        // The program's first line names the interpreter by a path that the sandbox does not show.
        let (python, program) =
            (programs.join("python"), programs.join(self.program.as_deref().unwrap_or(self.package_name())));
        Ok(Installed {
            request: self.request(),
            runtime: fs::read_link(folder.join(&python)).ok(),
            programs: vec![python, program],
        })
    }
}

/// Holds one folder for each workspace, so that a server cannot carry files from one to another.
fn all_folders(home: &Home, name: &str) -> PathBuf {
    home.root.join("servers").join(&system::sha256(name.as_bytes())[..16])
}

/// The server's own folder, and the record of what was installed there.
fn folder_and_record(client: &McpClient, name: &str) -> (PathBuf, PathBuf) {
    let workspace = system::sha256(client.workspace.root().as_os_str().as_encoded_bytes());
    let folder = all_folders(&client.home, name).join(&workspace[..16]);
    (folder.join("files"), folder.join(RECORD))
}

fn installed(client: &McpClient, name: &str, line: &RunnerLine) -> Option<Installed> {
    let record: Installed =
        serde_json::from_str(&fs::read_to_string(folder_and_record(client, name).1).ok()?).ok()?;
    (record.request == line.request()).then_some(record)
}

/// Has the next start install the server's package again.
pub fn forget_download(home: &Home, name: &str) {
    for workspace in fs::read_dir(all_folders(home, name)).into_iter().flatten().flatten() {
        let _ = fs::remove_file(workspace.path().join(RECORD));
    }
}

/// Deletes a confined server's packages and home folders, which a later server of its name must not get.
pub fn remove_server_files(home: &Home, name: &str) -> Result<(), FileError> {
    let folder = all_folders(home, name);
    system::remove_tree(&folder).map_err(system::file_error("remove", &folder))
}

/// Installs the package of a confined `npx` or `uvx` server, unless that is done. This blocks.
pub fn fetch_once(client: &McpClient, program: &Program) -> Result<(), String> {
    let Some(line) = RunnerLine::of(program)? else { return Ok(()) };
    let _lock = client.home.lock(&format!("server {}", program.name)).map_err(|cause| cause.to_string())?;
    if installed(client, &program.name, &line).is_some() {
        return Ok(());
    }
    let (folder, record) = folder_and_record(client, &program.name);
    // An earlier server could have left settings or links for the installer, so that works in a new folder.
    let fresh = folder.with_file_name("installing");
    system::remove_tree(&fresh).map_err(|cause| cause.to_string())?;
    system::private_folder(&fresh).map_err(|cause| cause.to_string())?;
    let made = if line.is_npm { line.install_with_npm(&fresh) } else { line.install_with_uv(&fresh) }?;
    if let Some(missing) = made.programs.iter().find(|path| !fresh.join(path).exists()) {
        return Err(format!(
            "its package has no program `{}`",
            missing.file_name().unwrap_or_default().display()
        ));
    }
    system::private_folder(&folder).map_err(|cause| cause.to_string())?;
    let target = folder.join("package");
    system::remove_tree(&target)
        .and_then(|()| fs::rename(fresh.join("package"), &target))
        .map_err(|cause| cause.to_string())?;
    let _ = system::remove_tree(&fresh);
    system::write_atomically(&record, serde_json::json!(made).to_string().as_bytes())
        .map_err(|cause| cause.to_string())
}

/// A confined server's own folder, and how it starts.
pub fn prepare(client: &McpClient, program: &Program) -> Result<(PathBuf, ServerStart), String> {
    let folder = folder_and_record(client, &program.name).0;
    system::private_folder(&folder).map_err(|cause| cause.to_string())?;
    let Some(line) = RunnerLine::of(program)? else {
        return Ok((
            folder,
            ServerStart::Command { program: program.command.clone(), args: program.args.clone() },
        ));
    };
    let Installed { programs, runtime, .. } =
        installed(client, &program.name, &line).ok_or("its package is not installed")?;
    Ok((folder, ServerStart::Installed { programs, runtime, args: line.args }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Result<RunnerLine, String> {
        let mut words = text.split(' ').map(String::from);
        let (command, grants) = (words.next().unwrap(), Some(Default::default()));
        let program = Program {
            name: "a".into(),
            command,
            args: words.collect(),
            env: Default::default(),
            folder: "/".into(),
            grants,
        };
        RunnerLine::of(&program).map(Option::unwrap)
    }

    #[test]
    fn runners_options_end_at_the_package() {
        let npx = line("/usr/bin/npx -y @scope/server@1.2 --port 1").unwrap();
        assert_eq!((npx.package_name(), npx.args.join(" ")), ("@scope/server", "--port 1".into()));
        let uvx = line("uvx --python=3.12 --from mcp-git[all]>=2 serve -p x").unwrap();
        assert_eq!(
            (uvx.package_name(), uvx.request().join(" ")),
            ("mcp-git", "--python 3.12 mcp-git[all]>=2 serve".into())
        );
        assert!(line("npx -c ls").unwrap_err().contains("`npx -c`") && line("uvx").is_err());
    }
}
