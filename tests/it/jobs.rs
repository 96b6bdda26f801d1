//! Scheduled jobs: when they run, what they may do, and the caps on their files.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::recall::{count, import_turns};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

/// A schedule that no test run meets: 29 February, at 03:17.
const RARELY: &str = "cron = \"17 3 29 2 *\"";
const CAPPED: &str = "allow = [{ tool = \"write\" }]\nattempts = 2\nmax_lines = { \"notes.md\" = 60 }";

fn prompt_job(world: &World, steps: Vec<Step>, settings: &str) -> ModelServer {
    let server = ModelServer::script(Wire::Chat, steps);
    let model = format!("model = \"{}\"\nbase_url = \"{}\"", Wire::Chat.model(), server.base_url());
    world.config(&format!("{model}\n[jobs.tidy]\n{RARELY}\nprompt = \"Tidy the notes\"\n{settings}\n"));
    server
}

fn rewrite(lines: usize) -> Vec<Step> {
    let arguments = json!({"path": "notes.md", "content": "line\n".repeat(lines)});
    vec![Step::calls([("write", arguments)]), Step::say("Rewritten.")]
}

fn latest_run(world: &World) -> Value {
    world.run(["--json", "jobs", "list"]).ok().json()[0]["last"].clone()
}

fn pretend_years_of_downtime(world: &World) {
    world.run(["jobs", "list"]).ok();
    world.db().execute("UPDATE jobs SET served = 0", []).unwrap();
}

#[test]
fn missed_times_are_caught_up_once() {
    let world = World::new();
    import_turns(&world, &[("old", "2020-01-01", "Hello"), ("new", "", "Hello")]);
    world.config(&format!("[jobs.idle]\n{RARELY}\nclose_idle_days = 7\n"));
    world.run(["jobs", "run"]).ok();
    assert_eq!(count(&world, "job_runs"), 0);
    pretend_years_of_downtime(&world);
    world.run(["jobs", "run"]).ok();
    world.run(["jobs", "run"]).ok();
    assert_eq!(count(&world, "job_runs"), 1);
    assert_eq!(latest_run(&world)["outcome"], "idle chats closed: 1");
    assert_eq!(count(&world, "sessions WHERE title = 'old' AND close_reason = 'idle'"), 1);
}

#[test]
fn serve_runs_a_job_at_each_of_its_times() {
    let world = World::new();
    world.config("[jobs.idle]\ncron = \"* * * * * *\"\nclose_idle_days = 7\n");
    world.run(["jobs", "list"]).ok();
    let mut child =
        world.command(["jobs", "serve"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("three runs", || count(&world, "job_runs WHERE record ->> 'ok'") >= 3);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(count(&world, "job_runs WHERE NOT record ->> 'ok'"), 0);
}

#[test]
fn runs_of_one_job_never_overlap() {
    let world = World::new();
    let server = prompt_job(&world, vec![Step::hang()], "");
    pretend_years_of_downtime(&world);
    let mut child = world.command(["jobs", "serve"]).stderr(Stdio::null()).spawn().unwrap();
    server.wait_for_requests(1);
    let second = world.run(["jobs", "run", "tidy"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(second.ok().stdout.contains("already running"));
    assert_eq!(count(&world, "sessions WHERE kind = 'job'"), 1);
}

#[test]
fn prompt_has_only_its_stated_approvals() {
    let world = World::new();
    world.write("notes.md", "old\n");
    let _server = prompt_job(&world, rewrite(1), "");
    world.run(["jobs", "run", "tidy"]).fails(1, "job tidy failed");
    assert_eq!(world.read("notes.md"), "old\n");
}

#[test]
fn overlong_rewrite_is_sent_back_with_both_counts() {
    let world = World::new();
    let server = prompt_job(&world, [rewrite(70), rewrite(60)].concat(), CAPPED);
    world.run(["jobs", "run", "tidy"]).ok();
    assert!(server.bodies()[2].contains("70 lines against a cap of 60"));
    assert_eq!(world.read("notes.md").lines().count(), 60);
    assert_eq!(
        latest_run(&world)["attempts"],
        json!(["`notes.md` has 70 lines against a cap of 60", "done"])
    );
}

#[test]
fn old_file_is_restored_after_the_last_attempt() {
    let world = World::new();
    world.write("notes.md", "old\r\n");
    let server = prompt_job(&world, [rewrite(70), rewrite(61), rewrite(1)].concat(), CAPPED);
    world.run(["jobs", "run", "tidy"]).fails(1, "61 lines against a cap of 60; the old file was restored");
    assert_eq!(server.bodies().len(), 4);
    assert_eq!(world.read("notes.md"), "old\r\n");
}

#[test]
fn new_file_that_stays_overlong_is_removed() {
    let world = World::new();
    let _server = prompt_job(&world, [rewrite(70), rewrite(61)].concat(), CAPPED);
    world.run(["jobs", "run", "tidy"]).fails(1, "the new file was removed");
    assert!(!world.workspace.join("notes.md").exists());
}

#[test]
fn faulty_job_is_named_with_its_key() {
    let world = World::new();
    world.config("[jobs.tidy]\ncron = \"daily\"\nprompt = \"Tidy\"\n");
    world.run(["jobs", "list"]).fails(1, "job `tidy`: `cron`");
    world.config(&format!("[jobs.tidy]\n{RARELY}\n"));
    let ran = world.run(["jobs", "run"]);
    assert!(
        ran.code == Some(1) && ran.stdout.contains("either `prompt` or `close_idle_days`"),
        "{}",
        ran.stdout
    );
    world.run(["jobs", "run", "other"]).fails(1, "no such job");
}

const EACH_SECOND: &str = "cron = \"* * * * * *\"\nclose_idle_days = 7";

#[test]
fn a_broken_job_is_named_and_the_rest_run() {
    let world = World::new();
    world.config(&format!("[jobs.a]\ncron = 'daily'\nprompt = 'Go'\n[jobs.b]\n{EACH_SECOND}\nworkspace = 'gone'\n[jobs.c]\n{EACH_SECOND}"));
    let ran = world.run(["--json", "jobs", "run"]);
    let outcomes: Vec<_> = ran.json().as_array().unwrap().iter().map(|report| report["ok"].clone()).collect();
    assert_eq!((ran.code, outcomes), (Some(1), vec![json!(false), json!(false), json!(true)]));
    let listed = world.run(["jobs", "list"]).fails(1, "job `b`").stdout;
    assert!(
        listed.matches("cannot start").count() == 2 && listed.contains("idle chats closed: 0"),
        "{listed}"
    );
}

#[test]
fn a_refused_job_has_failed_whatever_the_model_says_and_its_cost_is_listed() {
    let world = World::new();
    let settings = "[approval]\ndeny = [{ tool = 'write' }]\n[prices.'compatible/scripted']\ninput = 1000.0\noutput = 1000.0";
    let _server = prompt_job(&world, rewrite(1), settings);
    assert_eq!(world.run(["jobs", "run", "tidy"]).code, Some(1));
    let cost = latest_run(&world)["cost"].as_f64().unwrap();
    let listed = world.run(["jobs", "list"]).ok().stdout;
    assert!(
        cost > 0.0
            && listed.contains(&format!("${cost:.4}"))
            && listed.contains("failed: `write` was refused"),
        "{listed}"
    );
}

#[test]
fn a_job_that_ran_while_the_clock_was_ahead_does_not_wait_for_that_time() {
    let world = World::new();
    world.config(&format!("[jobs.idle]\n{EACH_SECOND}"));
    world.run(["jobs", "run"]).ok();
    world.db().execute("UPDATE jobs SET served = served + 365 * 86400000", []).unwrap();
    assert!(world.run(["jobs", "run"]).ok().stdout.contains("idle chats closed"));
}

#[test]
fn serve_follows_the_config_and_outlives_a_broken_one() {
    let world = World::new();
    world.config(&format!("[jobs.first]\n{EACH_SECOND}"));
    let (reader, writer) = std::io::pipe().unwrap();
    let mut child =
        world.command(["jobs", "serve"]).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let mut wait_for =
        |text: &str| assert!(lines.by_ref().take(60).any(|line| line.contains(text)), "no {text}");
    wait_for("job first: idle");
    world.config("[jobs.first");
    wait_for("the jobs stay as they were");
    wait_for("job first: idle");
    world.config(&format!("[jobs.second]\n{EACH_SECOND}\n[jobs.third]\ncron = 'daily'"));
    wait_for("job third failed: `cron`");
    wait_for("job second: idle");
    child.kill().unwrap();
    child.wait().unwrap();
}
