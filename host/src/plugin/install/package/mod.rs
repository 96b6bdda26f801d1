//! A WASI program from an npm or PyPI package. The user's own `npm` or `pip` fetches the package, so their mirrors
//! and logins apply. Nothing in the package runs outside the sandbox.

mod name;
mod unpack;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use name::Ecosystem;
pub use name::PackageName;
use serde_json::Value;
use tempfile::TempDir;

use super::InstallError;
use super::source::MAX_TEXT_BYTES;
use crate::plugin::{DATA_SECTION, outline, with_section};
use crate::system::{self, child};

/// How many programs an error lists.
const MAX_LISTED: usize = 12;

/// One program, with the files that lay beside it.
pub struct Unpacked {
    /// With the version and the file.
    pub name: PackageName,
    /// What the package says of itself.
    pub summary: String,
    /// The folder of its data files, if it has any.
    pub data: Option<PathBuf>,
    _folder: TempDir,
}

/// Gives the program's bytes, which name the hash of its data. `folder` is empty, and `limit` is for the archive and
/// for the program. This blocks.
pub fn fetch(wanted: &PackageName, folder: TempDir, limit: u64) -> Result<(Vec<u8>, Unpacked), InstallError> {
    let what = wanted.to_string();
    let failed = |cause: String| InstallError::Fetch { what: what.clone(), cause };
    let unusable = |cause: String| InstallError::Package { what: what.clone(), cause };
    let within_limit = |path: &Path| match path.metadata().map_err(system::file_error("read", path))?.len() {
        size if size > limit => Err(InstallError::TooLarge { what: what.clone(), limit }),
        _ => Ok(()),
    };
    let archive = download(wanted, folder.path()).map_err(failed)?;
    within_limit(&archive)?;
    let top = folder.path().join("files");
    let unpack = if wanted.ecosystem == Ecosystem::Npm { unpack::tarball } else { unpack::wheel };
    let files = File::open(&archive)
        .and_then(|file| unpack(file, &top))
        .map_err(|cause| unusable(cause.to_string()))?;

    let (version, summary) = metadata(wanted.ecosystem, &top, &files);
    let file = choose(wanted, &top, &files).map_err(unusable)?;
    let name = PackageName {
        version: Some(version),
        file: Some(file.to_string_lossy().into_owned()),
        ..wanted.clone()
    };
    // The version comes from the package, and goes to the package manager at the next fetch.
    if PackageName::parse(&name.to_string()).and_then(Result::ok).as_ref() != Some(&name) {
        return Err(unusable("it does not state a plain version".into()));
    }
    within_limit(&top.join(file))?;
    let mut bytes = fs::read(top.join(file)).map_err(system::file_error("read", file))?;
    let beside = file.parent().unwrap_or(Path::new(""));
    let hash =
        keep_only_data(&top, beside, &files).map_err(system::file_error("read the files of", &archive))?;
    if let Some(hash) = &hash {
        bytes = with_section(&bytes, DATA_SECTION, hash.as_bytes())
            .map_err(|cause| unusable(cause.to_string()))?;
    }
    Ok((bytes, Unpacked { name, summary, data: hash.map(|_| top.join(beside)), _folder: folder }))
}

/// Has the package manager put the archive in `folder`, and gives its path.
fn download(wanted: &PackageName, folder: &Path) -> Result<PathBuf, String> {
    let (name, version) = (&wanted.name, wanted.version.as_deref());
    let command = |program: &str, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).current_dir(folder);
        command
    };
    match wanted.ecosystem {
        Ecosystem::Npm => {
            // With a prefix, npm takes no settings from a project above the folder.
            let mut npm = command(
                "npm",
                &["pack", "--ignore-scripts", "--loglevel=error", "--prefix=.", "--pack-destination=."],
            );
            child::run_to_end(npm.arg(format!("{name}@{}", version.unwrap_or("latest"))))?;
        }
        Ecosystem::Pypi => {
            let has_pip = ["pip", "pip3"].into_iter().find(|program| child::find_program(program).is_some());
            let mut pip =
                has_pip.map_or_else(|| command("python3", &["-m", "pip"]), |program| command(program, &[]));
            // Anything but a wheel would run its `setup.py`. No Python runs the wheel, so any version will do.
            pip.args(["download", "--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python"]);
            pip.args(["--disable-pip-version-check", "--no-input", "--dest=."]);
            child::run_to_end(
                pip.arg(version.map_or_else(|| name.clone(), |version| format!("{name}=={version}"))),
            )?;
        }
    }
    let mut paths =
        fs::read_dir(folder).map_err(|cause| cause.to_string())?.flatten().map(|entry| entry.path());
    let archive = paths.find(|path| path.extension().is_some_and(|end| end == "tgz" || end == "whl"));
    archive.ok_or_else(|| "the package manager saved no archive".into())
}

/// The package's version and its summary.
fn metadata(ecosystem: Ecosystem, top: &Path, files: &[PathBuf]) -> (String, String) {
    let read = |path: &Path| {
        system::read_text_file(&top.join(path), 16 * MAX_TEXT_BYTES)
            .map(|text| text.content)
            .unwrap_or_default()
    };
    if ecosystem == Ecosystem::Npm {
        let manifest: Value = serde_json::from_str(&read(Path::new("package.json"))).unwrap_or_default();
        return ["version", "description"]
            .map(|key| manifest[key].as_str().unwrap_or_default().to_owned())
            .into();
    }
    let is_metadata =
        |path: &&PathBuf| path.iter().count() == 2 && path.to_string_lossy().ends_with(".dist-info/METADATA");
    let text = files.iter().find(is_metadata).map(|path| read(path)).unwrap_or_default();
    ["Version:", "Summary:"]
        .map(|key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim().to_owned())
        .into()
}

fn is_webassembly(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "wasm")
}

/// The file that the user named, else the only one that can run, else the one that is named as the package is.
fn choose<'a>(wanted: &PackageName, top: &Path, files: &'a [PathBuf]) -> Result<&'a Path, String> {
    let all: Vec<&Path> = files.iter().map(PathBuf::as_path).filter(|path| is_webassembly(path)).collect();
    let listed = |paths: &[&Path]| {
        let names =
            paths.iter().take(MAX_LISTED).map(|path| format!("#{}", path.to_string_lossy().escape_debug()));
        names.collect::<Vec<_>>().join(", ")
    };
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut found = all.clone();
    match &wanted.file {
        _ if all.is_empty() => return Err("it holds no `.wasm` file".into()),
        Some(file) if all.contains(&Path::new(file)) => found.retain(|path| *path == Path::new(file)),
        Some(file) => found.retain(|path| path.ends_with(file) || stem(path) == *file),
        None => {
            let can_run = |path: &&Path| fs::read(top.join(path)).is_ok_and(|bytes| outline(&bytes).is_ok());
            found.retain(can_run);
            if found.is_empty() {
                // Take the first file, so that the error from examining it tells the user why it cannot run.
                found.push(all[0]);
            }
            let named: Vec<_> =
                found.iter().copied().filter(|path| wanted.name.contains(&stem(path))).collect();
            if named.len() == 1 {
                found = named;
            }
        }
    }
    match found[..] {
        [one] => Ok(one),
        [] => Err(format!("it has no such file; it has {}", listed(&all))),
        _ => Err(format!("it holds several programs; add one of {} to its name", listed(&found))),
    }
}

/// Removes the programs from the folder `beside`, and gives a hash of the files that remain, if any do.
fn keep_only_data(top: &Path, beside: &Path, files: &[PathBuf]) -> io::Result<Option<String>> {
    let mut listing = String::new();
    for (path, name) in
        files.iter().filter_map(|path| Some((top.join(path), path.strip_prefix(beside).ok()?)))
    {
        if is_webassembly(name) && name.iter().count() == 1 {
            fs::remove_file(path)?;
        } else {
            let (hash, name) =
                (system::hash_file(&File::open(path)?, &mut io::sink())?, name.to_string_lossy());
            listing += &format!("{hash} {name}\0");
        }
    }
    Ok((!listing.is_empty()).then(|| system::sha256(listing.as_bytes())))
}
