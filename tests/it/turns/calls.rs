//! How a model's calls are offered, approved, answered and shown.

use serde_json::{Value, json};

use super::{last_results, read, run_args, script, shell, write};
use crate::support::World;
use crate::support::model::Step;

fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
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
fn write_is_refused_when_nobody_can_approve_and_runs_with_yes() {
    let world = World::new();
    let writer = || script([Step::calls([write("a.txt", "text")]), Step::say("tried")]);
    let server = writer();
    world.run(run_args(&server, "write", &[])).fails(1, "needed approval").fails(1, "✗ write a.txt (");
    assert!(last_results(&server)[0].contains("approv") && !world.workspace.join("a.txt").exists());
    world.run(run_args(&writer(), "write", &["--yes"])).ok();
    assert_eq!(world.read("a.txt"), "text");
}

#[test]
fn mistakes_of_the_model_go_back_to_it_as_results() {
    let calls = [("read", r#"{"path": "a"#), ("teleport", "{}"), ("read", r#"{"path": [7]}"#)];
    let server = script([Step::raw_calls(calls), Step::say("sorry")]);
    World::new().run(run_args(&server, "look", &[])).ok();
    let seen = last_results(&server);
    assert!(seen[0].contains("JSON") && seen[1].contains("teleport") && seen[2].contains("path"), "{seen:?}");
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
fn failed_command_shows_both_ends_of_its_output_line_by_line() {
    let server = script([Step::calls([shell("seq 101 130; exit 3")]), Step::say("failed")]);
    let shown = World::new().run(run_args(&server, "count", &["--yes"])).ok().stderr;
    assert!(shown.contains("  103\n  104\n  …\n") && shown.contains("  129\n  130\n"), "{shown}");
}
