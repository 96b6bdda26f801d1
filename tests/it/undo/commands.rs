//! What a command changes in the workspace is taken back, and what is not covered is named.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{shell, snapshot, turn, write};
use crate::support::World;

/// Undoes and redoes a command, and checks the whole tree after each.
#[track_caller]
fn assert_reversible(world: &World, command: &str) {
    let before = snapshot(&world.workspace);
    turn(world, &[shell(command)]);
    let after = snapshot(&world.workspace);
    assert_ne!(after, before, "{command}");
    for (verb, tree) in [("undo", &before), ("redo", &after), ("undo", &before)] {
        world.run([verb]).ok();
        assert_eq!(&snapshot(&world.workspace), tree, "{verb} of {command}");
    }
}

#[test]
fn edits_removals_renames_modes_and_links_come_back() {
    let world = World::new();
    world.sh("mkdir -p src/deep empty; echo 1 >src/a; echo 2 >src/deep/b; seq 90000 >big; ln -s src/a link; echo 3 >\"$(printf 'caf\\351\\nx')\"");
    for command in [
        "sed -i s/1/one/ src/a big",
        "rm -r src empty link caf*",
        "mv src lib && mv big lib/deep/",
        "chmod 751 src/a src/deep",
        "ln -sfn big link && ln -s /etc etc",
        "rm -r src && echo file >src && rm big && mkdir -p big/inner",
        "mv src lib && ln -s lib src",
        "cp -p src/a stamp && echo 9 >src/a && touch -r stamp src/a && rm stamp",
    ] {
        assert_reversible(&world, command);
    }
}

#[test]
fn closed_modes_do_not_stop_a_user_without_special_rights() {
    let world = World::unprivileged(64_123);
    world.sh("mkdir -p src sealed; echo 1 >src/a; echo 2 >sealed/b; chmod 555 sealed");
    let before = snapshot(&world.workspace);
    for command in [
        "echo x >src/a; chmod 000 src/a",
        "chmod 000 src",
        "echo x >src/new; chmod -R a-w src",
        "echo x >sealed/b",
    ] {
        turn(&world, &[shell(command)]);
        world.run(["undo"]).ok();
        assert_eq!(snapshot(&world.workspace), before, "{command}");
    }
    turn(&world, &[write("src/a", "x"), shell("chmod 644 src")]);
    for verb in ["undo", "redo", "undo"] {
        world.run([verb]).ok();
    }
    assert_eq!(snapshot(&world.workspace), before);
    world.sh("chmod 755 sealed");
}

#[test]
fn the_latest_turn_is_the_one_that_is_taken_back() {
    let world = World::new();
    world.write("notes.txt", "mine\n");
    turn(&world, &[write("feature.py", "pass\n")]);
    turn(&world, &[shell("rm notes.txt")]);
    turn(&world, &[shell("ls")]);
    assert_eq!(world.run(["diff"]).ok().stdout, "--- a/notes.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-mine\n");
    let planned = world.run(["undo", "--dry-run"]).ok().stdout;
    assert!(planned.contains("Would restore `notes.txt`") && planned.contains("ignored files"), "{planned}");
    assert!(!world.workspace.join("notes.txt").exists());
    world.run(["undo"]).ok();
    assert_eq!([world.read("notes.txt"), world.read("feature.py")], ["mine\n", "pass\n"]);
}

#[test]
fn tools_and_commands_on_one_file_are_one_turn() {
    let world = World::new();
    world.write("a", "0\n");
    turn(&world, &[write("a", "1\n"), shell("echo 2 >>a"), write("a", "3\n"), shell("echo 4 >>a")]);
    world.run(["gc"]).ok();
    world.run(["undo"]).ok();
    assert_eq!(world.read("a"), "0\n");
}

#[test]
fn ignored_file_is_named_and_does_not_send_undo_to_an_earlier_turn() {
    let world = World::new();
    world.sh("printf '*.log\\ntarget/\\n' >.gitignore; mkdir target; touch run.log");
    turn(&world, &[write("feature.py", "pass\n")]);
    turn(&world, &[shell("touch target/built new.log; mkdir .cache; echo '*' >.cache/.gitignore")]);
    turn(&world, &[shell("rm run.log")]);
    let report = world.run(["undo", "--json"]).ok().json();
    assert_eq!(report["uncovered"], json!(["`run.log` is ignored, and was removed or moved"]));
    assert_eq!(world.read("feature.py"), "pass\n");
    assert_eq!(world.run(["undo", "--json"]).ok().json()["removed"], json!(["feature.py"]));
}

#[test]
fn command_that_changes_the_ignore_rules_costs_no_file() {
    let world = World::new();
    world.sh("echo 'local*' >.gitignore; echo mine >local.txt; echo 1 >a");
    assert_reversible(&world, "rm .gitignore");
    assert_reversible(&world, "echo a >>.gitignore; echo 2 >a");
    turn(&world, &[shell("mv local.txt moved.txt; echo 3 >a")]);
    assert!(world.run(["undo"]).ok().stdout.contains("`local.txt` is ignored"));
    assert_eq!([world.read("moved.txt"), world.read("a")], ["mine\n", "1\n"]);
    world.sh("echo mine >local.txt");
    turn(&world, &[shell("true")]);
    world.sh(": >.gitignore");
    assert_reversible(&world, "rm local.txt");
}

#[test]
fn what_is_past_the_limit_is_named_before_the_command_runs() {
    let world = World::new();
    world.config("gc.max_mb = 1");
    world.sh("head -c 900000 /dev/zero >video; echo 1 >a; mkdir many; cd many; seq 300 | xargs touch");
    let ran = world.run(["--verbose", "call", "shell", "command=rm video a"]).ok();
    let (before, _) = ran.stderr.split_once("started").expect("the log says when it started");
    assert!(before.contains("not covered by `undo`") && before.contains("`many`, `video`"), "{}", ran.stderr);
    let report = world.run(["undo"]).ok().stdout;
    assert!(
        report.contains("Restored `a`") && report.contains("`video` is too large, and was removed"),
        "{report}"
    );
}

#[test]
fn first_snapshot_shows_progress_and_a_damaged_one_is_taken_again() {
    let world = World::new();
    world.sh("seq 1000 | xargs touch; echo 1 >a");
    let progress = || world.run(["call", "shell", "command=true"]).ok().stderr;
    assert!(progress().contains("taking a snapshot for undo: 1001 files"));
    for path in snapshot(&world.home.join("vault/snapshots")).keys() {
        fs::write(path, "damaged").unwrap();
    }
    assert_reversible(&world, "rm a");
    assert_eq!(progress(), "");
}

#[test]
fn hard_links_that_a_command_wrote_through_stay_linked() {
    let world = World::new();
    world.sh("echo 1 >a; ln a b; echo 1 >c; ln c ../outside/c");
    turn(&world, &[shell("echo 2 >>a; echo 2 >>c")]);
    assert_eq!(world.run(["undo", "--json"]).ok().json()["parted"], json!(["c"]));
    let [a, b] = ["a", "b"].map(|name| world.workspace.join(name).metadata().unwrap().ino());
    assert!(a == b && world.read("b") == "1\n");
}

#[test]
fn diff_hides_secrets_and_names_what_has_no_text() {
    let world = World::new();
    world.sh("echo DB_PASSWORD=swordfish >.env; echo 1 >run.sh; chmod 644 run.sh");
    let line = "cp .env copy; echo B=2 >>.env; chmod 755 run.sh; printf '\\0' >blob";
    world.batch(&[json!({"tool": "shell", "args": {"command": line, "unconfined": true}})]);
    let diff = world.run(["diff", "--json"]).ok().json();
    assert_eq!(diff["files"], json!([".env", "blob", "copy", "run.sh"]));
    let text = diff["diff"].as_str().unwrap();
    assert!(
        text.contains("+DB_PASSWORD=[REDACTED") && text.contains("mode 755") && !text.contains("B=2"),
        "{text}"
    );
}

#[test]
fn file_that_was_moved_out_of_an_ignored_folder_is_not_removed_as_new() {
    let world = World::new();
    world.sh("echo data >.gitignore; mkdir data; echo only >data/results; echo 1 >a");
    turn(&world, &[shell("true")]);
    turn(&world, &[shell("mv data/results .; mv a b")]);
    let report = world.run(["undo"]).ok().stdout;
    // Without a file's time of birth, only `redo` brings it back.
    if world.workspace.metadata().unwrap().created().is_ok() {
        assert!(report.contains("`results` was moved here") && world.read("results") == "only\n", "{report}");
    }
    assert!(world.read("a") == "1\n" && !world.workspace.join("b").exists());
}
