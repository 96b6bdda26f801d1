//! From an installed plugin to a guest that can run.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Contents, Loaded, Plugin, PluginError, Plugins, Scope, bundled, program};
use crate::access::{Capability, Grants};
use crate::sandbox::{Audit, Call, Chat, Code, Completer, Draft, Guest, Output, Sandbox};
use crate::system::{blocking, locked};

impl Plugins {
    /// The sandbox, started at first use.
    pub fn sandbox(&self) -> Result<Arc<Sandbox>, PluginError> {
        let mut started = locked(&self.sandbox);
        if let Some(sandbox) = &*started {
            return Ok(sandbox.clone());
        }
        let names = self.config.plugins.keys().map(String::as_str).chain([""]);
        let table_elements =
            names.map(|name| self.config.limits_for(name).table_elements).max().unwrap_or_default();
        let sandbox = Sandbox::new(self.home.cache.clone(), self.config.parallel.into(), table_elements)?;
        Ok(started.insert(Arc::new(sandbox)).clone())
    }

    /// Loads a plugin, once in each process.
    pub async fn guest(self: &Arc<Self>, plugin: &Arc<Plugin>) -> Result<Arc<Guest>, PluginError> {
        let cell = self.loaded_guest(&plugin.name, &plugin.digest);
        let load = || async {
            // A bundled one is mapped in less time than another thread needs to wake.
            if plugin.scope == Scope::Bundled
                && let Some(guest) = self.sandbox()?.load_cached(&plugin.name, &plugin.digest)?
            {
                return Ok(Arc::new(guest));
            }
            let (plugins, plugin) = (self.clone(), plugin.clone());
            blocking(move || plugins.load(&plugin).map(Arc::new)).await
        };
        cell.get_or_try_init(load).await.cloned()
    }

    pub(super) fn loaded_guest(&self, name: &str, digest: &str) -> Loaded {
        let mut loaded = locked(&self.loaded);
        loaded.entry((name.into(), digest.into())).or_default().clone()
    }

    fn load(&self, plugin: &Plugin) -> Result<Guest, PluginError> {
        let read = || self.verified_bytes(plugin).map_err(|error| error.to_string());
        let code = match bundled::code(&plugin.name).filter(|_| plugin.scope == Scope::Bundled) {
            Some(bytes) => Code::Bundled(bytes),
            None => self.verify(plugin).map(|()| Code::ThirdParty(&read))?,
        };
        let progress = || (self.progress)(&format!("compiling plugin `{}` (once)", plugin.name));
        let guest = self.sandbox()?.load(&plugin.name, &plugin.digest, code, &progress)?;
        Ok(guest.with_launch(program::launch(&plugin.name, &plugin.contents)))
    }

    /// Calls a tool of the media parser, which can touch nothing.
    pub async fn parse_media(
        self: &Arc<Self>,
        tool: &str,
        arguments: String,
        cancel: &CancellationToken,
    ) -> Result<Output, PluginError> {
        let parser = Arc::new(bundled::media_parser()?);
        let (guest, call) = (self.guest(&parser).await?, self.call_of(&parser, cancel)?);
        Ok(self.sandbox()?.call(&guest, call, tool.into(), arguments.into()).await?)
    }

    /// Runs a distiller. `model` serves its `model` import, and `audit` gets what it prints.
    pub async fn distill(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        chat: Chat,
        model: Option<Arc<dyn Completer>>,
        audit: Arc<Audit>,
    ) -> Result<Draft, PluginError> {
        let name = &plugin.name;
        let capability = Arc::new(self.capability(name, &plugin.grants));
        let call = Call { capability, model, audit, ..self.call_of(plugin, &CancellationToken::new())? };
        Ok(self.sandbox()?.distill(&self.guest(plugin).await?, call, chat).await?)
    }

    /// A plugin's capability before it has claimed anything.
    pub fn capability(&self, name: &str, grants: &Grants) -> Capability {
        Capability::none(name, self.workspace.clone(), grants.clone())
    }

    /// A run with the plugin's limits and settings, and nothing that it could touch.
    pub fn call_of(&self, plugin: &Plugin, cancel: &CancellationToken) -> Result<Call, PluginError> {
        self.check_settings(plugin)?;
        Ok(self.bare_call(&plugin.name, &plugin.contents, cancel))
    }

    pub(super) fn bare_call(&self, name: &str, contents: &Contents, cancel: &CancellationToken) -> Call {
        Call {
            capability: Arc::new(self.capability(name, &Grants::default())),
            limits: self.config.limits_for(name),
            settings: Arc::new(self.settings(name, contents)),
            cancel: cancel.clone(),
            audit: Arc::default(),
            services: None,
            journal: None,
            model: None,
        }
    }
}
