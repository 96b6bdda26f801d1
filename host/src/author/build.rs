//! Builds a project's folder into one component that carries its manifest.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::error::AuthorError;
use super::reuse::LastBuild;
use super::{MAX_PROJECT_FILE_BYTES, bindings, toolchain, wrap};
use crate::access::PluginKind;
use crate::plugin::Manifest;
use crate::system;

/// A request to build a project.
pub struct Build<'a> {
    pub folder: &'a Path,
    /// Where to write the plugin, if not to `NAME.wasm` in the folder.
    pub output: Option<&'a Path>,
    /// The folder that keeps each project's last build.
    pub cache: &'a Path,
    /// Run the toolchain even if no source has changed.
    pub force: bool,
}

pub struct Built {
    pub path: PathBuf,
    /// No source had changed, so the toolchain did not run.
    pub is_reused: bool,
}

impl Build<'_> {
    /// The toolchain's messages go to standard error. A failed build leaves an earlier file as it was.
    pub fn run(&self) -> Result<Built, AuthorError> {
        let text = read_text(self.folder, "plugin.toml")?;
        let manifest = Manifest::parse(&text)?;
        let own_file = format!("{}.wasm", manifest.name);
        let project = system::real_path(self.folder).map_err(system::file_error("find", self.folder))?;
        let mut last = LastBuild::new(&project, self.cache, self.force);
        let plugin = wrap::with_manifest(&compile(&project, &manifest, &own_file, &mut last)?, &text)?;
        let path = self.output.map_or_else(|| self.folder.join(own_file), Path::to_owned);
        // This drops each `.` inside the path.
        let path: PathBuf = path.components().collect();
        replace(&path, &plugin).map_err(system::file_error("write", &path))?;
        Ok(Built { path, is_reused: last.is_reused })
    }
}

/// Tells the language from the project's files, and runs its toolchain. Those of Rust, Go and C skip unchanged
/// work by themselves, and give the same bytes each time.
fn compile(
    folder: &Path,
    manifest: &Manifest,
    own_file: &str,
    last: &mut LastBuild,
) -> Result<Vec<u8>, AuthorError> {
    let has = |file: &str| folder.join(file).is_file();
    let is_plugin = |path: &Path| path.extension().is_some_and(|end| end == "wasm" || end == "minisig");
    let kind = manifest.kind.unwrap_or(PluginKind::Tool);
    let made = if let Some(build) = &manifest.build {
        let is_product =
            |path: &Path| path == Path::new(own_file) || folder.join(path) == folder.join(&build.output);
        let settings = format!("{} {:?}", build.command, build.output);
        last.or_make(&build.inputs, &is_product, settings.as_bytes(), || toolchain::custom(folder, build))?
    } else if has("Cargo.toml") {
        toolchain::rust(folder)?
    } else if has("go.mod") {
        bindings::write_go(folder, kind)?;
        toolchain::go(folder)?
    } else if has("plugin.c") {
        bindings::write_c(folder, kind)?;
        toolchain::c(folder, kind)?
    } else if has("plugin.py") {
        let kind = declared_kind(folder, "pyproject.toml", "tool.cofferdam.kind", toml_value)?;
        let python = toolchain::Python::find(folder);
        last.or_make(&[], &is_plugin, python.inventory().as_bytes(), || python.build(kind))?
    } else if let Some(source) = ["plugin.ts", "plugin.js"].into_iter().find(|source| has(source)) {
        let kind = declared_kind(folder, "package.json", "cofferdam.kind", json_value)?;
        let bundle = toolchain::javascript_bundle(folder, source)?;
        let settings = format!("{}{bundle}", toolchain::javascript_stamp(folder));
        last.or_make(&[], &is_plugin, settings.as_bytes(), || toolchain::javascript(folder, &bundle, kind))?
    } else {
        let problem = "it has no Cargo.toml, go.mod, plugin.c, plugin.py, plugin.js or plugin.ts, and plugin.toml has no `[build]`";
        return Err(AuthorError::project(folder, problem));
    };
    wrap::adapt(made, &folder.join("wit"))
}

/// Reads the plugin's kind from the dotted `key` of the language's own project file.
fn declared_kind(
    folder: &Path,
    file: &str,
    key: &str,
    parse: fn(&str) -> Result<Value, String>,
) -> Result<PluginKind, AuthorError> {
    let document = parse(&read_text(folder, file)?)
        .map_err(|error| AuthorError::project(folder, format!("{file} is not valid: {error}")))?;
    let kind = key.split('.').fold(&document, |value, part| &value[part]).as_str();
    kind.and_then(|kind| PluginKind::from_str(kind, true).ok()).ok_or_else(|| {
        let problem = format!("set `{key}` in {file} to \"tool\", \"transformer\" or \"distiller\"");
        AuthorError::project(folder, problem)
    })
}

fn toml_value(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(system::clip_lines)
}

fn json_value(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn read_text(folder: &Path, file: &str) -> Result<String, AuthorError> {
    let text = system::read_optional(&folder.join(file), MAX_PROJECT_FILE_BYTES)?;
    text.map(|text| text.content).ok_or_else(|| {
        AuthorError::project(
            folder,
            format!("it has no {file}; `cofferdam plugin new` writes a whole project"),
        )
    })
}

/// Writes a file in one step, so that nobody installs half a component.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    fs::create_dir_all(parent)?;
    // `File::create_new` gives the user's usual mode, where a plain temporary file is private.
    let mut file = tempfile::Builder::new().make_in(parent, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::new::{Language, create};
    use super::*;

    fn failure(folder: &Path) -> String {
        Build { folder, output: None, cache: folder, force: false }.run().err().unwrap().to_string()
    }

    #[test]
    fn new_projects_declare_their_kind() {
        for &kind in PluginKind::value_variants() {
            let folder = tempfile::tempdir().unwrap();
            let (python, javascript) = (folder.path().join("py"), folder.path().join("js"));
            create(&python, "demo", Language::Python, kind).unwrap();
            create(&javascript, "demo", Language::Javascript, kind).unwrap();
            let found = declared_kind(&python, "pyproject.toml", "tool.cofferdam.kind", toml_value);
            assert_eq!(found.unwrap(), kind);
            let found = declared_kind(&javascript, "package.json", "cofferdam.kind", json_value);
            assert_eq!(found.unwrap(), kind);
        }
    }

    #[test]
    fn missing_kind_names_the_key_to_set() {
        let folder = tempfile::tempdir().unwrap();
        create(folder.path(), "demo", Language::Javascript, PluginKind::Tool).unwrap();
        fs::write(folder.path().join("package.json"), "\u{feff}{}\r\n").unwrap();
        let error = failure(folder.path());
        assert!(error.contains("set `cofferdam.kind` in package.json"), "{error}");
    }

    #[test]
    fn folder_without_a_manifest_points_to_plugin_new() {
        let folder = tempfile::tempdir().unwrap();
        let error = failure(folder.path());
        assert!(error.contains("no plugin.toml") && error.contains("plugin new"), "{error}");
    }
}
