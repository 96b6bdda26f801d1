//! Finds out what a third party's WebAssembly file holds, before anything is installed.

use std::collections::HashSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Contents, Manifest, PluginError, Plugins, kept, outline, program};
use crate::sandbox::{Code, ToolSpec, foreign};
use crate::system::blocking;

const MAX_TOOLS: usize = 256;
const MAX_SPEC_BYTES: usize = 64 << 10;

impl Plugins {
    /// Validates, compiles and describes a component, under the limits of the plugin `name` that it
    /// is to be. Gives its digest and contents. A file that has no manifest gets the `listed` one.
    pub async fn examine(
        &self,
        name: &str,
        bytes: Vec<u8>,
        what: &str,
        listed: Option<Manifest>,
    ) -> Result<(String, Contents), PluginError> {
        let unusable = |cause: String| PluginError::Unusable { what: what.into(), cause };
        let (mut contents, _) = outline(&bytes).map_err(unusable)?;
        contents.manifest = contents.manifest.or(listed);
        let sandbox = self.sandbox()?;
        let digest = kept::digest(&bytes);
        let bytes = Arc::new(bytes);

        let (loader, code, key, label, progress) =
            (sandbox.clone(), bytes.clone(), digest.clone(), name.to_owned(), self.progress.clone());
        let line = format!("compiling {what} ({})", crate::system::size(bytes.len() as u64));
        let guest = blocking(move || {
            loader.load(&label, &key, Code::ThirdParty(&|| Ok(code.to_vec())), &|| progress(&line))
        })
        .await;
        let guest = guest.map_err(|error| unusable(error.to_string()))?;
        let guest = Arc::new(guest.with_launch(program::launch(name, &contents)));

        if contents.tool && contents.program {
            contents.tools = vec![program::tool_spec(name, &contents)];
        } else if contents.tool {
            let described =
                sandbox.describe(&guest, self.bare_call(name, &contents, &CancellationToken::new())).await;
            contents.tools = described.map_err(|error| unusable(format!("`describe` failed: {error}")))?;
        } else if contents.foreign {
            let (tools, notes) = foreign::describe(&bytes).map_err(|error| unusable(error.to_string()))?;
            contents.tools = tools;
            contents.notes = notes;
            if contents.tools.is_empty() {
                return Err(unusable(
                    [vec!["it exports no function that can be a tool".into()], contents.notes]
                        .concat()
                        .join("; "),
                ));
            }
        }
        check_tools(&contents.tools).map_err(unusable)?;
        // With this, `plugin try` can run a component that has no stored copy.
        let _ = self.loaded_guest(name, &digest).set(guest);
        Ok((digest, contents))
    }
}

/// The name in a component's manifest. It is also `None` for unreadable bytes; [`Plugins::examine`] says why.
pub fn own_name(bytes: &[u8]) -> Option<String> {
    Some(outline(bytes).ok()?.0.manifest?.name)
}

/// The names that a valid component exports.
pub fn exports(bytes: &[u8]) -> Vec<String> {
    outline(bytes).map(|(_, exports)| exports).unwrap_or_default()
}

fn check_tools(tools: &[ToolSpec]) -> Result<(), String> {
    if tools.len() > MAX_TOOLS {
        return Err(format!("it has {} tools, and the most is {MAX_TOOLS}", tools.len()));
    }
    let mut names = HashSet::new();
    for ToolSpec { name, description, schema, .. } in tools {
        let fault = |cause: &str| {
            format!("tool `{}`: {cause}", name.chars().take(80).collect::<String>().escape_debug())
        };
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !plain || !(1..=64).contains(&name.len()) {
            return Err(fault("a name has 1 to 64 letters, digits, `_` or `-`"));
        }
        if !names.insert(name) {
            return Err(fault("the name is used twice"));
        }
        if description.len() + schema.to_string().len() > MAX_SPEC_BYTES {
            return Err(fault("its description and schema are over 64 KiB"));
        }
        if schema["type"] != "object" {
            return Err(fault("its schema must have `\"type\": \"object\"`"));
        }
        if let Err(error) = jsonschema::validator_for(schema) {
            return Err(fault(&format!("its schema is not valid: {error}")));
        }
    }
    Ok(())
}
