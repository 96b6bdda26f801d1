//! Background commands and the `process` tool.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{assert_says, session};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;
use crate::turns::{last_results, run_args, shell};

/// Listens on a free port, which it writes to `port`.
const SERVER: &str = "import http.server, sys
server = http.server.HTTPServer(('', int(sys.argv[1])), http.server.SimpleHTTPRequestHandler)
print(server.server_port, file=open('port', 'w'), flush=True)
server.serve_forever()";
const UNTIL_IT_ANSWERS: &str = "until curl -fs localhost:$(cat port)/page; do sleep 0.02; done 2>/dev/null";

fn background(line: &str) -> (&'static str, Value) {
    ("shell", json!({"command": line, "background": true}))
}

/// Starts a model that starts a server, asks it for a page, and then waits for the file `done`.
fn serve(world: &World, port: u16) -> (Child, ModelServer) {
    world.write("server.py", SERVER);
    world.write("page", "served page");
    let calls = [
        background(&format!("nohup python3 server.py {port} &")),
        shell(UNTIL_IT_ANSWERS),
        shell(": > asked; until [ -e done ]; do sleep 0.02; done"),
        ("process", json!({"id": 1})),
    ];
    let model = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::say("Done.")]);
    let mut host = world.command(run_args(&model, "Serve.", &["--mode", "auto"]));
    let host = host.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the next command got the page", || world.workspace.join("asked").exists());
    (host, model)
}

fn get(port: u16) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /page HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut answer).map(|_| answer)
}

/// Below the range from which the system picks, so that no other test takes it.
fn free_port(start: u16) -> u16 {
    (start..).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

#[test]
fn dev_server_answers_the_next_command_and_a_client_outside_and_ends_with_the_session() {
    for world in World::with_and_without_namespaces() {
        for is_killed in [false, true] {
            let port = free_port(23_100);
            world.sh("rm -f port asked done");
            let (mut host, model) = serve(&world, port);
            wait_until("a client outside gets the page", || {
                get(port).is_ok_and(|page| page.ends_with("served page"))
            });
            if is_killed {
                host.kill().unwrap();
                host.wait().unwrap();
                wait_until("no process is left", || !world.has_processes());
                continue;
            }
            world.write("done", "");
            assert!(host.wait().unwrap().success());
            assert!(!world.has_processes() && get(port).is_err());
            let results = last_results(&model);
            assert_says(&results[1], "served page");
            assert_says(&results[3], "GET /page");
        }
    }
}

#[test]
fn port_that_the_user_has_taken_stays_theirs() {
    let Some(world) = World::on(System::AsItIs) else { return };
    let (users, requests) = super::hosts::recording();
    world.write("server.py", SERVER);
    let mut calls = vec![background(&format!("python3 server.py {}", users.port()))];
    let mut asked = 0;
    let model = ModelServer::answering(Wire::Chat, move |request| {
        let last = crate::support::model::results(request).pop().unwrap_or_default();
        asked += 1;
        match last.split_once(" is 127.0.0.1:") {
            Some((_, rest)) => Step::say(get(rest.split(' ').next().unwrap().parse().unwrap()).unwrap()),
            None => Step::calls([calls.pop().unwrap_or(("process", json!({"id": 1, "wait_s": asked})))]),
        }
    });
    assert_says(&world.run(run_args(&model, "Serve.", &["--yes"])).ok().stdout, "404");
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn process_gives_input_waits_stops_and_lists() {
    let world = World::new();
    let process = |arguments| ("process", arguments);
    let calls = vec![
        background("while read line; do echo got $line; done; exit 3"),
        background("trap 'echo polite; exit' TERM; : > $TMPDIR/up; sleep 600 & wait"),
        process(json!({"id": 1, "input": "one", "wait_s": 0})),
        process(json!({"id": 1, "input": "", "wait_s": 600})),
        shell("until [ -e $TMPDIR/up ]; do sleep 0.02; done"),
        process(json!({"id": 2, "stop": true})),
        process(json!({})),
        process(json!({"id": 7})),
    ];
    let (_, results) = session(&world, &["--yes"], calls);
    assert_says(&results[0], "background command 1 is running");
    assert_eq!(results[2..4].concat().matches("got one").count(), 1);
    assert_says(&results[3], "exited with 3");
    assert_says(&results[5], "polite");
    assert!(
        results[6].contains("exit 3` exited with 3") && results[6].contains("wait` was stopped"),
        "{}",
        results[6]
    );
    assert_says(&results[7], "no background command 7");
}

#[test]
fn input_needs_the_approval_that_a_command_would() {
    let world = World::new();
    world.config("[[approval.allow]]\ncommand = 'bash'\nunconfined = true");
    let calls = vec![
        ("shell", json!({"command": "bash", "background": true, "unconfined": true})),
        ("process", json!({"id": 1, "input": "touch ../outside/a"})),
    ];
    assert_says(&session(&world, &["--yes"], calls).1[1], "needs approval");
    assert!(!world.outside.join("a").exists());
}

#[test]
fn what_a_background_command_changes_between_calls_can_be_taken_back() {
    let world = World::new();
    world.write("a", "the user's work");
    world.write("b", "more work");
    let root = world.workspace.clone();
    let mut steps = vec![
        Step::say("Done."),
        Step::calls([background("until [ -e go ]; do sleep 0.02; done; rm a; echo x > b; rm go; sleep 600")]),
    ];
    let model = ModelServer::answering(Wire::Chat, move |_| {
        if steps.len() == 1 {
            std::fs::write(root.join("go"), "").unwrap();
            wait_until("the command has done its harm", || !root.join("go").exists());
        }
        steps.pop().unwrap()
    });
    world.run(run_args(&model, "Work.", &["--yes"])).ok();
    world.run(["undo", "--force"]).ok();
    assert_eq!([world.read("a"), world.read("b")], ["the user's work", "more work"]);
}

#[test]
fn guard_returns_when_the_user_replaces_a_file_and_a_stale_mask_ends_the_command() {
    let Some(world) = World::on(System::AsItIs) else { return };
    world.write(".env", "API_TOKEN=plum-orchard-4417\n");
    world.write(".mcp.json", "old");
    let line = "until grep -q new .mcp.json && grep -q mcp.json /proc/self/mountinfo; do sleep 0.02; done; \
        echo x > .mcp.json; : > tried; sleep 600";
    let calls = [background(line), shell(": > started"), ("process", json!({"id": 1, "wait_s": 600}))];
    let model = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::say("Done.")]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("it starts", || world.workspace.join("started").exists());
            world.sh("echo new > saved; mv saved .mcp.json");
            wait_until("it tries to write", || world.workspace.join("tried").exists());
            world.sh("echo API_TOKEN=pear-garden-9931 > saved; mv saved .env");
        });
        world.run(run_args(&model, "Work.", &["--yes"])).ok();
    });
    assert_says(&last_results(&model)[2], ".env` was changed while it ran");
    assert_eq!(world.read(".mcp.json"), "new\n");
}

#[test]
fn new_env_file_ends_it_and_the_users_new_hook_stays() {
    let Some(world) = World::on(System::AsItIs) else { return };
    world.sh("git init -q");
    let root = world.workspace.clone();
    let wait = ("process", json!({"id": 1, "wait_s": 600}));
    let mut steps =
        vec![Step::say("Done."), Step::calls([wait]), Step::calls([background("sleep 600"), shell("true")])];
    let model = ModelServer::answering(Wire::Chat, move |_| {
        if steps.len() == 2 {
            std::fs::write(root.join(".git/hooks/pre-commit"), "the user's").unwrap();
            std::fs::write(root.join(".env.local"), "API_TOKEN=plum-orchard-4417").unwrap();
        }
        steps.pop().unwrap()
    });
    world.run(run_args(&model, "Work.", &["--yes"])).ok();
    assert_says(&last_results(&model)[2], ".env.local` appeared while it ran");
    assert_eq!(world.read(".git/hooks/pre-commit"), "the user's");
}
