//! Tests that drive the real binary, with real components, in temporary folders.
//! They are one program, because each test program links wasmtime anew.

mod artifacts;
mod authoring;
mod bundled;
mod chat;
mod closing;
mod config;
mod foreign;
mod install;
mod jobs;
mod ledger;
mod mcp;
mod recall;
mod registry;
mod scheduling;
mod secrets;
mod setup;
mod shaping;
mod support;
mod tools;
mod transfer;
mod turns;
mod undo;
mod window;
