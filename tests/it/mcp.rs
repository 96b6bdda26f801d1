//! `mcp` as a server, spoken to in plain JSON-RPC.

mod confined;
pub mod odd;
pub mod peers;
pub mod servers;
pub mod wire;

use serde_json::{Value, json};
use wire::{Client, text};

use crate::support::*;

/// A probe call that holds the file `started` until it is stopped.
fn endless() -> Value {
    json!({ "claims": ["write:started"], "steps": [["write", "started", "yes"], ["spin"]] })
}

/// A probe call that has to wait for [`endless`].
fn after_endless() -> Value {
    json!({ "claims": ["read:started"], "steps": [["read", "started"]] })
}

fn with_probe() -> World {
    let world = World::new();
    world.install("probe", &["read:.", "write:."]);
    world.config("[limits]\ntime_s = 600\n");
    world
}

fn count(world: &World, sql: &str) -> i64 {
    world.db().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn cancelled_calls(world: &World) -> i64 {
    count(world, "SELECT count(*) FROM calls WHERE status = 'cancelled'")
}

#[test]
fn installed_tools_and_memory_are_served_by_default() {
    let world = with_probe();
    let mut client = Client::open(&world, &[]);
    assert_eq!(client.tool_names(), ["probe", "recall", "retrieve"]);
    let listed = client.request("tools/list", json!({}));
    for tool in listed["result"]["tools"].as_array().unwrap() {
        assert_eq!(tool["annotations"]["readOnlyHint"], tool["name"] != "probe", "{tool}");
        assert!(tool.get("outputSchema").is_none(), "{tool}");
    }
    client.close();
}

#[test]
fn a_failure_is_a_result_and_a_tool_that_is_not_served_is_an_error() {
    let world = World::new();
    let mut client = Client::open(&world, &["--tools", "read"]);
    assert_eq!(client.tool_names(), ["read"]);
    for arguments in [json!({ "path": "missing" }), json!({ "path": 7 })] {
        assert_eq!(client.call("read", arguments)["result"]["isError"], true);
    }
    assert_eq!(client.call("write", json!({ "path": "a", "content": "" }))["error"]["code"], -32602);
    assert!(!world.workspace.join("a").exists());
}

#[test]
fn an_unknown_name_in_tools_is_bad_usage() {
    World::new().run_with_input(["mcp", "--tools", "reed"], b"").fails(2, "`reed`");
}

#[test]
fn calls_sent_together_take_effect_in_their_order_and_each_is_an_episode() {
    let world = World::new();
    let mut client = Client::open(&world, &["--tools", "read,write"]);
    let mut reads = Vec::new();
    for round in 0..50 {
        client.start_call("write", json!({ "path": "a", "content": format!("<{round}>") }));
        // rmcp refuses this one, so it never reaches the scheduler.
        client.start("tools/call", json!({ "name": 1 }));
        reads.push(client.start_call("read", json!({ "path": "a" })));
    }
    for (round, id) in reads.into_iter().enumerate() {
        let answer = client.answer(id);
        assert!(text(&answer).contains(&format!("<{round}>")), "{round}: {answer}");
    }
    client.close();
    assert_eq!(count(&world, "SELECT count(DISTINCT episode) FROM calls"), 100);
}

#[test]
fn cancellation_stops_the_call_and_frees_its_claims() {
    let world = with_probe();
    let mut client = Client::open(&world, &[]);
    let id = client.start_call("probe", endless());
    wait_until("the call to start", || world.workspace.join("started").exists());
    client.notify("notifications/cancelled", json!({ "requestId": id }));
    assert!(text(&client.call("probe", after_endless())).contains("ok yes"));
    client.close();
    assert_eq!(cancelled_calls(&world), 1);
}

#[test]
fn a_call_that_outlasts_the_client_is_stopped_and_recorded() {
    let world = with_probe();
    let mut client = Client::open(&world, &[]);
    client.start_call("probe", endless());
    wait_until("the call to start", || world.workspace.join("started").exists());
    client.close();
    assert_eq!(cancelled_calls(&world), 1);
}

#[test]
fn a_plugin_installed_meanwhile_is_announced() {
    let world = World::new();
    let mut client = Client::open(&world, &[]);
    assert_eq!(client.tool_names(), ["recall", "retrieve"]);
    world.install("probe", &["read:."]);
    client.notification("notifications/tools/list_changed");
    assert_eq!(client.call("probe", json!({}))["result"]["isError"], false);
}

#[test]
fn a_client_without_a_handshake_subscribes_to_changes() {
    let world = World::new();
    let mut client = Client::spawn(&world, &[]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
    });
    let found = client.request("server/discover", json!({ "_meta": meta }));
    assert_eq!(found["result"]["capabilities"]["tools"]["listChanged"], true);
    client.start(
        "subscriptions/listen",
        json!({ "_meta": meta, "notifications": { "toolsListChanged": true } }),
    );
    client.notification("notifications/subscriptions/acknowledged");
    world.install("probe", &["read:."]);
    client.notification("notifications/tools/list_changed");
    client.close();
}

#[test]
fn a_request_is_approval_but_not_against_a_deny_rule_or_for_leaving_the_sandbox() {
    let world = World::new();
    world.config("[[approval.deny]]\npath = 'kept'\n");
    let mut client = Client::open(&world, &["--tools", "write,shell"]);
    client.call("write", json!({ "path": "free", "content": "x" }));
    assert_eq!(world.read("free"), "x");
    for (tool, arguments) in [
        ("write", json!({ "path": "kept", "content": "x" })),
        ("shell", json!({ "command": "touch kept", "unconfined": true })),
    ] {
        assert_eq!(client.call(tool, arguments)["result"]["isError"], true);
    }
    assert!(!world.workspace.join("kept").exists());
}

#[test]
fn a_broken_line_does_not_end_the_session() {
    let world = World::new();
    let mut client = Client::open(&world, &[]);
    client.send_line("{\"jsonrpc\":");
    client.send_line("");
    assert_eq!(client.tool_names(), ["recall", "retrieve"]);
}
