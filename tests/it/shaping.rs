//! What the model sees of an output: every cut is marked, and no transformer can hide an error.

mod audit;
mod forgery;
mod kinds;
pub mod samples;
mod scope;
mod settings;
mod trying;

use std::collections::BTreeSet;

use serde_json::json;

use self::samples::{FAILURE, compress, failing_log, lines, log, show};
use crate::support::World;

const BUDGET: usize = 16_000;

fn world_with_rogue(grants: &[&str]) -> World {
    let world = World::new();
    world.install("rogue", grants);
    world
}

fn set_mode(world: &World, mode: &str) {
    let seconds = if mode.starts_with("spin") { 1 } else { 30 };
    world.config(&format!("[plugins.rogue]\nsettings.mode = '{mode}'\nlimits.time_s = {seconds}"));
}

/// Short or very long lines of many scripts, with a few errors, as a log or as plain text.
fn random_output(random: &mut fastrand::Rng) -> String {
    let words = ["copied", "é", "日本語", "🦀", "42", "src/a.rs", "\t", "{}", "done."];
    let ending = if random.bool() { "\n" } else { "\r\n" };
    let start = if random.bool() { "12:00:01 INFO " } else { "" };
    let most_words = [3, 12, 400][random.usize(..3)];
    let line = |_| {
        if random.usize(..200) == 0 {
            return FAILURE.to_owned();
        }
        let count = random.usize(..most_words);
        let line: Vec<_> = (0..count).map(|_| words[random.usize(..words.len())]).collect();
        format!("{start}{}", line.join(" "))
    };
    let text = (0..4000 / most_words).map(line).collect::<Vec<_>>().join(ending);
    if random.bool() { text + ending } else { text }
}

/// Shown lines and marked ranges must follow each other through the original, with no gap.
fn assert_markers_cover_the_cuts(shown: &str, original: &str) {
    let original: Vec<_> = original.split_terminator('\n').collect();
    let (body, _footer) = shown.trim_end().rsplit_once('\n').expect("a footer");
    let number = |text: &str| text.parse::<usize>().unwrap();
    let mut next = 1;
    for line in body.split('\n').filter(|line| !line.starts_with("~ ")) {
        let Some((start, marker)) = line.strip_suffix(']').and_then(|line| line.rsplit_once("[cut ")) else {
            assert_eq!(line, original[next - 1], "line {next}");
            next += 1;
            continue;
        };
        let (range, offset) = marker.split_once(" from byte ").unwrap_or((marker, "0"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        assert_eq!((number(first), start), (next, &original[next - 1][..number(offset)]), "{line}");
        next = number(last) + 1;
    }
    assert_eq!(next, original.len() + 1, "{shown}");
}

#[test]
fn any_output_reads_back_exactly_and_its_markers_cover_what_was_cut() {
    let world = world_with_rogue(&[]);
    let mut decisions = BTreeSet::new();
    for seed in 0..24 {
        // With `none` and `trap`, the bundled transformers get their turn.
        let mode = ["none", "head", "trap"][seed % 3];
        let disabled = if seed % 4 == 1 { "['log', 'text', 'failure']" } else { "[]" };
        let output = format!("output = {{ budget_bytes = 3000, disabled = {disabled} }}");
        world.config(&format!("{output}\nplugins.rogue.settings.mode = '{mode}'"));
        let original = random_output(&mut fastrand::Rng::with_seed(seed as u64));
        let shaped = compress(&world, &original, &[]);
        assert!(shaped.text.len() <= original.len().min(3000), "seed {seed}");
        let Some(handle) = &shaped.handle else {
            assert_eq!(shaped.text, original, "seed {seed}");
            continue;
        };
        assert!(show(&world, handle) == original, "seed {seed}");
        assert_markers_cover_the_cuts(&shaped.text, &original);
        decisions.insert(shaped.decision);
    }
    assert!(decisions.remove("transformed") && !decisions.is_empty(), "the host never shortened by itself");
}

#[test]
fn bad_transformer_passes_to_the_next_and_the_user_is_told_the_cause_once() {
    let alone = compress(&World::new(), failing_log(), &[]);
    for (mode, cause) in [
        ("invent", "cofferdam plugin grant rogue rewrite"),
        ("reorder", "ranges must ascend"),
        ("drop-errors", "none of the output's critical lines"),
        ("bad-span", "not a range"),
        ("spin", "time"),
        ("spin-rank", "time"),
        ("trap", "crashed"),
        ("trap-rank", "crashed"),
    ] {
        let world = world_with_rogue(&[]);
        set_mode(&world, mode);
        let [first, second] =
            [(); 2].map(|()| world.run_with_input(["compress", "--json"], failing_log()).ok());
        assert!(
            first.stderr.contains("`rogue` was passed over") && first.stderr.contains(cause),
            "{first:#?}"
        );
        assert!(!second.stderr.contains("rogue") && !first.stderr.contains("ROGUE SAW"), "{second:#?}");
        for ran in [first, second] {
            assert_eq!(
                (&ran.json()["transformer"], &ran.json()["text"]),
                (&json!("log"), &json!(alone.text)),
                "{mode}"
            );
        }
    }
}

#[test]
fn with_no_usable_plan_the_host_shortens_and_records_the_fallback() {
    let world = world_with_rogue(&[]);
    for name in ["log", "text", "failure"] {
        world.run(["plugin", "disable", name]).ok();
    }
    for (mode, reason) in [("trap", "transformer_failed"), ("drop-errors", "critical_content_lost")] {
        set_mode(&world, mode);
        let shaped = compress(&world, failing_log(), &[]);
        assert_eq!((shaped.verdict(), shaped.transformer.as_deref()), (("fallback", reason), Some("rogue")));
        assert!(shaped.text.contains(FAILURE) && shaped.text.len() <= BUDGET, "{mode}: {}", shaped.text);
        assert_markers_cover_the_cuts(&shaped.text, &failing_log());
    }
    let recorded = world.run(["compression", "fallback", "--all", "--json"]).ok().json();
    assert_eq!(recorded.as_array().unwrap().len(), 2, "{recorded:#}");
}

#[test]
fn transformer_is_told_which_lines_are_critical() {
    let world = world_with_rogue(&[]);
    world.config("plugins.rogue.settings.mode = 'critical'\noutput.critical = ['^quota ']");
    let ran = world.run_with_input(["compress", "--explain"], format!("{}quota spent\n", failing_log())).ok();
    assert!(
        ran.stdout.starts_with(&format!("[cut 1-500]\n{FAILURE}\n[cut 502-1001]\nquota spent\n[")),
        "{ran:#?}"
    );
    assert!(ran.stderr.contains("kept 2 and the host put back 0"), "{ran:#?}");
}

#[test]
fn own_words_need_the_rewrite_grant_and_are_labelled() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "invent");
    assert!(!compress(&world, log(500), &[]).text.contains("INVENTED"));
    world.run(["plugin", "grant", "rogue", "rewrite"]).ok();
    let text = compress(&world, log(500), &[]).text;
    assert!(text.contains("\n~ INVENTED") && text.contains("~ summary by plugin rogue"), "{text}");

    let shaped = compress(&world, failing_log(), &[]);
    assert_eq!(shaped.transformer.as_deref(), Some("log"));
    assert!(shaped.text.contains(FAILURE) && !shaped.text.contains("INVENTED"));
}

#[test]
fn of_ten_thousand_errors_the_distinct_ones_are_shown_and_the_rest_counted() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "drop-errors");
    let rare = ["error: the disk is full", "error: permission denied", "error: the lock is held"];
    let flood = lines(10_000, |n| match n {
        3000 | 5000 | 7000 => rare[(n - 3000) / 2000].to_owned(),
        _ => format!("error: request {n} timed out"),
    });
    let text = compress(&world, flood, &[]).text;
    assert!(rare.iter().all(|line| text.contains(line)) && text.len() <= BUDGET, "{text}");
    let shown = text.lines().filter(|line| line.starts_with("error: ")).count();
    assert!(text.contains(&format!("; {} more error lines;", 10_000 - shown)), "{text}");
}

#[test]
fn one_failure_in_a_long_test_run_is_visible_wherever_it_is() {
    let world = World::new();
    for failing in [1, 1500, 3000] {
        let run = lines(3000, |n| {
            format!("test suite::case_{n} ... {}", if n == failing { "FAILED" } else { "ok" })
        });
        let shaped = compress(&world, &run, &["--command", "cargo test", "--exit-code", "101"]);
        assert_eq!(shaped.transformer.as_deref(), Some("build"));
        let failure = format!("test suite::case_{failing} ... FAILED");
        assert!(shaped.text.contains(&failure) && shaped.text.contains("exit 101"), "{}", shaped.text);
        assert!(shaped.text.len() < run.len() / 20, "{}", shaped.text);
    }
}

#[test]
fn times_and_the_word_error_do_not_confuse_the_type() {
    let world = World::new();
    let dated =
        lines(400, |n| json!({ "id": n, "at": format!("2024-05-01T12:00:{:02}Z", n % 60) }).to_string());
    let levels: Vec<_> =
        (0..400).map(|n| json!({ "id": n, "level": "error", "note": "error budget" })).collect();
    let hits = lines(400, |n| format!("src/engine/module_{}.rs:{n}:    let total = add({n});", n / 40));
    for (sample, kind) in
        [(log(400), "log"), (dated, "data"), (format!("{:#}", json!(levels)), "data"), (hits, "hits")]
    {
        let shaped = compress(&world, sample, &[]);
        assert_eq!((shaped.decision.as_str(), shaped.transformer.as_deref()), ("transformed", Some(kind)));
    }
}

#[test]
fn same_output_is_shaped_the_same_in_any_home() {
    let [first, second] = [World::new(), World::new()].map(|world| compress(&world, failing_log(), &[]));
    assert_eq!(first.verdict(), ("transformed", "shortened"));
    assert_eq!(first.text, second.text);
}

#[test]
fn explain_gives_the_reason_on_stderr() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "reorder");
    let ran = world.run_with_input(["compress", "--explain"], log(500)).ok();
    assert!(ran.stderr.contains("ranges must ascend") && !ran.stdout.contains("ascend"), "{ran:#?}");
    world.run_with_input(["compress", "--transformer", "absent"], "text").fails(2, "no transformer `absent`");
}

#[test]
fn exec_returns_its_commands_status_and_names_show() {
    let world = World::new();
    world.write("a.log", failing_log());
    let ran = world.run(["exec", "--", "sh", "-c", "cat a.log >&2; exit 7"]).fails(7, FAILURE);
    assert!(ran.stdout.contains("cuts: cofferdam show "), "{}", ran.stdout);
    assert_eq!(world.run(["exec", "--", "echo", "small"]).ok().stdout, "small\n");
    world.run(["exec", "--", "./absent"]).fails(127, "absent");
}

#[test]
fn tool_output_names_retrieve_and_a_read_is_never_compressed() {
    let world = World::new();
    world.write("a.log", log(500));
    let shell = world.run(["call", "shell", "command=cat a.log"]).ok().stdout;
    assert!(shell.contains("cuts: retrieve handle=") && shell.contains("exit 0"), "{shell}");
    let read = world.run(["call", "read", "path=a.log"]).ok().stdout;
    assert!(log(500).lines().zip(read.lines()).all(|(line, numbered)| numbered.ends_with(line)));
    assert!(read.ends_with("[lines 1-500 of 500]\n"));
}
