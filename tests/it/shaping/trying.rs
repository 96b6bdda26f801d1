//! `plugin try` shows what a plugin would do, and changes nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::samples::{compress, lines, log};
use super::set_mode;
use crate::recall::{count, import_turns};
use crate::support::{Ran, World, guest};

const DESTROYED: &str = "  # aws_db_instance.main will be destroyed";

fn try_rogue(world: &World, args: &[&str]) -> Ran {
    world.run(["plugin", "try", guest("rogue").to_str().unwrap()].iter().chain(args))
}

fn trial(world: &World, args: &[&str]) -> Value {
    try_rogue(world, &[&["--json"], args].concat()).ok().json()["transformer"].clone()
}

/// Small enough to be shown whole now.
fn plan() -> String {
    lines(120, |n| {
        if n == 90 { DESTROYED.into() } else { format!("  # aws_instance.web[{n}] will be updated in-place") }
    })
}

/// SQLite's own side files come and go with each reader.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of_path = |path: PathBuf| {
        if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() }
    };
    paths.filter(|path| !path.to_string_lossy().contains("store.db")).flat_map(of_path).collect()
}

#[test]
fn on_a_file_it_names_the_rarest_hidden_line_first_and_writes_nothing() {
    let world = World::new();
    set_mode(&world, "first-line");
    world.write("plan.txt", plan());
    let found = trial(&world, &["plan.txt"]);
    assert_eq!((&found["wins"], &found["outputs"][0]["hidden_lines"]), (&json!(1), &json!(119)));
    assert!(found["saved_tokens"].as_i64().unwrap() > 1000, "{found}");
    let hidden =
        |index: usize| json!(["text", "line", "occurrences"].map(|field| &found["hidden"][index][field]));
    assert_eq!(hidden(0), json!([DESTROYED.trim(), 90, 1]));
    assert_eq!(hidden(1)[2], 119);

    let shown = try_rogue(&world, &["plan.txt", "--show"]).ok().stdout;
    for part in ["It would win 1 of them", "plan.txt:90", "will be destroyed", "  | [cut 2-120]"] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    let made: Vec<_> = fs::read_dir(&world.home).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(made, ["config.toml"]);
}

#[test]
fn what_the_present_summary_tells_counts_as_hidden() {
    let world = World::new();
    set_mode(&world, "first-line");
    let rows: Vec<_> = (0..200)
        .map(|n| json!({"id": n, "state": if n == 77 { "will be destroyed" } else { "kept" }}))
        .collect();
    world.write("plan.json", format!("{:#}", json!(rows)));
    assert!(trial(&world, &["plan.json"])["hidden"].to_string().contains("will be destroyed"));
}

#[test]
fn without_files_it_takes_this_workspaces_outputs_cut_or_not() {
    let world = World::new();
    set_mode(&world, "first-line");
    assert!(try_rogue(&world, &[]).ok().stdout.contains("0 recorded outputs"));
    assert!(compress(&world, plan(), &["--command", "terraform plan"]).handle.is_none());
    assert!(compress(&world, log(500), &["--command", "./worker"]).handle.is_some());
    world.run(["call", "shell", "command=echo small"]).ok();
    world.write("a.log", log(500));
    world.run(["call", "read", "path=a.log"]).ok();
    world
        .run_with_input(
            ["-C", world.outside.to_str().unwrap(), "compress", "--command", "elsewhere"],
            log(400),
        )
        .ok();

    let before = (files(&world.home), count(&world, "calls"), count(&world, "artifacts"));
    let found = trial(&world, &[]);
    let outputs: Vec<_> = found["outputs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|output| json!([output["output"], output["wins"]]))
        .collect();
    assert_eq!(json!(outputs), json!([["echo small", false], ["./worker", true], ["terraform plan", true]]));
    assert_eq!(found["outputs"][1]["present_transformer"], "log");
    assert_eq!(trial(&world, &["--limit", "1"])["outputs"].as_array().unwrap().len(), 1);
    assert!(before == (files(&world.home), count(&world, "calls"), count(&world, "artifacts")));

    world.run(["gc", "--max-mb", "0"]).ok();
    assert_eq!(trial(&world, &[])["missing"], 1);
}

#[test]
fn recorded_outputs_outside_the_scope_that_it_asks_for_are_left_out() {
    let world = World::new();
    set_mode(&world, "first-line");
    compress(&world, plan(), &["--command", "terraform plan"]);
    compress(&world, log(500), &["--command", "./worker"]);
    // The same component, asking for a scope of the same length.
    let mut narrow = fs::read(guest("rogue")).unwrap();
    let (asked, wanted) = (b"grants = [\"shape:*\"]", b"grants = [\"shape:x\"]");
    let at = narrow.windows(asked.len()).position(|bytes| bytes == asked).unwrap();
    narrow[at..at + asked.len()].copy_from_slice(wanted);
    world.write("narrow.wasm", narrow);
    let tried = |flags: &[&str]| {
        let found = world.run(["plugin", "try", "narrow.wasm", "--json"].iter().chain(flags)).ok().json();
        json!(
            found["transformer"]["outputs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|output| &output["output"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(tried(&[]), json!([]));
    assert_eq!(tried(&["--allow", "shape:terraform"]), json!(["terraform plan"]));
}

#[test]
fn failure_is_reported_with_its_cause_and_many_outputs_show_progress() {
    let world = World::new();
    set_mode(&world, "trap");
    world.write("a.log", log(100));
    world.write("small.log", "one line\n");
    let ran = try_rogue(&world, &[&["a.log"], &["small.log"; 199][..]].concat()).ok();
    assert!(ran.stdout.contains("trapped on purpose") && ran.stdout.contains("199 outputs"), "{ran:#?}");
    assert!(ran.stderr.contains("Tried 100 of 200 outputs\nTried 200 of 200 outputs\n"), "{ran:#?}");
    try_rogue(&world, &["absent.log"]).fails(1, "absent.log");
    world.run(["plugin", "try", guest("probe").to_str().unwrap()]).fails(1, "has only tools");
}

#[test]
fn distiller_shows_its_digest_and_the_chat_stays_open() {
    let world = World::new();
    import_turns(&world, &[("Ports", "", "The gateway listens on 8443")]);
    let before = files(&world.home);
    let shown = try_rogue(&world, &["--session", "Ports"]).ok().stdout;
    for part in ["  | distiller: \"rogue\"", "  | user: The gateway listens on 8443", "  | > summary line 5"]
    {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert!(before == files(&world.home));
    assert_eq!(
        [count(&world, "closings"), count(&world, "summaries"), count(&world, "distiller_runs")],
        [0; 3]
    );
    assert!(world.run(["plugin", "try", "extract"]).ok().stdout.contains("8443"));
}
