//! The files of 0.1.0, which were made in `/tmp/home` and `/tmp/project`.

use std::fs;

use serde_json::json;

use super::copy;
use crate::recall::{hits, import_turns, run_task, titles};
use crate::support::model::{Step, results};
use crate::support::*;

const HANDLE: &str = "14720f77";

/// The workspace of 0.1.0, trusted, with an empty home.
fn clone_of_project() -> World {
    let world = World::new();
    copy(&repository().join("tests/fixtures/released/0.1.0/project"), &world.workspace);
    world.run(["trust"]).ok();
    world
}

/// The workspace and the home of 0.1.0. Only the store's paths are changed, before any migration.
fn released() -> World {
    let world = clone_of_project();
    copy(&repository().join("tests/fixtures/released/0.1.0/home"), &world.home);
    let moved_file = "changes SET path = CAST(replace(CAST(path AS TEXT), '/tmp/project', ?1) AS BLOB)";
    for (change, folder) in [
        ("sessions SET workspace = ?1", &world.workspace),
        ("artifact_workspaces SET workspace = ?1", &world.workspace),
        ("jobs SET workspace = ?1", &world.workspace),
        (moved_file, &world.workspace),
        ("closings SET path = replace(path, '/tmp/home', ?1)", &world.home),
    ] {
        world.db().execute(&format!("UPDATE {change}"), [folder.to_str().unwrap()]).unwrap();
    }
    world
}

/// Closes a chat, and gives the text of the digest whose source it is.
fn digest_of(world: &World, title: &str, flags: &[&str]) -> String {
    world.run(["sessions", "close", title].iter().chain(flags)).ok();
    let files = fs::read_dir(world.home.join("digests")).unwrap();
    let mut texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    texts.find(|text| text.contains(&format!("source: \"[[{title}]]\""))).expect("a digest of the chat")
}

#[test]
fn transcript_original_and_ledger_are_read_whole() {
    let world = released();
    let shown = world.run(["sessions", "show", "Build"]).ok().stdout;
    for part in ["Why did the build fail?", "[cut 6-59]", "claim: write(new.txt)", "now name its port"] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert_eq!(world.run(["show", HANDLE]).ok().stdout, world.read("build.log"));
    let stats = world.run(["--json", "compression", "--session", "Build"]).ok().json();
    for (figure, value) in [("outputs", 4), ("requests", 3), ("saved_bytes", 3297), ("input_tokens", 3000)] {
        assert_eq!(stats[figure], value, "{figure}");
    }
}

#[test]
fn turns_and_digests_are_recalled_before_and_after_a_rebuild() {
    let world = released();
    let check = || {
        assert_eq!(titles(&world, &["gateway"]), ["Build"]);
        let mut turns: Vec<_> = hits(&world, &["backoff"]).iter().map(|hit| hit["turn"].as_u64()).collect();
        turns.sort();
        assert_eq!(turns, [Some(0), Some(1)]);
    };
    check();
    world.db().execute("DELETE FROM passages", []).unwrap();
    // Its exit status also depends on what this machine can confine.
    world.run(["doctor"]);
    check();
}

#[test]
fn chat_resumes_and_the_queued_summary_is_delivered() {
    let world = released();
    let retrieve = Step::calls([("retrieve", json!({"handle": HANDLE, "lines": "30-30"}))]);
    let requests = run_task(&world, &["Go on", "--session", "Build"], vec![retrieve, Step::say("Done.")]);
    let seen = results(&requests[1]);
    assert_eq!(seen.len(), 5, "{seen:?}");
    assert!(seen[1].contains("refused step 60") && seen[4].contains("step 30 of the build"), "{seen:?}");
    let requests = run_task(&world, &["Any news?", "--session", "main"], vec![Step::say("Yes.")]);
    assert!(requests[0].to_string().contains("\\n> summary line 5"));
}

/// 0.1.0 stored a repeated read as a pointer, with its text under a handle.
#[test]
fn exported_pointer_is_counted_and_sent_as_before_and_never_dangles() {
    let export = repository().join("tests/fixtures/released/0.1.0-repeated-read.jsonl");
    for collected in [false, true] {
        let world = World::new();
        world.run(["sessions", "import", export.to_str().unwrap()]).ok();
        let stats = world.run(["--json", "compression", "--session", "Twice"]).ok().json();
        assert_eq!(stats["by_reason"], json!({"repeated_read": 1, "verbatim": 1}));
        assert_eq!([&stats["saved_bytes"], &stats["saved_tokens_with_reuses"]], [1214, 320]);
        if collected {
            world.run(["gc", "--max-mb", "0"]).ok();
        }
        let seen = results(&run_task(&world, &["Go on", "--session", "Twice"], vec![Step::say("Done.")])[0]);
        // The cache has long expired, so the first read may be put away.
        let text = |seen: &String| match seen.strip_prefix("[Output removed to save room: retrieve handle ") {
            Some(rest) => world.run(["show", &rest[..8]]).ok().stdout,
            None => seen.clone(),
        };
        let is_pointer = seen[1].starts_with("[Unchanged: the same text as") && seen[0].contains("entry 29");
        assert!(
            text(&seen[0]).contains("entry 29") && (is_pointer || text(&seen[1]).contains("entry 29")),
            "{seen:?}"
        );
    }
}

#[test]
fn undo_takes_back_its_changes() {
    let world = released();
    world.run(["undo"]).ok();
    assert_eq!(world.read("notes.md"), "No port is known.\n");
    assert!(!world.workspace.join("new.txt").exists());
    world.run(["redo"]).ok();
    assert_eq!(world.read("new.txt"), "new\n");
}

#[test]
fn every_key_of_the_config_is_accepted() {
    let world = released();
    assert_eq!(world.run(["config", "get", "limits.memory_mb"]).ok().stdout.trim(), "128");
    assert_eq!(world.run(["--json", "jobs", "list"]).ok().json()[1]["cron"], "30 3 * * MON");
}

#[test]
fn installed_tool_runs_with_its_grant_and_its_state() {
    let steps = json!([["state-get", "colour"], ["read", "new.txt"]]);
    let call = json!({"tool": "probe", "args": {"claims": ["state-read", "read:new.txt"], "steps": steps}});
    assert_eq!(released().batch(&[call])[0]["text"], "ok teal\nok new\n");
}

#[test]
fn installed_transformer_waits_for_a_scope_and_the_user_is_told_once() {
    let world = released();
    let [first, second] = [(); 2].map(|()| world.run(["compress", "build.log", "--json"]).ok());
    assert!(first.stderr.contains("cofferdam plugin grant rogue 'shape:*'"), "{first:#?}");
    assert!(
        !second.stderr.contains("grant") && first.json()["transformer"] != "rogue",
        "{first:#?} {second:#?}"
    );
    let log = world.run(["plugin", "log", "rogue", "--json"]).ok().json();
    assert_eq!(log[0]["totals"]["uses"], 1, "its use under 0.1.0");
}

#[test]
fn installed_transformer_shapes_output_once_granted() {
    let world = released();
    world.run(["plugin", "grant", "rogue", "shape:*"]).ok();
    let shaped = world.run(["compress", "build.log"]).ok().stdout;
    assert!(shaped.contains("step 5 of") && !shaped.contains("step 6 of"), "{shaped}");
    let stats = world.run(["--json", "compression", "--session", "main"]).ok().json();
    assert_eq!(stats["by_transformer"], json!({"rogue": 1}));
}

#[test]
fn pinned_distiller_adds_a_digest_to_the_old_index() {
    let world = released();
    assert!(digest_of(&world, "Build", &[]).contains("user: Why did the build fail?"));
    let index = fs::read_to_string(world.home.join("digests/index.md")).unwrap();
    assert!(index.contains("[[Backoff]]") && index.contains("[[Build]]"), "{index}");
}

#[test]
fn lockfile_and_signature_give_a_working_plugin_in_a_new_home() {
    let world = clone_of_project();
    assert!(world.run(["plugin", "sync", "--locked", "--offline"]).ok().stdout.contains("Fetched"));
    let pinned = world.run(["--json", "plugin", "inspect", "pinned"]).ok().json();
    assert_eq!(pinned["grants"], json!(["net:api.example.com"]));
    import_turns(&world, &[("Ports", "", "Which port?")]);
    assert!(digest_of(&world, "Ports", &["--distiller", "pinned"]).contains("user: Which port?"));
}
