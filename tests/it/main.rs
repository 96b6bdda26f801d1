//! Tests that drive the real binary, with real components, in temporary folders.
//! They are one program, because each test program links wasmtime anew.

mod chat;
mod closing;
mod foreign;
mod install;
mod jobs;
mod ledger;
mod mcp;
mod recall;
mod registry;
mod setup;
mod support;
mod transfer;
mod turns;
mod undo;
mod window;
