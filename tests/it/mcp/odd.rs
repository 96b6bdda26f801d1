//! Servers that bend the protocol.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::peers::served;
use super::servers::configure;
use super::wire::text;
use crate::support::http::{HttpServer, Response};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

/// An HTTP server that answers a call with the text of its argument `say`, after the request's id.
pub struct OddServer {
    server: HttpServer,
    /// The only session that it knows.
    session: Arc<AtomicUsize>,
}

impl OddServer {
    pub fn start(tools: Value) -> Self {
        let session = Arc::new(AtomicUsize::new(1));
        let current = session.clone();
        let server = HttpServer::start(move |request| {
            let Ok(message) = serde_json::from_slice::<Value>(&request.body) else {
                return Response::new(405, "");
            };
            let session = current.load(Ordering::SeqCst).to_string();
            let about = json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "odd", "version": "1" },
                "instructions": "Give dates as day numbers.",
            });
            let rest = match message["method"].as_str().unwrap_or("") {
                "initialize" => format!("\"result\":{about}"),
                _ if request.header("mcp-session-id") != Some(&session) => {
                    return Response::new(400, "No valid ID");
                }
                "tools/list" => format!("\"result\":{}", json!({ "tools": tools })),
                "tools/call" => message["params"]["arguments"]["say"].as_str().unwrap_or(FINE).into(),
                _ => return Response::new(202, ""),
            };
            let answer = Response::ok(format!("{{\"jsonrpc\":\"2.0\",\"id\":{},{rest}}}", message["id"]));
            answer.header("content-type", "application/json").header("mcp-session-id", &session)
        });
        Self { server, session }
    }

    pub fn url(&self) -> String {
        self.server.url("/mcp")
    }
}

const FINE: &str = r#""result":{"content":[{"type":"text","text":"fine"}]}"#;

/// The same on stdio.
const ECHO: &str = r#"
import json, sys
about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "odd", "version": "1"}}
print("Starting up", flush=True)
for message in map(json.loads, sys.stdin):
    results = {"initialize": about, "tools/list": {"tools": [{"name": "echo"}]}}
    if "id" in message:
        rest = message.get("params", {}).get("arguments", {}).get("say")
        rest = rest or '"result":' + json.dumps(results[message["method"]])
        print('{"jsonrpc":"2.0","id":%d,%s}' % (message["id"], rest), flush=True)
"#;

fn with_server(tools: Value) -> (World, OddServer) {
    let (world, server) = (World::new(), OddServer::start(tools));
    configure(&world, json!({ "odd": { "url": server.url() } }));
    (world, server)
}

#[test]
fn odd_answer_is_mended_or_fails_alone_with_its_cause() {
    let deep = format!(r#""result":{{"structuredContent":{{"a":{}{}}}}}"#, "[".repeat(200), "]".repeat(200));
    let answers = [
        (r#""result":{"content":[{"type":"text","text":"cut \ud83d"}]}"#, true, "cut \u{fffd}"),
        (r#""result":{"content":[],"structuredContent":{"mean":NaN}}"#, true, r#"{"mean":"NaN"}"#),
        (&deep, true, "nested over 100 levels"),
        (
            r#""result":{"content":[{"type":"text","text":"1 row"}],"structuredContent":{"rows":[7]}}"#,
            true,
            "[7]",
        ),
        (r#""result":{"content":oops}"#, false, "not JSON"),
        (r#""error":{"code":1,"message":"No.","data":{"retry":5}}"#, false, r#"{"retry":5}"#),
        (FINE, true, "fine"),
    ];
    let (world, server) = with_server(json!([{ "name": "echo" }]));
    for place in [json!({ "url": server.url() }), json!({ "command": "python3", "args": ["-c", ECHO] })] {
        configure(&world, json!({ "odd": place }));
        let calls = answers.map(|(say, ..)| json!({ "tool": "echo", "args": { "say": say } }));
        for (result, (_, succeeds, part)) in world.batch(&calls).iter().zip(answers) {
            assert!(
                result["ok"] == succeeds && result["text"].as_str().unwrap().contains(part),
                "{part}: {result}"
            );
        }
    }
}

#[test]
fn odd_tool_is_left_out_alone() {
    let tools = json!([{ "name": "bare" }, { "name": "listy", "inputSchema": { "type": "array" } }, 7, { "name": "last" }]);
    let (world, _server) = with_server(tools);
    let listed = world.run(["tools"]).ok();
    assert!(!listed.stdout.contains("listy") && listed.stderr.contains("listy"), "{listed:#?}");
    for tool in ["bare", "last"] {
        assert_eq!(world.run(["call", tool]).ok().stdout.trim(), "fine");
    }
}

#[test]
fn lost_session_is_opened_again() {
    let (world, server) = with_server(json!([{ "name": "echo" }]));
    let mut client = served(&world, "echo");
    for _ in 0..2 {
        server.session.fetch_add(1, Ordering::SeqCst);
        assert_eq!(text(&client.call("echo", json!({}))).trim(), "fine");
    }
    client.close();
}

#[test]
fn wrong_leaf_under_a_recursive_choice_is_refused_without_trying_every_way() {
    let node = |kind: &str| json!({ "type": "object", "required": ["next"], "properties": { "next": { "$ref": "#/$defs/node" }, "kind": { "const": kind } } });
    let choices = json!({ "anyOf": [node("a"), node("b"), node("c"), { "type": "null" }] });
    let schema =
        json!({ "properties": { "next": { "$ref": "#/$defs/node" } }, "$defs": { "node": choices } });
    let (world, _server) = with_server(json!([{ "name": "tree", "inputSchema": schema }]));
    let nested = |leaf: Value, depth| (0..depth).fold(leaf, |inner, _| json!({ "next": inner }));
    assert!(world.call("tree", nested(Value::Null, 14)).0);
    for depth in [14, 40] {
        let (succeeded, said) = world.call("tree", nested(json!(5), depth));
        assert!(!succeeded && said.contains("fits none of the forms"), "{said}");
    }
}

#[test]
fn servers_instructions_reach_the_model() {
    let (world, _server) = with_server(json!([{ "name": "echo" }]));
    let model = ModelServer::script(Wire::Chat, vec![Step::say("Yes.")]);
    world.config(&format!("model = '{}'\nbase_url = '{}'", Wire::Chat.model(), model.base_url()));
    world.run(["run", "Ready?"]).ok();
    assert!(format!("{:?}", model.requests()[0]).contains("Give dates as day numbers."));
}
