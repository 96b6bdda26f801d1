//! What a session keeps through Ctrl-C or a kill, and where it resumes.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{read, resume, run_args, script, shell, write};
use crate::support::model::{ModelServer, Step};
use crate::support::{World, wait_until};

fn start(world: &World, server: &ModelServer) -> Child {
    let mut command = world.command(run_args(server, "work", &["--yes", "--title", "job"]));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn ctrl_c_gives_every_call_a_result_and_the_session_resumes() {
    let world = World::new();
    let server = script([Step::calls([shell("touch started; sleep 100"), write("late.txt", "x")])]);
    let mut child = start(&world, &server);
    wait_until("the command starts", || world.workspace.join("started").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let seen = resume(&world);
    assert!(
        seen.len() == 2 && seen.iter().all(|result| result.to_lowercase().contains("cancel")),
        "{seen:?}"
    );
    assert!(!world.workspace.join("late.txt").exists());
}

#[test]
fn resume_after_a_kill_tells_what_is_known_of_each_call_and_runs_none_again() {
    let world = World::new();
    world.write("a.txt", "alpha\n");
    let calls = [read("a.txt"), shell("echo ran >> log; touch started; sleep 100"), write("late.txt", "x")];
    let server = script([Step::calls(calls)]);
    let mut child = start(&world, &server);
    wait_until("the command starts", || world.workspace.join("started").exists());
    let recorded = "SELECT count(*) = 1 FROM calls WHERE tool = 'read'";
    wait_until("the read is recorded", || world.db().query_row(recorded, [], |row| row.get(0)).unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    let seen = resume(&world);
    assert!(
        seen[0].contains("alpha") && seen[1].contains("outcome unknown") && seen[2].contains("not run"),
        "{seen:?}"
    );
    assert_eq!(resume(&world), seen);
    assert!(world.read("log") == "ran\n" && !world.workspace.join("late.txt").exists());
}

#[test]
fn resume_does_not_take_an_earlier_call_with_the_same_id_for_the_open_one() {
    let world = World::new();
    world.write("a.txt", "alpha\n");
    let server = script([Step::calls([read("a.txt")]), Step::hang()]);
    let mut child = start(&world, &server);
    server.wait_for_requests(2);
    child.kill().unwrap();
    child.wait().unwrap();
    // The store as it is when a kill follows a reply that uses the id again.
    let repeat = "INSERT INTO messages SELECT session, 4, turn, time, body FROM messages WHERE position = 2";
    assert_eq!(world.db().execute(repeat, []).unwrap(), 1);
    let seen = resume(&world);
    assert!(seen[0].contains("alpha") && seen[1].contains("not run"), "{seen:?}");
}

#[test]
fn session_resumes_in_another_workspace_only_once_its_own_is_gone() {
    let world = World::new();
    let server = script([Step::say("one"), Step::say("two")]);
    let first = run_args(&server, "hi", &["--json", "-C", world.outside.to_str().unwrap()]);
    let events = world.run(first).ok().json_lines();
    let again = run_args(&server, "go on", &["--session", events[0]["id"].as_str().unwrap()]);
    world.run(&again).fails(1, "name that with -C");
    std::fs::remove_dir(&world.outside).unwrap();
    assert!(world.run(&again).ok().stderr.contains("which is gone; it goes on in this workspace"));
}
