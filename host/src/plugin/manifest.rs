//! `plugin.toml`, which a built component carries in a custom section. It asks; only the user grants.

use serde::{Deserialize, Serialize};

use super::{PluginError, bundled};
use crate::access::Grant;
use crate::system::clip_lines;

pub const MANIFEST_SECTION: &str = "cofferdam:manifest";
const MAX_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub publisher: Option<String>,
    #[serde(default)]
    pub grants: Vec<Grant>,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, PluginError> {
        if text.len() > MAX_BYTES {
            return Err(PluginError::Manifest("it is over 16 KiB".into()));
        }
        let manifest: Self =
            toml::from_str(text).map_err(|error| PluginError::Manifest(clip_lines(error)))?;
        check_name(&manifest.name)?;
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
