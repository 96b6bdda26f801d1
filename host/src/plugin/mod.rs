//! Inspects, installs and loads plugins, which are WebAssembly components. It also records each plugin's
//! *grants*, the permissions that the user gave it.

mod bundled;
mod contract;
mod examine;
mod faults;
pub mod install;
mod kept;
mod load;
pub mod lockfile;
mod manifest;
mod outline;
pub mod program;
mod section;
mod set;
mod settings;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use faults::{grant_command, missing_scope};
pub use manifest::{BuildCommand, MANIFEST_SECTION, Manifest, check_name};
pub use outline::outline;
pub use section::with_section;
use serde::{Deserialize, Serialize};
pub use set::Stamp;

use crate::access::{Grant, Grants, PluginKind, Workspace};
use crate::config::{Config, Project};
use crate::sandbox::{Guest, Sandbox, SandboxError, ToolSpec};
use crate::system::{FileError, Home};

/// The custom section that holds [`Contents::data`], so that a plugin's digest covers its data too.
const DATA_SECTION: &str = "cofferdam:data";

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("there is no plugin `{0}`; `cofferdam plugin list` shows them")]
    NotFound(String),
    #[error("plugin `{0}` is switched off; `cofferdam plugin enable {0}` switches it on")]
    Disabled(String),
    #[error("the {} of plugin `{name}` came with an update and is not approved yet; `cofferdam plugin enable {name}` approves it", kind.name())]
    Unapproved { name: String, kind: PluginKind },
    #[error("plugin `{name}` is not a {}; `cofferdam plugin list` shows what each plugin is", kind.name())]
    WrongKind { name: String, kind: PluginKind },
    #[error("the plugin's manifest cannot be read: {}", .0.trim_end())]
    Manifest(String),
    #[error("`{0}` cannot name a plugin: use up to 40 lower-case letters, digits, `-` and `_`")]
    Name(String),
    #[error("`{what}` cannot be used as a plugin: {cause}")]
    Unusable { what: String, cause: String },
    #[error(
        "the stored copy of plugin `{name}` has changed: it was {pinned} and is {found}; install it again, or run `cofferdam plugin sync`"
    )]
    Changed { name: String, pinned: String, found: String },
    #[error("plugin `{name}` lacks {advice}")]
    MissingSetting { name: String, advice: String },
    #[error("{0}")]
    Other(String),
}

/// What a component holds, found once at install, so that listing loads nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    pub manifest: Option<Manifest>,
    pub tool: bool,
    pub transformer: bool,
    pub distiller: bool,
    /// Made for another host: its tools are its plain exported functions.
    pub foreign: bool,
    /// A plain WASI program, of the kind that its manifest names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub program: bool,
    /// The hash of the data files of its package, which are stored beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
    pub imports: Vec<String>,
    pub tools: Vec<ToolSpec>,
    pub notes: Vec<String>,
}

impl Contents {
    pub fn has(&self, kind: PluginKind) -> bool {
        match kind {
            PluginKind::Tool => self.tool || self.foreign,
            PluginKind::Transformer => self.transformer,
            PluginKind::Distiller => self.distiller,
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = PluginKind> {
        [PluginKind::Tool, PluginKind::Transformer, PluginKind::Distiller]
            .into_iter()
            .filter(|kind| self.has(*kind))
    }

    /// What the manifest asks for. A program without one can use only the paths that each call names.
    pub fn asked_grants(&self) -> Vec<Grant> {
        match &self.manifest {
            Some(manifest) => manifest.grants.clone(),
            None if self.program => vec![Grant::Write(".".into())],
            None => Vec::new(),
        }
    }

    pub fn imports_any(&self, prefixes: &[&str]) -> bool {
        self.imports.iter().any(|import| prefixes.iter().any(|prefix| import.starts_with(prefix)))
    }
}

/// Who put a plugin in the set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Bundled,
    #[default]
    User,
    /// The workspace's trusted lockfile.
    Project,
}

/// An installed plugin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plugin {
    pub name: String,
    /// `sha256:` and the hash of the component.
    pub digest: String,
    pub source: String,
    pub signer: Option<String>,
    pub grants: Grants,
    pub contents: Contents,
    /// What the last update replaced.
    pub previous: Option<Box<Plugin>>,
    #[serde(skip)]
    pub scope: Scope,
    /// The user switched it off.
    #[serde(skip)]
    pub disabled: bool,
}

impl Plugin {
    /// A plugin with no signer and no earlier version.
    pub fn new(
        name: String,
        digest: String,
        source: String,
        grants: Grants,
        contents: Contents,
        scope: Scope,
    ) -> Self {
        Self { name, digest, source, signer: None, grants, contents, previous: None, scope, disabled: false }
    }

    /// Whether it is of this kind, approved as such and switched on.
    pub fn runs_as(&self, kind: PluginKind) -> bool {
        self.contents.has(kind) && !self.disabled && !self.grants.unapproved.contains(&kind)
    }

    /// Says why it does not [run as](Self::runs_as) this kind.
    pub fn check_runs_as(&self, kind: PluginKind) -> Result<(), PluginError> {
        let name = self.name.clone();
        if self.runs_as(kind) {
            Ok(())
        } else if !self.contents.has(kind) {
            Err(PluginError::WrongKind { name, kind })
        } else if self.disabled {
            Err(PluginError::Disabled(name))
        } else {
            Err(PluginError::Unapproved { name, kind })
        }
    }
}

/// Receives a line for the user about slow work.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

type Loaded = Arc<tokio::sync::OnceCell<Arc<Guest>>>;

/// The plugins of one home and workspace.
pub struct Plugins {
    home: Home,
    config: Arc<Config>,
    workspace: Arc<Workspace>,
    /// The lockfile's text, if it is trusted.
    lock: Option<String>,
    progress: Progress,
    bundled: set::Cached,
    all: set::Cached,
    sandbox: Mutex<Option<Arc<Sandbox>>>,
    /// By name and digest.
    loaded: Mutex<HashMap<(String, String), Loaded>>,
}

impl Plugins {
    pub fn new(
        home: Home,
        config: Arc<Config>,
        workspace: Arc<Workspace>,
        project: &Project,
        progress: Progress,
    ) -> Self {
        let lock = project.lock.clone().filter(|_| project.trusted);
        Self {
            home,
            config,
            workspace,
            lock,
            progress,
            bundled: set::Cached::default(),
            all: set::Cached::default(),
            sandbox: Mutex::default(),
            loaded: Mutex::default(),
        }
    }
}
