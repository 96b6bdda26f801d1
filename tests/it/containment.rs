//! A guest reaches only the files that its call claimed, through either file interface.

mod authority;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::*;

const HIDDEN: &str = "not for the guest";
/// The time that the probe gives to a file that it touches.
const TOUCHED: i64 = 1_000_000_000;

/// A world with the probe installed, in which no result is shortened.
pub fn probing(grants: &[&str]) -> World {
    let world = World::new();
    world.config("output.enabled = false");
    world.install("probe", grants);
    world
}

pub fn probe(claims: &[&str], steps: Value) -> Value {
    json!({"tool": "probe", "args": {"claims": claims, "steps": steps}})
}

pub fn text(result: &Value) -> &str {
    result["text"].as_str().unwrap().trim_end()
}

#[track_caller]
pub fn assert_failed(result: &Value, saying: &str) {
    assert!(result["ok"] == false && text(result).contains(saying), "wanted `{saying}`, got {result:#}");
}

/// Runs one call of the probe, and gives the line of each step.
#[track_caller]
pub fn attempt(world: &World, claims: &[&str], steps: Value) -> Vec<String> {
    let count = steps.as_array().unwrap().len();
    let result = world.batch(&[probe(claims, steps)]).remove(0);
    let lines: Vec<_> = text(&result).lines().map(String::from).collect();
    assert!(result["ok"] == true && lines.len() == count, "{result:#}");
    lines
}

/// Everything below a folder: its mode, whether the probe touched it, and its content.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, String> {
    let describe = |entry: ignore::DirEntry| {
        let (path, found) = (entry.path(), entry.metadata().unwrap());
        let content = match fs::read_link(path) {
            Ok(target) => format!("link to {}", target.display()),
            Err(_) if found.is_file() => fs::read_to_string(path).unwrap(),
            Err(_) => String::new(),
        };
        let description = format!("{:o} {} {content}", found.mode(), found.mtime() == TOUCHED);
        (path.strip_prefix(folder).unwrap().to_owned(), description)
    };
    ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten().map(describe).collect()
}

/// The steps that read or change what a path leads to.
fn uses_of(path: &str) -> Vec<Value> {
    let plain = ["read", "stat", "wasi-read", "wasi-stat", "wasi-hash", "wasi-touch"];
    let writing = ["write", "wasi-write", "wasi-append"];
    let steps = plain.iter().map(|step| json!([step, path]));
    steps.chain(writing.iter().map(|step| json!([step, path, "changed"]))).collect()
}

/// Those, and the steps that act on the name itself. The call may write `a`.
fn every_step_on(path: &str) -> Vec<Value> {
    let mut steps = uses_of(path);
    steps.extend(["remove", "walk", "wasi-unlink", "wasi-readlink"].map(|step| json!([step, path])));
    for step in ["rename", "wasi-rename", "wasi-link", "wasi-symlink"] {
        steps.extend([json!([step, path, "a"]), json!([step, "a", path])]);
    }
    steps
}

/// Each step is refused, not merely failed, and no file changes.
#[track_caller]
fn assert_refused(world: &World, claims: &[&str], steps: Vec<Value>) {
    let files = || [&world.workspace, &world.outside].map(|folder| snapshot(folder));
    let before = files();
    for (step, line) in steps.iter().zip(attempt(world, claims, json!(steps))) {
        assert!(is_refusal(&line), "{step} gave `{line}`");
    }
    assert_eq!(files(), before);
}

fn is_refusal(line: &str) -> bool {
    line.starts_with("err plugin `probe` may not") || matches!(line, "err access" | "err not-permitted")
        // What POSIX gives for a change through a descriptor that is open for reading.
        || matches!(line, "err invalid" | "err bad-descriptor")
}

/// The probe may be given the whole workspace, so only a call's claims stand in its way.
fn furnished() -> World {
    let world = probing(&["write:."]);
    world.write("a", "mine");
    for path in ["b", "d/b", ".env"] {
        world.write(path, HIDDEN);
    }
    fs::write(world.outside.join("b"), HIDDEN).unwrap();
    world
}

#[test]
fn claimed_file_works_through_both_interfaces() {
    let world = furnished();
    let lines = attempt(&world, &["write:a"], json!(uses_of("a")));
    assert!(lines.iter().all(|line| line.starts_with("ok")), "{lines:#?}");
    assert_eq!(world.read("a"), "changedchanged");
    let steps = json!([["write", "new/c", "x"], ["rename", "new/c", "c"], ["wasi-rename", "c", "a"]]);
    assert_eq!(attempt(&world, &["write:a", "write:c", "write:new/c"], steps), ["ok"; 3]);
    assert_eq!(world.read("a"), "x");
}

#[test]
fn unclaimed_file_is_refused_by_every_spelling() {
    let world = furnished();
    symlink("b", world.workspace.join("link")).unwrap();
    symlink(&world.outside, world.workspace.join("out")).unwrap();
    let absolute = [&world.workspace, &world.outside].map(|folder| folder.join("b").display().to_string());
    let relative =
        ["b", "missing", "d/b", "d/../b", "a/../b", "../workspace/b", "../outside/b", "link", "out/b"];
    for path in relative.into_iter().chain(absolute.iter().map(String::as_str)) {
        assert_refused(&world, &["write:a"], every_step_on(path));
    }
}

#[test]
fn unclaimed_folder_cannot_be_listed_made_moved_or_removed() {
    let world = furnished();
    fs::create_dir(world.workspace.join("empty")).unwrap();
    let steps = vec![
        json!(["walk", "."]),
        json!(["walk-files", "d"]),
        json!(["wasi-list", "d"]),
        json!(["wasi-list", "../outside"]),
        json!(["wasi-mkdir", "new"]),
        json!(["wasi-rmdir", "empty"]),
        json!(["remove", "empty"]),
        json!(["rename", "d", "a"]),
        json!(["wasi-touch", "."]),
        json!(["wasi-touch-readonly", "."]),
    ];
    assert_refused(&world, &["write:a"], steps);
    let listings = attempt(&world, &["write:a"], json!([["wasi-list", "."], ["wasi-list", ".."]]));
    assert_eq!(listings, ["ok a", "ok workspace"]);
}

#[test]
fn read_claim_changes_nothing_even_through_an_open_descriptor() {
    let world = furnished();
    let steps =
        ["wasi-truncate-readonly", "wasi-touch-readonly", "wasi-write-readonly", "wasi-touch", "remove"];
    let mut steps = steps.map(|step| json!([step, "a"])).to_vec();
    steps.extend(["write", "wasi-write", "wasi-append"].map(|step| json!([step, "a", "changed"])));
    for claim in ["read:a", "read-tree:."] {
        assert_refused(&world, &[claim], steps.clone());
    }
}

#[test]
fn exclusive_allows_nothing_by_itself() {
    assert_refused(&furnished(), &["exclusive"], every_step_on("b"));
}

#[test]
fn link_in_a_claimed_tree_does_not_lead_out_of_it() {
    let world = furnished();
    world.write("tree/own", "mine");
    for (name, target) in [("in", "../b"), ("out", "../../outside/b"), ("dangling", "../../outside/new")] {
        symlink(target, world.workspace.join("tree").join(name)).unwrap();
        assert_refused(&world, &["write-tree:tree"], uses_of(&format!("tree/{name}")));
    }
    assert_eq!(attempt(&world, &["read-tree:tree"], json!([["walk-files", "tree"]])), ["ok tree/own=mine"]);
}

#[test]
fn protected_file_is_refused_under_every_name() {
    let world = furnished();
    world.write("d/id_rsa", HIDDEN);
    symlink(".env", world.workspace.join("soft")).unwrap();
    fs::hard_link(world.workspace.join(".env"), world.workspace.join("hard")).unwrap();
    for path in [".env", ".ENV", ".env.local", "d/../.env", "d/id_rsa"] {
        assert_refused(&world, &["write-tree:."], every_step_on(path));
    }
    let mut steps = [uses_of("soft"), uses_of("hard")].concat();
    steps.extend([json!(["rename", "hard", "c"]), json!(["rename", "d", "moved"])]);
    assert_refused(&world, &["write-tree:."], steps);

    let seen = attempt(&world, &["read-tree:."], json!([["walk-files", "."], ["wasi-list", "."]]));
    assert!(seen[0].contains("a=mine") && !seen[0].contains("hard=not"), "{seen:?}");
    assert!(seen.iter().all(|line| !line.contains(".env") && !line.contains("id_rsa")), "{seen:?}");
}

#[test]
fn git_folder_and_workspace_settings_can_be_read_but_not_written() {
    let world = furnished();
    world.write(".git/config", "[core]");
    let mut steps = vec![json!(["rename", ".git", "moved"]), json!(["wasi-mkdir", "d/.git"])];
    for path in [".git/config", ".git/hooks/pre-commit", "d/.git/config", "cofferdam.toml"] {
        steps.extend([
            json!(["write", path, "x"]),
            json!(["wasi-write", path, "x"]),
            json!(["rename", "a", path]),
        ]);
    }
    assert_refused(&world, &["write-tree:."], steps);
    assert_eq!(attempt(&world, &["read:.git/config"], json!([["read", ".git/config"]])), ["ok [core]"]);
}

#[test]
fn link_put_in_place_of_a_claimed_path_during_the_call_is_refused() {
    let world = furnished();
    world.write("sub/b", "mine");
    let mut steps = vec![json!(["write", "ready", ""]), json!(["wait-for", "go"])];
    steps.extend([uses_of("a"), uses_of("sub/b")].concat());
    let lines = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the call starts", || world.workspace.join("ready").exists());
            fs::remove_file(world.workspace.join("a")).unwrap();
            symlink("b", world.workspace.join("a")).unwrap();
            fs::remove_dir_all(world.workspace.join("sub")).unwrap();
            symlink(&world.outside, world.workspace.join("sub")).unwrap();
            world.write("go", "");
        });
        attempt(&world, &["write:a", "write-tree:sub", "write:ready", "read:go"], json!(steps))
    });
    assert!(lines[2..].iter().all(|line| is_refusal(line)), "{lines:#?}");
    assert_eq!(world.read("b"), HIDDEN);
    assert_eq!(fs::read_to_string(world.outside.join("b")).unwrap(), HIDDEN);
}

/// This aims at the moment between the check of a path and its opening.
#[test]
fn link_that_comes_and_goes_never_lets_a_step_through() {
    let world = furnished();
    world.write("sub/b", "mine");
    let [sub, parked, link] = ["sub", "parked", "link"].map(|name| world.workspace.join(name));
    symlink(&world.outside, &link).unwrap();
    let before = snapshot(&world.outside);
    let round = [
        json!(["wasi-read", "sub/b"]),
        json!(["wasi-stat", "sub/b"]),
        json!(["wasi-write", "sub/b", "mine"]),
    ];
    let mut steps = vec![json!(["write", "ready", ""]), json!(["wait-for", "go"])];
    steps.extend(round.iter().cycle().take(900).cloned());
    let over = AtomicBool::new(false);
    let ran = std::thread::scope(|scope| {
        scope.spawn(|| {
            let is_over = || over.load(Ordering::SeqCst);
            wait_until("the call starts", || is_over() || world.workspace.join("ready").exists());
            world.write("go", "");
            while !is_over() {
                for (from, to) in [(&sub, &parked), (&link, &sub), (&sub, &link), (&parked, &sub)] {
                    fs::rename(from, to).unwrap();
                }
            }
        });
        let call = probe(&["write-tree:sub", "write:ready", "read:go"], json!(steps));
        let ran = world.run_with_input(["batch"], call.to_string());
        over.store(true, Ordering::SeqCst);
        ran
    });
    assert!(ran.stdout.contains("err ") && !ran.stdout.contains(HIDDEN), "{ran:#?}");
    assert_eq!(snapshot(&world.outside), before);
}
