//! The lockfile, and trust in a workspace's own files.

use serde_json::json;

use super::sample::{answer, installed, put, run_with, sample, version};
use crate::support::*;

/// Pins a file of the workspace.
fn pin(world: &World, bytes: &[u8]) {
    world.write("tools/a.wasm", bytes);
    world
        .run([
            "plugin",
            "install",
            world.workspace.join("tools/a.wasm").to_str().unwrap(),
            "--project",
            "--yes",
        ])
        .ok();
}

fn is_trusted(world: &World) -> bool {
    world.run(["trust", "--show", "--json"]).ok().json()["trusted"] == true
}

#[test]
fn cloned_lockfile_counts_only_while_its_exact_content_is_trusted() {
    let (author, clone) = (World::new(), World::new());
    let bytes = sample(1, &["read:src"], "A tool.");
    pin(&author, &bytes);
    clone.write("tools/a.wasm", &bytes);
    clone.write("cofferdam.lock", author.read("cofferdam.lock"));
    clone.run(["plugin", "sync"]).fails(1, "cofferdam trust");
    clone.run(["trust", "--expect", "0123"]).fails(1, "nothing was trusted");
    assert!(!is_trusted(&clone));

    assert!(clone.run(["trust"]).ok().stdout.contains("read:src: read files"));
    clone.run(["doctor"]).fails(1, "plugin `sample` has no stored copy; run `cofferdam plugin sync`");
    clone.run(["plugin", "sync", "--locked"]).ok();
    assert_eq!((answer(&clone), installed(&clone)["grants"].clone()), ("1".into(), json!(["read:src"])));

    clone.write("cofferdam.lock", author.read("cofferdam.lock").replace("read:src", "write:src"));
    clone.run(["call", "answer"]).fails(1, "answer");
}

#[test]
fn installing_into_a_project_keeps_trust_and_never_creates_it() {
    let (own, cloned) = (World::new(), World::new());
    pin(&own, &version(1));
    own.run(["plugin", "grant", "sample", "read:docs"]).ok();
    assert!(is_trusted(&own) && own.read("cofferdam.lock").contains("read:docs"));

    cloned.write("cofferdam.toml", "protect = ['!.env']");
    pin(&cloned, &version(1));
    assert!(!is_trusted(&cloned));
}

#[test]
fn pin_wins_over_the_users_own_plugin_until_it_is_removed() {
    let world = World::new();
    world.run(["plugin", "install", &put(&world, "a.wasm", version(1))]).ok();
    pin(&world, &version(2));
    assert_eq!(answer(&world), "2");
    world.run(["plugin", "remove", "sample"]).ok();
    assert_eq!(answer(&world), "1");
}

#[test]
fn changed_copy_is_refused_at_load_and_sync_repairs_it() {
    let world = World::new();
    let bytes = version(1);
    pin(&world, &bytes);
    let files = ignore::WalkBuilder::new(&world.home).standard_filters(false).build();
    let copy =
        files.flatten().find(|entry| std::fs::read(entry.path()).is_ok_and(|found| found == bytes)).unwrap();
    std::fs::write(copy.path(), version(2)).unwrap();
    // With an empty cache, the copy itself must be compiled.
    let call = || run_with(&world, "COFFERDAM_CACHE", &world.outside.join("cache"), &["call", "answer"]);
    call().fails(1, "sample");
    world.run(["plugin", "sync", "--offline"]).ok();
    assert_eq!(call().ok().stdout.trim(), "1");
}
