//! The catalogue of tools: maps each name that the model uses to a plugin's or an MCP server's tool.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::names::{Names, Owner};
use crate::access::{Grants, PluginKind, rules};
use crate::config::{Config, servers};
use crate::plugin::{Plugin, PluginError, Plugins, Scope, Stamp};
use crate::sandbox::{Attachment, Output};
use crate::system::{Home, locked};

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
    /// It is a WebAssembly plugin's, or a confined MCP server's.
    pub sandboxed: bool,
}

/// A tool outside the sandbox. The host still approves, schedules, redacts, shapes and records it.
#[async_trait]
pub trait External: Send + Sync {
    /// Whether its calls may run beside others.
    fn parallel(&self) -> bool;
    /// What a confined server may reach.
    fn grants(&self) -> Option<&Grants>;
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
    home: Home,
    config: Arc<Config>,
    list: Mutex<ToolList>,
}

#[derive(Default)]
struct ToolList {
    stamp: Option<Stamp>,
    /// False while only the bundled tools are listed, which is all that most commands need.
    complete: bool,
    list: Vec<Arc<ListedTool>>,
    by_name: HashMap<String, Arc<ListedTool>>,
    servers: Vec<ServerTools>,
}

/// What one MCP server offers. Each tool still has the server's own name for it.
#[derive(Clone)]
pub struct ServerTools {
    pub server: String,
    pub tools: Vec<(Tool, Arc<dyn External>)>,
    /// What the server tells a model about its tools.
    pub instructions: Option<String>,
}

impl ToolList {
    fn add(&mut self, tool: Tool, backing: Backing) {
        let listed = Arc::new(ListedTool { tool, backing, validator: OnceLock::new() });
        self.by_name.insert(listed.tool.name.clone(), listed.clone());
        self.list.push(listed);
    }
}

impl Catalog {
    pub fn new(plugins: Arc<Plugins>, home: Home, config: Arc<Config>) -> Self {
        Self { plugins, home, config, list: Mutex::default() }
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
        if bundled.is_some() {
            return Ok(bundled);
        }
        Ok(self.current(true)?.by_name.get(name).cloned())
    }

    /// Why the plugin that has a tool of this name does not offer it, if there is such a plugin.
    pub(super) fn why_withheld(&self, name: &str) -> Option<PluginError> {
        let has_tool = |plugin: &Arc<Plugin>| plugin.contents.tools.iter().any(|tool| tool.name == name);
        self.plugins.all().ok()?.into_iter().find(has_tool)?.check_runs_as(PluginKind::Tool).err()
    }

    pub fn set_servers(&self, servers: Vec<ServerTools>) {
        *locked(&self.list) = ToolList { servers, ..ToolList::default() };
    }

    /// Each connected server that has instructions, with those.
    pub fn server_instructions(&self) -> Vec<(String, String)> {
        let list = locked(&self.list);
        list.servers.iter().filter_map(|own| Some((own.server.clone(), own.instructions.clone()?))).collect()
    }

    /// Records the names of the tools that exist, before an install adds more. A rule that names no known tool may be
    /// for a server that has never answered, so its name is kept for that server.
    pub fn fix_names(&self) -> Result<(), PluginError> {
        let tools = self.current(true)?;
        let bundled =
            tools.list.iter().filter(|listed| listed.tool.bundled).map(|listed| listed.tool.name.clone());
        let mut names = self.names(bundled, &self.plugins.all()?);
        for server in
            self.configured_servers().filter(|name| tools.servers.iter().all(|own| own.server != *name))
        {
            names.reserve(&Owner::Server(server), &self.names_in_rules());
        }
        names.save();
        Ok(())
    }

    /// The tools of a plugin that are not offered under their own name: that name, and the one that they got.
    pub fn renamed(&self, plugin: &str) -> Result<Vec<(String, String)>, PluginError> {
        let renamed = |listed: &Arc<ListedTool>| match &listed.backing {
            Backing::Plugin(owner, own) if owner.name == plugin && *own != listed.tool.name => {
                Some((own.clone(), listed.tool.name.clone()))
            }
            _ => None,
        };
        Ok(self.current(true)?.list.iter().filter_map(renamed).collect())
    }

    fn configured_servers(&self) -> impl Iterator<Item = String> {
        servers::all(&self.home, &self.config).into_iter().flatten().map(|(name, _)| name)
    }

    fn names_in_rules(&self) -> HashSet<String> {
        let (approval, jobs) = (&self.config.approval, self.config.jobs.values());
        approval
            .allow
            .iter()
            .chain(&approval.deny)
            .chain(jobs.flat_map(|job| &job.allow))
            .filter_map(rules::named_tool)
            .collect()
    }

    fn names(&self, bundled: impl Iterator<Item = String>, plugins: &[Arc<Plugin>]) -> Names {
        let plugins = plugins.iter().map(|plugin| Owner::Plugin(plugin.name.clone()));
        let present: HashSet<_> = plugins.chain(self.configured_servers().map(Owner::Server)).collect();
        Names::load(
            self.home.root.join("plugins/tool-names.json"),
            bundled,
            |owner| present.contains(owner),
            &self.names_in_rules(),
        )
    }

    /// The list, rebuilt if the plugins have changed. Without `complete`, it may hold only the bundled tools.
    fn current(&self, complete: bool) -> Result<MutexGuard<'_, ToolList>, PluginError> {
        let stamp = Some(self.plugins.stamp());
        let mut tools = locked(&self.list);
        if tools.stamp == stamp && (tools.complete || !complete) {
            return Ok(tools);
        }
        let plugins = if complete { self.plugins.all() } else { self.plugins.bundled() }?;
        *tools =
            ToolList { stamp, complete, servers: std::mem::take(&mut tools.servers), ..ToolList::default() };
        let (bundled, installed): (Vec<_>, Vec<_>) =
            plugins.into_iter().partition(|plugin| plugin.scope == Scope::Bundled);
        for (tool, backing) in bundled.iter().flat_map(tools_of) {
            tools.add(tool, backing);
        }
        if !complete || installed.is_empty() && tools.servers.is_empty() {
            return Ok(tools);
        }
        let mut names = self.names(tools.by_name.keys().cloned(), &installed);
        for (tool, backing) in installed.iter().flat_map(tools_of) {
            tools.add(
                Tool { name: names.of(&Owner::Plugin(tool.plugin.clone()), &tool.name), ..tool },
                backing,
            );
        }
        for ServerTools { server, tools: offered, .. } in tools.servers.clone() {
            for (tool, external) in offered {
                let name = names.of(&Owner::Server(server.clone()), &tool.name);
                tools.add(Tool { name, ..tool }, Backing::External(external));
            }
        }
        names.save();
        Ok(tools)
    }
}

/// The tools that a plugin offers now, under its own names for them.
fn tools_of(plugin: &Arc<Plugin>) -> impl Iterator<Item = (Tool, Backing)> {
    let contents = &plugin.contents;
    let cannot_change = (contents.foreign || contents.program)
        && !plugin.grants.as_claims().iter().any(|claim| claim.changes());
    contents.tools.iter().filter(|_| plugin.runs_as(PluginKind::Tool)).map(move |spec| {
        let name = if contents.program { &plugin.name } else { &spec.name };
        let tool = Tool {
            name: name.clone(),
            plugin: plugin.name.clone(),
            description: spec.description.clone(),
            schema: spec.schema.clone(),
            read_only: spec.read_only || cannot_change,
            bundled: plugin.scope == Scope::Bundled,
            sandboxed: true,
        };
        (tool, Backing::Plugin(plugin.clone(), name.clone()))
    })
}
