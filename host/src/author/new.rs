//! Writes a new plugin project from the embedded templates.
//!
//! A project is its language's folder, its kind's manifest and cases, and the WIT. The language's
//! folder holds one source file for each kind, of which the project gets one. It may also hold
//! a `plugin.toml`, which is appended to the kind's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use include_dir::{Dir, DirEntry, include_dir};

use super::error::AuthorError;
use crate::access::PluginKind;
use crate::plugin::{Manifest, check_name};
use crate::system;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/host/templates");
pub(super) static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");

/// A language that a plugin can be written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(aliases = ["js", "ts", "typescript"])]
    Javascript,
    #[value(alias = "golang")]
    Go,
    C,
    Zig,
    #[value(aliases = ["c++", "cxx"])]
    Cpp,
    #[value(alias = "as")]
    Assemblyscript,
}

impl Language {
    fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Javascript => "javascript",
            Self::Go => "go",
            Self::C => "c",
            Self::Zig => "zig",
            Self::Cpp => "cpp",
            Self::Assemblyscript => "assemblyscript",
        }
    }

    /// Whether its plugins are plain WASI programs, which need no SDK and no WIT.
    fn makes_programs(self) -> bool {
        matches!(self, Self::Zig | Self::Cpp | Self::Assemblyscript)
    }

    /// The file in which the author writes.
    fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Javascript => "plugin.js",
            Self::Go => "plugin.go",
            Self::C => "plugin.c",
            Self::Zig => "plugin.zig",
            Self::Cpp => "plugin.cpp",
            Self::Assemblyscript => "plugin.ts",
        }
    }
}

/// The world in `wit/` that a plugin of this kind implements.
pub(super) fn world(kind: PluginKind) -> String {
    format!("{}-plugin", kind.name())
}

/// Writes a working project into `folder`. If any of its files exists, nothing is written.
pub fn create(folder: &Path, name: &str, language: Language, kind: PluginKind) -> Result<(), AuthorError> {
    let files = render(name, language, kind)?;
    let mut paths = files.iter().map(|(path, _)| folder.join(path));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(AuthorError::Exists(taken));
    }
    for (path, text) in files {
        let path = folder.join(path);
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).map_err(system::file_error("create", parent))?;
        File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(system::file_error("write", &path))?;
    }
    Ok(())
}

/// Each file of the project, by its path in the project.
fn render(name: &str, language: Language, kind: PluginKind) -> Result<Vec<(PathBuf, String)>, AuthorError> {
    check_name(name)?;
    let is_program_tool = language.makes_programs() && kind == PluginKind::Tool;
    let templates = [
        format!("kinds/{}", if is_program_tool { "program" } else { kind.name() }),
        language.name().to_owned(),
    ];
    let folders = templates.iter().filter_map(|path| TEMPLATES.get_dir(path)).map(|dir| (dir, ""));

    let mut files = BTreeMap::<_, String>::new();
    for (dir, below) in folders.chain((!language.makes_programs()).then_some((&WIT, "wit"))) {
        for (path, text) in texts(dir, Path::new(below)) {
            let Some(path) = destination(path, language, kind) else { continue };
            *files.entry(path).or_default() +=
                &text.replace("{{name}}", name).replace("{{kind}}", kind.name());
        }
    }
    Manifest::parse(files.get(Path::new("plugin.toml")).map_or("", String::as_str))?.refuse_bundled_name()?;
    Ok(files.into_iter().collect())
}

/// Every file at or below `dir`, with its path as if `dir` were `below`.
fn texts<'a>(dir: &'a Dir<'a>, below: &Path) -> Vec<(PathBuf, Cow<'a, str>)> {
    let mut found = Vec::new();
    for entry in dir.entries() {
        // Building an example can leave Python's cache in the SDK that it links to.
        let Some(name) = entry.path().file_name().filter(|name| *name != "__pycache__") else { continue };
        match entry {
            DirEntry::Dir(inner) => found.extend(texts(inner, &below.join(name))),
            DirEntry::File(file) => found.push((below.join(name), String::from_utf8_lossy(file.contents()))),
        }
    }
    found
}

/// Where a template's file goes, or `None` for the source of another kind.
fn destination(path: PathBuf, language: Language, kind: PluginKind) -> Option<PathBuf> {
    let stem = path.with_extension("");
    if let Some(owner) = PluginKind::value_variants().iter().find(|owner| stem == Path::new(owner.name())) {
        return (*owner == kind).then(|| language.source().into());
    }
    // Under their real names, `cargo package` would obey these files instead of shipping them.
    if path == Path::new("gitignore") {
        return Some(".gitignore".into());
    }
    Some(if path.extension().is_some_and(|extension| extension == "tmpl") { stem } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::PluginError;

    #[test]
    fn every_offered_project_is_complete_and_has_no_placeholder() {
        for &language in Language::value_variants() {
            for &kind in PluginKind::value_variants() {
                let files = render("demo", language, kind).unwrap();
                for wanted in ["plugin.toml", "cases.toml", "README.md", ".gitignore", language.source()] {
                    let copies = files.iter().filter(|(path, _)| path == Path::new(wanted)).count();
                    assert_eq!(copies, 1, "{wanted} in {language:?} {kind:?}");
                }
                for (path, text) in &files {
                    assert!(!text.contains("{{name}}") && !text.contains("{{kind}}"), "{path:?}");
                }
            }
        }
    }

    #[test]
    fn rust_project_holds_its_own_copy_of_the_sdk() {
        let folder = tempfile::tempdir().unwrap();
        create(folder.path(), "demo", Language::Rust, PluginKind::Transformer).unwrap();
        for path in ["Cargo.toml", "sdk/Cargo.toml", "sdk/src/tool.rs", "sdk/wit/types.wit"] {
            assert!(folder.path().join(path).symlink_metadata().unwrap().is_file(), "{path}");
        }
        assert!(fs::read_to_string(folder.path().join("src/lib.rs")).unwrap().contains("transformer!"));
    }

    #[test]
    fn existing_file_stops_the_whole_project() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("cases.toml"), "mine").unwrap();
        let result = create(folder.path(), "demo", Language::Python, PluginKind::Tool);
        assert!(matches!(result, Err(AuthorError::Exists(_))));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(folder.path().join("cases.toml")).unwrap(), "mine");
    }

    #[test]
    fn name_cannot_add_keys_to_the_manifest() {
        let result = render("a\"\npublisher = \"b", Language::C, PluginKind::Tool);
        assert!(matches!(result, Err(AuthorError::Plugin(PluginError::Name(_)))));
    }
}
