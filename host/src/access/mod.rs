//! What a call may touch: claims, grants, protected paths, conflicts and standing rules.
//!
//! Capability = the plugin's grant ∩ this call's claims − protected paths.

mod capability;
mod claim;
mod footprint;
mod grant;
mod net;
mod protect;
pub mod rules;
mod shell_line;

pub use capability::{Capability, Refusal, Use, expand_home, leaves_workspace};
pub use claim::{Claim, Command};
pub use footprint::Footprint;
pub use grant::{Grant, Grants};
pub use net::{Endpoint, HostPattern};
pub use protect::{HoldsOwnFiles, Workspace};
pub use rules::Rule;
pub use shell_line::ShellLine;
