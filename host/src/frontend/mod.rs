//! The entry points: the command line and the chat, the MCP server, scheduled jobs, the proxy, and the setup of other
//! agents. Logic that two of them share belongs in a lower layer, outside `frontend`.

mod cli;
mod jobs;
mod logging;
mod mcp;
mod proposed;
mod proxy;
mod setup;
mod terminal;

pub use cli::main;
