//! The home stays within its caps, forgets what is deleted, and has a way out of damage.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::json;

use crate::recall::{count, hits, import_turns, run_task};
use crate::shaping::samples::{compress, lines, log};
use crate::support::model::Step;
use crate::support::{Ran, World};
use crate::undo::snapshot;

fn bytes_in(world: &World, folders: &[&str]) -> usize {
    let folders = folders.iter().map(|folder| world.home.join(folder)).filter(|folder| folder.exists());
    folders.flat_map(|folder| snapshot(&folder).into_values()).map(|(_, bytes)| bytes.len()).sum()
}

fn files_holding(world: &World, text: &str) -> Vec<PathBuf> {
    let holds = |bytes: &[u8]| bytes.windows(text.len()).any(|part| part == text.as_bytes());
    snapshot(&world.home).into_iter().filter(|(_, (_, bytes))| holds(bytes)).map(|(path, _)| path).collect()
}

fn artifact(world: &World) -> PathBuf {
    snapshot(&world.home.join("artifacts")).into_keys().next().unwrap()
}

#[test]
fn fifty_edits_of_a_large_file_stay_within_the_cap_and_the_latest_can_be_undone() {
    let world = World::new();
    world.config("gc.max_mb = 8");
    let mut random = fastrand::Rng::with_seed(1);
    let source: String =
        (0..50_000).map(|n| format!("const VALUE_{n}: u64 = {};\n", random.u64(..1 << 50))).collect();
    world.write("a.rs", &source);
    assert!(source.len() > 2_000_000);
    for n in 0..50 {
        world.run(["call", "edit", "path=a.rs", &format!("old=VALUE_{n}:"), &format!("new=LIMIT_{n}:")]).ok();
        assert!(bytes_in(&world, &["vault", "artifacts"]) <= 8 << 20, "after edit {n}");
    }
    for _ in 0..3 {
        world.run(["undo"]).ok();
    }
    assert!(world.read("a.rs").contains("LIMIT_46:") && world.read("a.rs").contains("VALUE_47:"));
    world.run(["gc", "--max-mb", "1"]).ok();
    assert!(bytes_in(&world, &["vault"]) <= 1 << 20);
}

#[test]
fn outputs_go_by_themselves_when_over_the_cap_or_old() {
    let world = World::new();
    world.config("gc.max_mb = 1\noutput.disabled = ['log']");
    let handles: Vec<_> = (0..6).map(|n| compress(&world, log(5000 + n), &[]).handle.unwrap()).collect();
    assert!(bytes_in(&world, &["artifacts"]) <= 1 << 20);
    world.run(["show", &handles[0]]).fails(1, "gc.max_mb");
    world.run(["show", &handles[5]]).ok();
    let month = "31 * 86400000";
    world
        .db()
        .execute_batch(&format!(
            "UPDATE artifacts SET used = used - {month}; UPDATE upkeep SET time = time - {month}"
        ))
        .unwrap();
    world.run(["exec", "--", "true"]).ok();
    assert_eq!(bytes_in(&world, &["artifacts"]), 0);
}

#[test]
fn deleted_session_leaves_no_text_of_the_file_that_it_overwrote() {
    let world = World::new();
    world.write("diary", "a private pangolin");
    fs::write(world.home.join("history"), "Tidy the okapi\nAnother prompt\n").unwrap();
    let calls =
        [("shell", json!({"command": "true"})), ("write", json!({"path": "diary", "content": "tidy"}))];
    run_task(
        &world,
        &["Tidy the okapi", "--yes", "--title", "T"],
        vec![Step::calls(calls), Step::say("Done.")],
    );
    assert!(!files_holding(&world, "pangolin").is_empty());
    assert_eq!(world.run(["sessions", "delete", "T", "--json"]).ok().json()["erased"], true);
    assert!(files_holding(&world, "pangolin").is_empty() && files_holding(&world, "okapi").is_empty());
    assert_eq!(fs::read_to_string(world.home.join("history")).unwrap(), "Another prompt\n");
}

#[test]
fn delete_beside_a_reader_says_that_the_text_stays_until_it_ends() {
    let world = World::new();
    import_turns(&world, &[("T", "", "a private pangolin")]);
    let reader = world.db();
    reader.execute_batch("BEGIN; SELECT count(*) FROM messages").unwrap();
    assert!(world.run(["sessions", "delete", "T"]).ok().stdout.contains("still on the disk"));
    reader.execute_batch("COMMIT").unwrap();
    world.run(["gc"]).ok();
    assert!(files_holding(&world, "pangolin").is_empty());
}

#[test]
fn copy_of_an_idle_store_is_whole() {
    let (world, other) = (World::new(), World::new());
    import_turns(&world, &[("Ports", "", "The gateway listens on 8443")]);
    world.run(["exec", "--", "true"]).ok();
    fs::copy(world.home.join("store.db"), other.home.join("store.db")).unwrap();
    assert_eq!([count(&other, "messages"), count(&other, "calls")], [2, 1]);
}

#[test]
fn damaged_output_is_named_and_never_costs_an_earlier_export() {
    let world = World::new();
    let handle = compress(&world, log(500), &[]).handle.unwrap();
    let export = || world.run(["sessions", "export", "--all", "--output", "backup.jsonl"]);
    export().ok();
    let backup = world.read("backup.jsonl");
    fs::File::options().write(true).open(artifact(&world)).unwrap().set_len(1000).unwrap();

    world.run(["show", &handle]).fails(1, "cut short");
    world.run(["call", "retrieve", &format!("handle={handle}")]).fails(1, "damaged");
    world.run(["doctor"]).fails(1, &handle);
    export().fails(1, &handle);
    assert!(world.read("backup.jsonl") == backup && world.read("backup.jsonl.partial").contains(&handle));
    world.run(["doctor", "--repair"]);
    assert_eq!(fs::read(world.home.join("damaged").join(&handle)).unwrap(), log(500).as_bytes()[..1000]);
    export().ok();
}

#[test]
fn truncated_store_is_named_and_repair_saves_what_can_be_read() {
    let world = World::new();
    let text = lines(100, |n| format!("the gateway has note {n}"));
    let titles: Vec<_> = (0..200).map(|n| format!("Chat {n}")).collect();
    import_turns(&world, &titles.iter().map(|title| (title.as_str(), "", text.as_str())).collect::<Vec<_>>());
    let store = world.home.join("store.db");
    let size = store.metadata().unwrap().len() / 3;
    fs::File::options().write(true).open(&store).unwrap().set_len(size).unwrap();

    world.run(["sessions", "list"]).fails(1, "is damaged");
    world.run(["doctor"]).fails(1, "doctor --repair");
    let report = world.run(["doctor", "--repair"]).stdout;
    let kept = report.split_once("is kept as `").expect(&report).1.split('`').next().unwrap();
    assert_eq!(fs::metadata(kept).unwrap().len(), size);
    assert!((50..400).contains(&count(&world, "messages")), "{report}");
    assert!(!hits(&world, &["gateway"]).is_empty());
    assert!(world.run(["doctor"]).stdout.contains("passes SQLite's integrity check"));
}

#[test]
fn damaged_compiled_code_is_compiled_again() {
    let world = World::new();
    world.write("a", "text\n");
    let cache = world.outside.join("cache");
    let read = || {
        Ran::from(world.command(["call", "read", "path=a"]).env("COFFERDAM_CACHE", &cache).output().unwrap())
            .ok()
    };
    read();
    let code = snapshot(&cache.join("compiled")).into_keys().find(|path| path.extension().is_none()).unwrap();
    fs::File::options().write(true).open(code).unwrap().write_all_at(&[0; 4096], 64 << 10).unwrap();
    let ran = read();
    assert!(ran.stdout.starts_with("1\ttext") && ran.stderr.contains("compiling"), "{ran:#?}");
    assert_eq!(read().stderr, "");
}

#[test]
fn what_a_killed_write_left_among_the_users_files_is_swept() {
    let world = World::new();
    import_turns(&world, &[("Ports", "", "Which port?")]);
    let left = [world.home.join("digests"), world.workspace.clone()]
        .map(|folder| folder.join(".cofferdam-tmp-Ab12Cd"));
    left.iter().for_each(|path| world.write(path, "half"));
    world.run(["sessions", "close"]).ok();
    world.run(["plugin", "install", "--project", crate::support::guest("probe").to_str().unwrap()]).ok();
    assert!(left.iter().all(|path| !path.exists()));
}
