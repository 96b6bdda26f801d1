//! `setup`, and the hook that it installs, run as the agents run it.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// Runs `setup` for a user whose home folder is `world.outside`, and gives its stdout.
fn setup(world: &World, args: &[&str], code: i32) -> String {
    let mut command = world.command(["setup"]);
    command.args(args).env("HOME", &world.outside).env_remove("CLAUDE_CONFIG_DIR").env_remove("CODEX_HOME");
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn put(world: &World, path: &str, text: &str) {
    let path = world.outside.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn get(world: &World, path: &str) -> String {
    fs::read_to_string(world.outside.join(path)).unwrap()
}

fn get_json(world: &World, path: &str) -> Value {
    serde_json::from_str(&get(world, path)).unwrap()
}

fn long_log() -> String {
    let filler = "12:00:01 INFO polled the queue\n".repeat(400);
    format!("{filler}12:00:02 ERROR \"disk\" | full\n{filler}")
}

fn event(command: &str, response: Value) -> Value {
    json!({
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_use_id": "call_1",
        "tool_input": { "command": command },
        "tool_response": response,
    })
}

fn claude_event(command: &str, stdout: &str) -> Value {
    event(command, json!({ "stdout": stdout, "stderr": "", "interrupted": false, "isImage": false }))
}

fn hook(world: &World, agent: &str, event: &Value) -> Ran {
    world.run_with_input(["hook", agent], event.to_string().as_bytes()).ok()
}

#[test]
fn claude_gets_a_server_and_a_hook_and_removal_restores_its_settings() {
    let world = World::new();
    let settings = "{\n    \"permissions\": {\n        \"deny\": [\"Bash(rm *)\"]\n    }\n}\n";
    put(&world, ".claude/settings.json", settings);
    assert!(setup(&world, &["claude"], 0).contains("+    \"hooks\": {"));

    assert_eq!(get_json(&world, ".claude.json")["mcpServers"]["cofferdam"]["args"], json!(["mcp"]));
    let written = get_json(&world, ".claude/settings.json");
    assert_eq!(written["permissions"], json!({ "deny": ["Bash(rm *)"] }));
    assert_eq!(written["hooks"]["PostToolUse"][0]["matcher"], "Bash");
    assert_eq!(setup(&world, &["claude"], 0), "");

    setup(&world, &["claude", "--remove"], 0);
    assert_eq!(get(&world, ".claude/settings.json"), settings);
    assert!(!world.outside.join(".claude.json").exists());
}

#[test]
fn codex_keeps_its_comments_and_a_linked_config_stays_a_link() {
    let world = World::new();
    let config = "# mine\napproval_policy = \"untrusted\" # careful\n";
    put(&world, "dotfiles/codex.toml", config);
    let link = world.outside.join(".codex/config.toml");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("../dotfiles/codex.toml", &link).unwrap();

    setup(&world, &["codex"], 0);
    assert!(get(&world, "dotfiles/codex.toml").starts_with(&format!("{config}\n[mcp_servers.cofferdam]\n")));
    assert_eq!(
        get_json(&world, ".codex/hooks.json")["hooks"]["PostToolUse"][0]["hooks"][0]["type"],
        "command"
    );
    setup(&world, &["codex", "--remove"], 0);
    assert_eq!(get(&world, "dotfiles/codex.toml"), config);
    assert!(link.is_symlink());
}

#[test]
fn project_files_name_no_path_of_this_machine() {
    let world = World::new();
    setup(&world, &["cursor", "--project"], 0);
    let written: Value = serde_json::from_str(&world.read(".cursor/mcp.json")).unwrap();
    let server =
        json!({ "type": "stdio", "command": "cofferdam", "args": ["-C", "${workspaceFolder}", "mcp"] });
    assert_eq!(written, json!({ "mcpServers": { "cofferdam": server } }));
}

#[test]
fn a_dry_run_or_a_broken_file_changes_nothing() {
    let world = World::new();
    assert!(setup(&world, &["claude", "--dry-run"], 0).contains("hook claude"));
    put(&world, ".claude/settings.json", "{ \"hooks\": ");
    setup(&world, &["claude"], 1);
    assert_eq!(get(&world, ".claude/settings.json"), "{ \"hooks\": ");
    assert!(!world.outside.join(".claude.json").exists());
}

#[test]
fn the_installed_hook_shortens_output_that_can_be_read_back() {
    let world = World::new();
    setup(&world, &["claude"], 0);
    let settings = get_json(&world, ".claude/settings.json");
    let line = settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    put(&world, "event.json", &claude_event("./worker 'a b' | tee \"$LOG\"", &long_log()).to_string());
    let input = fs::File::open(world.outside.join("event.json")).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env_clear().env("HOME", &world.outside).current_dir(&world.workspace);
    let answer: Value = serde_json::from_slice(&shell.stdin(input).output().unwrap().stdout).unwrap();

    let text = answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap();
    assert!(text.contains("ERROR \"disk\" | full") && text.len() < long_log().len() / 2, "{text}");
    let output = json!({ "stdout": text, "stderr": "", "interrupted": false, "isImage": false });
    let whole =
        json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "updatedToolOutput": output } });
    assert_eq!(answer, whole, "the answer holds no permission decision");

    let handle: String = world.db().query_row("SELECT handle FROM calls", [], |row| row.get(0)).unwrap();
    let read_back = format!("cofferdam show {handle}");
    assert!(text.contains(&read_back), "{text}");
    assert_eq!(world.run(["show", &handle]).ok().stdout, long_log());
    assert_eq!(hook(&world, "claude", &claude_event(&read_back, &long_log())).stdout, "");
}

#[test]
fn output_that_claude_moved_to_a_file_is_shaped_whole() {
    let world = World::new();
    put(&world, "result.txt", &long_log());
    let mut event = claude_event("./worker", "12:00:01 INFO polled the queue\n");
    event["tool_response"]["persistedOutputPath"] = json!(world.outside.join("result.txt"));
    let answer = hook(&world, "claude", &event).json();
    let output = &answer["hookSpecificOutput"]["updatedToolOutput"];
    assert!(output["stdout"].as_str().unwrap().contains("ERROR"), "{output}");
    assert!(output.get("persistedOutputPath").is_none());
}

#[test]
fn codex_output_is_replaced_only_together_with_its_exit_status() {
    let world = World::new();
    let mut event = event("./worker", json!(long_log()));
    event["transcript_path"] = json!(world.outside.join("rollout.jsonl"));
    put(&world, "rollout.jsonl", "");
    assert_eq!(hook(&world, "codex", &event).stdout, "");

    let item = json!({ "type": "CommandExecution", "id": "call_1", "exit_code": 3 });
    let record = json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } });
    put(&world, "rollout.jsonl", &format!("{record}\n"));
    let answer = hook(&world, "codex", &event).json();
    let reason = answer["reason"].as_str().unwrap();
    assert!(reason.starts_with("Process exited with code 3\n") && reason.contains("ERROR"), "{reason}");
    assert_eq!(answer["continue"], false);
    assert!(answer.get("decision").is_none());
}

#[test]
fn the_hook_is_silent_and_succeeds_when_it_cannot_help() {
    let world = World::new();
    let silent = |agent: &str, input: &[u8]| {
        let ran = world.run_with_input(["hook", agent], input).ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("", ""));
    };
    let long = claude_event("./worker", &long_log()).to_string();
    silent("claude", b"");
    silent("claude", b"\xff{");
    silent("claude", claude_event("ls", "a\n").to_string().as_bytes());
    silent("unknown", long.as_bytes());
    world.config("not toml");
    silent("claude", long.as_bytes());
}

#[test]
fn gemini_and_opencode_get_a_hook_that_keeps_the_exit_status() {
    let world = World::new();
    assert!(setup(&world, &["gemini"], 0).contains("AfterTool"));
    let content = format!("Output: {}\nExit Code: 3\nProcess Group PGID: 7", long_log());
    let (input, response) = (json!({"command": "./worker"}), json!({"llmContent": content}));
    let event = json!({"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_input": input, "tool_response": response});
    let answer = hook(&world, "gemini", &event).json();
    let text = answer["reason"].as_str().unwrap();
    assert!(
        text.contains("cofferdam show") && text.ends_with("Exit Code: 3\nProcess Group PGID: 7"),
        "{text}"
    );

    setup(&world, &["opencode"], 0);
    let plugin = world.outside.join(".config/opencode/plugins/cofferdam.js");
    assert!(fs::read_to_string(&plugin).unwrap().contains("tool.execute.after"));
    let event = json!({"tool_input": input, "output": long_log(), "metadata": {"exit": 3}});
    assert!(hook(&world, "opencode", &event).json()["output"].as_str().unwrap().contains("[exit 3; "));
    setup(&world, &["opencode", "--remove"], 0);
    assert!(!plugin.exists());
}
