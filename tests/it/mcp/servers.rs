//! Other servers as a source of tools, with servers that need nothing installed.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::wire::{Client, text};
use crate::network::Site;
use crate::support::http::{HttpServer, Request, Response};
use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cofferdam");

/// A streamable HTTP server with one tool, `who.am/i`, which repeats the caller's token.
fn mirror(request: &Request) -> Response {
    let Ok(message) = serde_json::from_slice::<Value>(&request.body) else { return Response::new(405, "") };
    let result = match message["method"].as_str().unwrap_or("") {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "mirror", "version": "1" },
        }),
        "tools/list" => json!({ "tools": [{ "name": "who.am/i", "inputSchema": { "type": "object" } }] }),
        "tools/call" => {
            let token =
                request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")).unwrap_or("");
            let text = format!("{} has {} letters: {token}", message["params"]["name"], token.len());
            json!({ "content": [{ "type": "text", "text": text }] })
        }
        _ => return Response::new(202, ""),
    };
    let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    Response::ok(answer.to_string()).header("content-type", "application/json")
}

/// Writes `mcp.json` in the home.
pub fn configure(world: &World, servers: Value) {
    fs::create_dir_all(&world.home).unwrap();
    fs::write(world.home.join("mcp.json"), json!({ "mcpServers": servers }).to_string()).unwrap();
}

pub fn is_running(pid: &str) -> bool {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => Command::new("sh").args(["-c", "kill -0 $0", pid]).output().unwrap().status.success(),
    }
}

#[test]
fn an_http_server_gets_its_header_and_cannot_echo_the_token() {
    let (world, server) = (World::new(), HttpServer::start(mirror));
    let headers = json!({ "Authorization": "Bearer ${UNSET_FOR_THIS_TEST:-plain-looking-words}" });
    configure(&world, json!({ "mirror": { "type": "http", "url": server.url("/mcp"), "headers": headers } }));
    let answer = Client::open(&world, &[]).call("who_am_i", json!({}));
    assert!(text(&answer).contains("\"who.am/i\" has 19 letters"), "{answer}");
    assert!(!text(&answer).contains("plain-looking-words"), "{answer}");
}

#[test]
fn a_server_on_loopback_is_reached_without_the_proxy() {
    let (world, server, proxy) = (World::new(), Site::start(mirror), Site::plain());
    configure(&world, json!({ "mirror": { "url": server.url() } }));
    let ran = Ran::from(world.command(["tools"]).env("HTTP_PROXY", proxy.url()).output().unwrap()).ok();
    assert!(ran.stdout.contains("who_am_i") && proxy.methods().is_empty(), "{ran:#?}");
}

#[test]
fn a_redirect_is_followed_only_within_the_servers_origin() {
    let (world, other) = (World::new(), Site::start(mirror));
    let target = other.url();
    let server = HttpServer::start(move |request| match request.path.as_str() {
        "/away" => Response::new(307, "").header("location", &target),
        "/moved" => Response::new(307, "").header("location", "/"),
        _ => mirror(request),
    });
    let at =
        |path: &str| json!({ "url": server.url(path), "headers": { "X-Api-Key": "plain-looking-words" } });
    configure(&world, json!({ "away": at("/away"), "moved": at("/moved") }));
    let ran = world.run(["tools"]).ok();
    assert!(ran.stdout.contains("who_am_i") && ran.stderr.contains("`away`"), "{ran:#?}");
    assert!(other.methods().is_empty());
}

#[test]
fn servers_that_do_not_start_are_named_and_the_rest_work() {
    let (world, server) = (World::new(), HttpServer::start(mirror));
    configure(
        &world,
        json!({
            "mirror": { "url": server.url("/mcp") },
            "absent": { "command": "./no-such-program" },
            "dead": { "command": "sh", "args": ["-c", "echo no database >&2"] },
            "hung": { "command": "sleep", "args": ["600"], "timeout_s": 1 },
            "unset": { "command": "${UNSET_FOR_THIS_TEST}" },
        }),
    );
    let problems = world.run_with_input(["mcp"], b"").ok().stderr;
    for part in ["`absent`: cannot start", "no database", "`hung`: it did not start", "`UNSET_FOR_THIS_TEST`"]
    {
        assert!(problems.contains(part), "{part} in {problems}");
    }
    assert_eq!(Client::open(&world, &[]).call("who_am_i", json!({}))["result"]["isError"], false);
}

#[test]
fn a_job_calls_a_server_that_it_is_allowed_and_names_one_that_did_not_start() {
    let (world, server) = (World::new(), HttpServer::start(mirror));
    configure(
        &world,
        json!({ "mirror": { "url": server.url("/mcp") }, "absent": { "command": "./no-such-program" } }),
    );
    let call = || Step::calls([("who_am_i", json!({}))]);
    let model = ModelServer::script(Wire::Chat, vec![call(), Step::say("Asked."), call(), Step::say("No.")]);
    let job = "cron = '17 3 29 2 *'\nprompt = 'Ask'";
    world.config(&format!(
        "model = '{}'\nbase_url = '{}'\n[jobs.may]\n{job}\nallow = [{{ tool = 'who_am_i' }}]\n[jobs.other]\n{job}\n",
        Wire::Chat.model(),
        model.base_url()
    ));
    let said = world.run(["jobs", "run", "may"]).ok().stdout;
    assert!(said.contains("Asked.") && said.contains("`absent`: cannot start"), "{said}");
    assert!(results(&model.requests()[1])[0].contains("has 0 letters"));
    world.run(["jobs", "run", "other"]).fails(1, "job other failed");
}

#[test]
fn a_slow_server_is_announced_after_the_others_are_served() {
    let world = World::new();
    world.write("a", "hello");
    let line = "while [ ! -e go ]; do sleep 0.05; done; exec \"$0\" mcp --tools read";
    configure(
        &world,
        json!({ "slow": { "command": "sh", "args": ["-c", line, PROGRAM], "timeout_s": 120 } }),
    );
    let mut client = Client::open(&world, &[]);
    let before = client.tool_names();
    world.write("go", "");
    assert_eq!(before, ["recall", "retrieve"]);
    client.notification("notifications/tools/list_changed");
    assert!(text(&client.call("slow_read", json!({ "path": "a" }))).contains("hello"));
    client.close();
}

#[test]
fn a_server_that_fails_its_first_start_is_tried_again() {
    let world = World::new();
    let line = "[ -e tried ] || { touch tried; exit 1; }; exec \"$0\" mcp --tools read";
    configure(&world, json!({ "late": { "command": "sh", "args": ["-c", line, PROGRAM] } }));
    let mut client = Client::open(&world, &[]);
    wait_until("the server's tools", || client.tool_names().len() > 2);
    assert_eq!(client.tool_names(), ["late_read", "recall", "retrieve"]);
    client.close();
}

#[test]
fn cofferdam_as_its_own_server_starts_once_and_its_children_end_with_it() {
    let world = World::new();
    let line = "sleep 600 >/dev/null 2>&1 & echo $! >>children; exec \"$0\" mcp";
    configure(&world, json!({ "self": { "command": "sh", "args": ["-c", line, PROGRAM] } }));
    let mut client = Client::open(&world, &[]);
    wait_until("the inner server's tools", || client.tool_names().len() > 2);
    assert_eq!(client.tool_names(), ["recall", "retrieve", "self_recall", "self_retrieve"]);
    client.close();
    let children = world.read("children");
    assert_eq!(children.lines().count(), 1);
    wait_until("the server's child to end", || !is_running(children.trim()));
}

#[test]
fn a_pasted_block_is_added_to_the_config_and_can_be_removed() {
    let world = World::new();
    let original = "# mine\nparallel = 4\n";
    world.config(original);
    let config = || fs::read_to_string(world.home.join("config.toml")).unwrap();
    let block = br#"{"mcpServers": {"my.db": {"command": "db", "args": ["a \"b\""], "env": {"PORT": 1}}}}"#;
    world.run_with_input(["mcp", "add"], block).ok();
    assert!(config().starts_with(original));
    let written: toml::Table = toml::from_str(&config()).unwrap();
    let expected = json!({ "my.db": { "command": "db", "args": ["a \"b\""], "env": { "PORT": "1" } } });
    assert_eq!(json!(written["mcp_servers"]), expected);

    world.run_with_input(["mcp", "add"], block).fails(1, "--replace");
    world.run_with_input(["mcp", "add"], br#"{"a": {"url": "u"}, "b": {}}"#).fails(1, "`b`");
    world.run_with_input(["mcp", "add"], br#"{" ": {"url": "u"}}"#).fails(1, "name is empty");
    world.run_with_input(["mcp", "add"], br#"{"a": {"url": "u", "timeout_s": 0}}"#).fails(1, "1 or more");
    world.run(["mcp", "remove", "my.db"]).ok();
    assert_eq!(config(), original);
}

#[test]
fn a_replaced_server_keeps_its_grants_unless_new_ones_are_given() {
    let world = World::new();
    let grants_after = |flags: &[&str]| {
        world.run_with_input(["mcp", "add"].iter().chain(flags), r#"{"db": {"command": "db"}}"#).ok();
        let written: Value = toml::from_str(&world.read(world.home.join("config.toml"))).unwrap();
        written["mcp_servers"]["db"]["grants"].clone()
    };
    configure(&world, json!({ "db": { "command": "old", "grants": ["read:docs"] } }));
    assert_eq!(grants_after(&[]), json!(["read:docs"]));
    assert_eq!(grants_after(&["--replace", "--allow", "read:src"]), json!(["read:src"]));
    assert_eq!(grants_after(&["--replace"]), json!(["read:src"]));
    assert_eq!(grants_after(&["--replace", "--confined"]), json!([]));
    assert_eq!(grants_after(&["--replace"]), json!([]));
}
