//! Says why a guest crashed, and where.

use wasmtime::{FrameInfo, WasmBacktrace};

use super::{Audit, engine};
use crate::system::Size;

const MAX_FRAMES: usize = 12;
const MAX_FRAME_BYTES: usize = 200;

/// The cause of a trap, what the guest last printed, and the top of its stack.
pub fn report(error: &wasmtime::Error, audit: &Audit) -> String {
    let exit = error.downcast_ref::<wasmtime_wasi::I32Exit>();
    let mut report =
        if exit.is_some() { "it exited without an answer".into() } else { error.root_cause().to_string() };
    if let Some(limit) = engine::tight_address_space().filter(|_| report.contains("Cannot allocate memory")) {
        report += &format!("; this process may map only {} (raise `ulimit -v`)", Size(limit));
    }
    let printed = audit.printed();
    if !printed.trim().is_empty() {
        report += &format!("\nIt printed:\n{}", printed.trim_end());
    }
    // A runtime that exits by itself has printed a better trace.
    let frames = error
        .downcast_ref::<WasmBacktrace>()
        .filter(|_| exit.is_none())
        .map_or(&[][..], WasmBacktrace::frames);
    for place in frames.iter().flat_map(places).take(MAX_FRAMES) {
        report += &format!("\n  at {}", &place[..place.floor_char_boundary(MAX_FRAME_BYTES)]);
    }
    report
}

/// A frame's function. With debug information, also its line, and each function that was inlined there.
fn places(frame: &FrameInfo) -> Vec<String> {
    let located = frame.symbols().iter().filter_map(|symbol| {
        let file = symbol.file()?.rsplit('/').next()?;
        let name = symbol.name().filter(|name| !name.starts_with("_Z") && !name.starts_with("_R"));
        Some(format!("{file}:{} in {}", symbol.line()?, name.or(frame.func_name()).unwrap_or("a function")))
    });
    let located: Vec<_> = located.collect();
    if located.is_empty() { frame.func_name().into_iter().map(str::to_owned).collect() } else { located }
}
