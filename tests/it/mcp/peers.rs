//! The official SDKs and a reference server, which `scripts/install-peers` installs.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::servers::configure;
use super::wire::{Client, text};
use super::{after_endless, cancelled_calls, endless, with_probe};
use crate::support::*;

pub const PYTHON: &str = "python/bin/python";

pub fn peers() -> Option<PathBuf> {
    let folder = std::env::var_os("COFFERDAM_TEST_PEERS").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        skip("run `scripts/install-peers DIR` and set COFFERDAM_TEST_PEERS=DIR");
    }
    folder.map(|folder| std::path::absolute(folder).unwrap())
}

pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/mcp").join(name)
}

fn lists_calls_and_cancels(client: &mut Command, mode: &str) {
    let world = with_probe();
    let server = world.command(["mcp"]);
    let mut words = vec![server.get_program().to_str().unwrap()];
    words.extend(server.get_args().map(|arg| arg.to_str().unwrap()));
    let plan = json!({
        "server": words,
        "mode": mode,
        "started": world.workspace.join("started"),
        "cancel": { "name": "probe", "arguments": endless() },
        "call": { "name": "probe", "arguments": after_endless() },
    });
    client.envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = client.arg(plan.to_string()).current_dir(&world.workspace).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(seen["tools"].as_array().unwrap().contains(&json!("probe")), "{seen}");
    assert!(seen["text"].as_str().unwrap().contains("ok yes"), "{seen}");
    assert_eq!(seen["isError"], false);
    assert_eq!(cancelled_calls(&world), 1);
}

#[test]
fn the_python_client_lists_calls_and_cancels_with_and_without_a_handshake() {
    let Some(peers) = peers() else { return };
    for mode in ["legacy", "auto"] {
        lists_calls_and_cancels(Command::new(peers.join(PYTHON)).arg(fixture("client.py")), mode);
    }
}

#[test]
fn the_typescript_client_lists_calls_and_cancels() {
    let Some(peers) = peers() else { return };
    let mut node = Command::new("node");
    node.arg(fixture("client.mjs")).env("NODE_PATH", peers.join("node/node_modules"));
    lists_calls_and_cancels(&mut node, "legacy");
}

#[test]
fn the_reference_server_is_shaped_directly_and_through_mcp() {
    let Some(peers) = peers() else { return };
    let world = World::new();
    let filler = "12:00:01 INFO polled the queue\n".repeat(3000);
    world.write("app.log", format!("{filler}12:00:02 ERROR disk full\n{filler}"));
    let program = peers.join("node/node_modules/.bin/mcp-server-filesystem");
    configure(&world, json!({ "files": { "command": program, "args": ["${workspaceFolder}"] } }));
    let arguments = json!({ "path": world.workspace.join("app.log") });

    let direct = world.run(["call", "read_text_file", "--args", &arguments.to_string()]).ok().stdout;
    let mut client = served(&world, "read_text_file");
    let proxied = client.call("read_text_file", arguments);
    for shown in [direct.as_str(), text(&proxied)] {
        assert!(shown.contains("ERROR disk full") && shown.len() < 20_000, "{shown}");
    }
    let missing = client.call("read_text_file", json!({ "path": world.workspace.join("missing") }));
    assert_eq!(missing["result"]["isError"], true);
    client.close();
}

/// A client of `cofferdam mcp`, once that serves `tool`.
pub fn served(world: &World, tool: &str) -> Client {
    let mut client = Client::open(world, &[]);
    while !client.tool_names().iter().any(|name| name == tool) {
        client.notification("notifications/tools/list_changed");
    }
    client
}

fn python_server(peers: &Path) -> Value {
    json!({ "command": peers.join(PYTHON), "args": [fixture("server.py")] })
}

#[test]
fn a_server_sees_its_configured_variables_and_no_others() {
    let Some(peers) = peers() else { return };
    let world = World::new();
    let mut server = python_server(&peers);
    server["env"] = json!({ "GIVEN": "<${OUTER}>" });
    configure(&world, json!({ "py": server }));
    for (argument, expected) in [("name=GIVEN", "<outer>"), ("name=OUTER", "unset")] {
        let output = world.command(["call", "variable", argument]).env("OUTER", "outer").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected);
    }
}

#[test]
fn a_hung_or_dead_server_fails_only_its_own_calls() {
    let Some(peers) = peers() else { return };
    let world = World::new();
    let mut server = python_server(&peers);
    server["timeout_s"] = json!(15);
    configure(&world, json!({ "py": server }));
    let mut client = served(&world, "hang");

    assert!(text(&client.call("hang", json!({}))).contains("no answer within 15 s"));
    wait_until("the server to hear of the cancellation", || world.workspace.join("cancelled").exists());
    assert!(text(&client.call("die", json!({}))).contains("out of luck"));
    assert_eq!(text(&client.call("variable", json!({ "name": "NONE" }))).trim(), "unset", "it is restarted");
    assert_eq!(client.call("recall", json!({ "query": "anything" }))["result"]["isError"], false);
    client.close();
}

#[test]
fn a_server_starts_in_its_folder_with_its_env_file() {
    let Some(peers) = peers() else { return };
    let (world, mut server) = (World::new(), python_server(&peers));
    world.write("sub/settings", "\u{feff}# ONE=old\r\nexport ONE=\"a b\" # note\r\n\r\nTWO=file\r\n");
    server["cwd"] = json!("${workspaceFolder}/sub");
    server["envFile"] = json!("sub/settings");
    server["env"] = json!({ "TWO": "given" });
    world.run_with_input(["mcp", "add"], json!({ "servers": { "py": server } }).to_string()).ok();
    for (name, value) in [("ONE", "a b"), ("TWO", "given")] {
        assert_eq!(world.call("variable", json!({ "name": name })).1.trim(), value);
    }
    assert_eq!(world.call("attempt", json!({ "code": "os.listdir()" })).1.trim(), "['settings']");
    let asking =
        json!({ "servers": { "other": { "command": "x", "env": { "KEY": "${input:api-token}" } } } });
    let said = world.run_with_input(["mcp", "add"], asking.to_string());
    assert!(said.stderr.contains("api-token"), "{said:#?}");
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_python_server_works_over_streamable_http() {
    let Some(peers) = peers() else { return };
    let mut python = Command::new(peers.join(PYTHON));
    python.arg(fixture("server.py")).arg("http").env("PLACE", "remote").stdout(Stdio::piped());
    let mut server = Running(python.spawn().unwrap());
    let mut port = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
    let world = World::new();
    world.config(&format!("[mcp_servers.py]\nurl = 'http://127.0.0.1:{}/mcp'\n", port.trim()));
    assert_eq!(world.run(["call", "variable", "name=PLACE"]).ok().stdout.trim(), "remote");
}
