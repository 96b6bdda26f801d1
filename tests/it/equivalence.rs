//! A batch gives the results and the files that its calls give one at a time, even when tools lie.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::containment::{probe, probing, snapshot, text};
use crate::support::http::{HttpServer, Response};
use crate::support::*;

const SEEDS: std::ops::Range<u64> = 0..8;
const CALLS: usize = 16;
/// Few, so that calls often meet. Several are names of one file, and `new` does not exist at first.
const FILES: [&str; 9] = ["a", "./a", "d/../a", "soft", "b", "hard", "d/c", "new/c", "e/c"];

/// All that a user can tell of a batch.
#[derive(Debug, PartialEq)]
struct Effects {
    results: Vec<(bool, String)>,
    files: BTreeMap<PathBuf, String>,
}

fn reset(world: &World) {
    // A session that had read the old files would be refused its writes to the new ones.
    world.run(["sessions", "delete", "main"]).ok();
    fs::remove_dir_all(&world.workspace).unwrap();
    for path in ["a", "b", "d/c"] {
        world.write(path, format!("first {path}"));
    }
    symlink("a", world.workspace.join("soft")).unwrap();
    symlink("../a", world.workspace.join("d/up")).unwrap();
    fs::hard_link(world.workspace.join("b"), world.workspace.join("hard")).unwrap();
}

fn effects(world: &World, results: &[Value]) -> Effects {
    let results = results.iter().map(|result| (result["ok"] == true, text(result).to_owned())).collect();
    Effects { results, files: snapshot(&world.workspace) }
}

fn together(world: &World, calls: &[Value]) -> Effects {
    reset(world);
    effects(world, &world.batch(calls))
}

/// Each call has a process of its own, so the scheduler has no say.
fn one_at_a_time(world: &World, calls: &[Value], order: impl IntoIterator<Item = usize>) -> Effects {
    reset(world);
    let mut results = vec![Value::Null; calls.len()];
    for index in order {
        results[index] = world.batch(&calls[index..=index]).remove(0);
    }
    effects(world, &results)
}

/// A step of the probe, and the claims that it needs.
fn action(rng: &mut Rng, mark: &str) -> (Vec<String>, Value) {
    let [path, other] = [(); 2].map(|()| FILES[rng.usize(..FILES.len())]);
    let (read, write) = (format!("read:{path}"), format!("write:{path}"));
    match rng.u8(..14) {
        0..3 => (vec![read], json!(["read", path])),
        3 => (vec![read], json!(["wasi-read", path])),
        4 => (vec![read], json!(["stat", path])),
        5 => (vec!["read-tree:.".into()], json!(["walk-files", "."])),
        6 => (vec!["read-tree:d".into()], json!(["wasi-list", "d"])),
        7 | 8 => (vec![write], json!(["append", path, mark])),
        9 => (vec![write], json!(["wasi-append", path, mark])),
        10 => (vec![read, format!("write:{other}")], json!(["copy", path, other])),
        11 => (vec![write, format!("write:{other}")], json!(["rename", path, other])),
        12 => (vec![write], json!(["remove", path])),
        _ => (vec!["write-tree:d".into(), "write-tree:e".into()], json!(["rename", "d", "e"])),
    }
}

fn random_call(rng: &mut Rng, mark: &str) -> Value {
    let path = FILES[rng.usize(..FILES.len())];
    match rng.u8(..8) {
        0 => return json!({"tool": "read", "args": {"path": path}}),
        1 => return json!({"tool": "write", "args": {"path": path, "content": mark}}),
        _ => {}
    }
    let (claims, honest) = action(rng, mark);
    // The pause lets a later call overtake this one, if the scheduler allows it.
    let mut steps = vec![json!(["sleep", rng.u8(..60).to_string()]), honest];
    if rng.bool() {
        let (_unclaimed, lie) = action(rng, mark);
        steps.push(lie);
    }
    probe(&claims.iter().map(String::as_str).collect::<Vec<_>>(), json!(steps))
}

fn random_batch(seed: u64) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    (0..CALLS).map(|index| random_call(&mut rng, &format!("+{index}"))).collect()
}

fn may_write(call: &Value) -> bool {
    call["tool"] == "write" || call["args"]["claims"].to_string().contains("write")
}

#[test]
fn random_batch_equals_its_calls_one_at_a_time() {
    let world = probing(&["write:."]);
    let mut lies = 0;
    for seed in SEEDS {
        let calls = random_batch(seed);
        let serial = one_at_a_time(&world, &calls, 0..CALLS);
        assert_eq!(together(&world, &calls), serial, "seed {seed}: {}", json!(calls));
        lies += serial.results.iter().filter(|(_, text)| text.contains("did not claim")).count();
    }
    assert!(lies > 0, "no tool was caught lying");
}

/// A rule that ordered only writes against writes would let every read go first.
#[test]
fn comparison_notices_an_order_that_a_broken_conflict_rule_allows() {
    let world = probing(&["write:."]);
    let noticed = SEEDS.into_iter().any(|seed| {
        let calls = random_batch(seed);
        let (writes, reads): (Vec<_>, Vec<_>) = (0..CALLS).partition(|index| may_write(&calls[*index]));
        one_at_a_time(&world, &calls, reads.into_iter().chain(writes))
            != one_at_a_time(&world, &calls, 0..CALLS)
    });
    assert!(noticed);
}

/// Without this, a scheduler that ran everything alone would pass the comparison.
#[test]
fn calls_that_do_not_conflict_run_at_the_same_time() {
    let all_arrived = std::sync::Barrier::new(3);
    let server = HttpServer::start(move |_| {
        all_arrived.wait();
        Response::ok("met")
    });
    let world = probing(&["write:.", &format!("net:127.0.0.1:{}", server.port())]);
    let meet = |claim| probe(&[claim, "net-read:127.0.0.1"], json!([["http", "GET", server.url("/")]]));
    let results = world.batch(&["read:a", "read:a", "write:b"].map(meet));
    assert!(results.iter().all(|result| text(result).ends_with("met")), "{results:#?}");
}

#[test]
fn later_call_cannot_remove_a_link_that_an_earlier_one_reads_through() {
    let world = probing(&["write:."]);
    let calls = [
        probe(&["read:d/up"], json!([["sleep", "500"], ["read", "d/up"]])),
        probe(&["write-tree:d"], json!([["remove", "d/up"]])),
    ];
    assert_eq!(together(&world, &calls), one_at_a_time(&world, &calls, 0..2));
}
