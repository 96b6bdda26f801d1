//! What a guest can import, one file for each interface.

mod filesystem;
mod http;
mod media;
mod memory;
mod model;
pub mod preview1;
mod process;
mod settings;
mod state;
mod stdio;
mod streams;
mod types;
mod workspace;

pub use http::Http;
pub use media::{Attachment, AttachmentKind};
pub use stdio::Wasi;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

use super::State;

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package cofferdam:embedding;
            world every-kind {
                include cofferdam:plugin/tool-plugin@0.1.3;
                export cofferdam:plugin/transformer@0.1.3;
                export cofferdam:plugin/distiller@0.1.3;
            }
        ",
        world: "cofferdam:embedding/every-kind",
        imports: {
            "cofferdam:plugin/http.send": async | trappable,
            "cofferdam:plugin/process.run": async | trappable,
            "cofferdam:plugin/process.start": async | trappable,
            "cofferdam:plugin/process.check": async | trappable,
            "cofferdam:plugin/model.complete": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "cofferdam:plugin/types.spool": super::types::Spool,
            "cofferdam:plugin/types.origin": crate::sandbox::Subject,
            "cofferdam:plugin/types.chat": crate::sandbox::Chat,
            "cofferdam:plugin/workspace.walk": crate::sandbox::files::Walk,
        },
    });
}

pub fn linker(engine: &Engine, wasi: bool) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    bindings::EveryKind::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    if wasi {
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        settings::link_wasi_config(&mut linker)?;
        // wasmtime's file system grants whole folders, so ours takes its place.
        linker.allow_shadowing(true);
        filesystem::link(&mut linker)?;
    }
    Ok(linker)
}
