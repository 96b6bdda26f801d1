//! Distillers: turn a closing chat into a digest.

use crate::{Message, Result};

wit_bindgen::generate!({
    inline: "package sdk:distiller; world sdk-distiller { export cofferdam:plugin/distiller@0.1.3; }",
    path: "wit",
    world: "sdk:distiller/sdk-distiller",
    pub_export_macro: true,
    export_macro_name: "export_distiller",
    with: { "cofferdam:plugin/types@0.1.3": crate::bindings::cofferdam::plugin::types },
});

pub use crate::bindings::cofferdam::plugin::types::Chat as HostChat;
pub use exports::cofferdam::plugin::distiller::{Draft, Guest};

/// Writes the digest of a chat. The host names, checks and stores the file.
pub trait Distiller {
    /// Returns a summary, a title and a Markdown body.
    fn distill(chat: &Chat) -> Result<Draft>;
}

/// A chat that is being closed.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Chat {
    /// The chat's title.
    pub name: String,
    /// What the user and the assistant said, oldest first, without tool calls.
    pub transcript: Vec<Message>,
    /// Why it closes: `user`, `idle` or `agent`.
    pub reason: String,
    /// Whether a digest will be kept. When false, only the summary is used.
    pub remember: bool,
}

impl From<&HostChat> for Chat {
    fn from(chat: &HostChat) -> Self {
        crate::report_panics();
        Self {
            name: chat.name(),
            transcript: chat.transcript(),
            reason: chat.reason(),
            remember: chat.remember(),
        }
    }
}

/// Exports a [`Distiller`].
#[macro_export]
macro_rules! distiller {
    ($distiller:ty) => {
        struct CofferdamDistiller;

        impl $crate::distiller::Guest for CofferdamDistiller {
            fn distill(chat: &$crate::distiller::HostChat) -> ::std::result::Result<$crate::Draft, String> {
                <$distiller as $crate::Distiller>::distill(&chat.into()).map_err(|error| error.0)
            }
        }

        // Unit tests build for the host, where nothing is exported and all would count as dead.
        const _: () = {
            let _ = <CofferdamDistiller as $crate::distiller::Guest>::distill;
        };

        #[cfg(target_family = "wasm")]
        $crate::distiller::export_distiller!(CofferdamDistiller with_types_in $crate::distiller);
    };
}
