//! `plugin.toml`, which a built component carries in a custom section. It asks; only the user grants.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{PluginError, bundled};
use crate::access::{Grant, PluginKind};
use crate::config::toml_file;

pub const MANIFEST_SECTION: &str = "cofferdam:manifest";
const MAX_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub publisher: Option<String>,
    #[serde(default)]
    pub grants: Vec<Grant>,
    /// What a plain WASI program is, or which bindings a C or Go project gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<PluginKind>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Setting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramStart>,
    /// Only `plugin build` reads this.
    #[serde(default, skip_serializing)]
    pub build: Option<BuildCommand>,
}

/// A setting that the user can give under `[plugins.NAME.settings]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub description: String,
    #[serde(default, deserialize_with = "as_text")]
    pub default: Option<String>,
    #[serde(default)]
    pub required: bool,
}

/// How a plain WASI program is started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramStart {
    /// What it sees as its own name, if not the plugin's.
    pub name: Option<String>,
    /// The arguments that come before a call's.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where it expects its scratch folder, if it does not read `TMPDIR`.
    pub temp: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildCommand {
    /// A shell line, run in the project's folder.
    pub command: String,
    /// The module or component that it makes.
    pub output: PathBuf,
    /// Files and folders outside the project that it reads.
    #[serde(default)]
    pub inputs: Vec<PathBuf>,
}

fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        plain @ (Value::Bool(_) | Value::Number(_)) => Ok(Some(plain.to_string())),
        _ => Err(serde::de::Error::custom("a default is a text, a number or a boolean")),
    }
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, PluginError> {
        if text.len() > MAX_BYTES {
            return Err(PluginError::Manifest("it is over 16 KiB".into()));
        }
        let manifest: Self = toml_file::parse(text, &["settings", "*"]).map_err(PluginError::Manifest)?;
        check_name(&manifest.name)?;
        if let Some((key, _)) =
            manifest.settings.iter().find(|(_, own)| own.required && own.default.is_some())
        {
            let key = key.escape_debug();
            return Err(PluginError::Manifest(format!(
                "the setting `{key}` has a default, so it cannot be required"
            )));
        }
        Ok(manifest)
    }

    /// For an author: a bundled plugin would answer in place of theirs.
    pub fn refuse_bundled_name(&self) -> Result<(), PluginError> {
        let name = &self.name;
        if bundled::component(name).is_some() {
            return Err(PluginError::Other(format!(
                "`{name}` is the name of a bundled plugin; choose another"
            )));
        }
        Ok(())
    }
}

/// A plugin's name is part of file names, config keys and tool names.
pub fn check_name(name: &str) -> Result<(), PluginError> {
    let plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte));
    if plain && name.len() <= 40 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(PluginError::Name(name.escape_debug().to_string()))
}
