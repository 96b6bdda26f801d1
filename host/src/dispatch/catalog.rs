//! The catalogue of tools: maps each name that the model uses to a plugin's or an MCP server's tool.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::access::PluginKind;
use crate::plugin::{Plugin, PluginError, Plugins, Scope, Stamp};
use crate::sandbox::{Attachment, Output};

/// Tool names that the conversation handles itself. They find and call tools whose schemas are not sent.
const RESERVED: [&str; 2] = ["find_tool", "use_tool"];
const MAX_NAME: usize = 64;

/// A tool that can be called.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// The name to call it by.
    pub name: String,
    /// The plugin or MCP server that offers it.
    pub plugin: String,
    /// What the model is told about it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Arc<Value>,
    /// It cannot change anything.
    pub read_only: bool,
    /// It ships with cofferdam.
    pub bundled: bool,
    /// It is a WebAssembly component, not an MCP server's.
    pub sandboxed: bool,
}

/// A tool outside the sandbox. The host still approves, schedules, redacts, shapes and records it.
#[async_trait]
pub trait External: Send + Sync {
    /// Whether its calls may run beside others.
    fn parallel(&self) -> bool;
    async fn call(&self, arguments: Value, cancel: CancellationToken) -> (Output, Vec<Attachment>);
}

pub(super) enum Backing {
    /// With the plugin's own name for the tool.
    Plugin(Arc<Plugin>, String),
    External(Arc<dyn External>),
}

pub(super) struct ListedTool {
    pub tool: Tool,
    pub backing: Backing,
    /// `None` for an MCP server's schema that cannot be compiled; that server checks for itself.
    pub validator: OnceLock<Option<jsonschema::Validator>>,
}

/// The tools of the installed plugins and of the connected MCP servers.
pub struct Catalog {
    plugins: Arc<Plugins>,
    list: Mutex<ToolList>,
}

#[derive(Default)]
struct ToolList {
    stamp: Option<Stamp>,
    /// False while only the bundled tools are listed, which is all that most commands need.
    complete: bool,
    list: Vec<Arc<ListedTool>>,
    by_name: HashMap<String, Arc<ListedTool>>,
    external: Vec<(Tool, Arc<dyn External>)>,
}

impl ToolList {
    /// Adds a tool. If its name is taken, it gets its plugin's name as a prefix, and then a number. It never
    /// replaces another tool.
    fn add(&mut self, mut tool: Tool, backing: Backing) {
        let prefixed = format!("{}_{}", tool.plugin, tool.name)
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let clipped =
            |suffix: String| format!("{}{suffix}", &prefixed[..prefixed.len().min(MAX_NAME - suffix.len())]);
        let mut names = [tool.name.clone(), clipped(String::new())]
            .into_iter()
            .chain((2..).map(|n| clipped(format!("_{n}"))));
        tool.name = names
            .find(|name| !self.by_name.contains_key(name) && !RESERVED.contains(&name.as_str()))
            .unwrap_or_default();
        let listed = Arc::new(ListedTool { tool, backing, validator: OnceLock::new() });
        self.by_name.insert(listed.tool.name.clone(), listed.clone());
        self.list.push(listed);
    }
}

impl Catalog {
    pub fn new(plugins: Arc<Plugins>) -> Self {
        Self { plugins, list: Mutex::default() }
    }

    /// Every tool in a fixed order: the bundled ones, those of installed plugins, those of MCP servers.
    pub fn tools(&self) -> Result<Vec<Tool>, PluginError> {
        Ok(self.current(true)?.list.iter().map(|listed| listed.tool.clone()).collect())
    }

    pub fn tool(&self, name: &str) -> Result<Option<Tool>, PluginError> {
        Ok(self.find(name)?.map(|listed| listed.tool.clone()))
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<Arc<ListedTool>>, PluginError> {
        let bundled = self.current(false)?.by_name.get(name).cloned();
        bundled.map_or_else(|| Ok(self.current(true)?.by_name.get(name).cloned()), |listed| Ok(Some(listed)))
    }

    /// Why the plugin that has a tool of this name does not offer it, if there is such a plugin.
    pub(super) fn why_withheld(&self, name: &str) -> Option<PluginError> {
        let has_tool = |plugin: &Arc<Plugin>| plugin.contents.tools.iter().any(|tool| tool.name == name);
        self.plugins.all().ok()?.into_iter().find(has_tool)?.check_runs_as(PluginKind::Tool).err()
    }

    pub fn set_external(&self, external: Vec<(Tool, Arc<dyn External>)>) {
        *self.list.lock().unwrap_or_else(PoisonError::into_inner) =
            ToolList { external, ..ToolList::default() };
    }

    fn current(&self, complete: bool) -> Result<MutexGuard<'_, ToolList>, PluginError> {
        let stamp = Some(self.plugins.stamp());
        let mut tools = self.list.lock().unwrap_or_else(PoisonError::into_inner);
        if tools.stamp == stamp && (tools.complete || !complete) {
            return Ok(tools);
        }
        let plugins = if complete { self.plugins.all() } else { self.plugins.bundled() }?;
        *tools = ToolList {
            stamp,
            complete,
            external: std::mem::take(&mut tools.external),
            ..ToolList::default()
        };
        for plugin in plugins.into_iter().filter(|plugin| plugin.runs_as(PluginKind::Tool)) {
            for spec in &plugin.contents.tools {
                let tool = Tool {
                    name: if plugin.contents.program { &plugin.name } else { &spec.name }.clone(),
                    plugin: plugin.name.clone(),
                    description: spec.description.clone(),
                    schema: spec.schema.clone(),
                    read_only: spec.read_only
                        || (plugin.contents.foreign || plugin.contents.program)
                            && !plugin.whole_grant().iter().any(|claim| claim.changes()),
                    bundled: plugin.scope == Scope::Bundled,
                    sandboxed: true,
                };
                tools.add(tool, Backing::Plugin(plugin.clone(), spec.name.clone()));
            }
        }
        for (tool, external) in tools.external.clone().into_iter().filter(|_| complete) {
            tools.add(tool, Backing::External(external));
        }
        Ok(tools)
    }
}
