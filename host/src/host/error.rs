//! The error of the library's public functions.

use crate::access::HoldsOwnFiles;
use crate::config::ConfigError;
use crate::plugin::PluginError;
use crate::secrets::VaultError;
use crate::store::StoreError;
use crate::system::FileError;

/// Why the host could not do something. A tool's own failure is not an error, but a result.
///
/// Its message names the cause and the next step. To act on it, match on [`Error::kind`].
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

/// What an [`Error`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// `config.toml` or `cofferdam.toml` cannot be used.
    Config,
    /// A file or a folder cannot be read or written.
    File,
    /// The store failed, or was written by a newer version.
    Store,
    /// The stored secrets cannot be read.
    Vault,
    /// A plugin, or the list of installed plugins, is missing or unusable.
    Plugin,
    /// The workspace holds cofferdam's home or cache, which tools must not reach.
    WorkspaceHoldsHome,
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

macro_rules! causes {
    ($($cause:ty => $kind:ident,)*) => {$(
        #[doc(hidden)]
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self { kind: ErrorKind::$kind, cause: Box::new(cause) }
            }
        }
    )*};
}

causes! {
    ConfigError => Config,
    FileError => File,
    StoreError => Store,
    VaultError => Vault,
    PluginError => Plugin,
    HoldsOwnFiles => WorkspaceHoldsHome,
}
