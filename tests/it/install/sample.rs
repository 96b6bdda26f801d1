//! A tiny plugin whose one tool, `answer`, says which version is running.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::support::*;

/// The plugin `sample`. It imports files and the network, and its manifest asks for `grants`.
pub fn sample(answer: u32, grants: &[&str], description: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
        (import "wasi:filesystem/preopens@0.2.0" (instance))
        (import "wasi:http/outgoing-handler@0.2.0" (instance))
        (core module $m (func (export "answer") (result i32) (i32.const {answer})))
        (core instance $i (instantiate $m))
        (func (export "answer") (result u32) (canon lift (core func $i "answer"))))"#
    );
    let mut bytes = wat::parse_str(text).unwrap();
    let manifest =
        format!("name = 'sample'\nversion = '{answer}.0.0'\ndescription = 'A sample'\ngrants = {grants:?}\n");
    let docs = format!(
        "\u{1}{}",
        json!({ "worlds": { "sample": { "funcs": { "answer": { "docs": description } } } } })
    );
    for (name, data) in [("cofferdam:manifest", manifest), ("package-docs", docs)] {
        CustomSection { name: name.into(), data: data.into_bytes().into() }.append_to_component(&mut bytes);
    }
    bytes
}

pub fn version(answer: u32) -> Vec<u8> {
    sample(answer, &[], "Gives a number.")
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Writes a file outside the workspace, and gives its path.
pub fn put(world: &World, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = world.outside.join(name);
    std::fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

pub fn answer(world: &World) -> String {
    world.run(["call", "answer"]).ok().stdout.trim().into()
}

pub fn installed(world: &World) -> Value {
    world.run(["plugin", "inspect", "sample", "--json"]).ok().json()
}

/// Runs cofferdam with one more variable.
pub fn run_with(world: &World, variable: &str, value: &Path, args: &[&str]) -> Ran {
    ran(world.command(args).env(variable, value))
}

pub fn ran(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}
