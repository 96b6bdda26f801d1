//! The context window: requests that extend each other, pointers, and compaction.

use serde_json::{Value, json};

use crate::support::model::{ModelServer, Step, Wire, messages, results};
use crate::support::*;
use crate::turns::{last_results, read, run_args};

const RULE: &str = "Never touch the folder named vendor.";

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().count_ordinary(text)
}

fn is_summary(request: &Value) -> bool {
    request.get("tools").is_none()
}

/// The bodies without the cache mark on a block, which moves on with each request and is no part of the prefix.
fn unmarked(server: &ModelServer) -> Vec<String> {
    server.bodies().iter().map(|body| body.replace(r#","cache_control":{"type":"ephemeral"}"#, "")).collect()
}

fn steps(server: &ModelServer) -> Vec<Value> {
    unmarked(server)
        .iter()
        .map(|body| serde_json::from_str(body).unwrap())
        .filter(|request| !is_summary(request))
        .collect()
}

/// Whether a body starts with all of the one before, up to the brackets that close its messages.
fn extends(before: &Value, after: &Value) -> bool {
    after.to_string().starts_with(before.to_string().strip_suffix("]}").unwrap())
}

fn write_files(world: &World, count: usize, lines: usize) {
    for file in 0..count {
        let text: String =
            (0..lines).map(|line| format!("entry {line} of file {file} holds plain words\n")).collect();
        world.write(format!("{file}.txt"), text);
    }
}

/// Reads `count` files, one at each step, and gives `summary` whenever it is asked for one.
fn reader(wire: Wire, count: usize, summary: Step) -> ModelServer {
    let mut files = 0..count;
    ModelServer::answering(wire, move |request| {
        if is_summary(request) {
            return summary.clone();
        }
        files.next().map_or_else(
            || Step::say("done"),
            |file| {
                Step::calls([read(&format!("{file}.txt"))])
                    .saying(format!("Now file {file}."))
                    .thinking("Go on.")
            },
        )
    })
}

/// What `show` gives for the first handle that a text offers.
fn stored_under(world: &World, text: &str) -> String {
    let (_, rest) = text.split_once("retrieve handle ").unwrap();
    world.run(["show", rest.split_once(']').unwrap().0]).ok().stdout
}

#[test]
fn each_request_extends_the_last_byte_for_byte_also_after_a_resume() {
    for wire in Wire::ALL {
        let world = World::new();
        write_files(&world, 3, 5);
        let server = reader(wire, 3, Step::status(400));
        world.run(run_args(&server, "look", &["--title", "job"])).ok();
        world.run(run_args(&server, "again", &["--session", "job"])).ok();
        let bodies = unmarked(&server);
        assert_eq!(bodies.len(), 5);
        for pair in bodies.windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{wire:?} {pair:#?}");
        }
    }
}

#[test]
fn three_hundred_steps_stay_in_a_small_window_and_keep_the_first_rule() {
    let world = World::new();
    write_files(&world, 300, 20);
    let server = reader(Wire::Chat, 300, Step::say("Files were read in order."));
    let flags = ["--json", "--context-window", "16000", "--title", "job"];
    // The server refuses a request in which a call lacks its result, and that would fail the run.
    let events = world.run(run_args(&server, RULE, &flags)).ok().json_lines();
    let bodies = server.bodies();
    for (index, body) in bodies.iter().enumerate() {
        // A request that the next one extends is the smaller of the two.
        let extended = bodies.get(index + 1).is_some_and(|next| next.starts_with(&body[..body.len() - 2]));
        assert!(extended || tokens(body) <= 16_000, "request {index} has {} tokens", tokens(body));
    }
    let (mut compacted, mut after_compaction) = (false, Vec::new());
    for event in &events {
        if event["type"] == "compacted" {
            assert!(
                event["before"].as_u64() >= Some(11_300) && event["after"].as_u64() <= Some(8900),
                "{event}"
            );
            compacted = true;
        } else if event["type"] == "reply" {
            after_compaction.push(std::mem::take(&mut compacted));
        }
    }
    let sent = steps(&server);
    let changed: Vec<_> = sent.windows(2).map(|pair| !extends(&pair[0], &pair[1])).collect();
    assert_eq!(sent.len(), 301);
    assert!(changed.iter().zip(&after_compaction[1..]).all(|(changed, compacted)| changed >= compacted));
    assert!(changed.iter().filter(|changed| **changed).count() < 60);
    assert!(server.requests().iter().filter(|request| is_summary(request)).count() >= 2);
    let last = sent[300].to_string();
    assert!(
        last.contains(RULE) && last.contains("Files were read in order.") && last.contains("of file 299")
    );

    let stored = "SELECT count(*), sum(body LIKE '%holds plain words%') FROM messages";
    let transcript: (u32, u32) = world.db().query_row(stored, [], |row| row.try_into()).unwrap();
    assert_eq!(transcript, (602, 300));
    let parts: usize = sent.iter().map(|request| messages(request).len()).sum();
    let rows: u32 = world.db().query_row("SELECT count(*) FROM request_parts", [], |row| row.get(0)).unwrap();
    assert!((rows as usize) < parts / 3, "{rows} rows for {parts} messages sent");

    world.run(run_args(&server, "again", &["--session", "job", "--context-window", "16000", "--json"])).ok();
    assert!(steps(&server)[301].to_string().contains(RULE));
}

#[test]
fn old_output_is_swapped_for_a_handle_and_a_resume_sends_the_same_bytes() {
    for wire in Wire::ALL {
        let world = World::new();
        write_files(&world, 10, 80);
        let server = reader(wire, 10, Step::say("Summary."));
        world.run(run_args(&server, RULE, &["--context-window", "8000", "--title", "job"])).ok();
        let seen = last_results(&server);
        assert!(
            stored_under(&world, &seen[0]).contains("entry 79 of file 0") && seen[9].contains("of file 9")
        );
        let sent = steps(&server);
        let compacted = sent.windows(2).find(|pair| !extends(&pair[0], &pair[1])).unwrap();
        assert!(compacted[0].to_string().contains("Go on.") && !compacted[1].to_string().contains("Go on."));

        world.run(run_args(&server, "again", &["--session", "job", "--context-window", "15000"])).ok();
        // A process adds blank reasoning only once the server has asked for it.
        let text =
            |request: &Value| json!(messages(request)).to_string().replace(r#""reasoning_content":" ","#, "");
        assert!(text(&steps(&server)[11]).starts_with(text(&sent[10]).trim_end_matches(']')), "{wire:?}");
    }
}

#[test]
fn repeated_read_is_a_pointer_until_the_text_changes() {
    let world = World::new();
    write_files(&world, 1, 30);
    let edit = ("edit", json!({"path": "0.txt", "old": "entry 29", "new": "changed"}));
    let first = Step::calls([read("0.txt"), read("0.txt")]);
    let server = ModelServer::script(
        Wire::Chat,
        vec![first, Step::calls([read("0.txt"), edit, read("0.txt")]), Step::say("done")],
    );
    world.run(run_args(&server, "look", &["--yes"])).ok();
    let seen = last_results(&server);
    assert!(seen[0].contains("entry 29") && seen[4].contains("changed of file 0"), "{seen:?}");
    assert_eq!(seen[1], "[Unchanged: the same text as the result of read 0.txt above.]");
    // A model that asks again straight after a pointer gets the text.
    assert_eq!(seen[2], seen[0]);
    assert_eq!(world.run(["compression", "stats", "--json"]).ok().json()["by_reason"]["repeated_read"], 1);
}

#[test]
fn repeated_read_is_stored_whole_and_is_the_same_pointer_after_a_resume() {
    let world = World::new();
    write_files(&world, 1, 30);
    let reads = || Step::calls([read("0.txt")]);
    let server =
        ModelServer::script(Wire::Chat, vec![reads(), reads(), Step::say("done"), Step::say("again")]);
    world.run(run_args(&server, "look", &[])).ok();
    let before = last_results(&server);
    world.run(run_args(&server, "go on", &["--continue"])).ok();
    assert!(before[1].starts_with("[Unchanged") && last_results(&server) == before, "{before:?}");
    let stored = "SELECT count(*) FROM calls WHERE result = ?1";
    assert_eq!(world.db().query_row(stored, [&before[0]], |row| row.get::<_, u32>(0)).unwrap(), 2);
    assert!(
        !world
            .run(["sessions", "export"])
            .ok()
            .stdout
            .lines()
            .any(|line| line.contains("\"blocks\"") && line.contains("[Unchanged"))
    );
    let stats = world.run(["compression", "stats", "--json"]).ok().json();
    assert_eq!(stats["saved_bytes"], before[0].len() - before[1].len());
}

#[test]
fn pointer_never_outlives_its_target() {
    let world = World::new();
    write_files(&world, 16, 80);
    let mut script: Vec<_> =
        (1..16).map(|file| Step::calls([read(&format!("{file}.txt")), read("0.txt")])).collect();
    script.push(Step::say("done"));
    let mut script = script.into_iter();
    let server = ModelServer::answering(Wire::Chat, move |request| {
        if is_summary(request) { Step::say("Summary.") } else { script.next().unwrap() }
    });
    world.run(run_args(&server, "look", &["--context-window", "8000"])).ok();
    assert!(last_results(&server).iter().any(|text| text.contains("retrieve handle")));
    for request in &steps(&server)[1..] {
        let seen = results(request);
        let target = seen
            .iter()
            .position(|text| text.contains("entry 79 of file 0 "))
            .expect("the text is in the window");
        assert!(seen[..target].iter().all(|text| !text.starts_with("[Unchanged")));
    }
}

#[test]
fn overflow_error_compacts_and_is_retried_once() {
    for wire in Wire::ALL {
        let world = World::new();
        write_files(&world, 3, 200);
        let mut script: Vec<_> = (0..3).map(|file| Step::calls([read(&format!("{file}.txt"))])).collect();
        script.extend([Step::overflow(), Step::say("done")]);
        let server = ModelServer::script(wire, script);
        world.run(run_args(&server, "look", &[])).ok();
        let bodies = server.bodies();
        assert!(bodies[4].len() * 10 < bodies[3].len() * 7, "{wire:?}");

        let server = ModelServer::answering(wire, |_| Step::overflow());
        world.run(run_args(&server, "look", &[])).fails(1, "context window");
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn failed_summary_loses_nothing() {
    let world = World::new();
    write_files(&world, 60, 1);
    let server = reader(Wire::Chat, 60, Step::error(400, "no summaries today"));
    let ran = world.run(run_args(&server, RULE, &["--context-window", "5000"])).ok();
    assert!(ran.stderr.contains("no summaries today"), "{}", ran.stderr);
    let mut reachable = steps(&server)[60].to_string();
    assert!(reachable.contains(RULE));
    for offer in reachable.clone().split("[Earlier work").skip(1) {
        reachable += &stored_under(&world, offer);
    }
    for file in 0..60 {
        assert!(reachable.contains(&format!("entry 0 of file {file} ")), "file {file} is lost");
    }
}

#[test]
fn wide_batch_of_large_reads_fits_the_window() {
    let world = World::new();
    write_files(&world, 8, 400);
    let calls = (0..8).map(|file| read(&format!("{file}.txt")));
    let server = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::say("done")]);
    world.run(run_args(&server, "look", &["--context-window", "8000"])).ok();
    let seen = last_results(&server);
    assert!(tokens(&server.bodies()[1]) <= 8000);
    assert!(seen.len() == 8 && seen.iter().any(|text| text.contains("holds plain words")), "{seen:?}");
}

#[test]
fn page_that_is_shortened_still_says_where_to_go_on() {
    let world = World::new();
    let file = world.outside.join("page.wasm");
    std::fs::write(&file, wat::parse_str(include_str!("window/page.wat")).unwrap()).unwrap();
    world.run(["plugin", "install", "--yes", "--name", "pages", file.to_str().unwrap()]).ok();
    let server = ModelServer::script(Wire::Chat, vec![Step::calls([("page", json!({}))]), Step::say("done")]);
    world.run(run_args(&server, "look", &["--context-window", "8000"])).ok();
    let seen = &last_results(&server)[0];
    assert!(seen.len() < 5000 && seen.ends_with("[lines 1-400 of 900; next: 401-800]\n"), "{seen}");
}

#[test]
fn prompt_larger_than_the_window_is_refused_before_it_is_stored() {
    let world = World::new();
    let server = ModelServer::script(Wire::Chat, Vec::new());
    world
        .run(run_args(&server, &"word ".repeat(9000), &["--context-window", "8000"]))
        .fails(1, "shorten the prompt");
    let stored: u32 = world.db().query_row("SELECT count(*) FROM messages", [], |row| row.get(0)).unwrap();
    assert_eq!((stored, server.requests().len()), (0, 0));
}

#[test]
fn refused_first_prompt_leaves_nothing_to_resume() {
    let world = World::new();
    let server = ModelServer::answering(Wire::Chat, |_| Step::say("done"));
    world.run(run_args(&server, RULE, &[])).ok();
    let long = run_args(&server, &"word ".repeat(9000), &["--context-window", "8000"]);
    assert!(!world.run(long).fails(1, "shorten the prompt").stderr.contains("Resume"));
    world.run(run_args(&server, "go on", &["--continue"])).ok();
    assert!(server.bodies()[1].contains(RULE));
}

#[test]
fn output_limit_shrinks_with_the_window_that_the_server_names() {
    let server = ModelServer::answering(Wire::Chat, |request| {
        if request["max_tokens"].as_u64().unwrap() > 4096 {
            Step::error(400, "This model's maximum context length is 8192 tokens.")
        } else {
            Step::say("done")
        }
    });
    let ran = World::new().run(run_args(&server, "hi", &[])).ok();
    assert!(ran.stderr.contains("window holds 8192 tokens"), "{}", ran.stderr);
    assert_eq!(server.requests()[1]["max_tokens"], 2048);
}

#[test]
fn summary_that_thinking_used_up_is_asked_for_again_with_more_room() {
    let server = ModelServer::answering(Wire::Chat, |request| match request["max_tokens"].as_u64() {
        _ if !is_summary(request) => Step::say("many words ".repeat(600)),
        Some(..1000) => Step::say("").thinking("Let me see.").cut_off(),
        _ => Step::say("In short."),
    });
    let words = ["chat", "--context-window", "8000"].map(String::from).into_iter().chain(server.args());
    World::new().run_with_input(words, "one\ntwo\n/compact\nthree\n").ok();
    assert!(steps(&server)[2].to_string().contains("In short."));
}
