//! The ways into the host: the command line and the chat, the MCP server, scheduled jobs, and the
//! set-up of other agents. What two of them need belongs in an earlier module.

mod cli;
mod jobs;
mod logging;
mod mcp;
mod setup;
mod terminal;

pub use cli::main;
