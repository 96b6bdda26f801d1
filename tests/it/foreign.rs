//! Components that real toolchains built from ordinary WIT, with no cofferdam code.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// Runs a toolchain on a copy of the fixtures, and installs the `ordinary.wasm` that it writes.
fn build_and_install(world: &World, program: &str, args: &str) {
    let folder: PathBuf = world.outside.join("build");
    std::fs::create_dir(&folder).unwrap();
    for name in ["world.wit", "app.py", "app.js"] {
        std::fs::copy(repository().join("tests/fixtures/foreign").join(name), folder.join(name)).unwrap();
    }
    let built = Command::new(program).args(args.split(' ')).current_dir(&folder).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    world.run(["plugin", "install", folder.join("ordinary.wasm").to_str().unwrap()]).ok();
}

fn tools(world: &World) -> Value {
    world.run(["plugin", "inspect", "ordinary", "--json"]).ok().json()["tools"].clone()
}

fn check_basics(world: &World) {
    assert_eq!(world.run_tool("basics_greet", json!({ "name": "é" })).ok().stdout.trim(), "Hello, é!");
    assert_eq!(
        world.run_tool("basics_greet", json!({ "name": "b", "opening-word": "Hi" })).ok().stdout.trim(),
        "Hi, b!"
    );
    world.run_tool("basics_greet", json!({})).fails(1, "name");
    assert_eq!(
        world.run_tool("basics_divide", json!({ "dividend": 1, "divisor": 4 })).ok().stdout.trim(),
        "0.25"
    );
    world.run_tool("basics_divide", json!({ "dividend": 1, "divisor": 0 })).fails(1, "division by zero");
    let rectangle =
        |width: u32, height: u32| json!({ "tag": "rectangle", "val": { "width": width, "height": height } });
    assert_eq!(
        world.run_tool("basics_turn", json!({ "figure": rectangle(2, 3) })).ok().json(),
        rectangle(3, 2)
    );
    assert_eq!(
        world.run_tool("basics_turn", json!({ "figure": { "tag": "dot" } })).ok().json(),
        json!({ "tag": "dot" })
    );
}

#[test]
fn python_component_runs_and_reads_only_its_granted_folder() {
    if !available("componentize-py") {
        return;
    }
    let world = World::new();
    build_and_install(
        &world,
        "componentize-py",
        "-d world.wit -w with-files componentize app -o ordinary.wasm",
    );
    assert_eq!(tools(&world).as_array().unwrap().len(), 4, "{}", tools(&world));
    check_basics(&world);

    let (granted, other) = (world.outside.join("granted"), world.outside.join("other.txt"));
    std::fs::create_dir(&granted).unwrap();
    std::fs::write(granted.join("a.txt"), "inside").unwrap();
    std::fs::write(&other, "beside").unwrap();
    world
        .run_tool("disk_load", json!({ "path": granted.join("a.txt") }))
        .fails(1, "cofferdam plugin grant ordinary read:");
    world.run(["plugin", "grant", "ordinary", &format!("read:{}", granted.display())]).ok();
    assert_eq!(
        world.run_tool("disk_load", json!({ "path": granted.join("a.txt") })).ok().stdout.trim(),
        "inside"
    );
    world.run_tool("disk_load", json!({ "path": other })).fails(1, "cannot load");
}

#[test]
fn javascript_component_runs() {
    if !available("jco") {
        return;
    }
    let world = World::new();
    build_and_install(
        &world,
        "jco",
        "componentize app.js --wit world.wit --world-name plain --out ordinary.wasm",
    );
    assert_eq!(tools(&world).as_array().unwrap().len(), 3, "{}", tools(&world));
    check_basics(&world);
}
