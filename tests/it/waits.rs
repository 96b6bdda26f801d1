//! Whatever waits for another process says so, and can be cancelled.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::model::{ModelServer, Step, Wire};
use crate::support::{Ran, World, wait_until};

/// Waits until a command says that it waits for `what`, then sends Ctrl-C. Gives the rest of its output.
fn interrupt_while_waiting(world: &World, args: &[&str], what: &str) -> String {
    let mut child = world.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let announced = (&mut stderr).lines().map(Result::unwrap).find(|line| line.starts_with("waiting for"));
    assert!(announced.as_ref().is_some_and(|line| line.contains(what)), "{announced:?}");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let mut rest = String::new();
    stderr.read_to_string(&mut rest).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_ne!(ran.code, Some(0));
    rest + &ran.stdout
}

/// A line that holds the workspace until [`release`].
const HOLD: &str = "touch begun; cat ../outside/gate";

fn begin(world: &World, command: &mut Command) -> Child {
    world.sh("mkfifo ../outside/gate");
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command runs", || world.workspace.join("begun").exists());
    child
}

fn release(world: &World, mut child: Child) {
    fs::write(world.outside.join("gate"), "").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn wait_for_the_workspace_is_announced_and_can_be_cancelled() {
    let world = World::new();
    let holder = begin(&world, &mut world.command(["call", "shell", &format!("command={HOLD}")]));
    let said =
        interrupt_while_waiting(&world, &["call", "write", "path=a", "content=1"], "changing this workspace");
    assert!(said.contains("cancelled before it ran"), "{said}");
    interrupt_while_waiting(&world, &["undo"], "workspace");
    release(&world, holder);
    assert!(!world.workspace.join("a").exists());
}

#[test]
fn wait_for_the_store_is_announced_and_can_be_cancelled() {
    let world = World::new();
    world.run(["exec", "--", "true"]).ok();
    let writer = world.db();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    interrupt_while_waiting(&world, &["call", "write", "path=a", "content=1"], "the store");
    assert!(!world.workspace.join("a").exists());
    let server = ModelServer::script(Wire::Chat, vec![]);
    for session in [&["--title", "new"], &["--session", "main"]] {
        let args = ["run", "Hello", "--timeout", "1"].iter().chain(session).map(ToString::to_string);
        world.run(args.chain(server.args())).fails(1, "cancelled while waiting for the store");
    }
}

#[test]
fn run_under_nohup_goes_on_after_a_hang_up() {
    let world = World::new();
    let steps = vec![
        Step::calls([("shell", json!({"command": format!("{HOLD}; touch finished")}))]),
        Step::say("Done."),
    ];
    let server = ModelServer::script(Wire::Chat, steps);
    let run = world.command(["run", "Work", "--yes"]);
    let mut nohup = Command::new("nohup");
    nohup
        .arg(run.get_program())
        .args(run.get_args())
        .args(server.args())
        .current_dir(&world.workspace)
        .env_clear();
    let child = begin(&world, nohup.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?)))));
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    release(&world, child);
    assert!(world.workspace.join("finished").exists());
}
