//! What can go wrong while creating or building a plugin project.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::plugin::PluginError;
use crate::system::FileError;

/// Why a project could not be created or built.
#[derive(Debug, thiserror::Error)]
pub enum AuthorError {
    /// A file or a program could not be used.
    #[error(transparent)]
    File(#[from] FileError),
    /// Creating the project would replace a file.
    #[error("`{}` already exists; choose another name or an empty folder", .0.display())]
    Exists(PathBuf),
    /// The folder lacks a file that every project has, or a file lacks what the build needs.
    #[error("cannot build `{}`: {problem}", folder.display())]
    Project { folder: PathBuf, problem: String },
    /// The name or `plugin.toml` is not valid.
    #[error(transparent)]
    Plugin(#[from] PluginError),
    /// A compiler, or its WebAssembly target, is not installed.
    #[error("{what} is not installed; install it with: {install}")]
    MissingToolchain { what: &'static str, install: &'static str },
    /// The toolchain ran and failed.
    #[error("`{program}` failed ({status}); its messages are above")]
    Toolchain { program: String, status: ExitStatus },
    /// The toolchain's output does not fit the contract.
    #[error("the build did not give a valid plugin: {0}")]
    Component(String),
}

impl AuthorError {
    pub(super) fn project(folder: &Path, problem: impl Into<String>) -> Self {
        Self::Project { folder: folder.to_owned(), problem: problem.into() }
    }
}
