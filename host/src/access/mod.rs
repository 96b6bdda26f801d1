//! Decides what a tool call may touch, and which calls may run at the same time.
//!
//! - A *grant* is a lasting permission that the user gave a plugin, such as `read:src`.
//! - A *claim* is what one call declares, before it runs, that it will touch, such as `read(src/lib.rs)`.
//! - A *protected path*, such as `.env`, is closed to plugins whatever their grants.
//! - A *capability* is what one call may really touch: its claims, within the plugin's grants, minus the
//!   protected paths.
//! - A *footprint* is the part of a capability that the scheduler needs to find conflicts between calls.
//! - A *rule* in the config allows or denies calls without asking the user.

mod capability;
mod claim;
mod footprint;
mod grant;
mod hard_links;
mod net;
mod output_scope;
mod protect;
pub mod rules;
mod shell_line;

pub use capability::{Capability, Refusal, Use, expand_home, leaves_workspace};
pub use claim::{Claim, Command};
pub use footprint::Footprint;
pub use grant::{Grant, Grants, PluginKind};
pub use hard_links::HardLinked;
pub use net::{Endpoint, HostPattern};
pub use output_scope::{OutputScope, OutputSource};
pub use protect::{HoldsOwnFiles, Workspace};
pub use rules::Rule;
pub use shell_line::ShellLine;
