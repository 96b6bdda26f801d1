//! Tests that drive the real binary, with real components, in temporary folders.
//! They are one program, because each test program links wasmtime anew.

mod api;
mod artifacts;
mod authoring;
mod bundled;
mod chat;
mod closing;
mod commands;
mod config;
mod containment;
mod crashes;
mod equivalence;
mod foreign;
mod install;
mod jobs;
mod layout;
mod ledger;
mod limits;
mod logging;
mod mcp;
mod network;
mod recall;
mod registry;
mod released;
mod scheduling;
mod secrets;
mod setup;
mod shaping;
mod support;
mod tools;
mod tour;
mod transfer;
mod turns;
mod undo;
mod user_files;
mod window;
