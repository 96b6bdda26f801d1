//! Installing from a file: consent, grants, updates and removal.

mod downloads;
mod kills;
mod names;
mod packages;
pub mod sample;
mod signatures;
mod trust;

use serde_json::json;

use self::sample::{answer, digest, installed, put, sample, version};
use crate::support::pty::Pty;
use crate::support::*;

fn probe(world: &World, claim: &str, step: &[&str]) -> Ran {
    world.run(["call", "probe", "--args", &json!({ "claims": [claim], "steps": [step] }).to_string()])
}

#[test]
fn manifest_asks_and_only_the_user_grants() {
    let world = World::new();
    let file = put(&world, "a.wasm", sample(1, &["read:src", "net:api.example.com"], "A tool."));
    let ran = world.run(["plugin", "install", &file, "--allow", "read:src"]).ok();
    assert!(ran.stderr.contains("plugin grant sample net:api.example.com"), "{}", ran.stderr);
    assert!(ran.stderr.contains("could send your files away"), "{}", ran.stderr);
    assert_eq!(installed(&world)["grants"], json!(["read:src"]));

    world.run(["plugin", "install", &file, "--yes"]).ok();
    assert_eq!(installed(&world)["grants"], json!(["read:src", "net:api.example.com"]));
    world.run(["plugin", "revoke", "sample", "read:./src"]).ok();
    assert_eq!(installed(&world)["grants"], json!(["net:api.example.com"]));
    world.run(["plugin", "revoke", "sample", "process"]).fails(1, "does not hold");
}

#[test]
fn consent_shows_what_the_imports_and_the_grants_together_reach() {
    let world = World::new();
    let file = put(&world, "a.wasm", sample(1, &["process"], "A tool."));
    let shown = world.run(["plugin", "inspect", &file]).ok().stdout;
    assert!(shown.contains("Reaches: nothing") && shown.contains("each call starts afresh"), "{shown}");
    let asking = put(&world, "b.wasm", sample(1, &["read:src", "net:example.com"], "A tool."));
    let reach = world.run(["plugin", "inspect", &asking]).ok().stdout;
    assert!(reach.contains("Reaches: files, the network"), "{reach}");
    assert!(shown.contains("process: run commands (this version has no import"), "{shown}");
    let described = world.run(["plugin", "inspect", &file, "--json"]).ok().json();
    assert_eq!(described.as_object().unwrap().keys().collect::<Vec<_>>(), ["digest", "contents"]);
    world.run(["plugin", "inspect", "sample"]).fails(1, "sample");
}

#[test]
fn hostile_description_cannot_move_the_cursor_or_pose_as_the_prompt() {
    let world = World::new();
    let pose = "It has no grants and asks for none.";
    let hostile = format!("\u{1b}[2J\u{9b}H\r\n{pose}\n\u{202e}{}{pose}", "字".repeat(100));
    let file = put(&world, "a.wasm", sample(1, &["write:."], &hostile));
    let mut terminal = Pty::spawn(world.command(["plugin", "install", &file]), 80);
    terminal.wait_for("Install sample and grant");
    let (raw, screen) = (terminal.raw(), terminal.screen());
    assert!(!raw.contains("\u{1b}[2J") && !raw.contains(['\u{9b}', '\u{202e}']), "{raw:?}");
    let theirs: Vec<_> =
        screen.lines().filter(|line| line.contains("no grants") || line.contains('字')).collect();
    assert!(!theirs.is_empty() && theirs.iter().all(|line| line.starts_with("  | ")), "{screen}");
    assert!(screen.contains("write:.: read, change and delete files"), "{screen}");
    terminal.press("n\r");
    assert_eq!(terminal.exit_code(), Some(1));
    world.run(["plugin", "inspect", "sample"]).fails(1, "sample");
}

#[test]
fn update_shows_changes_widens_nothing_and_rolls_back() {
    let world = World::new();
    let file = put(&world, "a.wasm", sample(1, &["read:src", "memory"], "Old words."));
    world.run(["plugin", "install", &file, "--yes"]).ok();
    world.run(["plugin", "revoke", "sample", "memory"]).ok();
    assert!(world.run(["plugin", "update"]).ok().stdout.contains("up to date"));
    world.run(["plugin", "update", "sample", "--rollback"]).fails(1, "no earlier version");

    put(&world, "a.wasm", sample(2, &["read:src", "memory", "write:src"], "New words."));
    let shown = world.run(["plugin", "update", "sample"]).ok().stderr;
    for part in ["tool answer was: Old words.", "tool answer is now: New words.", "new request: write:src"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!((answer(&world), installed(&world)["grants"].clone()), ("2".into(), json!(["read:src"])));

    world.run(["plugin", "update", "sample", "--rollback"]).ok();
    assert_eq!(answer(&world), "1");
    world.run(["plugin", "update", "sample", "--yes"]).ok();
    assert_eq!(
        installed(&world)["grants"],
        json!(["read:src", "write:src"]),
        "a revoked grant stays revoked"
    );
}

#[test]
fn only_the_same_path_replaces_a_plugin_and_keeps_its_grants() {
    let world = World::new();
    let file = put(&world, "a.wasm", version(1));
    world.run(["plugin", "install", &file, "--allow", "read:src"]).ok();
    put(&world, "a.wasm", sample(2, &["write:."], "A tool."));
    world.run(["plugin", "install", &file]).ok();
    assert_eq!((answer(&world), installed(&world)["grants"].clone()), ("2".into(), json!(["read:src"])));

    let stranger = put(&world, "b.wasm", version(3));
    world.run(["plugin", "install", &stranger, "--yes"]).fails(1, "already installed");
    world.run(["plugin", "install", &stranger, "--name", "files"]).fails(1, "bundled");
    world.run(["plugin", "remove", "files"]).fails(1, "bundled");
    assert_eq!(answer(&world), "2");
}

#[test]
fn bad_file_names_its_cause_and_leaves_the_old_install() {
    let world = World::new();
    let file = put(&world, "a.wasm", version(1));
    world.run(["plugin", "install", &file]).ok();
    let future =
        wat::parse_str(r#"(component (instance $i) (export "cofferdam:plugin/tool@9.0.0" (instance $i)))"#)
            .unwrap();
    let cases = [
        (version(2)[..100].to_vec(), "truncated"),
        (wat::parse_str("(module)").unwrap(), "core module"),
        (b"<!DOCTYPE html><html>Sign in</html>".to_vec(), "HTML"),
        (future.clone(), "9.0.0"),
        (future, "0.1.0"),
    ];
    for (bytes, cause) in cases {
        put(&world, "a.wasm", bytes);
        world.run(["plugin", "install", &file]).fails(1, cause);
        world.run(["plugin", "update", "sample"]).fails(1, cause);
    }
    world.config("[install]\nmax_mb = 1");
    put(&world, "a.wasm", vec![0; 2 << 20]);
    world.run(["plugin", "install", &file]).fails(1, "install.max_mb");
    assert_eq!(
        (answer(&world), installed(&world)["digest"].clone()),
        ("1".into(), json!(digest(&version(1))))
    );
}

#[test]
fn component_is_described_under_the_limits_of_the_name_that_it_gets() {
    let (world, file) = (World::new(), guest("probe"));
    world.config("plugins.renamed.limits.memory_mb = 0");
    let install = ["plugin", "install", file.to_str().unwrap(), "--name", "renamed"];
    world.run(install).fails(1, "`plugins.renamed.limits.memory_mb`");
}

#[test]
fn deny_in_a_policy_is_enforced_and_logged() {
    let world = World::new();
    world.write("data/open.txt", "open");
    world.write("data/shut/a.txt", "shut");
    let policy = "\u{feff}permissions:\r\n  storage:\r\n    allow:\r\n      - uri: fs://data/**\r\n        access: [read]\r\n    deny:\r\n      - uri: fs://data/shut\r\n";
    let policy = put(&world, "policy.yaml", policy);
    world.run(["plugin", "install", guest("probe").to_str().unwrap(), "--policy", &policy, "--yes"]).ok();
    assert!(probe(&world, "read-tree:data", &["read", "data/open.txt"]).ok().stdout.contains("ok open"));
    assert!(probe(&world, "read-tree:data", &["read", "data/shut/a.txt"]).stdout.contains("policy denies"));

    let log = world.run(["plugin", "log", "probe", "--limit", "1", "--json"]).ok().json();
    assert_eq!(log.as_array().unwrap().len(), 1);
    assert_eq!(log[0]["claims"], json!(["read-tree(data)"]));
    assert!(log[0]["refusals"][0].as_str().unwrap().contains("data/shut/a.txt"), "{log}");
}

#[test]
fn removing_a_plugin_forgets_its_state() {
    let world = World::new();
    world.install("probe", &[]);
    probe(&world, "state-write", &["state-set", "key", "kept"]).ok();
    assert!(probe(&world, "state-read", &["state-get", "key"]).ok().stdout.contains("kept"));
    world.run(["plugin", "remove", "probe"]).ok();
    assert!(!world.run(["plugin", "list"]).ok().stdout.contains("probe"));
    world.install("probe", &[]);
    assert!(probe(&world, "state-read", &["state-get", "key"]).stdout.contains("unset"));
}

#[test]
fn secret_is_never_shown_while_typed_or_listed() {
    let world = World::new();
    let mut terminal = Pty::spawn(world.command(["secret", "set", "typed"]), 80);
    terminal.wait_for("Value of typed:");
    terminal.press("swordfish\r");
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(!terminal.raw().contains("swordfish"));
    assert!(
        std::fs::read_to_string(world.home.join("vault/secrets.json")).unwrap().contains("\"swordfish\"")
    );

    world.run_with_input(["secret", "set", "piped", "--header", "X-Key"], b"marlin\r\n").ok();
    world.run_with_input(["secret", "set", "blank"], b"\n").fails(1, "empty");
    world.run(["secret", "remove", "typed"]).ok();
    let listed = world.run(["secret", "list", "--json"]).ok().json();
    assert_eq!(listed, json!([{ "name": "piped", "source": "value", "header": "x-key" }]));
}
