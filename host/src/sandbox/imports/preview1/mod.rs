//! WASI preview 1, for programs that are core modules. Their files go through the same checks as a
//! component's. Arguments, variables, clocks and random numbers are wasmtime's own.
//!
//! A program is not adapted into a component, because the adapter takes pages from the program's memory, and
//! the allocators of Go and AssemblyScript assume that all of it is theirs.

mod calls;
mod table;
mod transfer;

use table::{Open, Slot, Table};
use wasmtime::{Engine, Linker};
use wasmtime_wasi::p1::{WasiP1Ctx, wasi_snapshot_preview1};

use crate::sandbox::State;
use crate::sandbox::files::Descriptor;

/// The module that such a program imports from.
pub const PREVIEW1: &str = "wasi_snapshot_preview1";

pub struct Preview1 {
    /// wasmtime's own implementation, for the calls that touch no file.
    builtin: WasiP1Ctx,
    table: Table,
    /// How much of the standard input was read.
    input_position: usize,
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasi_snapshot_preview1::add_to_linker(&mut linker, |state| state)?;
    Ok(linker)
}

impl State {
    fn preview1(&mut self) -> &mut Preview1 {
        let state = self.preview1.take().unwrap_or_else(|| {
            let mut table = Table::default();
            for number in 0..3 {
                table.push(Slot::Standard(number));
            }
            for (real, name) in self.preopened().unwrap_or_default() {
                table.push(Slot::Open(Open {
                    preopened_as: Some(name),
                    ..Open::new(Descriptor::Folder(real))
                }));
            }
            Box::new(Preview1 { builtin: self.wasi_builder().build_p1(), table, input_position: 0 })
        });
        self.preview1.insert(state)
    }

    fn descriptors(&mut self) -> &mut Table {
        &mut self.preview1().table
    }
}
