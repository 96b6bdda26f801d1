//! The files of 0.2.0. Its chat `Build` has three turns: a long output, changes by a tool and by a command, and a
//! new file. The last turn was undone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::copy;
use crate::recall::{run_task, titles};
use crate::support::model::{Step, results};
use crate::support::*;

const MADE_IN: &str = "/tmp/cofferdam-0.2.0/project";
const HANDLE: &str = "aab8cdd6";

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/released/0.2.0").join(name)
}

fn clone_of_project() -> World {
    let world = World::new();
    copy(&fixture("project"), &world.workspace);
    world.run(["trust"]).ok();
    world
}

/// The workspace and the home, as after a move to another machine.
fn released() -> World {
    let world = clone_of_project();
    copy(&fixture("home"), &world.home);
    world.run(["sessions", "attach", MADE_IN]).ok();
    world
}

fn assert_chat_is_whole(world: &World) {
    let shown = world.run(["sessions", "show", "Build"]).ok().stdout;
    for part in ["Why did the build fail?", "[cut 6-116]", "claim: write(later.txt)", "assistant: Tidied."] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert_eq!(
        world.run(["show", HANDLE]).ok().stdout,
        fs::read_to_string(fixture("project/build.log")).unwrap()
    );
    assert_eq!(titles(world, &["gateway"]), ["Build"]);
}

#[test]
fn store_is_read_whole() {
    let world = released();
    assert_chat_is_whole(&world);
    assert_eq!(titles(&world, &["retries"])[0], "Backoff");
    let stats = world.run(["--json", "compression", "--session", "Build"]).ok().json();
    for (figure, value) in [("outputs", 5), ("requests", 8), ("saved_bytes", 4814), ("input_tokens", 8000)] {
        assert_eq!(stats[figure], value, "{figure}");
    }
}

#[test]
fn export_is_imported_whole() {
    let world = World::new();
    world.run(["sessions", "import", fixture("export.jsonl").to_str().unwrap()]).ok();
    assert_chat_is_whole(&world);
}

#[test]
fn chat_resumes_and_its_secret_is_still_known() {
    let world = released();
    let retrieve = Step::calls([("retrieve", json!({"handle": HANDLE, "lines": "30-30"}))]);
    let requests = run_task(
        &world,
        &["Use plum-orchard-4417", "--session", "Build"],
        vec![retrieve, Step::say("Done.")],
    );
    let seen = results(&requests[1]);
    assert!(seen.len() == 6 && seen[5].contains("step 30 of the build"), "{seen:?}");
    assert!(requests[1].to_string().contains("Use [REDACTED:secret"));
}

#[test]
fn undone_turn_is_redone_and_every_turn_is_undone() {
    let world = released();
    world.run(["redo"]).ok();
    assert_eq!(world.read("later.txt"), "later\n");
    world.run(["undo"]).ok();
    world.run(["undo"]).ok();
    assert_eq!([world.read("notes.md"), world.read("old.txt")], ["No port is known.\n", "obsolete\n"]);
    assert_eq!(world.workspace.join("link").read_link().unwrap(), Path::new("notes.md"));
    assert_eq!(world.workspace.join("tool.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!world.workspace.join("made").exists() && !world.workspace.join("later.txt").exists());
}

#[test]
fn every_key_of_the_config_is_accepted() {
    let config = released().run(["--json", "config", "get"]).ok().json();
    assert_eq!([&config["mode"], &config["thinking"]], ["ask", "high"]);
    assert_eq!(config["commands"]["hosts"], json!(["registry.example:443"]));
    assert_eq!(config["mcp_servers"]["confined"]["grants"], json!(["read:.", "net:api.example.com"]));
}

#[test]
fn plugins_keep_their_scopes_and_switches() {
    let world = released();
    let shaper = |command| {
        world.run(["--json", "compress", "build.log", "--command", command]).ok().json()["transformer"]
            .clone()
    };
    assert!(shaper("make all") == "rogue" && shaper("ls") != "rogue");
    let call = world.batch(&[json!({"tool": "fetch", "args": {"url": "http://127.0.0.1:1"}})]);
    assert!(call[0]["text"].as_str().unwrap().contains("plugin enable fetch"), "{call:?}");
}

#[test]
fn lockfile_and_signature_give_a_working_plugin_in_a_new_home() {
    let world = clone_of_project();
    world.run(["plugin", "sync", "--locked", "--offline"]).ok();
    world.config("plugins.pinned.settings.mode = 'head'");
    let shaped = world.run(["--json", "compress", "build.log", "--command", "just build"]).ok().json();
    assert_eq!(shaped["transformer"], "pinned");
}
