//! Generates a C or Go project's bindings from its `wit/` folder, with wit-bindgen.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::ValueEnum;
use wit_bindgen_core::{Files, WorldGenerator};

use super::error::AuthorError;
use super::wrap::{invalid, resolve_world};
use crate::access::PluginKind;
use crate::system;

/// The project's folder for the generated files.
pub(super) const FOLDER: &str = "wit_bindings";
const GO_MODULE: &str = "local/plugin";

pub(super) fn write_c(project: &Path, kind: PluginKind) -> Result<(), AuthorError> {
    let options = wit_bindgen_c::Opts {
        no_object_file: true,
        rename_world: Some("bindings".into()),
        ..Default::default()
    };
    write(project, generate(project, kind, options.build())?)
}

/// The SDK is one package for all kinds, so it gets the imports of all, and the exports of one.
pub(super) fn write_go(project: &Path, kind: PluginKind) -> Result<(), AuthorError> {
    let mut files = BTreeMap::new();
    for &each in PluginKind::value_variants().iter().filter(|other| **other != kind).chain([&kind]) {
        let pkg_name = Some(format!("{GO_MODULE}/{FOLDER}"));
        let options =
            wit_bindgen_go::Opts { pkg_name, format: wit_bindgen_go::Format::False, ..Default::default() };
        files.extend(generate(project, each, options.build())?);
    }
    // The SDK has the few types that the generated code needs, so a build downloads nothing.
    let exports = format!("export_cofferdam_plugin_{}", kind.name());
    for text in files.values_mut() {
        for package in ["runtime", "types"] {
            *text = text.replace(
                &format!("go.bytecodealliance.org/pkg/wit/{package}"),
                &format!("{GO_MODULE}/cofferdam/wit"),
            );
        }
        *text = text.replace(
            &format!("\"{GO_MODULE}/{FOLDER}/{exports}\""),
            &format!("{exports} \"{GO_MODULE}/cofferdam/hooks\""),
        );
    }
    write(project, files)
}

fn generate(
    project: &Path,
    kind: PluginKind,
    mut generator: Box<dyn WorldGenerator>,
) -> Result<BTreeMap<String, String>, AuthorError> {
    let (mut resolve, world) = resolve_world(&project.join("wit"), kind)?;
    let mut files = Files::default();
    generator.generate(&mut resolve, world, &mut files).map_err(invalid)?;
    Ok(files.iter().map(|(name, text)| (name.into(), String::from_utf8_lossy(text).into_owned())).collect())
}

fn write(project: &Path, mut files: BTreeMap<String, String>) -> Result<(), AuthorError> {
    files.insert(".gitignore".into(), "*\n".into());
    for (name, text) in files {
        let path = project.join(FOLDER).join(name);
        // Rewriting an unchanged file would change its time, and so invalidate the compiler's cache.
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(project))
            .and_then(|()| fs::write(&path, text))
            .map_err(system::file_error("write", &path))?;
    }
    Ok(())
}
