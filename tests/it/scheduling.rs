//! Claims order the calls of a batch. Order is read from each call's start and end.

use std::os::unix::fs::symlink;
use std::sync::Barrier;

use serde_json::{Value, json};

use crate::containment::probe;
use crate::support::World;
use crate::support::http::{HttpServer, Response};

/// Holds a call open, so that one which wrongly starts beside it is seen to.
const LINGER: [&str; 2] = ["sleep", "250"];
const LINGER_MS: f64 = 250.0;

fn world() -> World {
    let world = World::new();
    world.install("probe", &["write:."]);
    world
}

fn write(path: &str, content: &str) -> Value {
    json!({ "tool": "write", "args": { "path": path, "content": content } })
}

/// Runs calls that must all succeed.
#[track_caller]
fn run(world: &World, calls: &[Value]) -> Vec<Value> {
    let results = world.batch(calls);
    assert!(results.iter().all(|result| result["ok"] == true), "{results:#?}");
    results
}

fn ms(result: &Value, key: &str) -> f64 {
    result[key].as_f64().unwrap()
}

#[track_caller]
fn assert_serial(results: &[Value]) {
    assert!(
        results.windows(2).all(|pair| ms(&pair[0], "end_ms") <= ms(&pair[1], "start_ms")),
        "{results:#?}"
    );
}

/// Of any `most + 1` lingering calls, one has to wait for the end of another.
#[track_caller]
fn assert_at_once(results: &[Value], most: usize) {
    let mut starts: Vec<_> = results.iter().map(|result| ms(result, "start_ms")).collect();
    starts.sort_by(f64::total_cmp);
    assert!(starts.windows(most + 1).all(|run| run[most] - run[0] >= LINGER_MS), "{starts:?}");
}

#[test]
fn later_read_waits_for_a_blocked_write() {
    let world = world();
    world.write("a", "old");
    let read = json!({ "tool": "read", "args": { "path": "a" } });
    let results = run(&world, &[probe(&["read:a"], json!([LINGER, ["read", "a"]])), write("a", "new"), read]);
    assert_eq!(results[0]["text"], "ok\nok old\n");
    assert_eq!(results[2]["text"], "1\tnew\n[lines 1-1 of 1]\n");
    assert_serial(&results);
}

#[test]
fn nothing_overtakes_a_command() {
    let shell = json!({ "tool": "shell", "args": { "command": "ls" } });
    let results = run(&World::new(), &[write("a", ""), shell, write("b", "")]);
    assert_eq!(results[1]["text"], "a\n[exit 0]\n");
    assert_serial(&results);
}

#[test]
fn eight_independent_calls_overlap_and_report_in_the_order_asked() {
    // No request is answered until all eight have arrived.
    let all_running = Barrier::new(8);
    let server = HttpServer::start(move |request| {
        all_running.wait();
        Response::ok(request.path.clone())
    });
    let (world, host) = (World::new(), format!("127.0.0.1:{}", server.port()));
    world.install("probe", &[&format!("net:{host}")]);
    let get =
        |n| probe(&[&format!("net-read:{host}")], json!([["http", "GET", server.url(&format!("/{n}"))]]));
    let results = run(&world, &(0..8).map(get).collect::<Vec<_>>());
    for (n, result) in results.iter().enumerate() {
        assert!(result["text"].as_str().unwrap().ends_with(&format!(" /{n}\n")), "{result}");
        assert!(results.iter().all(|other| ms(other, "start_ms") < ms(result, "end_ms")), "{results:#?}");
    }
}

#[test]
fn time_in_the_queue_does_not_count_against_the_deadline() {
    let world = world();
    world.config("[limits]\ntime_s = 3");
    // Fifteen rounds of eight, so the last round starts after 3.5 s at the earliest.
    assert_at_once(&run(&world, &vec![probe(&[], json!([LINGER])); 120]), 8);
}

#[test]
fn parallel_setting_bounds_the_calls_at_once() {
    let world = world();
    world.config("parallel = 2");
    assert_at_once(&run(&world, &vec![probe(&[], json!([LINGER])); 5]), 2);
}

#[test]
fn exclusive_call_overlaps_not_even_one_with_no_claims() {
    let (free, exclusive) = (probe(&[], json!([LINGER])), probe(&["exclusive"], json!([LINGER])));
    assert_serial(&run(&world(), &[free.clone(), exclusive, free]));
}

#[test]
fn writes_to_one_file_under_other_names_run_in_order() {
    let world = world();
    world.write("a", "");
    world.write("d/other", "");
    symlink("a", world.workspace.join("link")).unwrap();
    let append = |(path, text)| probe(&[&format!("write:{path}")], json!([LINGER, ["append", path, text]]));
    assert_serial(&run(&world, &[("./a", "1"), ("d/../a", "2"), ("link", "3")].map(append)));
    assert_eq!(world.read("a"), "123");
}

#[test]
fn listing_waits_for_a_write_below_it() {
    let slow_write = probe(&["write:d/a"], json!([LINGER, ["write", "d/a", ""]]));
    let results = run(&world(), &[slow_write, json!({ "tool": "list" })]);
    assert_eq!(results[1]["text"], "d/\nd/a\n");
}

#[test]
fn call_behind_a_killed_one_still_runs() {
    let world = world();
    world.config("[plugins.probe.limits]\ntime_s = 1");
    let results = world.batch(&[probe(&["write:a"], json!([["spin"]])), write("a", "after")]);
    assert!(results[0]["text"].as_str().unwrap().contains("time limit"), "{results:#?}");
    assert_serial(&results);
    assert_eq!(world.read("a"), "after");
}
