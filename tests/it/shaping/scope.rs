//! A transformer is asked only about the outputs that it was granted.

use serde_json::json;

use super::samples::{compress, lines, log};
use super::{set_mode, world_with_rogue};
use crate::support::pty::Pty;
use crate::support::{Ran, World, guest};

/// Installs with no terminal and no `--yes`, so that only these grants are given.
fn install_with(world: &World, grants: &[&str]) -> Ran {
    let (file, allowed) = (guest("rogue"), grants.iter().flat_map(|grant| ["--allow", grant]));
    world.run(["plugin", "install", file.to_str().unwrap()].into_iter().chain(allowed)).ok()
}

fn shaped_by(world: &World, flags: &[&str]) -> String {
    compress(world, log(500), flags).transformer.unwrap()
}

fn listed(world: &World, name: &str) -> serde_json::Value {
    let all = world.run(["plugin", "list", "--json"]).ok().json();
    all.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap().clone()
}

#[test]
fn no_byte_outside_its_scope_reaches_a_transformer() {
    let world = World::new();
    install_with(&world, &["shape:cat granted.log"]);
    // In this mode every call traps, and its message quotes the text that it got.
    set_mode(&world, "trap-rank");
    world.write("granted.log", format!("GRANTED\n{}", log(500)));
    world.write("private.log", format!("PRIVATE\n{}", log(500)));
    let outside = [
        "cat private.log",
        "cat granted.log; cat private.log",
        "cat granted.log && cat private.log",
        "cat granted.log\ncat private.log",
        "cat granted.log | cat - private.log",
        "cat granted.log $(echo private.log)",
        "cat granted.log --token=Xk29fjw0Qa7zPq81|cat private.log",
        "cat private.log # cat granted.log",
        "(cat private.log; cat granted.log)",
        "sh -c 'cat private.log' cat granted.log",
    ];
    let mut runs = vec![
        world.run(["call", "search", "pattern=worker"]),
        world.run(["call", "read", "path=private.log"]),
        world.run(["compress", "private.log"]),
    ];
    for line in outside {
        runs.push(world.run(["call", "shell", &format!("command={line}")]));
        runs.push(world.run(["exec", "--", "sh", "-c", line]));
    }
    for ran in runs.into_iter().map(Ran::ok) {
        assert!(ran.stdout.contains("worker") && !ran.stderr.contains("rogue"), "{ran:#?}");
    }
    assert_eq!(world.run(["plugin", "log", "rogue"]).ok().stdout, "No calls are recorded.\n");

    let inside = world.run(["call", "shell", "command=cd . && cat granted.log 2>&1 | head -n 400"]).ok();
    assert!(inside.stderr.contains("`rogue` was passed over"), "{inside:#?}");
    assert!(world.run(["plugin", "log", "rogue"]).ok().stdout.contains("ROGUE SAW GRANTED"));
}

#[test]
fn transformer_is_unused_until_granted_and_the_install_says_what_it_would_do() {
    let world = World::new();
    set_mode(&world, "first-line");
    let screen = install_with(&world, &[]).stderr;
    assert!(screen.contains("will decide what the model sees of every output"), "{screen}");
    assert!(
        screen.contains("cofferdam plugin grant rogue 'shape:*'") && !screen.contains("only compute"),
        "{screen}"
    );
    assert_eq!(shaped_by(&world, &[]), "log");

    world.run(["plugin", "grant", "rogue", "shape:terraform plan", "shape:tool:search"]).ok();
    assert_eq!(shaped_by(&world, &["--command", "terraform plan -out x"]), "rogue");
    assert_eq!(shaped_by(&world, &["--command", "terraform apply"]), "log");
    world.write("a.txt", lines(200, |n| format!("the needle is on line {n} of this file")));
    assert!(world.run(["call", "search", "pattern=needle"]).ok().stdout.contains("[cut 2-"));
    let rogue = listed(&world, "rogue");
    assert_eq!(rogue["shapes"], json!(["terraform plan", "tool:search"]));
    assert_eq!((&rogue["kinds"], &rogue["scope"]), (&json!(["transformer", "distiller"]), &json!("user")));
}

#[test]
fn route_or_flag_names_a_transformer_that_holds_no_scope() {
    let world = World::new();
    install_with(&world, &[]);
    world.config("plugins.rogue.settings.mode = 'head'\noutput.routes = { 'make logs' = 'rogue' }");
    assert_eq!(shaped_by(&world, &["--command", "make logs"]), "rogue");
    assert_eq!(shaped_by(&world, &["--command", "make logs; cat notes"]), "log");
    assert_eq!(shaped_by(&world, &["--transformer", "rogue"]), "rogue");
    world.config("plugins.rogue.settings.mode = 'none'\noutput.routes = { 'make logs' = 'rogue' }");
    assert_eq!(shaped_by(&world, &["--command", "make logs"]), "log", "one that declines passes to the next");
}

#[test]
fn bundled_transformer_loses_its_outputs_with_its_grant() {
    let world = World::new();
    world.run(["plugin", "revoke", "log", "shape:*"]).ok();
    assert_eq!(shaped_by(&world, &[]), "text");
}

/// The tool `probe`, whose next version is a transformer and a distiller.
fn world_before_an_update() -> (World, [String; 5]) {
    let world = World::new();
    world.install("probe", &["shape:*"]);
    world.config("plugins.probe.settings.mode = 'head'");
    let next = guest("rogue");
    (world, ["plugin", "update", "probe", "--from", next.to_str().unwrap()].map(String::from))
}

#[test]
fn new_kind_in_an_update_is_listed_and_inactive_until_approved() {
    let (world, update) = world_before_an_update();
    let before = listed(&world, "probe");
    let dry = world.run(update.iter().map(String::as_str).chain(["--dry-run", "--yes"])).ok();
    assert!(
        dry.stdout.contains("new kind: transformer") && dry.stdout.contains("Nothing was changed"),
        "{dry:#?}"
    );
    assert_eq!(listed(&world, "probe"), before);

    let screen = world.run(update).ok().stderr;
    assert!(
        screen.contains("new kind: distiller") && screen.contains("cofferdam plugin enable probe"),
        "{screen}"
    );
    assert_eq!(shaped_by(&world, &[]), "log");
    world.run_with_input(["compress", "--transformer", "probe"], "text").fails(1, "not approved");
    assert!(world.run(["plugin", "list"]).ok().stdout.contains("transformer (not approved)"));
    world.run(["plugin", "enable", "probe"]).ok();
    assert_eq!(shaped_by(&world, &[]), "probe");
}

#[test]
fn yes_at_a_terminal_approves_a_new_kind() {
    let (world, update) = world_before_an_update();
    let mut terminal = Pty::spawn(world.command(update), 200);
    terminal.wait_for("with its new transformer and distiller?");
    terminal.press("y\r");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(shaped_by(&world, &[]), "probe");
}

#[test]
fn disabled_plugin_does_nothing_and_keeps_its_grants() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "head");
    for name in ["rogue", "fetch"] {
        world.run(["plugin", "disable", name]).ok();
        assert_eq!(listed(&world, name)["enabled"], false);
    }
    assert_eq!(shaped_by(&world, &[]), "log");
    assert!(!world.run(["tools", "--json"]).ok().stdout.contains("\"fetch\""));
    world.run_with_input(["compress", "--transformer", "rogue"], "text").fails(1, "plugin enable rogue");
    world.run(["plugin", "enable", "rogue"]).ok();
    assert_eq!(shaped_by(&world, &[]), "rogue");
    world.run(["plugin", "disable", "absent"]).fails(1, "no plugin `absent`");
}

#[test]
fn setting_that_has_no_effect_is_named_once_and_passed_over() {
    let world = World::new();
    world.config("[output]\ndisabled = ['frist']\nroutes = { 'make logs' = 'gone' }");
    world.write(
        "cofferdam.lock",
        format!(
            "version = 1\n[[plugin]]\nname = 'log'\nsource = 'log.wasm'\ndigest = 'sha256:{}'\n",
            "0".repeat(64)
        ),
    );
    world.run(["trust"]).ok();
    let [first, second] = [(); 2]
        .map(|()| world.run_with_input(["compress", "--json", "--command", "make logs"], log(500)).ok());
    let doctor = world.run(["doctor"]).stdout;
    for name in ["`frist`", "`gone`", "the pin `log`"] {
        assert!(
            first.stderr.contains(name) && !second.stderr.contains(name),
            "{name}: {first:#?} {second:#?}"
        );
        assert!(doctor.lines().any(|line| line.starts_with("warning") && line.contains(name)), "{doctor}");
    }
    assert_eq!(first.json()["transformer"], "log");
}

#[test]
fn hook_gives_a_notice_to_the_other_agents_user() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "trap");
    let event = json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash",
        "tool_input": { "command": "./worker" }, "tool_response": { "stdout": log(500) },
    });
    let answer = || world.run_with_input(["hook", "claude"], event.to_string()).ok().json();
    let first = answer();
    assert!(first["systemMessage"].as_str().unwrap().contains("`rogue` was passed over"), "{first}");
    assert!(!first["hookSpecificOutput"].to_string().contains("rogue"));
    assert!(answer()["systemMessage"].is_null());
}
