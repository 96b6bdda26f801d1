//! Modes, and the questions that come up while a command runs.

use serde_json::json;

use super::{arguments, command, script, write};
use crate::support::http::{HttpServer, Response};
use crate::support::model::Step;
use crate::support::pty::Pty;
use crate::support::*;
use crate::turns::{last_results, shell};

#[test]
fn each_mode_runs_what_it_says_unasked() {
    for (flags, config, runs_changes, refusal) in [
        (&["--mode", "plan"][..], "[[approval.allow]]\ntool = 'write'", false, "plan mode"),
        (&[], "", false, "--mode auto"),
        (&["--mode", "ASK"], "mode = 'auto'", false, "needs approval"),
        (&[], "mode = 'auto'", true, ""),
        (&["--yes"], "mode = 'plan'", true, ""),
    ] {
        let world = World::new();
        world.config(config);
        let look = ("shell", json!({"command": "echo $((6 * 7))", "read_only": true}));
        let server = script(vec![Step::calls([look, shell("touch a")]), write("b", ""), Step::say("Done.")]);
        world.run(arguments(&server, &[&["run", "Work."], flags].concat()));
        let results = last_results(&server);
        assert!(
            results[0].contains("42") && results[1..].iter().all(|result| result.contains(refusal)),
            "{results:?}"
        );
        assert_eq!(
            ["a", "b"].map(|name| world.workspace.join(name).exists()),
            [runs_changes; 2],
            "{flags:?}"
        );
    }
    World::new()
        .run(["run", "x", "--yes", "--mode", "plan", "--model", "ollama/x"])
        .fails(2, "cannot go with");
}

#[test]
fn chat_starts_in_auto_only_where_that_is_safe_and_the_mode_can_change() {
    for (system, mode) in [(System::AsItIs, "auto"), (System::NoNamespaces, "ask")] {
        let Some(world) = World::on(system) else { continue };
        let server = script(vec![write("a", ""), Step::say("Planned."), write("b", ""), Step::say("Done.")]);
        let mut pty = Pty::spawn(command(&world, &server, &["chat"]), 200);
        pty.wait_for(&format!("Mode {mode}:"));
        for entry in ["/mode plan", "plan it", "/mode auto", "do it"] {
            pty.enter(entry);
        }
        pty.leave();
        assert_eq!(["a", "b"].map(|name| world.workspace.join(name).exists()), [false, true]);
        assert_eq!(pty.screen().contains("not enforced"), mode == "ask");
        assert!(server.bodies()[0].contains("Plan mode") && server.bodies()[2].contains("left plan mode"));
    }
}

#[test]
fn always_covers_a_command_with_any_arguments() {
    let world = World::new();
    let lines = [
        "python3 -m unittest a",
        "cd . && python3 -m unittest -v b 2>&1 | tail -5",
        "python3 -m http.server",
    ];
    let server = script(
        lines.map(|line| Step::calls([shell(line)])).into_iter().chain([Step::say("Done.")]).collect(),
    );
    let mut pty = Pty::spawn(command(&world, &server, &["chat", "--mode", "ask"]), 200);
    pty.enter("test it");
    pty.answer("a\r");
    pty.answer("n\r");
    pty.leave();
    let screen = pty.screen();
    assert!(screen.contains("Always allows: `python3 -m unittest` with any arguments"), "{screen}");
    assert!(screen.contains("Can change this project. No network") && !screen.contains("claims"), "{screen}");
    assert_eq!(
        last_results(&server).iter().map(|result| result.contains("refused")).collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[test]
fn host_is_asked_for_once_at_first_contact() {
    let (world, proxy) = (World::new(), HttpServer::start(|_| Response::ok("hello")));
    let calls = [
        shell("curl -fsS http://a.invalid/1 http://a.invalid/2"),
        ("fetch", json!({"url": "http://a.invalid/3"})),
        shell("curl -fsS http://b.invalid/1 http://b.invalid/2"),
    ];
    let server = script(vec![Step::calls(calls), Step::say("Done.")]);
    let mut chat = command(&world, &server, &["chat", "--mode", "auto"]);
    chat.env("http_proxy", proxy.url(""));
    let mut pty = Pty::spawn(chat, 200);
    pty.enter("get it");
    pty.answer("y\r");
    pty.answer("n not that one\r");
    pty.leave();
    assert!(pty.screen().contains("A command wants to contact a.invalid"), "{}", pty.screen());
    let results = last_results(&server);
    assert!(results[0].contains("hellohello") && results[1].contains("hello"), "{results:?}");
    assert!(results[2].contains("refused contact with `b.invalid`: not that one"), "{results:?}");
}

#[test]
fn autorun_file_needs_a_person_from_a_tool_and_from_a_command() {
    let world = World::new();
    let steps = vec![
        write(".vscode/extensions.json", "{}"),
        write(".vscode/tasks.json", "by a tool"),
        Step::calls([shell("echo by a command > .mcp.json")]),
        Step::calls([shell("mkdir .husky; echo unwanted > .husky/pre-commit")]),
        Step::say("Done."),
    ];
    let server = script(steps);
    let mut pty = Pty::spawn(command(&world, &server, &["chat", "--yes"]), 200);
    pty.enter("set it up");
    for answer in ["y\r", "y\r", "n\r"] {
        pty.answer(answer);
    }
    pty.leave();
    let screen = pty.screen();
    assert!(
        screen.contains("other programs run `.vscode/tasks.json`") && screen.contains("+by a command"),
        "{screen}"
    );
    assert_eq!([world.read(".vscode/tasks.json"), world.read(".mcp.json")], ["by a tool", "by a command\n"]);
    assert!(
        !world.workspace.join(".husky/pre-commit").exists() && screen.contains("pre-commit.held"),
        "{screen}"
    );
}

#[test]
fn only_a_rule_that_names_an_autorun_file_allows_it() {
    for (rule, is_allowed) in [("tool = 'write'", false), ("path = '.'", false), ("path = '.husky'", true)] {
        let world = World::new();
        world.config(&format!("[[approval.allow]]\n{rule}"));
        let server = script(vec![write(".husky/pre-commit", "x"), Step::say("Done.")]);
        let ran = world.run(arguments(&server, &["run", "Work.", "--yes"]));
        assert_eq!(world.workspace.join(".husky/pre-commit").exists(), is_allowed, "{rule}");
        assert_eq!(ran.stderr.contains("`path = \".husky/pre-commit\"`"), !is_allowed);
    }
}
