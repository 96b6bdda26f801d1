//! Builds a project's folder into one component that carries its manifest.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::error::AuthorError;
use super::{MAX_PROJECT_FILE_BYTES, toolchain, wrap};
use crate::access::PluginKind;
use crate::plugin::Manifest;
use crate::system;

/// Builds the project in `folder`, and returns the path written: `output`, or `NAME.wasm` there.
///
/// The toolchain's messages go to standard error. A failed build leaves an earlier file as it was.
pub fn build(folder: &Path, output: Option<&Path>) -> Result<PathBuf, AuthorError> {
    let manifest = read_text(folder, "plugin.toml")?;
    let name = Manifest::parse(&manifest)?.name;
    let project = std::path::absolute(folder).map_err(system::file_error("find", folder))?;
    let component = wrap::with_manifest(compile(&project)?, &manifest)?;
    let path = output.map_or_else(|| folder.join(format!("{name}.wasm")), Path::to_owned);
    replace(&path, &component).map_err(system::file_error("write", &path))?;
    Ok(path)
}

/// Tells the language from the project's files, and makes a component with its toolchain.
fn compile(folder: &Path) -> Result<Vec<u8>, AuthorError> {
    let has = |file: &str| folder.join(file).is_file();
    if has("Cargo.toml") {
        wrap::rust_module(&toolchain::rust(folder)?)
    } else if has("go.mod") {
        wrap::wasi_module(toolchain::go(folder)?, &folder.join("wit"), PluginKind::Tool)
    } else if has("plugin.c") {
        wrap::wasi_module(toolchain::c(folder)?, &folder.join("wit"), PluginKind::Tool)
    } else if has("plugin.py") {
        let kind = declared_kind(folder, "pyproject.toml", "tool.cofferdam.kind", toml_value)?;
        toolchain::python(folder, kind)
    } else if let Some(source) = ["plugin.ts", "plugin.js"].into_iter().find(|source| has(source)) {
        let kind = declared_kind(folder, "package.json", "cofferdam.kind", json_value)?;
        toolchain::javascript(folder, source, kind)
    } else {
        let problem = "it has no Cargo.toml, go.mod, plugin.c, plugin.py, plugin.js or plugin.ts";
        Err(AuthorError::project(folder, problem))
    }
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
        let error = build(folder.path(), None).unwrap_err().to_string();
        assert!(error.contains("set `cofferdam.kind` in package.json"), "{error}");
    }

    #[test]
    fn folder_without_a_manifest_points_to_plugin_new() {
        let folder = tempfile::tempdir().unwrap();
        let error = build(folder.path(), None).unwrap_err().to_string();
        assert!(error.contains("no plugin.toml") && error.contains("plugin new"), "{error}");
    }
}
