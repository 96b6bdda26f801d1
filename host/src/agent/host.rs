//! The host: one home and one workspace, with everything else started when it is first needed.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, Weak};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::secrets;
use crate::Error;
use crate::access::{Workspace, expand_home};
use crate::config::{Config, ConfigError, Project};
use crate::home::{self, Home};
use crate::model;
use crate::output::{Critical, Spill, Spool, SpoolSetup};
use crate::plugin::{Plugins, Progress};
use crate::redact::Redactor;
use crate::sandbox::{Chat, Completer, Draft, Sandbox};
use crate::schedule::Scheduler;
use crate::store::Store;
use crate::vault::Vault;

/// Where a [`Host`] works and keeps its files.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The folder that tools work in.
    pub workspace: PathBuf,
    /// The folder of `config.toml` and the store; when unset, `COFFERDAM_HOME` or the usual place.
    pub home: Option<PathBuf>,
    /// The folder of compiled components; when unset, `COFFERDAM_CACHE` or the usual place.
    pub cache: Option<PathBuf>,
    pub(crate) progress: Progress,
}

impl Options {
    /// Works in this folder, with the user's own home and cache.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        Self { workspace: workspace.into(), home: None, cache: None, progress: Arc::new(|_| {}) }
    }
}

/// Runs sandboxed tools in one workspace. It needs a Tokio runtime with time and I/O enabled.
pub struct Host {
    home: Home,
    config: Arc<Config>,
    project: Project,
    workspace: Arc<Workspace>,
    workspace_key: String,
    redactor: RwLock<Arc<Redactor>>,
    critical: Arc<Critical>,
    plugins: Arc<Plugins>,
    store: OnceLock<Arc<Store>>,
    /// Shared by this process's writing calls, which its scheduler already orders.
    workspace_lock: tokio::sync::Mutex<Weak<File>>,
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) catalog: Catalog,
}

impl Host {
    /// Reads the config and finds the secrets to redact. It loads no plugin yet.
    pub fn open(options: Options) -> Result<Arc<Self>, Error> {
        let home = Home::locate(options.home, options.cache)?;
        let root = options
            .workspace
            .join(".")
            .canonicalize()
            .map_err(home::at("open the workspace", &options.workspace))?;
        let project = Project::read(&home, &root)?;
        let config = Arc::new(Config::load(&home, &project)?);
        let own = vec![home.root.clone(), home.cache.clone()];
        let workspace = Workspace::new(
            root.clone(),
            own,
            crate::sandbox::command::credential_paths,
            &config.protect,
            &config.protect_write,
        );
        let workspace = Arc::new(workspace.map_err(|cause| ConfigError::key("protect", cause))?);
        let known = secrets::of_user(&config, &Vault::new(&home))?
            .into_iter()
            .chain(secrets::of_workspace(&workspace));
        let redactor = Redactor::new(known, &config.redact.patterns)
            .map_err(|cause| ConfigError::key("redact.patterns", cause))?;
        Ok(Arc::new(Self {
            workspace_key: root.to_string_lossy().into_owned(),
            redactor: RwLock::new(Arc::new(redactor)),
            critical: Arc::new(
                Critical::new(&config.output.critical)
                    .map_err(|cause| ConfigError::key("output.critical", cause))?,
            ),
            plugins: Arc::new(Plugins::new(
                home.clone(),
                config.clone(),
                workspace.clone(),
                &project,
                options.progress,
            )),
            store: OnceLock::new(),
            workspace_lock: Default::default(),
            scheduler: Scheduler::new(config.parallel.into()),
            catalog: Catalog::default(),
            home,
            config,
            project,
            workspace,
        }))
    }

    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn project(&self) -> &Project {
        &self.project
    }

    pub(crate) fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    /// The workspace as the store names it.
    pub(crate) fn workspace_key(&self) -> &str {
        &self.workspace_key
    }

    pub(crate) fn plugins(&self) -> &Arc<Plugins> {
        &self.plugins
    }

    pub(crate) fn sandbox(&self) -> Result<&Arc<Sandbox>, Error> {
        Ok(self.plugins.sandbox()?)
    }

    pub(crate) fn vault(&self) -> Vault {
        Vault::new(&self.home)
    }

    pub(crate) fn store(&self) -> Result<&Arc<Store>, Error> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let store = Arc::new(Store::open(&self.home)?);
        Ok(self.store.get_or_init(|| store))
    }

    pub(crate) fn redactor(&self) -> Arc<Redactor> {
        self.redactor.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Redacts these values too, from now on.
    pub(crate) fn learn_secrets(&self, secrets: Vec<String>) {
        if !secrets.is_empty() {
            let mut redactor = self.redactor.write().unwrap_or_else(PoisonError::into_inner);
            *redactor = Arc::new(redactor.with_secrets(secrets));
        }
    }

    /// Refuses a workspace that holds cofferdam's own files.
    pub(crate) fn check_workspace(&self) -> Result<(), Error> {
        match [&self.home.root, &self.home.cache]
            .into_iter()
            .find(|own| own.starts_with(self.workspace.root()))
        {
            Some(own) => Err(Error::WorkspaceHoldsHome {
                workspace: self.workspace_key.clone(),
                own: own.display().to_string(),
            }),
            None => Ok(()),
        }
    }

    pub(crate) fn model_settings(&self) -> Option<model::Settings> {
        self.config.model.as_deref().map(|name| self.settings_for_model(name))
    }

    /// The config's address and sizes describe the config's model, and apply to no other provider's.
    pub(crate) fn settings_for_model(&self, name: &str) -> model::Settings {
        let config = &self.config;
        let same_provider = config.model.as_deref().is_none_or(|own| model::same_provider(own, name));
        model::Settings {
            model: name.into(),
            base_url: config.base_url.clone().filter(|_| same_provider),
            max_output_tokens: config.max_output_tokens.filter(|_| same_provider),
            thinking: config.thinking.filter(|_| same_provider),
            context_window: config.context_window.filter(|_| same_provider),
            idle_timeout: Duration::from_secs(config.idle_timeout_s),
            retries: config.retries,
        }
    }

    /// Paths from the config, made absolute.
    pub(super) fn configured_paths(&self, paths: &[String]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.workspace.root().join(expand_home(path))).collect()
    }

    /// Where an output streams to be cleaned, redacted and, if need be, stored.
    pub(crate) fn spool(self: &Arc<Self>, verbatim: bool) -> Spool {
        let host = self.clone();
        let spill = move || {
            let artifact = host.store().and_then(|store| Ok(store.new_artifact(&host.workspace_key)?));
            artifact.map(|artifact| Box::new(artifact) as Box<dyn Spill>).map_err(std::io::Error::other)
        };
        let cap_bytes = self.config.output.store_mb.saturating_mul(1 << 20);
        Spool::new(SpoolSetup {
            redactor: self.redactor(),
            critical: self.critical.clone(),
            verbatim,
            cap_bytes,
            spill: Box::new(spill),
        })
    }

    pub(super) fn workspace_lock_key(&self) -> String {
        format!("workspace {}", self.workspace_key)
    }

    /// Waits until no other process is changing the workspace.
    pub(super) async fn lock_workspace(&self) -> Result<Arc<File>, Error> {
        let mut shared = self.workspace_lock.lock().await;
        loop {
            if let Some(held) = shared.upgrade() {
                return Ok(held);
            }
            // A blocking wait could not be cancelled.
            match self.home.try_lock(&self.workspace_lock_key())?.map(Arc::new) {
                Some(held) => {
                    *shared = Arc::downgrade(&held);
                    return Ok(held);
                }
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    /// Runs a distiller. `model` serves its `model` import.
    pub(crate) async fn distill(
        self: &Arc<Self>,
        name: &str,
        chat: Chat,
        model: Option<Arc<dyn Completer>>,
    ) -> Result<Draft, Error> {
        let plugin = self.plugins.get(name)?;
        let mut call = self.plugins.bare_call(name, &CancellationToken::new());
        (call.capability, call.model) = (Arc::new(self.plugins.capability(name, &plugin.grants)), model);
        Ok(self.sandbox()?.distill(&self.plugins.guest(&plugin).await?, call, chat).await?)
    }
}
