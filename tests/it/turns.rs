//! A turn against a scripted model: its steps, its limits, and what survives an interruption.

use std::os::unix::fs::symlink;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::*;

/// The arguments of `cofferdam run` against a server.
pub fn run_args(server: &ModelServer, task: &str, flags: &[&str]) -> Vec<String> {
    ["run", task].iter().chain(flags).map(|word| word.to_string()).chain(server.args()).collect()
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

pub fn shell(command: &str) -> (&'static str, Value) {
    ("shell", json!({"command": command}))
}

/// The tool results in the last request that the server received.
pub fn last_results(server: &ModelServer) -> Vec<String> {
    results(server.requests().last().unwrap())
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

fn script(steps: impl Into<Vec<Step>>) -> ModelServer {
    ModelServer::script(Wire::Chat, steps.into())
}

/// Reads another missing file at each step, without end.
fn endless() -> ModelServer {
    ModelServer::answering(Wire::Chat, |request| {
        Step::calls([read(&format!("file-{}", results(request).len()))]).usage(100, 0, 0, 10)
    })
}

fn start(world: &World, server: &ModelServer) -> Child {
    let mut command = world.command(run_args(server, "work", &["--yes", "--title", "job"]));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Continues the session `job`, and gives the results that the model then sees.
fn resume(world: &World) -> Vec<String> {
    let server = script([Step::say("resumed")]);
    world.run(run_args(&server, "go on", &["--yes", "--session", "job"])).ok();
    last_results(&server)
}

fn system_prompt(world: &World) -> String {
    let server = script([Step::say("hello")]);
    world.run(run_args(&server, "hi", &[])).ok();
    server.requests()[0]["messages"][0]["content"].as_str().unwrap().to_owned()
}

fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

#[test]
fn each_format_completes_parallel_calls_from_a_stream_split_at_every_byte() {
    for wire in Wire::ALL {
        let world = World::new();
        world.write("a.txt", "old é\n");
        let steps = [
            Step::calls([read("a.txt"), write("a.txt", "new é\n"), read("a.txt")]).thinking("First look."),
            Step::calls([write("b.txt", "second")]).saying("One more."),
            Step::say("Done ✓"),
        ];
        let server = ModelServer::script(wire, steps.map(Step::split_bytes).into());
        assert_eq!(world.run(run_args(&server, "change a", &["--yes"])).ok().stdout, "Done ✓\n");
        let seen = last_results(&server);
        assert!(
            seen.len() == 4 && seen[0].contains("old é") && seen[2].contains("new é"),
            "{wire:?} {seen:?}"
        );
        assert!(server.bodies()[2].contains("First look."), "{wire:?} dropped its thinking");
        assert_eq!(world.read("b.txt"), "second");
    }
}

#[test]
fn each_format_survives_server_failures_without_running_a_tool_twice() {
    for wire in Wire::ALL {
        let world = World::new();
        let append = Step::calls([shell("echo ran >> log")]);
        let steps = vec![
            Step::status(429).retry_after_ms(1),
            append.clone().dies_halfway(),
            append,
            Step::status(500).retry_after_ms(1),
            Step::say("done"),
        ];
        let server = ModelServer::script(wire, steps);
        world.run(run_args(&server, "append", &["--yes"])).ok();
        assert_eq!((world.read("log").as_str(), server.requests().len()), ("ran\n", 5), "{wire:?}");
    }
}

#[test]
fn json_gives_one_event_a_line() {
    let world = World::new();
    world.write("a.txt", "alpha\n");
    let server = script([Step::calls([read("a.txt")]), Step::say("done")]);
    let mut events = world.run(run_args(&server, "look", &["--json"])).ok().json_lines();
    events.retain(|event| event["type"] != "text");
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["session", "reply", "call_started", "call_finished", "reply", "done"]);
    assert!(events[3]["ok"] == true && events[3]["text"].as_str().unwrap().contains("alpha"));
    assert_eq!(events[5]["answer"], "done");
}

#[test]
fn step_and_token_limits_fail_the_run_and_leave_every_call_answered() {
    for (flag, value) in [("--max-steps", "3"), ("--max-tokens", "300")] {
        let (world, server) = (World::new(), endless());
        world.run(run_args(&server, "work", &[flag, value, "--title", "job"])).fails(1, flag);
        assert_eq!(server.requests().len(), 3);
        let seen = resume(&world);
        assert!(seen.len() == 3 && seen[2].contains("file-2"), "{seen:?}");
    }
}

#[test]
fn timeout_ends_a_silent_model() {
    let server = script([Step::hang()]);
    World::new().run(run_args(&server, "work", &["--timeout", "1"])).fails(1, "--timeout");
}

#[test]
fn write_is_refused_when_nobody_can_approve_and_runs_with_yes() {
    let world = World::new();
    let writer = || script([Step::calls([write("a.txt", "text")]), Step::say("tried")]);
    let server = writer();
    world.run(run_args(&server, "write", &[])).fails(1, "needed approval");
    assert!(last_results(&server)[0].contains("approv") && !world.workspace.join("a.txt").exists());
    world.run(run_args(&writer(), "write", &["--yes"])).ok();
    assert_eq!(world.read("a.txt"), "text");
}

#[test]
fn repeated_call_gets_a_warning_and_then_stops_the_turn() {
    let world = World::new();
    world.write("a.txt", "a line that is long enough to be pointed to\n".repeat(20));
    let server = ModelServer::answering(Wire::Chat, |_| Step::calls([read("a.txt")]));
    world.run(run_args(&server, "look", &[])).fails(1, "kept repeating");
    let warned: Vec<_> = server.bodies().iter().map(|body| body.contains("You are repeating")).collect();
    assert_eq!(warned, [false, false, false, true, true]);
}

#[test]
fn mistakes_of_the_model_go_back_to_it_as_results() {
    let calls = [("read", r#"{"path": "a"#), ("teleport", "{}"), ("read", r#"{"path": 7}"#)];
    let server = script([Step::raw_calls(calls), Step::say("sorry")]);
    World::new().run(run_args(&server, "look", &[])).ok();
    let seen = last_results(&server);
    assert!(seen[0].contains("JSON") && seen[1].contains("teleport") && seen[2].contains("path"), "{seen:?}");
}

#[test]
fn call_cut_off_by_the_token_limit_never_runs() {
    for wire in Wire::ALL {
        let world = World::new();
        let cut = Step::calls([write("whole.txt", "1"), write("cut.txt", "2")]).cut_off();
        let server = ModelServer::script(wire, vec![cut, Step::say("done")]);
        world.run(run_args(&server, "write", &["--yes"])).ok();
        assert!(world.read("whole.txt") == "1" && !world.workspace.join("cut.txt").exists(), "{wire:?}");
        assert!(last_results(&server)[1].contains("cut off"));
    }
}

#[test]
fn answer_cut_off_by_the_token_limit_fails_the_run() {
    let server = script([Step::say("The answer is").cut_off()]);
    World::new().run(run_args(&server, "answer", &[])).fails(1, "cut off");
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
fn agents_md_is_preferred_to_claude_md_and_is_redacted() {
    let world = World::new();
    world.write("CLAUDE.md", "Use spaces.");
    assert!(system_prompt(&world).ends_with("Use spaces."));
    world.write("AGENTS.md", "\u{feff}Use tabs.\r\nThe database is postgres://app:hunter2hunter2@db/app\r\n");
    let prompt = system_prompt(&world);
    assert!(
        prompt.contains(":\nUse tabs.\n") && !prompt.contains("Use spaces") && !prompt.contains("hunter2"),
        "{prompt}"
    );
}

#[test]
fn agents_md_may_be_a_link_only_to_an_unprotected_file_in_the_workspace() {
    let world = World::new();
    world.write(".env", "# marker");
    world.write("notes.md", "marker");
    std::fs::write(world.outside.join("notes.md"), "marker").unwrap();
    let link = world.workspace.join("AGENTS.md");
    for (target, used) in
        [(world.outside.join("notes.md"), false), (".env".into(), false), ("notes.md".into(), true)]
    {
        symlink(&target, &link).unwrap();
        assert_eq!(system_prompt(&world).contains("marker"), used, "{target:?}");
        std::fs::remove_file(&link).unwrap();
    }
}

#[test]
fn tools_past_the_schema_budget_are_found_and_used_through_two_fixed_tools() {
    let world = World::new();
    world.install("probe", &[]);
    let server = script([Step::say("hello")]);
    world.run(run_args(&server, "hi", &[])).ok();
    let requests = server.requests();
    let offered = tool_names(&requests[0]);
    assert!(offered.contains(&"probe") && !offered.contains(&"find_tool"), "{offered:?}");

    world.config("tool_schema_tokens = 10");
    let server = script([
        Step::calls([("find_tool", json!({"query": "try steps"})), ("use_tool", json!({}))]),
        Step::calls([("use_tool", json!({"name": "probe", "arguments": {"steps": [["sleep", "0"]]}}))]),
        Step::say("done"),
    ]);
    world.run(run_args(&server, "probe", &[])).ok();
    let requests = server.requests();
    let offered = tool_names(&requests[0]);
    assert!(
        offered.contains(&"read")
            && offered.ends_with(&["find_tool", "use_tool"])
            && !offered.contains(&"probe")
    );
    assert_eq!(requests[0]["tools"], requests[2]["tools"]);
    let seen = last_results(&server);
    assert!(seen[0].contains("probe") && seen[0].contains("\"claims\""), "{seen:?}");
    assert!(seen[1].contains("`name`") && seen[2].trim() == "ok", "{seen:?}");
}

#[test]
fn token_limit_holds_when_the_server_reports_no_usage() {
    let server = ModelServer::answering(Wire::Chat, |_| Step::calls([read("a")]).usage(0, 0, 0, 0));
    World::new().run(run_args(&server, "work", &["--max-tokens", "100"])).fails(1, "--max-tokens");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn empty_reply_fails_the_run_unless_work_came_before_it() {
    let world = World::new();
    world.run(run_args(&script([Step::say("")]), "work", &[])).fails(1, "reply was empty");
    let server = script([Step::calls([read("a")]).saying("Looking."), Step::say("")]);
    assert_eq!(world.run(run_args(&server, "work", &[])).ok().stdout, "");
}

#[test]
fn stopped_run_prints_no_answer_and_a_command_that_resumes_it() {
    let world = World::new();
    let steps =
        [Step::calls([read("a")]).saying("Looking."), Step::calls([write("a", "1")]), Step::say("done")];
    let server = script(steps);
    let ran = world.run(run_args(&server, "work", &["--yes", "--max-steps", "1"])).fails(1, "of 1 step;");
    assert_eq!(ran.stdout, "");
    let (_, rest) = ran.stderr.split_once("Resume with `cofferdam ").unwrap();
    let words = shlex::split(rest.split_once('`').unwrap().0).unwrap();
    assert_eq!(world.run(words).ok().stdout, "done\n");
    assert_eq!((world.read("a").as_str(), last_results(&server).len()), ("1", 2));
}

#[test]
fn thinking_that_the_provider_refuses_is_left_out_from_then_on() {
    for wire in Wire::ALL {
        let world = World::new();
        let refusal = Step::error(400, "Invalid `signature` in `thinking` block");
        let first = Step::say("one").thinking("An old thought.");
        let steps = vec![first, refusal.clone(), Step::say("two"), refusal];
        let server = ModelServer::script(wire, steps);
        world.run(run_args(&server, "first", &[])).ok();
        assert_eq!(world.run(run_args(&server, "second", &["--continue"])).ok().stdout, "two\n");
        world.run(run_args(&server, "third", &["--continue"])).fails(1, "Invalid `signature`");
        let sent: Vec<_> = server.bodies().iter().map(|body| body.contains("An old thought.")).collect();
        assert_eq!(sent, [false, true, false, false], "{wire:?}");
    }
}

#[test]
fn failed_command_shows_both_ends_of_its_output_line_by_line() {
    let server = script([Step::calls([shell("seq 101 130; exit 3")]), Step::say("failed")]);
    let shown = World::new().run(run_args(&server, "count", &["--yes"])).ok().stderr;
    assert!(shown.contains("  103\n  104\n  …\n") && shown.contains("  129\n  130\n"), "{shown}");
}
