//! The error of the library's public functions.

use crate::config::ConfigError;
use crate::home::FileError;
use crate::model::ModelError;
use crate::plugin::PluginError;
use crate::sandbox::SandboxError;
use crate::store::StoreError;
use crate::vault::VaultError;

/// Why the host could not do something. A tool's own failure is not one of these, but a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `config.toml` or `cofferdam.toml` cannot be used.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// One of cofferdam's own files cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
    /// The store failed, or lacks what was asked for.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A secret cannot be read.
    #[error(transparent)]
    Vault(#[from] VaultError),
    /// A plugin is missing or unusable.
    #[error(transparent)]
    Plugin(#[from] PluginError),
    /// A guest failed outside a tool call.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    /// The model could not be reached, or refused.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// Tools would work in a folder that holds cofferdam's own files.
    #[error(
        "the workspace `{workspace}` contains `{own}`, which commands must not reach; work in a project's folder, or name one with -C"
    )]
    WorkspaceHoldsHome {
        /// The workspace.
        workspace: String,
        /// cofferdam's home or cache.
        own: String,
    },
}
