//! What each slash command of a chat does.

use serde_json::Value;

use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

fn chat(world: &World, server: &ModelServer, input: &str) -> Ran {
    world.run_with_input(["chat".to_owned()].into_iter().chain(server.args()), input)
}

/// Gives `answer` in a turn, and `aside` to a request without tools.
fn model(answer: String, aside: Step) -> ModelServer {
    ModelServer::answering(Wire::Chat, move |request| {
        if request.get("tools").is_some() { Step::say(answer.as_str()) } else { aside.clone() }
    })
}

fn plain_model() -> ModelServer {
    model(
        "Pelicans glide.".into(),
        Step::say("Title: Birds\nSummary: They spoke of seabirds.\nNotes:\n- one"),
    )
}

#[test]
fn compact_swaps_old_answers_for_a_summary_and_keeps_the_prompts() {
    let server = model("many words ".repeat(600), Step::say("In short."));
    let ran = chat(&World::new(), &server, "never touch vendor\nsecond\n/compact\nthird\n").ok();
    assert!(ran.stdout.contains("Compacted the window from"), "{}", ran.stdout);
    let last = server.bodies().pop().unwrap();
    assert!(last.contains("never touch vendor") && last.contains("In short."), "{last}");
    assert!(last.matches("many words").count() <= 600);
}

#[test]
fn compact_says_when_it_has_nothing_to_do() {
    let (world, server) = (World::new(), plain_model());
    chat(&world, &server, "/compact\n").fails(1, "nothing to compact yet");
    assert!(chat(&world, &server, "hi\n/compact\n").ok().stdout.contains("Nothing is old enough"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn compression_reports_and_exports_this_session_alone() {
    let (world, server) = (World::new(), plain_model());
    chat(&world, &server, "another chat\n").ok();
    let ran =
        chat(&world, &server, "one\ntwo\n/compression\n/compression export --output 'my file.json'\n").ok();
    assert!(ran.stdout.contains("2 requests"), "{}", ran.stdout);
    let export: Value = serde_json::from_str(&world.read("my file.json")).unwrap();
    assert_eq!(export["model_requests"].as_array().unwrap().len(), 2);
    chat(&world, &server, "/compression nonsense\n").fails(1, "nonsense");
}

#[test]
fn recall_finds_an_earlier_chat_without_the_model() {
    let (world, server) = (World::new(), plain_model());
    chat(&world, &server, "about birds\n").ok();
    let found = chat(&world, &server, "/recall glide\n").ok().stdout;
    assert!(found.contains("about birds") && found.contains("«glide»"), "{found}");
    chat(&world, &server, "/recall\n").fails(1, "usage: /recall QUERY");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn remember_reaches_this_chat_and_the_next() {
    let (world, server) = (World::new(), plain_model());
    let ran = chat(&world, &server, "one\n/remember use tabs\ntwo\n").ok();
    assert!(ran.stdout.contains("Remembered in `AGENTS.md`."), "{}", ran.stdout);
    assert_eq!(world.read("AGENTS.md"), "- use tabs\n");
    chat(&world, &server, "three\n").ok();
    let told: Vec<_> = server.bodies().iter().map(|body| body.contains("use tabs")).collect();
    assert_eq!(told, [false, true, true]);
}

#[test]
fn model_changes_at_the_same_address_and_a_bad_name_changes_nothing() {
    let (world, server) = (World::new(), plain_model());
    let ran =
        chat(&world, &server, "/model nope\none\n/model Compatible/other\ntwo\n").fails(1, "PROVIDER/NAME");
    let names: Vec<_> = server.requests().iter().map(|request| request["model"].clone()).collect();
    assert_eq!(names, ["scripted", "other"]);
    assert!(server.bodies()[1].contains("Pelicans glide."));
    assert!(ran.stderr.contains("--model Compatible/other"), "{}", ran.stderr);
}

#[test]
fn close_leaves_a_digest_that_recall_finds() {
    let (world, server) = (World::new(), plain_model());
    chat(&world, &server, "about birds\n/close\n").ok();
    let found = chat(&world, &server, "/recall seabirds\n").ok().stdout;
    assert!(found.contains("digest"), "{found}");
}
