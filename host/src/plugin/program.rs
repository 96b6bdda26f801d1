//! A plain WASI program as a tool: what the model is told, what a call claims, and how the program starts.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::{Contents, Plugin, PluginError, Plugins};
use crate::access::{Claim, OwnFolder};
use crate::sandbox::{Launch, PREVIEW1, ToolSpec};
use crate::system::file_error;

/// The scratch folder's name, and the value of `TMPDIR`. With `/tmp`, a C library would also take the
/// workspace's `tmp/` for it.
const SCRATCH: &str = "/.scratch";
/// Where a program finds the files that lay beside it in its package.
const PACKAGE: &str = "/.package";

/// The arguments of a call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProgramCall {
    pub args: Vec<String>,
    pub stdin: String,
    read: Vec<String>,
    write: Vec<String>,
}

impl ProgramCall {
    /// A path that is not a file yet may become a folder, so it is claimed as a tree.
    pub fn claims(&self, plugin: &Plugin, root: &Path) -> Vec<Claim> {
        let claim = |path: &String, file: fn(String) -> Claim, tree: fn(String) -> Claim| {
            if root.join(path).is_file() { file(path.clone()) } else { tree(path.clone()) }
        };
        let reads = self.read.iter().map(|path| claim(path, Claim::Read, Claim::ReadTree));
        let writes = self.write.iter().map(|path| claim(path, Claim::Write, Claim::WriteTree));
        let hosts = plugin.grants.as_claims().into_iter().filter(|claim| claim.host().is_some());
        let can_connect = plugin.contents.imports_any(&["wasi:http/"]);
        reads.chain(writes).chain(hosts.filter(|_| can_connect)).collect()
    }
}

pub(super) fn tool_spec(name: &str, contents: &Contents) -> ToolSpec {
    let own = contents.manifest.as_ref().map(|manifest| manifest.description.trim().trim_end_matches('.'));
    let own = own.map_or_else(|| format!("Runs the program `{name}`; try `--help`"), str::to_owned);
    let list = |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    let properties = json!({
        "args": list("Its arguments, without its name. No shell reads them."),
        "stdin": { "type": "string" },
        "read": list("Files and folders that it may read."),
        "write": list("Files and folders that it may read, create or change."),
    });
    ToolSpec {
        name: name.into(),
        description: format!(
            "{own}. It runs in the workspace, and sees only the paths in `read` and `write`."
        ),
        schema: json!({ "type": "object", "properties": properties, "additionalProperties": false }).into(),
        read_only: false,
    }
}

/// `None` for a plugin that is not a program.
pub(super) fn launch(name: &str, contents: &Contents) -> Option<Launch> {
    let start = contents.manifest.as_ref().and_then(|manifest| manifest.program.clone()).unwrap_or_default();
    let args = [start.name.unwrap_or_else(|| name.into())].into_iter().chain(start.args).collect();
    contents.program.then(|| Launch { args, variables: start.env.into_iter().collect() })
}

impl Plugins {
    /// The folders that a tool's call gets beside its claims.
    pub fn own_folders(&self, plugin: &Plugin) -> Result<Vec<OwnFolder>, PluginError> {
        if !plugin.contents.imports_any(&["wasi:filesystem/", PREVIEW1]) {
            return Ok(Vec::new());
        }
        let temp =
            plugin.contents.manifest.as_ref().and_then(|manifest| manifest.program.as_ref()?.temp.as_deref());
        let scratch =
            OwnFolder::scratch(temp.unwrap_or(SCRATCH)).map_err(file_error("find", &std::env::temp_dir()))?;
        let mut folders = vec![scratch];
        if let Some(data) = plugin.contents.data.as_deref().map(|hash| self.data_folder(hash)) {
            if !data.is_dir() {
                let name = &plugin.name;
                return Err(PluginError::Other(format!(
                    "the data of plugin `{name}` is missing; run `cofferdam plugin sync`"
                )));
            }
            for (folder, name) in
                [(data.join("share"), "/share"), (data, PACKAGE)].iter().filter(|(folder, _)| folder.is_dir())
            {
                folders.push(OwnFolder::read_only(folder, name).map_err(file_error("find", folder))?);
            }
        }
        Ok(folders)
    }
}
