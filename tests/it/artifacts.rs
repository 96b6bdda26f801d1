//! Stored originals: reading them back, their files, `gc` and the storage cap.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::shaping::samples::{FAILURE, compress, failing_log, lines, log, show};
use crate::support::http::{HttpServer, Response};
use crate::support::{Ran, World};

fn store(world: &World, text: &str) -> String {
    compress(world, text, &[]).handle().to_owned()
}

fn files(world: &World) -> Vec<PathBuf> {
    fs::read_dir(world.home.join("artifacts")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn retrieve(world: &World, args: Value) -> String {
    world.run_tool("retrieve", args).ok().stdout
}

#[test]
fn show_gives_a_range_or_the_lines_that_match() {
    let world = World::new();
    let handle = store(&world, &failing_log());
    let show = |flag, value| world.run(["show", &handle, flag, value]);
    assert_eq!(show("--lines", "501-503").ok().stdout, format!("{FAILURE}\n{}", log(2)));
    assert_eq!(show("--grep", "wid.et").ok().stdout, format!("501:{FAILURE}\n"));
    assert_eq!(show("--grep", "INFO").ok().stdout.lines().count(), 20);
    show("--lines", "2000-2001").fails(1, "1001 lines");
    show("--lines", "9-3").fails(2, "A-B");
    show("--grep", "(").fails(1, "regular expression");
    world.run(["show", "../store.db"]).fails(1, "no stored output");
}

#[test]
fn retrieve_gives_200_lines_by_default_and_500_at_most() {
    let world = World::new();
    let handle = store(&world, &log(1000));
    let page = retrieve(&world, json!({ "handle": handle }));
    assert_eq!(page, log(200) + "[lines 1-200 of 1000; next: lines=201-400]\n");
    let page = retrieve(&world, json!({ "handle": handle, "lines": "1-1000" }));
    assert_eq!(page, log(500) + "[lines 1-500 of 1000; next: lines=501-1000]\n");
    assert!(retrieve(&world, json!({ "handle": handle, "pattern": "INFO" })).contains("[20 of 1000 hits"));
}

#[test]
fn tools_cannot_retrieve_the_output_of_another_workspace() {
    let world = World::new();
    let handle = format!("handle={}", store(&world, &log(500)));
    world
        .run(["-C", world.outside.to_str().unwrap(), "call", "retrieve", &handle])
        .fails(1, "no stored output");
}

#[test]
fn line_of_2_mb_fits_the_budget_and_pages_in_whole_characters() {
    let world = World::new();
    let line = "é🦀a".repeat(300_000);
    let shaped = compress(&world, &line, &[]);
    assert!(shaped.text.len() <= 16_000 && !shaped.text.contains('\u{fffd}'));
    let mut read = String::new();
    for _ in 0..4 {
        let page =
            retrieve(&world, json!({ "handle": shaped.handle(), "lines": "1-1", "offset": read.len() }));
        let (text, footer) = page.split_once('\n').unwrap();
        read += text;
        assert!(!text.is_empty() && footer.ends_with(&format!("offset={}]\n", read.len())), "{footer}");
    }
    assert!(line.starts_with(&read));
    assert!(show(&world, shaped.handle()) == line);
}

#[test]
fn calls_with_lookalike_ids_keep_their_own_outputs() {
    let world = World::new();
    let outputs = [("c.1", log(500)), ("c:1", log(600))];
    let calls = outputs.iter().enumerate().map(|(index, (id, output))| {
        world.write(format!("{index}.log"), output);
        let arguments = json!({ "command": format!("cat {index}.log") }).to_string();
        json!({ "index": index, "id": id, "type": "function", "function": { "name": "shell", "arguments": arguments } })
    });
    let asking =
        json!({ "delta": { "tool_calls": calls.collect::<Vec<_>>() }, "finish_reason": "tool_calls" });
    // The second reply repeats the results, so that they come out as the answer.
    let server = HttpServer::start(move |request| {
        let results = crate::support::model::results(&serde_json::from_slice(&request.body).unwrap());
        let answer = json!({ "delta": { "content": results.join("\n") }, "finish_reason": "stop" });
        let event = json!({ "choices": [if results.is_empty() { &asking } else { &answer }] });
        Response::ok(format!("data: {event}\n\ndata: [DONE]\n\n")).header("content-type", "text/event-stream")
    });
    let ran =
        world.run(["run", "--yes", "--model", "compatible/m", "--base-url", &server.url("/v1"), "Look"]).ok();
    let handles = ran.stdout.split_whitespace().filter_map(|word| word.strip_prefix("handle="));
    assert!(handles.map(|handle| show(&world, handle)).eq(outputs.map(|(_, output)| output)), "{ran:#?}");
}

#[test]
fn same_output_is_stored_once_and_privately() {
    let world = World::new();
    assert_eq!(store(&world, &log(500)), store(&world, &log(500)));
    let [file]: [PathBuf; 1] = files(&world).try_into().unwrap();
    let modes =
        [file.parent().unwrap(), &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}

#[test]
fn output_that_no_transformer_shortens_is_not_stored() {
    let world = World::new();
    let readings = lines(300, |n| format!("sensor {n} reads {}", n * 7));
    let shaped = compress(&world, &readings, &[]);
    assert_eq!(shaped.verdict(), ("fallback", "no_saving"));
    assert_eq!((shaped.text, shaped.handle), (readings, None));
    assert_eq!(files(&world), Vec::<PathBuf>::new());
}

#[test]
fn link_planted_as_an_artifact_is_neither_read_nor_written_through() {
    let world = World::new();
    let (handle, target) = (store(&world, &log(500)), world.outside.join("target"));
    let file = files(&world).remove(0);
    fs::write(&target, "untouched").unwrap();
    fs::remove_file(&file).unwrap();
    symlink(&target, &file).unwrap();
    assert_eq!(world.run(["show", &handle]).fails(1, "cannot open").stdout, "");
    assert_eq!(show(&world, &store(&world, &log(500))), log(500));
    assert_eq!(fs::read_to_string(&target).unwrap(), "untouched");
}

#[test]
fn link_planted_as_the_folder_is_not_followed() {
    let world = World::new();
    fs::write(world.outside.join("mine"), "").unwrap();
    symlink(&world.outside, world.home.join("artifacts")).unwrap();
    let shaped = compress(&world, failing_log(), &[]);
    assert_eq!(shaped.verdict(), ("fallback", "storage_failed"));
    assert!(shaped.text.contains(FAILURE) && shaped.text.contains("the cuts are gone"), "{}", shaped.text);
    world.run(["gc"]).fails(1, "artifacts");
    assert_eq!(files(&world), [world.home.join("artifacts/mine")]);
}

#[test]
fn exec_works_where_the_home_cannot_be_written() {
    let world = World::new();
    world.write("a.log", failing_log());
    // Nothing can be created below a file, not even by root.
    fs::write(world.outside.join("file"), "").unwrap();
    for variables in [&["COFFERDAM_HOME"][..], &["COFFERDAM_HOME", "COFFERDAM_CACHE"]] {
        let mut command = world.command(["exec", "--", "sh", "-c", "cat a.log; exit 3"]);
        command.envs(variables.iter().map(|name| (name, world.outside.join("file").join(name))));
        let text = Ran::from(command.output().unwrap()).fails(3, FAILURE).stdout;
        assert!(text.len() <= 16_000 && text.contains("the cuts are gone"), "{text}");
    }
}

#[test]
fn gc_removes_by_age_and_the_handle_says_so() {
    let world = World::new();
    let [old, recent] = [500, 600].map(|count| store(&world, &log(count)));
    world.db().execute("UPDATE artifacts SET used = used - 10 * 86400000 WHERE handle = ?1", [&old]).unwrap();
    assert_eq!(world.run(["gc", "--json"]).ok().json()["outputs"], 0);
    world.config("gc.days = 7");
    assert_eq!(world.run(["gc", "--json"]).ok().json()["outputs"], 1);
    world.run(["show", &old]).fails(1, "collected");
    world.run(["call", "retrieve", &format!("handle={old}")]).fails(1, "collected");
    assert_eq!((show(&world, &recent), files(&world).len()), (log(600), 1));

    assert_eq!(store(&world, &log(500)), old);
    assert_eq!(show(&world, &old), log(500));
}

#[test]
fn gc_removes_the_oldest_until_the_rest_fit() {
    let world = World::new();
    let [old, recent] = [13_000, 13_001].map(|count| store(&world, &log(count)));
    assert_eq!(world.run(["gc", "--max-mb", "1", "--json"]).ok().json()["outputs"], 1);
    world.run(["show", &old]).fails(1, "collected");
    assert_eq!(world.run(["show", &recent, "--lines", "1-3"]).ok().stdout, log(3));
}

#[test]
fn past_the_storage_cap_the_loss_is_marked_and_errors_and_the_end_survive() {
    let world = World::new();
    world.config("output.store_mb = 1");
    let filler = lines(15_000, |n| format!("copied block {n} {}", ".".repeat(80)));
    let output = format!("{filler}{FAILURE}\n{filler}the last line\n");
    let shaped = compress(&world, &output, &[]);
    for part in [FAILURE, "the last line", "lost past the storage cap"] {
        assert!(shaped.text.contains(part), "{part}: {}", shaped.text);
    }
    let stored = show(&world, shaped.handle());
    let (start, rest) = stored.split_once("[lost: ").unwrap();
    assert!(output.starts_with(start) && start.len() >= 1 << 20 && stored.len() < 3 << 19);
    assert!(rest.contains(FAILURE) && rest.ends_with("the last line\n"));
}

#[test]
fn first_signal_ends_a_command_that_has_closed_its_output() {
    let world = World::new();
    let line = "exec >/dev/null 2>&1; touch started; exec sleep 600";
    let mut exec = world.command(["exec", "--", "sh", "-c", line]).spawn().unwrap();
    crate::support::wait_until("the command starts", || world.workspace.join("started").exists());
    rustix::process::kill_process(rustix::process::Pid::from_child(&exec), rustix::process::Signal::TERM)
        .unwrap();
    assert_eq!(exec.wait().unwrap().code(), Some(143));
}

#[test]
fn slow_pattern_ends_at_the_deadline() {
    let world = World::new();
    let shaped = world.run_with_input(["compress", "--json"], "a ".repeat(1_900_000)).ok().json();
    world.config("[plugins.memory.limits]\ntime_s = 0.2");
    let handle = format!("handle={}", shaped["handle"].as_str().unwrap());
    world.run(["call", "retrieve", &handle, "pattern=a.*z|a"]).fails(1, "time limit");
}
