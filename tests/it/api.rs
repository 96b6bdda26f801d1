//! The library, as a program that embeds it sees it.

use std::path::Path;
use std::sync::Arc;

use cofferdam::{Error, ErrorKind, Host, Options};
use serde_json::json;

use crate::support::*;

fn open(world: &World, workspace: &Path) -> Result<Arc<Host>, Error> {
    let mut options = Options::new(workspace);
    options.home = Some(world.home.clone());
    options.cache = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    Host::open(options)
}

#[tokio::test]
async fn a_batch_gives_each_result_in_order_and_a_refusal_is_a_result() {
    let world = World::new();
    world.write(".env", "DB_PASSWORD=swordfish\n");
    let host = open(&world, &world.workspace).unwrap();
    let read = host.tools().unwrap().into_iter().find(|tool| tool.name == "read").unwrap();
    assert!(read.read_only && read.bundled && read.schema["properties"]["path"].is_object());

    let calls = [
        ("write", json!({"path": "a.txt", "content": "it is swordfish\n"})),
        ("read", json!({"path": "a.txt"})),
        ("read", json!({"path": "../outside"})),
    ];
    // Spawned, so that the future must be `Send`.
    let results = tokio::spawn(async move { host.batch(calls).await }).await.unwrap().unwrap();
    assert_eq!(results.iter().map(|result| result.ok).collect::<Vec<_>>(), [true, true, false]);
    assert!(results[1].text.contains("it is [REDACTED:secret#"), "{results:?}");
    assert_eq!(world.read("a.txt"), "it is swordfish\n");
}

#[tokio::test]
async fn what_compress_cuts_is_read_back_by_its_handle() {
    let world = World::new();
    let host = open(&world, &world.workspace).unwrap();
    let log = "12:00:01 INFO polled\n".repeat(2000) + "12:00:02 ERROR disk full\n";
    let shaped = host.compress(log.clone().into_bytes(), Some("./worker"), Some(1)).await.unwrap();
    assert!(!shaped.ok && shaped.text.contains("ERROR disk full") && shaped.text.len() < 1000, "{shaped:?}");
    let calls = [("retrieve", json!({"handle": shaped.handle, "lines": "2001-2001"}))];
    assert!(host.batch(calls).await.unwrap()[0].text.contains("ERROR disk full"));
}

#[tokio::test]
async fn each_error_has_a_kind_and_names_its_cause() {
    let check = |error: Option<Error>, kind, saying: &str| {
        let error = error.expect("an error");
        assert_eq!(error.kind(), kind);
        let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
        assert!(boxed.to_string().contains(saying), "{boxed}");
    };
    let world = World::new();
    let break_file = |name: &str| {
        std::fs::create_dir_all(world.home.join(name).parent().unwrap()).unwrap();
        std::fs::write(world.home.join(name), "not what belongs here").unwrap();
    };
    check(open(&world, &world.workspace.join("gone")).err(), ErrorKind::File, "gone");
    let around_home = open(&world, world.home.parent().unwrap()).unwrap();
    check(around_home.batch([]).await.err(), ErrorKind::WorkspaceHoldsHome, "must not reach");

    let host = open(&world, &world.workspace).unwrap();
    break_file("plugins/installed.json");
    check(host.tools().err(), ErrorKind::Plugin, "installed.json");
    break_file("store.db");
    check(host.batch([]).await.err(), ErrorKind::Store, "store.db");
    break_file("vault/secrets.json");
    check(open(&world, &world.workspace).err(), ErrorKind::Vault, "secrets.json");
    break_file("config.toml");
    check(open(&world, &world.workspace).err(), ErrorKind::Config, "config.toml");
}

#[tokio::test]
async fn a_command_says_that_the_program_has_not_called_init() {
    let world = World::new();
    let host = open(&world, &world.workspace).unwrap();
    let results = host.batch([("shell", json!({"command": "true"}))]).await.unwrap();
    assert!(!results[0].ok && results[0].text.contains("cofferdam::init()"), "{results:?}");
}
