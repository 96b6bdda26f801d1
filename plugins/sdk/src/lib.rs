//! Write cofferdam plugins in Rust.
//!
//! Implement [`Tool`], [`Transformer`] or [`Distiller`], and export it with [`tools!`],
//! [`transformer!`] or [`distiller!`]. The modules are the host's interfaces, documented in `wit/`.

#[doc(hidden)]
pub mod distiller;
mod error;
pub mod http;
#[doc(hidden)]
pub mod tool;
#[doc(hidden)]
pub mod transformer;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({ world: "host", path: "wit", additional_derives: [PartialEq], additional_derives_ignore: ["finished", "update"] });
}

pub use bindings::cofferdam::plugin::types::{Claim, Command, LineRange, Message, Role, Spool};
pub use bindings::cofferdam::plugin::{log, media, memory, model, process, settings, state, workspace};
pub use distiller::{Chat, Distiller, Draft};
pub use error::{Error, Result};
pub use tool::{Body, Continuation, Output, Tool};
pub use transformer::{Origin, Piece, Plan, Transformer};

/// The standard allocator in a newer version, which uses the heap that the linker left before it
/// grows the memory.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// Sends a panic's message to the host: this target has no standard error.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| log::write(&panic.to_string())));
}
