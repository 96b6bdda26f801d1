//! `undo` puts files back byte for byte, or refuses and changes nothing.

mod commands;
mod git;
mod kills;
mod sequences;
mod turns;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

pub type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// The mode, and the bytes or link target, of everything below a folder.
pub fn snapshot(folder: &Path) -> Tree {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let metadata = fs::symlink_metadata(&path).unwrap();
        let bytes = if metadata.is_dir() {
            found.extend(snapshot(&path));
            Vec::new()
        } else if metadata.is_symlink() {
            fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        found.insert(path, (metadata.mode(), bytes));
    }
    found
}

fn set_mode(world: &World, path: &str, mode: u32) {
    fs::set_permissions(world.workspace.join(path), Permissions::from_mode(mode)).unwrap();
}

fn write(path: &str, content: &str) -> Value {
    json!({"tool": "write", "args": {"path": path, "content": content}})
}

fn shell(command: &str) -> Value {
    json!({"tool": "shell", "args": {"command": command}})
}

/// Runs calls as one turn, all of which must succeed.
fn turn(world: &World, calls: &[Value]) {
    for result in world.batch(calls) {
        let text = result["text"].as_str().unwrap();
        assert!(result["ok"] == true && !text.lines().any(|line| line.starts_with("err")), "{result}");
    }
}

/// A world with the test guest, which can remove and rename.
fn probing() -> World {
    let world = World::new();
    world.install("probe", &["read:.", "write:."]);
    world
}

fn probe(steps: Value) -> Value {
    json!({"tool": "probe", "args": {"claims": ["write-tree:."], "steps": steps}})
}

#[test]
fn edits_creations_removals_renames_and_modes_come_back() {
    let world = probing();
    world.write("latin.txt", b"caf\xe9 old\r\nend".as_slice());
    world.write("run.sh", "#!/bin/sh\n");
    world.write("image.bin", b"\0\xff\x01".as_slice());
    world.write("tree/inner/leaf", "leaf");
    world.write("log", "one\n");
    symlink("run.sh", world.workspace.join("link")).unwrap();
    for (path, mode) in [("run.sh", 0o751), ("image.bin", 0o400), ("tree/inner", 0o710)] {
        set_mode(&world, path, mode);
    }
    let before = snapshot(&world.workspace);
    let edit = json!({"tool": "edit", "args": {"path": "latin.txt", "old": "old", "new": "new"}});
    let steps = json!([
        ["wasi-unlink", "link"],
        ["remove", "run.sh"],
        ["write", "run.sh/now-a-folder", "x"],
        ["rename", "image.bin", "moved.bin"],
        ["rename", "tree", "forest"],
        ["wasi-append", "log", "two"],
        ["wasi-write", "fresh", "x"],
    ]);
    turn(&world, &[edit, write("new/deep/file", "1"), write("new/deep/file", "2"), probe(steps)]);
    assert_ne!(snapshot(&world.workspace), before);
    world.run(["undo"]).ok();
    assert_eq!(snapshot(&world.workspace), before);
}

#[test]
fn each_undo_goes_one_turn_further_back() {
    let world = World::new();
    turn(&world, &[write("a", "1")]);
    turn(&world, &[write("a", "2")]);
    world.run(["call", "read", "path=a"]).ok();
    assert_eq!(world.run(["undo", "--json"]).ok().json()["restored"], json!(["a"]));
    assert_eq!(world.read("a"), "1");
    assert_eq!(world.run(["undo", "--json"]).ok().json()["removed"], json!(["a"]));
    world.run(["undo"]).fails(1, "nothing to undo");
}

#[test]
fn another_workspace_is_left_alone() {
    let world = World::new();
    turn(&world, &[write("a", "1")]);
    world.run(["-C", world.outside.to_str().unwrap(), "undo"]).fails(1, "nothing to undo");
    assert_eq!(world.read("a"), "1");
}

#[test]
fn one_file_that_the_user_changed_stops_all_of_it() {
    let world = World::new();
    world.write("a", "old");
    turn(&world, &[write("a", "tool"), write("z", "tool")]);
    world.write("z", "mine");
    let before = snapshot(&world.workspace);
    world.run(["undo"]).fails(1, "`z`");
    assert_eq!(snapshot(&world.workspace), before);
    assert_eq!(world.run(["undo", "--keep-changed", "--json"]).ok().json()["kept"], json!(["z"]));
    assert_eq!([world.read("a"), world.read("z")], ["old", "mine"]);
}

#[test]
fn a_new_folder_stays_when_the_user_has_put_something_in_it() {
    let world = World::new();
    turn(&world, &[write("new/a", "1")]);
    world.write("new/mine", "mine");
    assert_eq!(world.run(["undo", "--json"]).ok().json()["kept"], json!(["new"]));
    assert!(!world.workspace.join("new/a").exists());
    assert_eq!(world.read("new/mine"), "mine");
}

#[test]
fn a_moved_file_that_cannot_go_back_is_not_removed() {
    let world = probing();
    world.write("a", "the only copy");
    turn(&world, &[probe(json!([["rename", "a", "b"]]))]);
    world.write("a", "mine");
    world.run(["undo", "--keep-changed"]).ok();
    assert_eq!([world.read("a"), world.read("b")], ["mine", "the only copy"]);
}

#[test]
fn nothing_is_written_through_a_link() {
    for linked in ["folder", "folder/a"] {
        let world = World::new();
        world.write("folder/a", "old");
        turn(&world, &[write("folder/a", "new")]);
        let moved = world.outside.join("moved");
        fs::rename(world.workspace.join(linked), &moved).unwrap();
        symlink(&moved, world.workspace.join(linked)).unwrap();
        let before = snapshot(&world.outside);
        world.run(["undo"]).fails(1, "`folder/a`");
        world.run(["undo", "--keep-changed"]).ok();
        assert_eq!(snapshot(&world.outside), before);
    }
}

#[test]
fn a_damaged_old_content_is_never_put_back() {
    let world = World::new();
    world.write("a", "old");
    turn(&world, &[write("a", "new")]);
    for path in snapshot(&world.home.join("vault/undo")).keys() {
        fs::write(path, "damaged").unwrap();
    }
    world.run(["undo"]).fails(1, "missing or damaged");
    assert_eq!(world.read("a"), "new");
}

#[test]
fn a_file_too_large_to_keep_is_not_removed() {
    let world = probing();
    let path = world.workspace.join("huge");
    fs::File::create(&path).unwrap().set_len((256 << 20) + 1).unwrap();
    let result = &world.batch(&[probe(json!([["remove", "huge"]]))])[0];
    assert!(result["text"].as_str().unwrap().contains("256 MiB"), "{result}");
    assert!(path.exists());
}

#[test]
fn effects_outside_the_workspace_are_named_as_beyond_its_reach() {
    let world = World::new();
    let outside =
        json!({"tool": "shell", "args": {"command": "touch made ../outside/made", "unconfined": true}});
    turn(&world, &[outside.clone(), write("a", "1"), shell("true"), outside]);
    let report = world.run(["undo", "--json", "--dry-run"]).ok().json();
    assert_eq!(
        report["irreversible"],
        json!(["shell: touch made ../outside/made"]),
        "one that ran twice is named once"
    );
    let ran = world.run(["undo"]).ok();
    assert!(ran.stdout.contains("Cannot take back `shell: touch made"), "{}", ran.stdout);
    assert!(world.outside.join("made").exists() && !world.workspace.join("made").exists());
}

#[test]
fn gc_keeps_what_undo_and_redo_need_until_the_turn_is_old() {
    let world = World::new();
    world.write("a", "old");
    turn(&world, &[write("a", "new")]);
    for (command, content) in [("undo", "old"), ("redo", "new")] {
        world.run(["gc"]).ok();
        world.run([command]).ok();
        assert_eq!(world.read("a"), content);
    }
    world.run(["gc", "--days", "0"]).ok();
    assert!(snapshot(&world.home.join("vault/undo")).is_empty());
    world.run(["undo"]).fails(1, "nothing to undo");
}

#[test]
fn a_change_that_was_recorded_but_never_made_is_passed_over() {
    let world = World::new();
    world.write("a", "0");
    turn(&world, &[write("a", "1"), write("a", "2"), write("b", "new")]);
    world.write("a", "1");
    let temporary = world.workspace.join(".cofferdam-0123456789abcdef");
    fs::rename(world.workspace.join("b"), &temporary).unwrap();
    world.run(["undo"]).ok();
    assert!(!temporary.exists());
    assert_eq!(world.read("a"), "0");
}

fn many_files(world: &World) -> Vec<String> {
    let names: Vec<String> = (0..60).map(|number| format!("files/{number:02}")).collect();
    for name in &names {
        world.write(name, format!("old {name}"));
    }
    names
}

#[test]
fn a_turn_that_was_killed_is_taken_back() {
    for written in [0, 20, 59] {
        let world = World::new();
        let names = many_files(&world);
        let before = snapshot(&world.workspace);
        let calls = names.iter().map(|name| ("write", json!({"path": name, "content": "new"})));
        let server = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::hang()]);
        let mut command = world.command(["run", "rewrite", "--yes"]);
        let mut child =
            command.args(server.args()).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("a file is written", || world.read(&names[written]) == "new");
        child.kill().unwrap();
        child.wait().unwrap();
        world.run(["undo"]).ok();
        assert_eq!(snapshot(&world.workspace), before);
    }
}

#[test]
fn an_undo_that_was_killed_is_finished_by_the_next() {
    let world = World::new();
    let names = many_files(&world);
    let before = snapshot(&world.workspace);
    turn(&world, &names.iter().map(|name| write(name, "new")).collect::<Vec<_>>());
    let mut child = world.command(["undo"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("a file is restored", || world.read(&names[0]) != "new");
    child.kill().unwrap();
    child.wait().unwrap();
    let again = world.run(["undo"]);
    // The first may have finished before the signal came.
    assert!(again.code == Some(0) || again.stderr.contains("nothing to undo"), "{}", again.stderr);
    assert_eq!(snapshot(&world.workspace), before);
}
