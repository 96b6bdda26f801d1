//! A tool's write respects the user's own changes, and the file keeps what it had.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::{Value, json};

use crate::recall::run_task;
use crate::support::model::{Step, results};
use crate::support::{Ran, World, skip};

fn call(world: &World, tool: &str, mut args: Value) -> Ran {
    args["path"] = "a".into();
    world.run_tool(tool, args)
}

fn bytes(world: &World) -> Vec<u8> {
    fs::read(world.workspace.join("a")).unwrap()
}

#[test]
fn write_over_a_change_that_the_model_has_not_seen_is_refused_until_it_reads_again() {
    let world = World::new();
    world.write("a", "one\n");
    let take_turn = |calls: &[(&str, Value)]| {
        let steps =
            calls.iter().map(|call| Step::calls([call.clone()])).chain([Step::say("Done.")]).collect();
        let seen = results(run_task(&world, &["Go", "--yes", "--session", "main"], steps).last().unwrap());
        seen[seen.len() - calls.len()..].to_vec()
    };
    let (read, write) =
        (("read", json!({"path": "a"})), ("write", json!({"path": "a", "content": "whole\n"})));
    take_turn(std::slice::from_ref(&read));
    world.write("a", "one\nmine\n");
    // An edit keeps the user's line, but does not show it.
    let seen = take_turn(&[("edit", json!({"path": "a", "old": "one", "new": "two"})), write.clone()]);
    assert!(seen[1].contains("`read` it again"), "{seen:?}");
    assert_eq!(world.read("a"), "two\nmine\n");
    let seen = take_turn(&[read, write.clone(), write]);
    assert!(seen[1..].iter().all(|text| text.starts_with("Replaced")), "{seen:?}");
}

#[test]
fn unread_or_merely_touched_file_may_be_overwritten_but_no_plugin_writes_blindly_over_a_change() {
    let world = World::new();
    world.install("probe", &["write:."]);
    for content in ["first", "second"] {
        world.write("a", "mine");
        call(&world, "write", json!({ "content": content })).ok();
    }
    call(&world, "read", json!({})).ok();
    world.write("a", "second");
    call(&world, "write", json!({"content": "third"})).ok();
    world.write("a", "mine");
    for step in ["write", "wasi-write"] {
        let result = &world
            .batch(&[json!({"tool": "probe", "args": {"claims": ["write:a"], "steps": [[step, "a", "x"]]}})])
            [0];
        assert!(result["text"].as_str().unwrap().contains("changed since you last saw it"), "{result}");
    }
    assert_eq!(world.read("a"), "mine");
}

#[test]
fn legacy_file_takes_a_safe_ascii_edit_and_otherwise_needs_its_encoding() {
    let world = World::new();
    // The second byte of 表 is that of `\`.
    let original = b"\x95\x5c = a\\b\n";
    world.write("a", original);
    call(&world, "edit", json!({"old": "\\", "new": "/", "all": true})).fails(1, "half of a character");
    call(&world, "edit", json!({"old": "b", "new": "é"})).fails(1, "`encoding`");
    call(&world, "edit", json!({"old": "b", "new": "é", "encoding": "utf-8"})).fails(1, "not UTF-8");
    call(&world, "write", json!({"content": "déjà"})).fails(1, "`encoding`");
    call(&world, "edit", json!({"old": "b", "new": "é", "encoding": "shift_jis"}))
        .fails(1, "Shift_JIS has no `é`");
    assert_eq!(bytes(&world), original);

    call(&world, "edit", json!({"old": "= a", "new": "= x"})).ok();
    call(&world, "edit", json!({"old": "\\", "new": "示", "all": true, "encoding": "Shift_JIS"})).ok();
    assert_eq!(bytes(&world), b"\x95\x5c = x\x8e\xa6b\n");
    assert!(call(&world, "read", json!({"encoding": "sjis"})).ok().stdout.starts_with("1\t表 = x示b\n"));
    call(&world, "write", json!({"content": "déjà\n", "encoding": "latin-1"})).ok();
    assert_eq!(bytes(&world), b"d\xe9j\xe0\n");
}

#[test]
fn utf_16_file_is_read_edited_and_written_as_it_is() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let (world, encoded) =
            (World::new(), |text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<_>>());
        world.write("a", encoded("\u{feff}één\r\n🦀\r\n"));
        assert!(call(&world, "read", json!({})).ok().stdout.starts_with("1\téén\n2\t🦀\n"));
        call(&world, "edit", json!({"old": "één\n", "new": "1\n2\n"})).ok();
        assert_eq!(bytes(&world), encoded("\u{feff}1\r\n2\r\n🦀\r\n"));
        call(&world, "write", json!({"content": "twee\n"})).ok();
        assert_eq!(bytes(&world), encoded("\u{feff}twee\r\n"));
        call(&world, "write", json!({"content": "x", "encoding": "utf-8"})).fails(1, "byte order mark");
    }
}

#[test]
fn edit_of_line_endings_alone_is_done_or_refused() {
    let world = World::new();
    world.write("a", "1\r\n2\n3\r\n");
    let to_lf = json!({"old": "\r\n", "new": "\n", "all": true});
    call(&world, "edit", to_lf.clone()).ok();
    assert_eq!(world.read("a"), "1\n2\n3\n");
    call(&world, "edit", to_lf).fails(1, "already");
    call(&world, "edit", json!({"old": "\n", "new": "\r\n", "all": true})).ok();
    assert_eq!(world.read("a"), "1\r\n2\r\n3\r\n");
}

#[test]
fn extended_attributes_are_kept_and_a_parted_hard_link_is_said() {
    let world = World::new();
    world.sh("echo old >a; ln a b");
    let path = world.workspace.join("a");
    if setxattr(&path, "user.origin", b"mine", XattrFlags::empty()).is_err() {
        return skip("the temporary folder has no extended attributes");
    }
    let said = call(&world, "edit", json!({"old": "old", "new": "new"})).ok().stdout;
    assert!(said.contains("one of 2 hard links") && world.read("b") == "old\n", "{said}");
    for command in ["undo", "redo"] {
        world.run([command]).ok();
        let mut value = [0; 4];
        assert_eq!((getxattr(&path, "user.origin", &mut value[..]), &value), (Ok(4), b"mine"));
    }
}

#[test]
fn group_is_kept_and_a_file_that_the_user_may_not_write_is_refused() {
    // Only root can set up files of another owner.
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let world = World::unprivileged(33);
    let path = world.workspace.join("a");
    // New files here get the folder's group, and not the user's.
    chown(&world.workspace, None, Some(44)).unwrap();
    fs::set_permissions(&world.workspace, fs::Permissions::from_mode(0o2775)).unwrap();
    world.write("a", "old");
    chown(&path, Some(0), Some(33)).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    call(&world, "edit", json!({"old": "old", "new": "new"})).fails(1, "do not let you write");

    fs::set_permissions(&path, fs::Permissions::from_mode(0o660)).unwrap();
    assert!(
        call(&world, "edit", json!({"old": "old", "new": "new"}))
            .ok()
            .stdout
            .contains("could not keep its owner")
    );
    let state = || (world.read("a"), path.metadata().unwrap().gid(), path.metadata().unwrap().mode() & 0o777);
    assert_eq!(state(), ("new".into(), 33, 0o660));
    world.run(["undo"]).ok();
    assert_eq!(state(), ("old".into(), 33, 0o660));
}
