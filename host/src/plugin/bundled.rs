//! The first-party components, built by `scripts/build-guests`. They get no back door: each has a
//! record like any installed plugin's, and the grants that its manifest asks for.

use serde::Deserialize;

use super::{Contents, Plugin, PluginError, Scope};
use crate::access::Grants;

macro_rules! bundle {
    ($($name:literal),*) => {
        [$((
            $name,
            include_bytes!(concat!("../../bundled/", $name, ".wasm")) as &[u8],
            include_str!(concat!("../../bundled/", $name, ".json")),
        )),*]
    };
}

/// Tools are offered in this order, and transformers are asked to rank in it.
static BUNDLE: [(&str, &[u8], &str); 14] = bundle![
    "files",
    "search",
    "shell",
    "fetch",
    "memory",
    "git",
    "data",
    "hits",
    "failure",
    "build",
    "log",
    "text",
    "summarise",
    "extract"
];

/// It parses images and PDFs for the host. It is not among the installed plugins, and no model can call it.
static MEDIA_PARSER: [(&str, &[u8], &str); 1] = bundle!["media"];

pub fn plugins() -> Result<Vec<Plugin>, PluginError> {
    BUNDLE.iter().map(plugin).collect()
}

pub fn media_parser() -> Result<Plugin, PluginError> {
    plugin(&MEDIA_PARSER[0])
}

fn plugin((name, _, record): &(&str, &[u8], &str)) -> Result<Plugin, PluginError> {
    #[derive(Deserialize)]
    struct Record {
        digest: String,
        contents: Contents,
    }
    let Record { digest, contents } = serde_json::from_str(record)
        .map_err(|cause| PluginError::Unusable { what: name.to_string(), cause: cause.to_string() })?;
    let grants = Grants::of(contents.asked_grants());
    Ok(Plugin::new(name.to_string(), digest, "bundled".into(), grants, contents, Scope::Bundled))
}

/// The code of a plugin whose scope is [`Scope::Bundled`].
pub fn code(name: &str) -> Option<&'static [u8]> {
    BUNDLE.iter().chain(&MEDIA_PARSER).find(|(known, ..)| *known == name).map(|(_, bytes, _)| *bytes)
}

/// The code of the bundled plugin with this name, which no other plugin can take.
pub fn component(name: &str) -> Option<&'static [u8]> {
    code(name).filter(|_| name != MEDIA_PARSER[0].0)
}
