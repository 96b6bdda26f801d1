//! An LLM agent host whose tools, output transformers and memory distillers are WebAssembly
//! components that are not trusted.
//!
//! Call [`init`] first in `main`, open a [`Host`], and give it calls. `examples/embed.rs` is a
//! whole program.

#![warn(missing_docs)]

mod access;
mod agent;
mod amounts;
mod author;
mod child;
mod cli;
mod config;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod home;
mod ledger;
mod mcp;
mod memory;
mod model;
mod output;
mod plugin;
mod recall;
mod redact;
mod resolve;
mod sandbox;
mod schedule;
mod setup;
mod store;
mod tokens;
mod transcript;
mod vault;
mod web;

pub use agent::{CallResult, Host, Options, Tool};
#[doc(hidden)]
pub use cli::main;
pub use error::Error;

/// Call this first in `main`, before any thread starts.
///
/// The host runs the current program again to compile a stranger's component and to supervise a
/// command. In such a child this function does that job and exits; otherwise it returns at once.
pub fn init() {
    match child::job() {
        Some((job, args)) if job == "reap" => sandbox::command::reap(args),
        Some(_) => sandbox::compile_child(),
        None => {}
    }
}

/// Runs work that blocks on a thread meant for that.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
