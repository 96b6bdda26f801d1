//! An LLM agent host whose tools, output transformers and memory distillers are WebAssembly
//! components that are not trusted.
//!
//! Call [`init`] first in `main`, open a [`Host`], and give it calls:
//!
//! ```no_run
//! use cofferdam::{Host, Options};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     cofferdam::init();
//!     let runtime = tokio::runtime::Runtime::new()?;
//!     let host = Host::open(Options::new("."))?;
//!     let calls = [("read", serde_json::json!({"path": "README.md"}))];
//!     for result in runtime.block_on(host.batch(calls))? {
//!         println!("{}", result.text);
//!     }
//!     Ok(())
//! }
//! ```
//!
//! The host logs through the `tracing` crate, at the level `DEBUG`, and only redacted text.

#![warn(missing_docs)]

// `docs/architecture.md` lists these in order. Each uses only those before it there.
mod access;
mod author;
mod command;
mod config;
mod conversation;
mod critical;
mod dispatch;
mod frontend;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod git;
mod host;
mod ledger;
mod memory;
mod model;
mod output;
mod plugin;
mod sandbox;
mod schedule;
mod secrets;
mod spool;
mod store;
mod system;
mod transcript;
mod undo;
mod upkeep;
mod window;

pub use dispatch::Tool;
#[doc(hidden)]
pub use frontend::main;
pub use host::{CallResult, Error, ErrorKind, Host, Options};

/// Call this first in `main`, before any thread starts.
///
/// The host runs the current program again to compile a third party's component and to supervise
/// commands. In such a child this function does that job and exits; otherwise it returns at once.
pub fn init() {
    match system::child::job() {
        Some(job) if job == command::KEEPER_JOB => command::keep(),
        Some(_) => sandbox::compile_child(),
        None => {}
    }
}
