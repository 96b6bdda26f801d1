//! The tools that the server offers, kept current while plugins and other servers come and go.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{self, ToolAnnotations};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::dispatch::Tool;
use crate::host::Host;
use crate::plugin::PluginError;

/// The bundled tools that are served by default: a client has file and shell tools of its own.
const BUNDLED: [&str; 2] = ["retrieve", "recall"];
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The served tools, in the form in which they are listed.
pub struct ServedTools {
    host: Arc<Host>,
    /// Empty for the default choice.
    named: Vec<String>,
    tools: watch::Sender<Vec<model::Tool>>,
}

impl ServedTools {
    pub fn new(host: Arc<Host>, named: Vec<String>) -> Result<Self, PluginError> {
        let catalog = Self { host, named, tools: watch::Sender::new(Vec::new()) };
        catalog.refresh()?;
        Ok(catalog)
    }

    pub fn list(&self) -> Result<Vec<model::Tool>, PluginError> {
        self.refresh()?;
        Ok(self.tools.borrow().clone())
    }

    /// Whether `name` was served as of the last refresh.
    pub fn has(&self, name: &str) -> bool {
        self.tools.borrow().iter().any(|tool| tool.name == name)
    }

    /// Like [`Self::has`], but refreshes the list before it returns false.
    pub fn serves(&self, name: &str) -> bool {
        self.has(name) || (self.refresh().is_ok() && self.has(name))
    }

    /// A name that the user asked for and that no tool has.
    pub fn missing(&self) -> Option<&str> {
        self.named.iter().map(String::as_str).find(|name| !self.has(name))
    }

    pub fn changes(&self) -> watch::Receiver<Vec<model::Tool>> {
        self.tools.subscribe()
    }

    /// Follows the installed set and the connected servers until it is dropped.
    pub async fn follow(&self, servers_changed: &Notify) {
        let mut seen = None;
        loop {
            let woken = tokio::time::timeout(POLL_INTERVAL, servers_changed.notified()).await.is_ok();
            let stamp = Some(self.host.plugins.stamp());
            if woken || stamp != seen {
                // The client gets the error when it next lists the tools.
                seen = if self.refresh().is_ok() { stamp } else { None };
            }
        }
    }

    fn refresh(&self) -> Result<(), PluginError> {
        let chosen = self.host.catalog.tools()?.into_iter().filter(|tool| self.chooses(tool));
        let new: Vec<_> = chosen.map(listed).collect();
        self.tools.send_if_modified(|old| {
            let changed = *old != new;
            *old = new;
            changed
        });
        Ok(())
    }

    fn chooses(&self, tool: &Tool) -> bool {
        if self.named.is_empty() {
            !tool.bundled || BUNDLED.contains(&tool.name.as_str())
        } else {
            self.named.contains(&tool.name)
        }
    }
}

/// No output schema is declared, since shaped text cannot be promised to follow one.
fn listed(tool: Tool) -> model::Tool {
    let mut schema = match Arc::unwrap_or_clone(tool.schema) {
        Value::Object(schema) => schema,
        _ => model::JsonObject::new(),
    };
    // Clients built on the MCP SDKs reject the whole list if one schema lacks `"type": "object"`.
    schema.insert("type".into(), "object".into());
    model::Tool::new(tool.name, tool.description, Arc::new(schema))
        .with_annotations(ToolAnnotations::new().read_only(tool.read_only))
}
