//! One long session with each named provider, against a server that has that provider's rules.

use std::collections::VecDeque;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{read, shell};
use crate::mcp::peers::{PYTHON, peers};
use crate::media::gif;
use crate::support::http::{HttpServer, Response};
use crate::support::model::{KEY, ModelServer, Step, Vendor};
use crate::support::{World, repository, wait_until};

/// A server whose script can be added to. It answers a request for a summary by itself.
struct Scripted {
    vendor: Vendor,
    server: ModelServer,
    steps: Arc<Mutex<VecDeque<Step>>>,
}

impl Scripted {
    fn new(vendor: Vendor) -> Self {
        let steps: Arc<Mutex<VecDeque<Step>>> = Arc::default();
        let script = steps.clone();
        let server = ModelServer::of(vendor, move |request| match request["tools"] {
            Value::Null => Step::say("The files were read.").thinking("Sum it up."),
            _ => {
                script.lock().unwrap().pop_front().unwrap_or_else(|| Step::error(400, "the script has ended"))
            }
        });
        Self { vendor, server, steps }
    }

    fn command(
        &self,
        world: &World,
        provider: &str,
        args: &[&str],
        steps: impl IntoIterator<Item = Step>,
    ) -> Command {
        self.steps.lock().unwrap().extend(steps);
        let Vendor { model, key_variable, base, .. } = self.vendor;
        let model = if provider == self.vendor.name { model } else { "unknown" };
        let mut command = world.command(args);
        command.args(["--model", &format!("{provider}/{model}"), "--base-url", &self.server.url(base)]);
        command.env(key_variable, KEY).env("COFFERDAM_API_KEY", KEY).stdin(Stdio::null());
        command
    }

    #[track_caller]
    fn run(
        &self,
        world: &World,
        provider: &str,
        flag: &str,
        steps: impl IntoIterator<Item = Step>,
    ) -> String {
        let ran =
            self.command(world, provider, &["run", "work", "--yes", flag, "job"], steps).output().unwrap();
        assert!(ran.status.success(), "{}: {}", self.vendor.name, String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }
}

fn world() -> World {
    let world = World::new();
    world.config("vision = true\nthinking = 'adaptive'\ncontext_window = 100000");
    world.write("a.txt", "alpha\n");
    world.write("shot.gif", gif(4, 3));
    world
}

/// Parallel calls with thinking and an image, a cancel and a resume, then an overflow and its compaction.
fn session(scripted: &Scripted, provider: &str) {
    let (world, name) = (world(), scripted.vendor.name);
    let long = "Each file is as it should be, and nothing needs to change. ".repeat(400);
    let steps = [
        Step::calls([read("a.txt"), read("shot.gif")]).thinking("Look first.").saying("Reading."),
        Step::say(long).thinking("Both are fine."),
    ];
    scripted.run(&world, provider, "--title", steps);
    assert!(scripted.server.bodies().pop().unwrap().contains("iVBORw0KGgo"), "{name} got no image");

    let step = Step::calls([shell("touch started; sleep 100")]).thinking("Wait.");
    let mut command =
        scripted.command(&world, provider, &["run", "wait", "--yes", "--session", "job"], [step]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command starts", || world.workspace.join("started").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));

    let steps = [
        Step::calls([read("a.txt")]).thinking("Again."),
        Step::overflow(),
        Step::say("Done.").thinking("That was all.").usage(30, 700, 0, 50),
    ];
    assert_eq!(scripted.run(&world, provider, "--session", steps), "Done.\n", "{name}");
    let last = scripted.server.bodies().pop().unwrap();
    assert!(
        last.contains("The files were read.") && !last.contains("Each file is"),
        "{name} was not compacted"
    );
    let sql = "SELECT input, cache_read, output FROM requests ORDER BY number DESC LIMIT 1";
    let billed: (i64, i64, i64) = world.db().query_row(sql, [], |row| row.try_into()).unwrap();
    assert_eq!(billed, (30, 700, 50), "{name}");
}

#[test]
fn each_provider_completes_a_session_in_forms_that_its_sdk_accepts() {
    let mut records = Vec::new();
    for vendor in Vendor::ALL {
        let scripted = Scripted::new(vendor);
        session(&scripted, vendor.name);
        assert_eq!(scripted.server.refusals(), [""; 0], "{}", vendor.name);
        let (requests, streams) = (scripted.server.requests(), scripted.server.streams());
        records.push(json!({"provider": vendor.name, "format": format!("{:?}", vendor.wire), "requests": requests, "streams": streams}));
    }
    let Some(peers) = peers() else { return };
    let world = World::new();
    world.write("sessions.json", Value::Array(records).to_string());
    let mut python = Command::new(peers.join(PYTHON));
    let checked = python
        .arg(repository().join("tests/fixtures/check_with_sdks.py"))
        .arg(world.workspace.join("sessions.json"))
        .output()
        .unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}

#[test]
fn provider_behind_an_unnamed_gateway_completes_it_too() {
    for name in ["gemini", "deepseek", "mistral", "groq"] {
        session(&Scripted::new(Vendor::named(name)), "compatible");
    }
}

#[test]
fn history_of_one_provider_is_accepted_by_each_other() {
    let world = world();
    for (place, vendor) in Vendor::ALL.into_iter().enumerate() {
        let scripted = Scripted::new(vendor);
        let steps = [
            Step::calls([read("a.txt"), read("shot.gif")]).thinking("Look."),
            Step::say("Seen.").thinking("Good."),
        ];
        scripted.run(&world, vendor.name, if place == 0 { "--title" } else { "--session" }, steps);
        assert_eq!(scripted.server.refusals(), [""; 0], "{}", vendor.name);
    }
}

#[test]
fn refusal_of_one_option_is_answered_without_it() {
    let scripted = Scripted::new(Vendor::named("openai"));
    let unverified = Step::error(400, "Your organization must be verified to generate reasoning summaries.");
    let too_many =
        Step::error(400, "max_output_tokens is too large: 25000. This model supports at most 4096.");
    scripted.run(
        &world(),
        "openai",
        "--title",
        [unverified, too_many, Step::calls([read("a.txt")]), Step::say("Done.")],
    );
    let last = scripted.server.requests().pop().unwrap();
    assert_eq!(
        (&last["reasoning"], &last["max_output_tokens"]),
        (&json!({"effort": "medium"}), &json!(4096))
    );
}

#[test]
fn error_shows_the_provider_s_own_words_and_names_the_tool() {
    for name in ["openrouter", "gemini"] {
        let scripted = Scripted::new(Vendor::named(name));
        let ran = scripted
            .command(&world(), name, &["run", "work"], [Step::error(400, "tools.0: odd schema")])
            .output()
            .unwrap();
        let said = String::from_utf8(ran.stderr).unwrap();
        assert!(
            said.contains("tools.0: odd schema") && said.contains("the tool `read`") && !said.contains("[{"),
            "{said}"
        );
    }
}

#[test]
fn local_server_is_asked_for_its_window() {
    let ollama = json!({"models": [{"name": "other", "context_length": 1}, {"name": "m:latest", "context_length": 12345}]});
    let lm_studio =
        json!({"data": [{"id": "m", "max_context_length": 99999, "loaded_context_length": 12345}]});
    for (provider, path, answer) in [
        ("ollama", "/api/ps", ollama),
        ("ollama", "/api/show", json!({"parameters": "stop x\nnum_ctx    12345"})),
        ("llama-cpp", "/props", json!({"default_generation_settings": {"n_ctx": 12345}})),
        ("lm-studio", "/api/v0/models", lm_studio),
        (
            "lm-studio",
            "/api/v1/models",
            json!({"models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 12345}}]}]}),
        ),
    ] {
        let server = HttpServer::start(move |request| {
            if request.path == path { Response::ok(answer.to_string()) } else { Response::new(404, "no") }
        });
        let ran = World::new().run([
            "doctor",
            "--model",
            &format!("{provider}/m"),
            "--base-url",
            &server.url("/v1"),
        ]);
        assert!(ran.stdout.contains("12345 tokens, with up to 3086"), "{provider}: {}", ran.stdout);
    }
}

#[test]
fn smaller_of_ollamas_window_and_the_configured_one_is_used() {
    let running = json!({"models": [{"name": "m", "context_length": 40000}]});
    let server = HttpServer::start(move |request| {
        if request.path == "/api/ps" { Response::ok(running.to_string()) } else { Response::new(404, "no") }
    });
    let (world, url) = (World::new(), server.url("/v1"));
    world.config("context_window = 100000");
    let said = world.run(["run", "hello", "--model", "ollama/m", "--base-url", &url]).stderr;
    assert_eq!(said.matches("is 100000, but the server gives `ollama/m` only 40000").count(), 1, "{said}");

    world.config("context_window = 36000");
    let said = world.run(["doctor", "--model", "ollama/m", "--base-url", &url]).stdout;
    assert!(said.contains("36000 tokens, with up to"), "{said}");
}
