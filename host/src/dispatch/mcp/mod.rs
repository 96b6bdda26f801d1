//! The MCP client: it starts or contacts the configured servers, and lists their tools in the catalogue.

mod connections;
mod launch;
mod link;
mod process;
mod remote;

use std::sync::Arc;

pub use connections::Connections;
use rmcp::model::Implementation;

use super::Catalog;
use crate::access::Workspace;
use crate::config::Config;
use crate::secrets::KnownSecrets;
use crate::system::Home;

/// What connecting to the servers needs.
pub struct McpClient {
    pub home: Home,
    pub config: Arc<Config>,
    pub workspace: Arc<Workspace>,
    /// Learns the secrets in the servers' entries.
    pub secrets: Arc<KnownSecrets>,
    pub catalog: Arc<Catalog>,
}

/// How cofferdam names itself to a server or a client.
pub fn identity() -> Implementation {
    Implementation::new("cofferdam", env!("CARGO_PKG_VERSION"))
}
