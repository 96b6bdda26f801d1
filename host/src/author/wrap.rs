//! Makes a plugin of what a compiler gave, and adds the manifest to it.

use std::fmt::Display;
use std::path::Path;

use clap::ValueEnum;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wasmparser::{Parser, Payload, Validator};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, WorldId};

use super::error::AuthorError;
use super::new::{WIT, world};
use crate::access::PluginKind;
use crate::plugin::{MANIFEST_SECTION, outline, with_section};

/// Makes a component of a core module that exports the contract. A program and a component stay as they are.
pub(super) fn adapt(mut module: Vec<u8>, wit: &Path) -> Result<Vec<u8>, AuthorError> {
    if !Parser::is_core_wasm(&module) {
        return if Parser::is_component(&module) {
            Ok(module)
        } else {
            Err(invalid("it is not a WebAssembly file"))
        };
    }
    let (mut has_own_wit, mut exports) = (false, Vec::new());
    for payload in Parser::new(0).parse_all(&module) {
        match payload.map_err(invalid)? {
            Payload::CustomSection(section) => has_own_wit |= section.name().starts_with("component-type"),
            Payload::ExportSection(section) => {
                exports.extend(section.into_iter().flatten().map(|export| export.name))
            }
            _ => {}
        }
    }
    let is_exported = |kind: &&PluginKind| {
        exports.iter().any(|name| name.starts_with(&format!("cofferdam:plugin/{}@", kind.name())))
    };
    let kinds: Vec<_> = PluginKind::value_variants().iter().filter(is_exported).collect();
    if kinds.is_empty() && (!has_own_wit || exports.contains(&"_start")) {
        return Ok(module);
    }
    for &kind in kinds.into_iter().filter(|_| !has_own_wit) {
        let (resolve, world) = resolve_world(wit, kind)?;
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
            .map_err(invalid)?;
    }
    let encoder = ComponentEncoder::default().debug_names(false).module(&module).map_err(invalid)?;
    encoder.adapter(ADAPTER_NAME, ADAPTER).map_err(invalid)?.encode().map_err(invalid)
}

/// The world of a kind, from the folder `wit`, or from this program's contract if there is no such folder.
pub(super) fn resolve_world(wit: &Path, kind: PluginKind) -> Result<(Resolve, WorldId), AuthorError> {
    let own = tempfile::tempdir().map_err(invalid)?;
    if !wit.is_dir() {
        WIT.extract(own.path()).map_err(invalid)?;
    }
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(if wit.is_dir() { wit } else { own.path() }).map_err(invalid)?;
    let world = resolve.select_world(&[package], Some(&world(kind))).map_err(invalid)?;
    Ok((resolve, world))
}

/// Ends the file with the manifest as a custom section, in place of any earlier one, and checks the whole.
pub(super) fn with_manifest(plugin: &[u8], manifest: &str) -> Result<Vec<u8>, AuthorError> {
    let plugin = with_section(plugin, MANIFEST_SECTION, manifest.as_bytes()).map_err(invalid)?;
    outline(&plugin).map_err(invalid)?;
    Validator::new().validate_all(&plugin).map_err(invalid)?;
    Ok(plugin)
}

/// The alternate form gives the whole chain of causes.
pub(super) fn invalid(error: impl Display) -> AuthorError {
    AuthorError::Component(format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = "name = 'demo'\nversion = '1'\ndescription = ''";

    #[test]
    fn manifest_is_the_last_top_level_section() {
        let component = wat::parse_str("(component (core module))").unwrap();
        let component =
            with_manifest(&with_manifest(&component, &MANIFEST.replace("demo", "old")).unwrap(), MANIFEST)
                .unwrap();
        assert!(!String::from_utf8_lossy(&component).contains("old"));
        let payloads: Vec<_> = Parser::new(0).parse_all(&component).map(Result::unwrap).collect();
        let [.., Payload::CustomSection(section), Payload::End(_)] = payloads.as_slice() else {
            panic!("the component does not end with a custom section");
        };
        assert_eq!(section.name(), MANIFEST_SECTION);
        assert_eq!(section.data(), MANIFEST.as_bytes());
    }

    #[test]
    fn module_with_half_of_the_exports_is_refused_by_name() {
        let module = wat::parse_str(
            "(module (memory (export \"memory\") 1) (func (export \"cofferdam:plugin/tool@0.1.3#call\")))",
        )
        .unwrap();
        let error = adapt(module, Path::new("no-such-folder")).unwrap_err().to_string();
        assert!(error.contains("cofferdam:plugin/tool"), "{error}");
    }
}
