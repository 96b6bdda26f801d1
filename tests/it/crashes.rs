//! What was acknowledged is kept through `kill -9`, other processes and a full disk.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use crate::containment::{probe, probing, text};
use crate::recall::count;
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;
use crate::turns::run_args;

const REPLIES: usize = 4;
/// Each reply brings at least this many events: itself, and the start and end of two calls.
const EVENTS_PER_REPLY: usize = 5;
const LINES: usize = 1000;
const LARGEST_FILE: usize = 1 << 20;

fn saying(text: &str) -> ModelServer {
    ModelServer::script(Wire::Chat, vec![Step::say(text)])
}

#[track_caller]
fn assert_sound(world: &World) {
    let verdict: String = world.db().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

/// Each reply rewrites one file through each file interface. Then the model falls silent.
fn busy_model(title: &str) -> ModelServer {
    let reply = |number: usize| {
        let content = format!("{title}{number}\n").repeat(LINES);
        let streamed = probe(&["write:streamed"], json!([["wasi-write", "streamed", content]]));
        let calls =
            [("write", json!({"path": "whole", "content": content})), ("probe", streamed["args"].clone())];
        Step::calls(calls).saying(format!("Reply {number} of {title}"))
    };
    ModelServer::script(Wire::Chat, (0..REPLIES).map(reply).chain([Step::hang()]).collect())
}

/// Kills a run a random moment after a random event, and gives all the events that it printed.
fn kill_at_random(world: &World, model: &ModelServer, title: &str, rng: &mut fastrand::Rng) -> Vec<Value> {
    let flags = ["--json", "--yes", "--title", title, "--context-window", "1000000"];
    let mut command = world.command(run_args(model, &format!("Task of {title}"), &flags));
    let mut host = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut printed: Vec<_> = lines.by_ref().take(rng.usize(..=REPLIES * EVENTS_PER_REPLY)).collect();
    std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
    host.kill().unwrap();
    assert_eq!(host.wait().unwrap().code(), None, "the run ended by itself: {printed:#?}");
    printed.extend(lines);
    printed.iter().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn kill_at_a_random_moment_loses_nothing_acknowledged_and_the_session_resumes() {
    let rounds: u64 = std::env::var("COFFERDAM_KILL_ROUNDS").map_or(15, |rounds| rounds.parse().unwrap());
    let world = probing(&["write:."]);
    world.run(["call", "write", "path=whole", &format!("content={}", "first\n".repeat(LINES))]).ok();
    world.write("streamed", "first\n".repeat(LINES));
    let mut resumed = 0;
    for round in 0..rounds {
        let title = format!("round {round}.");
        let model = busy_model(&title);
        let events = kill_at_random(&world, &model, &title, &mut fastrand::Rng::with_seed(round));
        assert_sound(&world);
        for file in ["whole", "streamed"] {
            let content = world.read(file);
            let line = content.split_inclusive('\n').next().unwrap_or("an empty file");
            assert!(content == line.repeat(LINES), "{title} `{file}` is half-written");
        }
        if count(&world, &format!("sessions WHERE title = '{title}'")) == 0 {
            assert!(events.is_empty() && model.http_requests().is_empty(), "{title} lost its session");
            continue;
        }

        // The server refuses a history in which a call has no result.
        let next = saying("Resumed.");
        world.run(run_args(&next, "Go on.", &["--session", &title, "--context-window", "1000000"])).ok();
        let (history, request) = (next.bodies().remove(0), next.requests().remove(0));
        assert!(model.http_requests().is_empty() || history.contains(&format!("Task of {title}")), "{title}");
        for event in events.iter().filter(|event| event["type"] == "reply") {
            assert!(history.contains(text(event)), "{title} lost {event}");
        }
        for event in events.iter().filter(|event| event["type"] == "call_finished") {
            let messages = request["messages"].as_array().unwrap();
            let result = messages.iter().find(|message| message["tool_call_id"] == event["id"]);
            assert_eq!(result.map(|result| &result["content"]), Some(&event["text"]), "{title}");
        }
        resumed += 1;
    }
    assert!(resumed > 0, "every kill came before the run began");
}

#[test]
fn eight_processes_on_a_new_home_lose_no_record_and_no_edit() {
    let world = World::new();
    world.write("log", "END");
    std::thread::scope(|scope| {
        for process in 0..8 {
            let world = &world;
            scope.spawn(move || {
                let edit = |number| {
                    let new = format!("{process}.{number}\nEND");
                    format!(
                        "{}\n",
                        json!({"tool": "edit", "args": {"path": "log", "old": "END", "new": new}})
                    )
                };
                let edits = world.run_with_input(["batch"], (0..10).map(edit).collect::<String>()).ok();
                let turn = world.run(run_args(&saying("Done."), "Talk.", &[])).ok();
                assert!(!format!("{edits:?} {turn:?}").contains("database is locked"));
            });
        }
    });
    assert_eq!(world.read("log").lines().collect::<std::collections::BTreeSet<_>>().len(), 81);
    assert_eq!(count(&world, "calls WHERE status = 'ok'"), 80);
    assert_eq!(count(&world, "messages"), 16);
    assert_sound(&world);
}

#[test]
fn session_can_be_resumed_by_only_one_process_at_a_time() {
    let world = World::new();
    world.run(run_args(&saying("Hello."), "Start.", &["--title", "shared"])).ok();
    let resume = |model: &ModelServer| world.command(run_args(model, "Go on.", &["--session", "shared"]));
    let (silent, second) = (ModelServer::script(Wire::Chat, vec![Step::hang()]), saying("Resumed."));
    let mut first = resume(&silent).stderr(Stdio::null()).spawn().unwrap();
    silent.wait_for_requests(1);
    let refused = Ran::from(resume(&second).output().unwrap());
    first.kill().unwrap();
    first.wait().unwrap();
    refused.fails(1, "in use by another cofferdam process");
    assert!(second.http_requests().is_empty());
    Ran::from(resume(&second).output().unwrap()).ok();
}

/// A folder that can run out of room: a small tmpfs where mounting is allowed. Elsewhere, a limit
/// on the size of files makes the same writes fail.
struct SmallDisk {
    mounted: Option<PathBuf>,
}

impl SmallDisk {
    fn at(folder: &Path) -> Self {
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs"])
            .arg(folder)
            .output();
        Self { mounted: mount.is_ok_and(|mount| mount.status.success()).then(|| folder.to_owned()) }
    }

    /// Runs a command while the disk is full.
    fn run_full(&self, mut command: Command) -> Ran {
        let Some(folder) = &self.mounted else {
            let most = Some(LARGEST_FILE as u64);
            // SAFETY: between fork and exec this makes two system calls and allocates nothing.
            unsafe {
                command.pre_exec(move || {
                    libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                    Ok(setrlimit(Resource::Fsize, Rlimit { current: most, maximum: most })?)
                });
            }
            return command.output().unwrap().into();
        };
        fs::write(folder.join("ballast"), vec![1_u8; 9 << 20]).unwrap_err();
        let ran = command.output().unwrap().into();
        fs::remove_file(folder.join("ballast")).unwrap();
        ran
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        if let Some(folder) = &self.mounted {
            let _ = Command::new("umount").arg("-l").arg(folder).status();
        }
    }
}

#[test]
fn full_store_gives_a_clear_error_runs_no_write_and_harms_nothing() {
    let world = World::new();
    let disk = SmallDisk::at(&world.home);
    world.run(run_args(&saying("The tide turns at noon."), "When?", &["--title", "kept"])).ok();
    world.run(["call", "write", "path=a", "content=old"]).ok();
    let call = json!({"tool": "write", "args": {"path": "a", "content": "new ".repeat(LARGEST_FILE / 2)}});
    world.write("calls", call.to_string());

    disk.run_full(world.command(["batch", "calls"])).fails(1, "disk is full");
    assert_eq!(world.read("a"), "old");
    assert_sound(&world);
    let model = saying("Resumed.");
    world.run(run_args(&model, "Go on.", &["--session", "kept"])).ok();
    assert!(model.bodies()[0].contains("The tide turns at noon."));
    world.run(["call", "write", "path=a", "content=new"]).ok();
}

#[test]
fn gc_frees_space_on_a_full_disk() {
    let world = World::new();
    let disk = SmallDisk::at(&world.home);
    world.write("a", "old ".repeat(100));
    world.run(["call", "write", "path=a", "content=new"]).ok();
    crate::shaping::samples::compress(&world, crate::shaping::samples::log(10_000), &[]);
    let ran = disk.run_full(world.command(["gc", "--days", "0"]));
    // A limit on the size of files is not lifted by freeing space.
    assert!(ran.code == Some(0) || disk.mounted.is_none(), "{ran:#?}");
    for folder in ["artifacts", "vault/undo"] {
        assert_eq!(world.home.join(folder).read_dir().unwrap().count(), 0, "{ran:#?}");
    }
    assert_sound(&world);
}

#[test]
fn write_that_meets_a_full_workspace_leaves_the_old_file() {
    let world = probing(&["write:."]);
    let disk = SmallDisk::at(&world.workspace);
    // Under a limit on size only the append fails, and on a full disk the overwrite does too.
    let old = "x".repeat(LARGEST_FILE - 1);
    let steps = [["big-write", "a", "2"], ["wasi-append", "a", "new"], ["wasi-write", "a", "new"]];
    for step in &steps[..if disk.mounted.is_some() { 3 } else { 2 }] {
        world.write("a", &old);
        let args = probe(&["write:a"], json!([step]))["args"].to_string();
        let ran = disk.run_full(world.command(["call", "probe", "--args", &args]));
        assert!(ran.stdout.starts_with("err") || ran.code == Some(1), "{step:?}: {ran:#?}");
        assert!(world.read("a") == old, "{step:?} harmed the file: {ran:#?}");
    }
}
