//! Decides what a tool call may touch, and which calls may run at the same time.
//!
//! - A *grant* is a lasting permission that the user gave a plugin, such as `read:src`.
//! - A *claim* is what one call declares, before it runs, that it will touch, such as `read(src/lib.rs)`.
//! - A *protected path*, such as `.env`, is closed to plugins whatever their grants.
//! - A *capability* is what one call may really touch: its claims, within the plugin's grants, minus the
//!   protected paths.
//! - A *footprint* is the part of a capability that the scheduler needs to find conflicts between calls.
//! - An *autorun* file, such as a git hook, is one that only a person may let a call change.
//! - A *rule* in the config allows or denies calls without asking the user.

mod autorun;
mod capability;
mod claim;
mod command_words;
mod footprint;
mod grant;
mod hard_links;
mod look_alike;
mod mode;
mod net;
mod output_scope;
mod protect;
pub mod rules;
mod shell_line;

pub use autorun::starts_autorun_name;
pub use capability::{Capability, Claimer, OwnFolder, Refusal, Use, leaves_workspace};
pub use claim::{Claim, Command};
pub use command_words::lasting_prefix;
pub use footprint::Footprint;
pub use grant::{Grant, Grants, PluginKind};
pub use hard_links::HardLinked;
pub use mode::Mode;
pub use net::{Endpoint, HostPattern, LOCALHOST};
pub use output_scope::{OutputScope, OutputSource};
pub use protect::{HoldsOwnFiles, Protection, Workspace, has_env_file_name};
pub use rules::Rule;
pub use shell_line::ShellLine;

/// The bundled plugin that reaches the same hosts as commands do. No other plugin can take its name.
pub const FETCH: &str = "fetch";
