//! Turns a compiler's core module into a component, and adds the manifest to a component.

use std::fmt::Display;
use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::Validator;
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::error::AuthorError;
use super::new::world;
use crate::access::PluginKind;
use crate::plugin::MANIFEST_SECTION;

/// Wraps a module that carries its own WIT and imports no WASI.
pub(super) fn rust_module(module: &[u8]) -> Result<Vec<u8>, AuthorError> {
    ComponentEncoder::default().module(module).map_err(invalid)?.encode().map_err(invalid)
}

/// Wraps a WASI preview 1 reactor that implements the world of `kind` in the folder `wit`.
pub(super) fn wasi_module(mut module: Vec<u8>, wit: &Path, kind: PluginKind) -> Result<Vec<u8>, AuthorError> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(wit).map_err(invalid)?;
    let world = resolve.select_world(&[package], Some(&world(kind))).map_err(invalid)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .map_err(invalid)?;
    let encoder = ComponentEncoder::default().module(&module).map_err(invalid)?;
    encoder.adapter(ADAPTER_NAME, ADAPTER).map_err(invalid)?.encode().map_err(invalid)
}

/// Appends the manifest as a top-level custom section, and validates the whole.
pub(super) fn with_manifest(mut component: Vec<u8>, manifest: &str) -> Result<Vec<u8>, AuthorError> {
    let section = CustomSection { name: MANIFEST_SECTION.into(), data: manifest.as_bytes().into() };
    section.append_to_component(&mut component);
    Validator::new().validate_all(&component).map_err(invalid)?;
    Ok(component)
}

/// The alternate form gives the whole chain of causes.
fn invalid(error: impl Display) -> AuthorError {
    AuthorError::Component(format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use wasmparser::{Parser, Payload};

    use super::*;

    #[test]
    fn manifest_is_the_last_top_level_section() {
        let component = wat::parse_str("(component (core module))").unwrap();
        let component = with_manifest(component, "name = \"demo\"").unwrap();
        let payloads: Vec<_> = Parser::new(0).parse_all(&component).map(Result::unwrap).collect();
        let [.., Payload::CustomSection(section), Payload::End(_)] = payloads.as_slice() else {
            panic!("the component does not end with a custom section");
        };
        assert_eq!(section.name(), MANIFEST_SECTION);
        assert_eq!(section.data(), b"name = \"demo\"");
    }

    #[test]
    fn module_without_the_exports_is_refused_by_name() {
        let module = wat::parse_str("(module (memory (export \"memory\") 1))").unwrap();
        let wit = Path::new(env!("CARGO_MANIFEST_DIR")).join("wit");
        let error = wasi_module(module, &wit, PluginKind::Tool).unwrap_err().to_string();
        assert!(error.contains("cofferdam:plugin/tool"), "{error}");
    }
}
