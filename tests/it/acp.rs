//! `acp`, under the official TypeScript client and on the bare wire.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::mcp::peers::peers;
use crate::media::gif;
use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::*;

fn of_kind<'a>(seen: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    seen["updates"].as_array().unwrap().iter().filter(move |update| update["sessionUpdate"] == kind)
}

fn words(seen: &Value, kind: &str) -> String {
    of_kind(seen, kind).map(|update| update["content"]["text"].as_str().unwrap()).collect()
}

#[test]
fn the_official_client_gets_a_question_a_diff_a_cancel_and_a_reload() {
    let Some(modules) = peers().map(|peers| peers.join("node/node_modules")) else { return };
    let world = World::new();
    world.write("a.txt", "old line\n");
    world.sh("echo A=1 >.env; ln -s .env link");
    let server = ModelServer::script(
        Wire::Chat,
        vec![
            Step::calls([("edit", json!({"path": "a.txt", "old": "old", "new": "new"}))]),
            Step::calls([("write", json!({"path": "unwanted.txt", "content": "x"}))]),
            Step::calls([("echo", json!({"message": "from the editor"}))]),
            Step::say("It is fixed."),
            Step::calls([("shell", json!({"command": "sleep 100"}))]),
            Step::say("Going on."),
        ],
    );
    let agent = world.command(["acp", "--mode", "ask"].map(String::from).into_iter().chain(server.args()));
    let command: Vec<_> =
        [agent.get_program()].into_iter().chain(agent.get_args()).map(|word| word.to_str()).collect();
    let everything = modules.join("@modelcontextprotocol/server-everything/dist/index.js");
    let plan = json!({
        "sdk": modules.join("@agentclientprotocol/sdk/dist/v1/stable/acp.js"),
        "agent": command,
        "mcpServers": [{"name": "My server", "command": "node", "args": [everything], "env": []}],
    });
    let mut node = Command::new("node");
    node.arg(repository().join("tests/fixtures/acp_client.mjs"))
        .arg(plan.to_string())
        .current_dir(&world.workspace);
    node.envs(agent.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let ran = Ran::from(node.output().unwrap()).ok();
    assert!(!ran.stderr.contains("rror"), "{}", ran.stderr);
    let (first, second) = (&ran.json()["first"], &ran.json()["second"]);

    assert_eq!((&first["result"]["ends"], &first["exit"]), (&json!(["end_turn", "cancelled"]), &json!(0)));
    assert_eq!(first["result"]["modes"]["currentModeId"], "ask");
    assert_eq!(first["questions"].as_array().unwrap().len(), 3);
    let asked = &first["questions"][0]["toolCall"];
    let diff = json!({"type": "diff", "path": world.workspace.join("a.txt"), "oldText": "old line\n", "newText": "new line\n"});
    assert_eq!(asked["content"][0], diff);
    let is_end = |update: &&Value| update["status"] != "in_progress";
    let ends: Vec<_> = of_kind(first, "tool_call_update").filter(is_end).collect();
    assert_eq!(
        ends.iter().map(|end| &end["status"]).collect::<Vec<_>>(),
        ["completed", "failed", "completed", "failed"]
    );
    assert_eq!((&ends[0]["toolCallId"], &ends[0]["content"][0]), (&asked["toolCallId"], &diff));
    assert!(world.read("a.txt") == "new line\n" && !world.workspace.join("unwanted.txt").exists());
    assert!(results(&server.requests()[3])[2].contains("Echo: from the editor"));

    assert_eq!(second["result"]["sessions"][0]["title"], "Fix the line.");
    assert_eq!(words(second, "user_message_chunk"), "Fix the line.Wait.");
    assert!(words(second, "agent_message_chunk").starts_with("It is fixed."));
    assert!(of_kind(second, "tool_call").count() == 4 && second["result"]["end"] == "end_turn");
    let last = &server.bodies()[5];
    assert!(last.contains("selected in a.txt") && last.matches("selected in").count() == 1, "{last}");
    assert_eq!(crate::recall::count(&world, "sessions WHERE kind = 'chat'"), 1);
}

#[test]
fn a_bad_message_gets_an_error_that_names_the_cause_and_the_next_is_served() {
    let world = World::new();
    let request = |id: u32, method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
    };
    let lines = [
        "{broken".into(),
        request(1, "session/fly", json!({})),
        request(2, "session/prompt", json!({"sessionId": "none", "prompt": []})),
        request(3, "session/new", json!({"cwd": "relative"})),
        request(4, "session/new", json!({"cwd": world.workspace})),
    ];
    world.run(["acp", "--continue"]).fails(2, "the editor chooses");
    let mut answers = world.run_with_input(["acp"], lines.join("\r\n")).ok().json_lines();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    let causes = ["not JSON", "no method", "is not open", "full path", "no model is set"];
    assert_eq!(answers.len(), causes.len());
    for (answer, cause) in answers.iter().zip(causes) {
        assert!(answer["error"]["message"].as_str().unwrap().contains(cause), "{answer}");
    }
}

/// Sends one prompt in a new session. Gives the body of the model's request, and all that the editor got.
fn prompt_once(world: &World, blocks: Value) -> (String, String) {
    let server = ModelServer::script(Wire::Chat, vec![Step::say("Seen.")]);
    let mut command = world.command(["acp"]);
    let mut agent = command.args(server.args()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = agent.stdin.take().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut received = String::new();
    let mut request = |method: &str, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(input, "{message}").unwrap();
        loop {
            let line = lines.next().unwrap().unwrap();
            received.push_str(&line);
            let answer: Value = serde_json::from_str(&line).unwrap();
            if answer["id"] == method {
                assert!(answer["error"].is_null(), "{answer}");
                return answer["result"].clone();
            }
        }
    };
    let hello = request("initialize", json!({"protocolVersion": 1}));
    assert_eq!(hello["agentCapabilities"]["promptCapabilities"]["image"], true);
    let session = request("session/new", json!({"cwd": world.workspace}));
    request("session/prompt", json!({"sessionId": session["sessionId"], "prompt": blocks}));
    request("session/set_mode", json!({"sessionId": session["sessionId"], "modeId": "plan"}));
    let reloaded =
        request("session/load", json!({"sessionId": session["sessionId"], "cwd": world.workspace}));
    assert_eq!(reloaded["modes"]["currentModeId"], "plan");
    drop(input);
    assert!(agent.wait().unwrap().success());
    (server.bodies().remove(0), received)
}

#[test]
fn a_pasted_image_reaches_a_model_with_vision_and_the_user_hears_of_one_left_out() {
    let world = World::new();
    let image = |data: &str| json!({"type": "image", "mimeType": "image/gif", "data": data});
    let wide = STANDARD.encode(gif(2000, 100));
    world.config("vision = true");
    let (body, received) = prompt_once(&world, json!([image(&wide), image("AAAA"), image("?")]));
    assert!(body.contains("scaled to 1568x78") && body.matches("data:image/png").count() == 1, "{body}");
    assert!(received.contains("cannot be read") && received.contains("not Base64"), "{received}");

    world.config("vision = false");
    let (body, received) = prompt_once(&world, json!([image(&wide)]));
    assert!(!body.contains("data:image") && received.contains("`vision = true`"), "{received}");
}

#[test]
fn an_attached_files_text_is_quoted_only_if_it_is_unsaved_and_not_protected() {
    let world = World::new();
    world.write("same.txt", "typed in same.txt\r\n");
    world.sh("echo old >edited.txt; echo A=1 >.env; ln -s .env link");
    let attached = |name: &str| {
        let uri = format!("file://{}/{name}", world.workspace.display());
        json!({"type": "resource", "resource": {"uri": uri, "text": format!("typed in {name}\n")}})
    };
    let blocks = ["same.txt", "edited.txt", "new.txt", ".env", "link"].map(attached);
    let (body, _) = prompt_once(&world, json!(blocks));
    assert!(body.contains("typed in edited.txt") && body.contains("typed in new.txt"), "{body}");
    assert!(body.contains("@same.txt") && body.matches("typed in").count() == 2, "{body}");
}
