//! Tool descriptions from a component's `package-docs` section: one version byte, then JSON.

use serde_json::Value;
use wasmparser::{Parser, Payload};

use super::names::Export;

const SECTION: &str = "package-docs";

pub struct Docs(Vec<Value>);

impl Docs {
    /// The docs, and a copy of the component in which their sections have another name. The WIT
    /// decoder refuses docs that name the author's own world, which is what other hosts embed.
    pub fn take(bytes: &[u8]) -> (Self, Vec<u8>) {
        let (mut packages, mut copy) = (Vec::<Value>::new(), bytes.to_vec());
        for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
            if let Payload::CustomSection(section) = payload
                && section.name() == SECTION
            {
                copy[section.data_offset() - 1] = b'_';
                if let [0 | 1, json @ ..] = section.data()
                    && let Ok(package) = serde_json::from_slice(json)
                {
                    packages.push(package);
                }
            }
        }
        (Self(packages), copy)
    }

    pub fn of(&self, export: &Export) -> Option<&str> {
        let function = export.function.as_str();
        let mut entries = Vec::new();
        for package in &self.0 {
            let worlds = package["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values());
            match export.short_interface() {
                Some(name) => {
                    entries.push(&package["interfaces"][name]["funcs"][function]);
                    let inline = worlds.flat_map(|world| [&world["interface_exports"], &world["interfaces"]]);
                    entries.extend(inline.map(|interfaces| &interfaces[name]["funcs"][function]));
                }
                None => entries.extend(
                    worlds.flat_map(|world| [&world["func_exports"][function], &world["funcs"][function]]),
                ),
            }
        }
        // Version 0 holds the text itself, and version 1 an object with it.
        entries.into_iter().find_map(|entry| entry.as_str().or(entry["docs"].as_str())).map(str::trim)
    }
}
