//! The library's API. [`Host`] builds the config, secrets, plugins, store and dispatcher for one home
//! (cofferdam's data folder) and one workspace (the folder that tools work in), and connects them.

mod api;
mod error;

use std::path::PathBuf;
use std::sync::Arc;

pub use api::CallResult;
pub use error::{Error, ErrorKind};

use crate::access::Workspace;
use crate::access::rules::DeniedPaths;
use crate::command::{self, Commands, Policy, credential_paths};
use crate::config::{Config, ConfigError, Project};
use crate::critical::Critical;
use crate::dispatch::mcp::McpClient;
use crate::dispatch::{Catalog, Context, Dispatcher, ImportBackends, Outputs, WorkspaceLock};
use crate::plugin::{Plugins, Progress};
use crate::schedule::Scheduler;
use crate::secrets::{self, KnownSecrets, Redactor, Vault};
use crate::store::{LazyStore, Session, Store, StoreError};
use crate::system::{self, Home, NoticeSink, Notices};
use crate::undo::ChangeHistory;
use crate::upkeep::Upkeep;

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
    /// Where the user started the program, which can be below the workspace.
    pub(crate) start_folder: Option<PathBuf>,
    pub(crate) progress: Progress,
    pub(crate) notices: NoticeSink,
}

impl Options {
    /// Works in this folder, with the user's own home and cache.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        Self {
            workspace: workspace.into(),
            home: None,
            cache: None,
            start_folder: None,
            progress: Arc::new(|_| {}),
            notices: NoticeSink::default(),
        }
    }
}

/// Runs sandboxed tools in one workspace. It needs a Tokio runtime with time and I/O enabled.
pub struct Host {
    pub(crate) home: Home,
    pub(crate) config: Arc<Config>,
    pub(crate) project: Project,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) start_folder: Option<PathBuf>,
    pub(crate) secrets: Arc<KnownSecrets>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) outputs: Arc<Outputs>,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) notices: Arc<Notices>,
    store: Arc<LazyStore>,
    pub(crate) vault: Vault,
}

impl Host {
    /// Reads the config and finds the secrets to redact. It opens no store and loads no plugin yet.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::File`] when the workspace cannot be opened, [`ErrorKind::Config`] when a config
    /// cannot be used, and [`ErrorKind::Vault`] when the stored secrets cannot be read.
    pub fn open(options: Options) -> Result<Arc<Self>, Error> {
        let home = Home::locate(options.home, options.cache)?;
        let root = options.workspace.join(".").canonicalize();
        let root = root.map_err(system::file_error("open the workspace", &options.workspace))?;
        let project = Project::read(&home, &root)?;
        let config = Arc::new(Config::load(&home, &project)?);
        let own = vec![home.root.clone(), home.cache.clone()];
        let workspace = Workspace::new(root, own, credential_paths, &config.protect, &config.protect_write);
        let workspace = Arc::new(workspace.map_err(|cause| ConfigError::key("protect", cause))?);

        let vault = Vault::new(&home);
        let known = secrets::of_user(&config.redact.env, &vault)?;
        let redactor = Redactor::new(known, &config.redact.patterns);
        let redactor = redactor.map_err(|cause| ConfigError::key("redact.patterns", cause))?;
        let secrets = Arc::new(KnownSecrets::new(redactor.with_tag_key(vault.tag_key())));
        let notices = Arc::new(Notices::new(&home, options.notices));
        let commands =
            Commands::new(command_policy(&home, &config, &workspace), secrets.clone(), notices.clone());
        commands.learn_env_files()?;
        tracing::debug!(
            home = %secrets.redact(&home.root.to_string_lossy()),
            workspace = %secrets.redact(workspace.key()),
            trusted = project.trusted,
            "opened the host"
        );

        let store = Arc::new(LazyStore::new(home.clone()));
        let plugins = Arc::new(Plugins::new(
            home.clone(),
            config.clone(),
            workspace.clone(),
            &project,
            options.progress.clone(),
        ));
        let catalog = Arc::new(Catalog::new(plugins.clone(), home.clone(), config.clone()));
        let critical = Critical::new(&config.output.critical);
        let outputs = Arc::new(Outputs {
            notices: notices.clone(),
            upkeep: Upkeep {
                checked: Arc::default(),
                store: store.clone(),
                vault: vault.clone(),
                plugins: plugins.clone(),
                days: config.gc.days,
                cap_bytes: config.gc.max_mb.saturating_mul(1 << 20),
            },
            settings: config.output.clone(),
            critical: Arc::new(critical.map_err(|cause| ConfigError::key("output.critical", cause))?),
            secrets: secrets.clone(),
            plugins: plugins.clone(),
            store: store.clone(),
            workspace: workspace.clone(),
        });
        let dispatcher = Arc::new(Dispatcher {
            catalog: catalog.clone(),
            plugins: plugins.clone(),
            scheduler: Scheduler::new(config.parallel.into()),
            workspace_lock: WorkspaceLock::default(),
            backends: Arc::new(ImportBackends {
                config: config.clone(),
                workspace: workspace.clone(),
                store: store.clone(),
                vault: vault.clone(),
                secrets: secrets.clone(),
                progress: options.progress,
                commands: Arc::new(commands),
                is_watching_background: Default::default(),
            }),
            outputs: outputs.clone(),
        });
        Ok(Arc::new(Self {
            home,
            config,
            project,
            workspace,
            start_folder: options.start_folder,
            secrets,
            plugins,
            catalog,
            outputs,
            dispatcher,
            notices,
            store,
            vault,
        }))
    }

    pub(crate) fn store(&self) -> Result<&Arc<Store>, StoreError> {
        self.store.get()
    }

    /// The store, for a command that must not create one.
    pub(crate) fn existing_store(&self) -> Result<Option<&Arc<Store>>, StoreError> {
        self.store.existing()
    }

    pub(crate) fn change_history(&self) -> Result<ChangeHistory, StoreError> {
        self.dispatcher.backends.change_history()
    }

    pub(crate) fn commands(&self) -> &Commands {
        &self.dispatcher.backends.commands
    }

    /// Ends the commands' sandbox, with all that runs in it.
    pub(crate) fn end_commands(&self) {
        self.dispatcher.backends.end_commands();
    }

    /// Ends all commands and leaves the store whole in its one file, as dropping the host would.
    pub(crate) fn settle(&self) {
        self.end_commands();
        if let Some(store) = self.store.opened() {
            store.empty_log();
        }
    }

    pub(crate) fn mcp_client(&self) -> McpClient {
        McpClient {
            home: self.home.clone(),
            config: self.config.clone(),
            workspace: self.workspace.clone(),
            secrets: self.secrets.clone(),
            catalog: self.catalog.clone(),
            commands: self.dispatcher.backends.commands.clone(),
        }
    }

    /// A context for calls in this session, or in the workspace's main one.
    pub(crate) fn context(&self, session: Option<&Session>) -> Result<Context, StoreError> {
        let session = match session {
            Some(session) => session.clone(),
            None => self.store()?.main_session(self.workspace.key())?,
        };
        Ok(Context::new(Some(session)))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.end_commands();
    }
}

fn command_policy(home: &Home, config: &Config, workspace: &Arc<Workspace>) -> Policy {
    let denied = DeniedPaths::new(&config.approval.deny, "shell");
    let outside = denied
        .globs
        .iter()
        .filter(|glob| glob.starts_with('/'))
        .map(|glob| glob.trim_end_matches("/**").to_owned());
    let unreadable = config
        .commands
        .unreadable
        .iter()
        .cloned()
        .chain(outside)
        .map(|path| system::expand_home(&path))
        .collect();
    Policy {
        workspace: workspace.clone(),
        folder: home.root.join(command::HOME_FOLDER).join(&system::sha256(workspace.key().as_bytes())[..16]),
        writable: config.commands.writable.iter().map(|path| system::expand_home(path)).collect(),
        unreadable,
        denied,
        patterns: [config.protect.clone(), config.protect_write.clone()],
        env: config.commands.env.clone(),
        secret_env: config.redact.env.clone(),
        processes: config.commands.processes,
        tmp_mb: config.commands.tmp_mb,
    }
}
