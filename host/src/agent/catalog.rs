//! Every tool by the name that the model uses.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Host;
use crate::Error;
use crate::plugin::{Plugin, Scope, Stamp};

/// The turn loop's own, for finding tools whose schemas are not sent.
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
    async fn call(&self, arguments: Value, cancel: CancellationToken) -> Result<String, String>;
}

pub(super) enum Backing {
    /// With the plugin's own name for the tool.
    Plugin(Arc<Plugin>, String),
    External(Arc<dyn External>),
}

pub(super) struct Entry {
    pub tool: Tool,
    pub backing: Backing,
    /// `None` for an MCP server's schema that cannot be compiled; that server checks for itself.
    pub validator: OnceLock<Option<jsonschema::Validator>>,
}

#[derive(Default)]
pub(super) struct Catalog(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    stamp: Option<Stamp>,
    /// False while only the bundled tools are listed, which is all that most commands need.
    complete: bool,
    list: Vec<Arc<Entry>>,
    by_name: HashMap<String, Arc<Entry>>,
    external: Vec<(Tool, Arc<dyn External>)>,
}

impl Entries {
    /// A tool keeps its name unless that is taken, and never replaces another.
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
        let entry = Arc::new(Entry { tool, backing, validator: OnceLock::new() });
        self.by_name.insert(entry.tool.name.clone(), entry.clone());
        self.list.push(entry);
    }
}

impl Host {
    /// Every tool in a fixed order: the bundled ones, those of installed plugins, those of MCP servers.
    pub fn tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.entries(true)?.list.iter().map(|entry| entry.tool.clone()).collect())
    }

    pub(crate) fn tool(&self, name: &str) -> Result<Option<Tool>, Error> {
        Ok(self.entry(name)?.map(|entry| entry.tool.clone()))
    }

    pub(super) fn entry(&self, name: &str) -> Result<Option<Arc<Entry>>, Error> {
        let bundled = self.entries(false)?.by_name.get(name).cloned();
        bundled.map_or_else(|| Ok(self.entries(true)?.by_name.get(name).cloned()), |entry| Ok(Some(entry)))
    }

    pub(crate) fn set_external(&self, external: Vec<(Tool, Arc<dyn External>)>) {
        *self.catalog.0.lock().unwrap_or_else(PoisonError::into_inner) =
            Entries { external, ..Entries::default() };
    }

    fn entries(&self, complete: bool) -> Result<MutexGuard<'_, Entries>, Error> {
        let stamp = Some(self.plugins().stamp());
        let mut entries = self.catalog.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.stamp == stamp && (entries.complete || !complete) {
            return Ok(entries);
        }
        let plugins = if complete { self.plugins().all() } else { self.plugins().bundled() }?;
        *entries = Entries {
            stamp,
            complete,
            external: std::mem::take(&mut entries.external),
            ..Entries::default()
        };
        for plugin in plugins {
            for spec in &plugin.contents.tools {
                let tool = Tool {
                    name: spec.name.clone(),
                    plugin: plugin.name.clone(),
                    description: spec.description.clone(),
                    schema: spec.schema.clone(),
                    read_only: spec.read_only
                        || plugin.contents.foreign
                            && !plugin.whole_grant().iter().any(|claim| claim.changes()),
                    bundled: plugin.scope == Scope::Bundled,
                    sandboxed: true,
                };
                entries.add(tool, Backing::Plugin(plugin.clone(), spec.name.clone()));
            }
        }
        for (tool, external) in entries.external.clone().into_iter().filter(|_| complete) {
            entries.add(tool, Backing::External(external));
        }
        Ok(entries)
    }
}
