//! Exporting, importing and deleting sessions.

use std::fs;

use serde_json::{Value, json};

use crate::recall::{count, hits, import_turns, run_task, titles};
use crate::support::model::Step;
use crate::support::*;

const IMPORT: [&str; 3] = ["--json", "sessions", "import"];
const PLAIN: &str = r#"{"session":"7","time":"2023-11-14T22:13:20Z","role":"user","content":"walrus"}
{"session":"7","role":"assistant","content":"A seal."}
"#;

fn json_lines(records: &[Value]) -> String {
    records.iter().map(|record| record.to_string() + "\n").collect()
}

/// Runs a chat whose one call stores an output, and gives the output's handle.
fn chat_with_output(world: &World, title: &str, last_number: u32) -> String {
    let call = ("shell", json!({"command": format!("seq {last_number}")}));
    let task = format!("Count for {title}");
    run_task(world, &[&task, "--title", title, "--yes"], vec![Step::calls([call]), Step::say("Counted.")]);
    let shown = world.run(["--json", "sessions", "show", title]).ok().json();
    shown["calls"][0]["handle"].as_str().expect("a stored output").to_owned()
}

/// The turn and the words of each message that has any.
fn words(world: &World, session: &str) -> Value {
    let shown = world.run(["--json", "sessions", "show", session]).ok().json();
    let spoken = shown["messages"].as_array().unwrap().iter().filter(|message| message["content"] != "");
    spoken.map(|message| json!([message["turn"], message["content"]])).collect()
}

#[test]
fn round_trip_is_whole() {
    let (source, target) = (World::new(), World::new());
    let handle = chat_with_output(&source, "numbers", 20_000);
    source.run(["sessions", "close"]).ok();
    let export = source.run(["sessions", "export", "numbers"]).ok().stdout;
    assert!(export.contains(r#""table":"requests""#));
    // The imported calls get other keys than they had.
    chat_with_output(&target, "earlier", 10_000);
    for added in [1, 0] {
        assert_eq!(target.run_with_input(IMPORT, export.as_bytes()).ok().json()["sessions"], added);
    }
    assert_eq!(target.run(["sessions", "export", "numbers", "--output", "-"]).ok().stdout, export);
    assert_eq!(target.run(["show", &handle]).ok().stdout, source.run(["show", &handle]).ok().stdout);
    assert_eq!(titles(&target, &["numbers"]), ["numbers", "numbers"], "the turn and the digest");
}

#[test]
fn delete_removes_the_text_the_index_rows_and_unshared_outputs() {
    let world = World::new();
    let own = chat_with_output(&world, "axolotl", 20_000);
    let shared = chat_with_output(&world, "second", 10_000);
    assert_eq!(chat_with_output(&world, "third", 10_000), shared);
    world.run(["sessions", "delete", "axolotl"]).ok();
    world.run(["sessions", "delete", "second"]).ok();
    assert_eq!(titles(&world, &["count"]), ["third"]);
    assert_eq!(world.run(["show", &own]).code, Some(1));
    world.run(["show", &shared]).ok();
    for file in ["store.db", "store.db-wal"] {
        let bytes = fs::read(world.home.join(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("xolotl"), "{file}");
    }
}

#[test]
fn files_as_people_save_them_import_alike() {
    let utf16 = format!("\u{feff}{PLAIN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}\n{}", PLAIN.replace('\n', "\r\n \r\n")),
        PLAIN.trim_end().replace("\"role\":\"user\"", "\"Role\":\"User\",\"extra\":1"),
        PLAIN.replace("\"7\"", "7").replace("\"2023-11-14T22:13:20Z\"", "1700000000"),
        PLAIN.replace("\"walrus\"", r#"[{"type":"text","text":"walrus"}]"#),
    ];
    for bytes in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let world = World::new();
        world.run_with_input(IMPORT, bytes.as_slice()).ok();
        assert_eq!(words(&world, "7"), json!([[1, "walrus"], [1, "A seal."]]));
        assert_eq!(hits(&world, &["walrus"])[0]["time"], "2023-11-14T22:13:20Z");
    }
}

#[test]
fn one_bad_line_is_named_and_nothing_is_imported() {
    let world = World::new();
    for (line, fault) in [
        ("{\"session\":", "it is not JSON"),
        ("[1]", "it is not an object"),
        (r#"{"role":"user","content":"x"}"#, "`session`"),
        (r#"{"session":"a","role":"pilot","content":"x"}"#, "`role`"),
        (r#"{"session":"a","role":"user"}"#, "`content`"),
        (r#"{"session":"a","role":"user","content":"x","time":"01/02/03"}"#, "`time`"),
    ] {
        world
            .run_with_input(IMPORT, format!("{PLAIN}\n{line}\n").as_bytes())
            .fails(1, &format!("line 4: {fault}"));
    }
    assert_eq!(count(&world, "messages"), 0);
}

#[test]
fn second_import_adds_only_what_is_new() {
    let world = World::new();
    let longer = format!("{PLAIN}{}", json!({"session": "7", "role": "user", "content": "And narwhals?"}));
    for (text, added) in [(PLAIN, 2), (PLAIN, 0), (longer.as_str(), 1)] {
        assert_eq!(world.run_with_input(IMPORT, text.as_bytes()).ok().json()["messages"], added);
    }
    assert_eq!(words(&world, "7"), json!([[1, "walrus"], [1, "A seal."], [2, "And narwhals?"]]));
}

#[test]
fn imported_secrets_are_redacted_even_in_an_export() {
    let (world, other) = (World::new(), World::new());
    let address = "postgres://app:s3cr3tPassw0rd@db/main";
    import_turns(&world, &[("keys", "", address), ("keys", "", "PLACE")]);
    let export = world.run(["sessions", "export"]).ok().stdout;
    assert!(export.contains("postgres://") && !export.contains("s3cr3t"));
    other.run_with_input(IMPORT, export.replace("PLACE", address).as_bytes()).ok();
    assert!(!other.run(["sessions", "export"]).ok().stdout.contains("s3cr3t"));
}

#[test]
fn claude_sessions_come_in_once_and_go_on_where_they_stopped() {
    let world = World::new();
    let record = |role: &str, content: Value| json!({"type": role, "cwd": world.workspace, "timestamp": "2026-01-02T03:04:05.678Z", "message": {"content": content}});
    let log = json_lines(&[
        json!({"type": "ai-title", "aiTitle": "Flaky"}),
        record("user", json!("<command-name>/clear</command-name>")),
        record("user", json!("Why is it flaky?")),
        record("assistant", json!([{"type": "thinking", "thinking": "private"}])),
        record(
            "assistant",
            json!([{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}]),
        ),
        record("user", json!([{"type": "tool_result", "tool_use_id": "t1", "content": "walrus timed out"}])),
        json!({"type": "user", "isSidechain": true, "message": {"content": "A subagent's task"}}),
        record("assistant", json!([{"type": "text", "text": "A race."}])),
    ]) + &json_lines(&[record("user", json!("Fix it"))]);
    let folder = world.outside.join("projects/work");
    fs::create_dir_all(&folder).unwrap();
    let import = |text: &str| {
        fs::write(folder.join("1234.jsonl"), text).unwrap();
        let mut command = world.command(IMPORT.iter().chain(&["--from", "claude"]));
        let output = command.env("CLAUDE_CONFIG_DIR", &world.outside).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["messages"].clone()
    };
    assert_eq!([import(&log[..log.len() - 20]), import(&log), import(&log)], [4, 1, 0]);
    assert_eq!(words(&world, "Flaky"), json!([[1, "Why is it flaky?"], [1, "A race."], [2, "Fix it"]]));
    assert_eq!(titles(&world, &["walrus"]), ["Flaky"]);
    world.run(["sessions", "delete", "Flaky"]).ok();
    assert_eq!(import(&log), 0);
}

#[test]
fn copies_of_a_session_file_make_one_session() {
    let world = World::new();
    let log = ["one", "two", "three"].map(|text| json!({"type": "user", "message": {"content": text}}));
    for (old, new, added) in [(1, 2, 2), (1, 2, 0), (3, 3, 1), (1, 2, 0)] {
        world.write("logs/a/1234.jsonl", json_lines(&log[..old]));
        world.write("logs/b/1234.jsonl", json_lines(&log[..new]));
        let report = world.run(IMPORT.iter().chain(&["--from", "claude", "logs"])).ok().json();
        assert_eq!(report["messages"], added);
    }
    assert_eq!(words(&world, "one"), json!([[1, "one"], [2, "two"], [3, "three"]]));
}

#[test]
fn what_another_agent_recalled_is_not_indexed_again() {
    let world = World::new();
    let record = |role: &str, block: Value| json!({"type": role, "message": {"content": [block]}});
    let log = json_lines(&[
        record("user", json!({"type": "text", "text": "Look back"})),
        record("assistant", json!({"type": "tool_use", "id": "t", "name": "mcp__cofferdam__recall"})),
        record("user", json!({"type": "tool_result", "tool_use_id": "t", "content": "walrus"})),
    ]);
    world.write("1234.jsonl", log);
    world.run(IMPORT.iter().chain(&["--from", "claude", "1234.jsonl"])).ok();
    assert_eq!([hits(&world, &["look"]).len(), hits(&world, &["walrus"]).len()], [1, 0]);
}

#[test]
fn codex_sessions_keep_their_workspace_and_survive_a_damaged_line() {
    let world = World::new();
    let item = |payload: Value| json!({"timestamp": "2026-01-02T03:04:05Z", "type": "response_item", "payload": payload});
    let say =
        |role: &str, text: &str| item(json!({"type": "message", "role": role, "content": [{"text": text}]}));
    let log = json_lines(&[
        json!({"type": "session_meta", "payload": {"id": "1", "cwd": "/no/such/project"}}),
        say("developer", "Rules"),
        say("user", "<environment_context>bash</environment_context>"),
        say("user", "Count each walrus"),
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": "Count each walrus"}}),
        item(json!({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"})),
        item(json!({"type": "function_call_output", "call_id": "c", "output": "3"})),
        say("assistant", "Three."),
    ]);
    world.write("rollout-1.jsonl", format!("{{damaged\n{log}"));
    let ran = world.run(IMPORT.iter().chain(&["--from", "codex", "rollout-1.jsonl"])).ok();
    assert!(ran.stderr.contains("line 1 was left out"), "{}", ran.stderr);
    assert!(hits(&world, &["walrus"]).is_empty());
    let found = hits(&world, &["walrus", "--all"]);
    assert_eq!(
        words(&world, found[0]["session"].as_str().unwrap()),
        json!([[1, "Count each walrus"], [1, "Three."]])
    );
}

#[test]
fn a_compressed_codex_file_is_the_same_session_and_its_late_error_is_found() {
    let world = World::new();
    let say = |text: &str| json!({"type": "message", "role": "user", "content": [{"text": text}]});
    let output =
        format!("{}error: narwhal is missing\n{}", "compiling\n".repeat(500), "cleaning\n".repeat(500));
    let log = json_lines(&[
        say("<recommended_plugins>all</recommended_plugins>"),
        say("Build it"),
        json!({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"}),
        json!({"type": "function_call_output", "call_id": "c", "output": output}),
    ]);
    let subagent = json!({"type": "session_meta", "payload": {"source": {"subagent": "review"}}});
    world.write("logs/rollout-2.jsonl", json_lines(&[subagent, say("Review the narwhal")]));
    let level = ruzstd::encoding::CompressionLevel::Fastest;
    world.write("logs/rollout-1.jsonl.zst", ruzstd::encoding::compress_to_vec(log.as_bytes(), level));
    let import =
        || world.run(IMPORT.iter().chain(&["--from", "codex", "logs"])).ok().json()["messages"].clone();
    assert_eq!(import(), 4);
    assert_eq!(titles(&world, &["narwhal"]), ["Build it"]);
    world.write("logs/rollout-1.jsonl", log);
    assert_eq!(import(), 0);
}
