//! The MCP client: it starts or contacts the configured servers, and lists their tools in the catalogue.

mod connections;
mod http;
mod launch;
mod link;
mod messages;
mod process;
mod remote;
mod runner;
mod server;

use std::sync::Arc;

pub use connections::Connections;
pub use messages::mending_lines;
use rmcp::model::Implementation;
pub use runner::{forget_download, remove_server_files};

use super::Catalog;
use crate::access::Workspace;
use crate::command::Commands;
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
    /// Confines the servers that have grants.
    pub commands: Arc<Commands>,
}

/// How cofferdam names itself to a server or a client.
pub fn identity() -> Implementation {
    Implementation::new("cofferdam", env!("CARGO_PKG_VERSION"))
}
