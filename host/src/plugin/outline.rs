//! Reads what a WebAssembly file is from its sections, without compiling or running it.

use wasmparser::{Parser, Payload, TypeRef};

use super::{Contents, DATA_SECTION, MANIFEST_SECTION, Manifest, contract};
use crate::access::PluginKind;
use crate::sandbox::{PREVIEW1, RUBY_IMPORTS, RUBY_INIT, RUN_INTERFACE};

/// Names that give away what a file was made for, each with the words for it.
const MADE_FOR: [(&str, &str); 12] = [
    ("wasi:http/incoming-handler", "an HTTP handler, made to serve requests"),
    ("wasi:http/handler", "an HTTP handler, made to serve requests"),
    ("extism:", "an Extism plugin"),
    ("env.extism_", "an Extism plugin"),
    ("near:agent/", "an IronClaw plugin"),
    ("fermyon:spin/", "a Spin component"),
    ("zed:extension/", "a Zed extension"),
    ("gojs.", "a Go program for JavaScript; its makers must build it with GOOS=wasip1"),
    ("env.emscripten_", "an Emscripten build, which needs its JavaScript"),
    ("__wbindgen", "a wasm-bindgen library, which needs its JavaScript"),
    ("wbg.", "a wasm-bindgen library, which needs its JavaScript"),
    ("wasi.thread-spawn", "a program that uses threads"),
];

/// What the file's own sections say, and its exports. The error says why it cannot be a plugin.
pub fn outline(bytes: &[u8]) -> Result<(Contents, Vec<String>), String> {
    let is_module = Parser::is_core_wasm(bytes);
    match bytes.trim_ascii_start() {
        [] => return Err("it is empty".into()),
        [b'<', ..] => return Err("it is an HTML page, not a WebAssembly component; check the address".into()),
        _ if !is_module && !Parser::is_component(bytes) => {
            return Err("it is not a WebAssembly component or module".into());
        }
        _ => {}
    }
    let (mut contents, exports) = sections(bytes)?;
    if exports.iter().any(|name| name == RUBY_INIT) {
        contents.imports.retain(|import| !RUBY_IMPORTS.iter().any(|module| import.starts_with(module)));
    }
    let kinds = if is_module { Vec::new() } else { contract::exported_kinds(&contents.imports, &exports)? };
    let declared = contents.manifest.as_ref().and_then(|manifest| manifest.kind);
    let has_functions = exports.iter().any(|name| !name.starts_with("wasi:"));
    let has_main = exports.iter().any(|name| {
        if is_module { name == "_start" || name == RUBY_INIT } else { name.starts_with(RUN_INTERFACE) }
    });
    contents.program = kinds.is_empty() && has_main && (is_module || !has_functions || declared.is_some());
    let is_usable = contents.program || !is_module && has_functions;
    if let Some(what) = made_for(&contents.imports).or_else(|| made_for(&exports).filter(|_| !is_usable)) {
        return Err(format!("it is {what}, and cofferdam cannot run that"));
    }
    if is_module {
        check_module(&contents, &exports)?;
        if !contents.imports.is_empty() {
            contents.imports = vec![PREVIEW1.to_owned()];
        }
    }
    let kinds = if contents.program { vec![declared.unwrap_or(PluginKind::Tool)] } else { kinds };
    if let Some(declared) = declared.filter(|kind| !kinds.is_empty() && !kinds.contains(kind)) {
        return Err(format!("its manifest says that it is a {}, and it exports none", declared.name()));
    }
    contents.tool = kinds.contains(&PluginKind::Tool);
    contents.transformer = kinds.contains(&PluginKind::Transformer);
    contents.distiller = kinds.contains(&PluginKind::Distiller);
    contents.foreign = kinds.is_empty();
    Ok((contents, exports))
}

/// The manifest, the imports and the exports. A module's imports are named `MODULE.FIELD`.
fn sections(bytes: &[u8]) -> Result<(Contents, Vec<String>), String> {
    let damaged = |error: wasmparser::BinaryReaderError| format!("the file is truncated or damaged: {error}");
    let (mut contents, mut exports, mut depth) = (Contents::default(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(damaged)? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            _ if depth > 1 => {}
            Payload::ComponentImportSection(section) => {
                for import in section {
                    contents.imports.push(import.map_err(damaged)?.name.name.to_owned());
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    exports.push(export.map_err(damaged)?.name.name.to_owned());
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import.map_err(damaged)?;
                    contents.imports.push(match import.ty {
                        TypeRef::Memory(memory) if memory.shared => "wasi.thread-spawn".into(),
                        _ => format!("{}.{}", import.module, import.name),
                    });
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    exports.push(export.map_err(damaged)?.name.to_owned());
                }
            }
            Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                let manifest = Manifest::parse(&String::from_utf8_lossy(section.data()));
                contents.manifest =
                    Some(Manifest { build: None, ..manifest.map_err(|error| error.to_string())? });
            }
            Payload::CustomSection(section) if section.name() == DATA_SECTION => {
                let hash = std::str::from_utf8(section.data()).ok();
                let is_hash =
                    |hash: &&str| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
                contents.data = Some(hash.filter(is_hash).ok_or("its data section is damaged")?.into());
            }
            _ => {}
        }
    }
    Ok((contents, exports))
}

fn made_for(names: &[String]) -> Option<&'static str> {
    let has = |start: &str| names.iter().any(|name| name.starts_with(start));
    let known = MADE_FOR.iter().find(|(start, _)| has(start)).map(|(_, what)| *what);
    let is_newer = names.iter().any(|name| name.starts_with("wasi:") && name.contains("@0.3"));
    known.or(is_newer.then_some("a component for WASI 0.3, where this host has 0.2"))
}

fn check_module(contents: &Contents, exports: &[String]) -> Result<(), String> {
    if exports.iter().any(|name| name.starts_with(contract::PACKAGE)) {
        return Err("it is a core module that exports the contract; `cofferdam plugin build` with a `[build]` table makes a component of it".into());
    }
    if let Some(import) = contents.imports.iter().find(|import| !import.starts_with(&format!("{PREVIEW1}.")))
    {
        let import = import[..import.floor_char_boundary(80)].escape_debug();
        return Err(format!(
            "it is a core module that needs `{import}` from its host, and cofferdam gives a module only WASI"
        ));
    }
    if !contents.program {
        return Err("it is a core module with no `_start`, so it is a library and not a program".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        outline(&wat::parse_str(text).unwrap()).unwrap_err()
    }

    #[test]
    fn a_file_for_another_host_is_named_for_what_it_is() {
        let module =
            |import: &str| refusal(&format!("(module (import {import} (func)) (func (export \"_start\")))"));
        assert!(module(r#""extism:host/env" "alloc""#).contains("an Extism plugin"));
        assert!(module(r#""gojs" "runtime.wasmExit""#).contains("GOOS=wasip1"));
        assert!(module(r#""env" "draw""#).contains("needs `env.draw`"));
        assert!(refusal("(module (func (export \"add\")))").contains("a library"));
        let importing = |name: &str| refusal(&format!("(component (import \"{name}\" (instance)))"));
        assert!(importing("near:agent/host@0.3.0").contains("IronClaw"));
        assert!(importing("wasi:cli/stdout@0.3.0").contains("WASI 0.3"));
        let handler =
            r#"(component (instance $i) (export "wasi:http/incoming-handler@0.2.0" (instance $i)))"#;
        assert!(refusal(handler).contains("an HTTP handler"));
    }
}
