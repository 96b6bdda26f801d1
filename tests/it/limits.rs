//! A guest that overruns ends as one failed result that names the limit, and the batch goes on.

use serde_json::{Value, json};

use crate::containment::{assert_failed, attempt, probe, probing, text};
use crate::support::*;

/// The probe, with limits of its own.
fn limited(limits: &str) -> World {
    let world = probing(&["write:."]);
    world.config(&format!("[plugins.probe.limits]\n{limits}"));
    world
}

/// Runs a call between two ordinary ones, which must succeed, and gives its result.
#[track_caller]
fn among_others(world: &World, call: Value) -> Value {
    let write = json!({"tool": "write", "args": {"path": "other", "content": "unharmed"}});
    let read = json!({"tool": "read", "args": {"path": "other"}});
    let mut results = world.batch(&[write, call, read]);
    assert!(results[0]["ok"] == true && text(&results[2]).contains("unharmed"), "{results:#?}");
    results.remove(1)
}

#[track_caller]
fn assert_stopped(world: &World, claims: &[&str], step: Value, setting: &str) {
    let result = among_others(world, probe(claims, json!([step])));
    assert_failed(&result, &format!("`plugins.probe.limits.{setting}`"));
}

fn install(world: &World, component: &str) -> Ran {
    let file = world.outside.join("tiny.wasm");
    std::fs::write(&file, wat::parse_str(component).unwrap()).unwrap();
    world.run(["plugin", "install", "--yes", "--name", "tiny", file.to_str().unwrap()])
}

/// Calls the tool `answer` of a component whose core module also has these fields.
fn answer_with(limits: &str, fields: &str) -> Value {
    let world = World::new();
    world.config(&format!("[plugins.tiny.limits]\n{limits}"));
    let component = format!(
        r#"(component
        (core module $m {fields} (func (export "answer") (result i32) (i32.const 42)))
        (core instance $i (instantiate $m))
        (func (export "answer") (result u32) (canon lift (core func $i "answer"))))"#
    );
    install(&world, &component).ok();
    among_others(&world, json!({"tool": "answer", "args": {}}))
}

#[test]
fn endless_loop_or_long_sleep_ends_at_the_time_limit() {
    let world = limited("time_s = 0.5");
    assert_stopped(&world, &[], json!(["spin"]), "time_s");
    assert_stopped(&world, &[], json!(["sleep", "3600000"]), "time_s");
}

#[test]
fn endless_loop_in_claims_ends_at_the_time_limit() {
    assert_stopped(&limited("time_s = 0.5"), &["spin"], json!(["burn", "1"]), "time_s");
}

#[test]
fn endless_loop_in_a_start_function_ends_at_the_time_limit() {
    let result = answer_with("time_s = 0.5", "(func $spin (loop $again (br $again))) (start $spin)");
    assert_failed(&result, "`plugins.tiny.limits.time_s`");
}

#[test]
fn endless_loop_in_describe_fails_the_install() {
    let world = World::new();
    world.config("limits.time_s = 0.5");
    install(&world, include_str!("limits/endless_describe.wat"))
        .fails(1, "`describe` failed")
        .fails(1, "time_s");
    assert!(!world.run(["plugin", "list"]).ok().stdout.contains("tiny"));
}

#[test]
fn death_of_one_guest_spares_another_that_is_running() {
    let world = limited("time_s = 0.5");
    // The command ends only after the spinning guest has its result.
    let waiting = json!({"command": "until [ -e go ]; do sleep 0.02; done; echo alive", "read_only": true});
    let calls = [json!({"tool": "shell", "args": waiting}), probe(&[], json!([["spin"]]))];
    world.run(["call", "list"]).ok();
    let results = std::thread::scope(|scope| {
        scope.spawn(|| {
            let ended = "SELECT count(*) > 0 FROM calls WHERE tool = 'probe' AND status = 'failed'";
            wait_until("the guest is stopped", || world.db().query_row(ended, [], |row| row.get(0)).unwrap());
            world.write("go", "");
        });
        world.batch(&calls)
    });
    assert!(text(&results[0]).contains("alive"), "{results:#?}");
    assert_failed(&results[1], "time_s");
}

#[test]
fn memory_bomb_ends_at_the_memory_limit() {
    assert_stopped(&limited("memory_mb = 16"), &[], json!(["memory-bomb"]), "memory_mb");
}

#[test]
fn memories_and_tables_are_limited_by_their_sum() {
    let limits = "memory_mb = 16\ntable_elements = 1000";
    assert_eq!(text(&answer_with(limits, "(memory 160) (table 600 funcref)")), "42");
    assert_failed(&answer_with(limits, "(memory 160) (memory 160)"), "`plugins.tiny.limits.memory_mb`");
    let tables = answer_with(limits, "(table 600 funcref) (table 600 funcref)");
    assert_failed(&tables, "`plugins.tiny.limits.table_elements`");
}

#[test]
fn deep_recursion_or_a_trap_is_a_crash_with_its_cause() {
    let world = limited("");
    assert_failed(&among_others(&world, probe(&[], json!([["recurse"]]))), "plugin `probe` crashed");
    assert_failed(&among_others(&world, probe(&[], json!([["trap"]]))), "trapped on purpose");
}

#[test]
fn flood_ends_at_the_output_limit() {
    let world = limited("output_mb = 1");
    // The second is more than the host will even copy out of the guest.
    for step in [json!(["flood", "2"]), json!(["flood", "34"]), json!(["stderr-flood"])] {
        assert_stopped(&world, &[], step, "output_mb");
    }
}

#[test]
fn hoarding_handles_ends_at_their_limit() {
    let world = limited("handles = 20");
    world.write("a", "");
    assert_stopped(&world, &[], json!(["handles"]), "handles");
    assert_stopped(&world, &["read:a"], json!(["wasi-handles", "a"]), "handles");
}

#[test]
fn write_past_the_limit_leaves_the_old_file() {
    let world = limited("write_mb = 1");
    world.write("a", "old");
    assert_stopped(&world, &["write:a"], json!(["big-write", "a", "2"]), "write_mb");
    assert_stopped(&world, &["write:a"], json!(["wasi-write", "a", "x".repeat(1100 << 10)]), "write_mb");
    assert_eq!(world.read("a"), "old");
}

#[test]
fn folders_count_against_the_write_limit() {
    let steps: Vec<_> = (0..300).map(|n| json!(["wasi-mkdir", n.to_string()])).collect();
    let result = among_others(&limited("write_mb = 1"), probe(&["write-tree:."], json!(steps)));
    assert_failed(&result, "`plugins.probe.limits.write_mb`");
}

#[test]
fn state_has_a_quota() {
    let steps =
        json!([["state-set", "a", "small"], ["state-set", "b", "x".repeat(2000)], ["state-get", "a"]]);
    let lines = attempt(&limited("state_kb = 1"), &["state-write"], steps);
    assert!(lines[1].contains("state_kb") && lines[2] == "ok small", "{lines:?}");
}

#[test]
fn fifo_is_refused_at_once_and_holds_up_nothing() {
    let world = limited("");
    assert!(
        std::process::Command::new("mkfifo").arg(world.workspace.join("pipe")).status().unwrap().success()
    );
    let steps =
        json!([["read", "pipe"], ["write", "pipe", "x"], ["wasi-read", "pipe"], ["wasi-write", "pipe", "x"]]);
    let lines = attempt(&world, &["write:pipe"], steps);
    assert!(lines.iter().all(|line| line.starts_with("err")), "{lines:?}");
    let read = json!({"tool": "read", "args": {"path": "pipe"}});
    assert_failed(&among_others(&world, read), "not a regular file");
}

#[test]
fn killed_call_writes_nothing_after_its_result() {
    let world = limited("time_s = 1");
    let read = json!({"tool": "read", "args": {"path": "count"}});
    let write = json!({"tool": "write", "args": {"path": "count", "content": "last"}});
    // The second killed call keeps the host alive, so that a late write would have time to land.
    let linger = probe(&["exclusive"], json!([["sleep", "3600000"]]));
    let results =
        world.batch(&[probe(&["write:count"], json!([["write-forever", "count"]])), read, write, linger]);
    assert_failed(&results[0], "time_s");
    assert_eq!(results[1]["ok"], true, "the guest never wrote: {results:#?}");
    assert_eq!(world.read("count"), "last");
}

#[cfg(target_os = "linux")]
#[test]
fn host_gets_back_the_memory_of_each_dead_guest() {
    let world = limited("memory_mb = 32\noutput_mb = 4");
    let peak_mb = |mut calls: Vec<Value>| -> u64 {
        let steps =
            json!([["write", "ready", ""], ["wait-for", "go"], ["remove", "go"], ["remove", "ready"]]);
        calls.push(probe(&["exclusive", "write:ready", "write:go"], steps));
        world.write("calls", calls.iter().map(|call| format!("{call}\n")).collect::<String>());
        let mut host = world.command(["batch", "calls"]).stdout(std::process::Stdio::null()).spawn().unwrap();
        wait_until("the last call starts", || world.workspace.join("ready").exists());
        let status = std::fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
        world.write("go", "");
        host.wait().unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
    };
    let idle = peak_mb(Vec::new());
    let steps = [json!([["memory-bomb"]]), json!([["flood", "8"]]), json!([["stderr-flood"]])];
    let hostile =
        peak_mb(steps.iter().cycle().take(30).map(|steps| probe(&["exclusive"], steps.clone())).collect());
    // Together these calls take 440 MB.
    assert!(hostile < idle + 128, "{hostile} MB, against {idle} MB when idle");
}
