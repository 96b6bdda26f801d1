//! What stops a turn before its work is done.

use super::{last_results, read, resume, run_args, script, shell, write};
use crate::support::World;
use crate::support::model::{ModelServer, Step, Wire, results};

/// Reads another missing file at each step, without end.
fn endless() -> ModelServer {
    ModelServer::answering(Wire::Chat, |request| {
        Step::calls([read(&format!("file-{}", results(request).len()))]).usage(100, 0, 0, 10)
    })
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
fn token_limit_holds_when_the_server_reports_no_usage() {
    let server = ModelServer::answering(Wire::Chat, |_| Step::calls([read("a")]).usage(0, 0, 0, 0));
    World::new().run(run_args(&server, "work", &["--max-tokens", "100"])).fails(1, "--max-tokens");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn timeout_ends_a_silent_model() {
    let server = script([Step::hang()]);
    World::new().run(run_args(&server, "work", &["--timeout", "1"])).fails(1, "--timeout");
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
fn loop_of_three_steps_is_stopped_though_its_timings_differ_and_a_poll_goes_on() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let edit = ("edit", serde_json::json!({"path": "a.txt", "old": "two", "new": "three"}));
    let mut steps =
        [read("a.txt"), edit.clone(), shell("echo 1 failed in 0.$$s; exit 1")].into_iter().cycle();
    let server = ModelServer::answering(Wire::Chat, move |_| Step::calls(steps.next()));
    world.run(run_args(&server, "fix", &["--yes"])).fails(1, "kept repeating");
    assert_eq!(server.bodies().iter().position(|body| body.contains("You are repeating")), Some(9));
    assert_eq!(server.bodies().len(), 15);

    let mut steps = [edit, shell("sleep 0.01; exit 1")].into_iter().cycle();
    let server = ModelServer::answering(Wire::Chat, move |_| Step::calls(steps.next()));
    world.run(run_args(&server, "fix", &["--yes"])).fails(1, "kept repeating");

    let polls = (0..8).map(|_| Step::calls([shell("sleep 0.01; test -e ready")]));
    let server = script(polls.chain([Step::say("ready")]).collect::<Vec<_>>());
    world.run(run_args(&server, "wait", &["--yes"])).ok();
    assert!(!server.bodies()[8].contains("You are repeating"));
}

#[test]
fn answer_cut_off_by_the_token_limit_fails_the_run() {
    let server = script([Step::say("The answer is").cut_off()]);
    World::new().run(run_args(&server, "answer", &[])).fails(1, "cut off");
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
