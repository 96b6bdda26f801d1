//! Which turn is taken back, and what becomes of the user's own saves.

use serde_json::json;

use super::{shell, turn, write};
use crate::mcp::odd::OddServer;
use crate::mcp::servers::configure;
use crate::recall::run_task;
use crate::support::World;
use crate::support::model::{ModelServer, Step, Wire};

fn chat(world: &World, input: &str, steps: Vec<Step>) -> String {
    let server = ModelServer::script(Wire::Chat, steps);
    let ran =
        world.run_with_input(["chat".to_owned(), "--yes".into()].into_iter().chain(server.args()), input);
    ran.stdout + &ran.stderr
}

#[test]
fn chat_acts_on_its_own_turns_alone() {
    let world = World::new();
    turn(&world, &[write("older", "1")]);
    let said = chat(&world, "/undo\nhi\n/diff\n/undo\n/redo\n", vec![Step::say("Hello.")]);
    assert!(said.matches("nothing to undo").count() == 2 && said.contains("nothing to redo"), "{said}");
    assert!(!said.contains("older") && world.read("older") == "1");

    let steps = vec![Step::calls([("shell", json!({"command": "echo new >made"}))]), Step::say("Done.")];
    let said = chat(&world, "make it\n/diff\n/undo --dry-run\n/undo\n/undo\n/redo\n", steps);
    let mut rest = said.as_str();
    for part in ["+new", "Would remove `made`", "Removed `made`", "Restored `made`", "nothing to undo"] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in {said}")).1;
    }
    assert_eq!(world.run(["undo", "--session", "main", "--json"]).ok().json()["removed"], json!(["older"]));
}

#[test]
fn save_between_two_edits_of_a_turn_is_never_lost() {
    let world = World::new();
    world.write("a", "one\ntwo\n");
    let edit =
        |old: &str| Step::calls([("edit", json!({"path": "a", "old": old, "new": old.to_uppercase()}))]);
    let mut steps = vec![
        edit("one"),
        Step::calls([("shell", json!({"command": "true"}))]),
        edit("two"),
        Step::say("Done."),
    ]
    .into_iter();
    let path = world.workspace.join("a");
    let server = ModelServer::answering(Wire::Chat, move |_| {
        if steps.len() == 2 {
            std::fs::write(&path, "ONE\ntwo\nmine\n").unwrap();
        }
        steps.next().unwrap()
    });
    world.run(["run".to_owned(), "shout".into(), "--yes".into()].into_iter().chain(server.args())).ok();
    world.run(["undo"]).fails(1, "`a`");
    assert_eq!(world.read("a"), "ONE\nTWO\nmine\n");
    assert_eq!(world.run(["undo", "--force", "--json"]).ok().json()["copies"], json!(["a.saved-1"]));
    assert_eq!([world.read("a"), world.read("a.saved-1")], ["one\ntwo\n", "ONE\ntwo\nmine\n"]);
}

#[test]
fn forced_undo_keeps_the_later_change_for_redo() {
    let world = World::new();
    world.write("a", "old");
    turn(&world, &[shell("echo new >a")]);
    world.write("a", "mine");
    assert_eq!(world.run(["undo", "--force", "--json"]).ok().json()["forced"], json!(["a"]));
    assert_eq!(world.read("a"), "old");
    turn(&world, &[write("b", "1")]);
    world.run(["gc"]).ok();
    world.run(["redo"]).fails(1, "redo --older");
    world.run(["redo", "--older"]).ok();
    assert_eq!(world.read("a"), "mine");
}

#[test]
fn redo_does_not_overwrite_a_save_either() {
    let world = World::new();
    run_task(
        &world,
        &["Write", "--yes"],
        vec![Step::calls([("write", json!({"path": "a", "content": "1"}))]), Step::say("Done.")],
    );
    assert!(world.run(["undo"]).ok().stdout.starts_with("Turn 1 of session "));
    world.write("a", "mine");
    world.run(["redo"]).fails(1, "`a`");
    assert_eq!(world.read("a"), "mine");
}

#[test]
fn original_of_a_kept_file_stays_within_reach() {
    let world = World::new();
    world.write("a", "uncommitted");
    turn(&world, &[shell("echo new >a; echo new >b")]);
    world.write("a", "mine");
    for command in [&["undo", "--keep-changed"][..], &["gc"], &["redo"], &["undo", "--force"]] {
        world.run(command).ok();
    }
    assert_eq!(world.sh("ls; cat a"), "a\nuncommitted");
}

#[test]
fn redo_stops_at_a_turn_that_later_work_replaced() {
    let world = World::new();
    for name in ["first", "second"] {
        turn(&world, &[write(name, "1")]);
        world.run(["undo"]).ok();
    }
    world.run(["redo"]).ok();
    world.run(["redo"]).fails(1, "--older");
    assert_eq!(world.sh("ls"), "second\n");
}

#[test]
fn attached_turns_come_before_the_workspaces_own_and_leave_the_old_path_alone() {
    let world = World::new();
    let run_in = |folder: &str, args: &[&str]| world.run(["-C", folder].iter().chain(args)).ok();
    world.write("old/a", "0");
    run_in("old", &["call", "write", "path=a", "content=one"]);
    run_in("old", &["call", "shell", "command=printf two >a"]);
    world.sh("cp -Rp old new");
    run_in("new", &["call", "write", "path=a", "content=three"]);
    run_in("new", &["sessions", "attach", world.workspace.join("old").to_str().unwrap()]);

    run_in("new", &["undo"]);
    assert!(run_in("new", &["diff"]).stdout.contains("--- a/a\n"));
    for (command, content) in
        [("undo", "one"), ("undo", "0"), ("redo", "one"), ("redo", "two"), ("redo", "three")]
    {
        run_in("new", &[command]);
        assert_eq!([world.read("new/a"), world.read("old/a")], [content, "two"]);
    }
    world.run(["-C", "old", "undo"]).fails(1, "nothing to undo");
}

#[test]
fn call_of_a_parallel_mcp_tool_is_named() {
    let server = OddServer::start(json!([{"name": "send", "inputSchema": {"type": "object"}}]));
    let world = World::new();
    configure(&world, json!({"odd": {"url": server.url(), "parallel": true}}));
    turn(&world, &[write("a", "1"), json!({"tool": "send", "args": {"to": "b"}})]);
    let said = world.run(["undo"]).ok().stdout;
    assert!(said.contains(r#"Cannot take back `send: {"to":"b"}`"#), "{said}");
}
