//! The Model Context Protocol in both directions: cofferdam's tools for another agent, and other
//! servers' tools for cofferdam.

mod arrival;
mod catalog;
mod configured;
mod connections;
mod launch;
mod link;
mod pasted;
mod process;
mod remote;
mod server;

use std::path::PathBuf;

pub use configured::{add, remove};
pub use connections::{Connections, connect};
pub use pasted::MAX_BYTES as MAX_PASTED_BYTES;
use rmcp::model::Implementation;
pub use server::serve;

use crate::home::FileError;

/// Why serving, or a change to the configured servers, failed.
#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error(transparent)]
    Host(#[from] crate::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("there is no tool `{0}`: `cofferdam tools` lists them")]
    UnknownTool(String),
    #[error("the client did not open an MCP session: {0}")]
    Handshake(String),
    #[error("cannot read the `mcpServers` block: {0}")]
    Block(String),
    #[error("MCP server `{name}`: {cause}")]
    Server { name: String, cause: String },
    #[error("cannot change `{}`: {cause}", path.display())]
    Config { path: PathBuf, cause: String },
}

impl McpError {
    fn server(name: &str, cause: impl Into<String>) -> Self {
        Self::Server { name: name.into(), cause: cause.into() }
    }
}

fn identity() -> Implementation {
    Implementation::new("cofferdam", env!("CARGO_PKG_VERSION"))
}
