//! The bundled tools, and the commands that run them with no model.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Ran, World};

#[test]
fn read_pages_with_line_numbers_the_total_and_the_next_range() {
    let world = World::new();
    world.write("a.txt", "\u{feff}one\r\ntwo\r\nthree\r\nfour\r\nfive");
    let read = |offset| world.run(["call", "read", "path=a.txt", offset, "limit=2"]);
    assert_eq!(read("offset=1").ok().stdout, "1\tone\n2\ttwo\n[lines 1-2 of 5; next: 3-4]\n");
    assert_eq!(read("offset=5").ok().stdout, "5\tfive\n[lines 5-5 of 5]\n");
    read("offset=6").fails(1, "ends at line 5");
}

#[test]
fn read_names_what_is_not_a_text_file() {
    let world = World::new();
    world.write("folder/blob", b"\0\x01\x02\x03");
    world.run(["call", "read", "path=folder/blob"]).fails(1, "binary");
    world.run(["call", "read", "path=folder"]).fails(1, "use `list`");
    world.run(["call", "read", "path=absent"]).fails(1, "does not exist");
}

#[test]
fn write_creates_parents_and_leaves_no_other_file() {
    let world = World::new();
    world.run(["call", "write", "path=a/b/c.txt", "content=42"]).ok();
    assert_eq!(world.read("a/b/c.txt"), "42");
    assert_eq!(fs::read_dir(world.workspace.join("a/b")).unwrap().count(), 1);
}

#[test]
fn write_and_edit_keep_the_mode_the_bom_and_the_line_endings() {
    let world = World::new();
    let path = world.workspace.join("run.sh");
    world.write("run.sh", "\u{feff}old\r\n");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    world.run_tool("write", json!({ "path": "run.sh", "content": "a\nb\nc\n" })).ok();
    assert_eq!(world.read("run.sh"), "\u{feff}a\r\nb\r\nc\r\n");
    world.run_tool("edit", json!({ "path": "run.sh", "old": "a\nb", "new": "x\ny\nz" })).ok();
    assert_eq!(world.read("run.sh"), "\u{feff}x\r\ny\r\nz\r\nc\r\n");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn edit_says_where_it_matched_or_shows_the_nearest_text() {
    let world = World::new();
    let before = "let total = 0;\nstep();\nstep();\n";
    world.write("a.rs", before);
    let edit = |old, all| world.run(["call", "edit", "path=a.rs", old, "new=walk", all]);
    edit("old=step", "all=false").fails(1, "2 matches, on lines 2, 3");
    edit("old=let total = 1;", "all=false").fails(1, "let total = 0;");
    assert_eq!(world.read("a.rs"), before);
    edit("old=step", "all=true").ok();
    assert_eq!(world.read("a.rs"), "let total = 0;\nwalk();\nwalk();\n");
}

#[test]
fn list_and_search_are_sorted_and_leave_out_ignored_and_protected_files() {
    let world = World::new();
    world.write(".gitignore", "built/\n");
    for path in ["z.txt", "src/b.rs", "src/a.rs", "built/c.rs", ".env"] {
        world.write(path, "first\nNeedle\n");
    }
    let printed = |tool, args| world.run_tool(tool, args).ok().stdout;
    assert_eq!(printed("list", json!({})), ".gitignore\nsrc/\nsrc/a.rs\nsrc/b.rs\nz.txt\n");
    assert_eq!(printed("list", json!({ "glob": "*.rs" })), "src/a.rs\nsrc/b.rs\n");
    assert_eq!(
        printed("search", json!({ "pattern": "Ne+dle" })),
        "src/a.rs:2:Needle\nsrc/b.rs:2:Needle\nz.txt:2:Needle\n"
    );
    assert_eq!(
        printed("search", json!({ "pattern": "needle", "ignore_case": true, "glob": "*.txt", "context": 1 })),
        "z.txt-1-first\nz.txt:2:Needle\n"
    );
}

#[test]
fn shell_keeps_both_streams_in_order_and_gives_the_exit_code() {
    let ran = World::new().run(["call", "shell", "command=echo a; echo b >&2; echo c; exit 3"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), "a\nb\nc\n[exit 3]\n"));
}

#[test]
fn shell_has_no_standard_input() {
    let ran = World::new().run_with_input(["call", "shell", "command=cat; echo end"], "typed\n");
    assert_eq!(ran.ok().stdout, "end\n[exit 0]\n");
}

#[test]
fn shell_keeps_the_output_so_far_on_a_timeout() {
    let ran = World::new().run_tool("shell", json!({ "command": "echo begun; sleep 600", "timeout_s": 3 }));
    assert!(ran.fails(1, "timed out").stdout.starts_with("begun\n"));
}

#[test]
fn path_that_is_outside_or_protected_is_refused_with_the_reason() {
    let world = World::new();
    let outside = world.outside.join("x");
    fs::write(&outside, "unseen").unwrap();
    world.write(".env", "unseen");
    symlink(&outside, world.workspace.join("out")).unwrap();
    symlink(".env", world.workspace.join("alias")).unwrap();
    for (path, reason) in [
        ("../outside/x", "outside the workspace"),
        (outside.to_str().unwrap(), "outside the workspace"),
        ("out", "outside the workspace"),
        (".env", "protected"),
        ("alias", "protected"),
    ] {
        assert!(!world.run_tool("read", json!({ "path": path })).fails(1, reason).stdout.contains("unseen"));
        world.run_tool("write", json!({ "path": path, "content": "changed" })).fails(1, reason);
    }
    assert_eq!([world.read("out"), world.read(".env")], ["unseen"; 2]);
}

#[test]
fn absolute_path_inside_the_workspace_works() {
    let world = World::new();
    let path = world.workspace.join("a.txt");
    world.run_tool("write", json!({ "path": path, "content": "inside" })).ok();
    assert!(world.run_tool("read", json!({ "path": path })).ok().stdout.starts_with("1\tinside\n"));
}

#[test]
fn workspace_is_the_named_folder_or_else_the_git_root() {
    let world = World::new();
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    world.write("a.txt", "root");
    world.write("sub/a.txt", "below");
    let mut from_below = world.command(["call", "read", "path=a.txt"]);
    let ran = Ran::from(from_below.current_dir(world.workspace.join("sub")).output().unwrap());
    assert!(ran.ok().stdout.starts_with("1\troot\n"));
    assert!(world.run(["-C", "sub", "call", "read", "path=a.txt"]).ok().stdout.starts_with("1\tbelow\n"));
}

#[test]
fn failed_work_exits_with_1_and_bad_usage_with_2() {
    let world = World::new();
    world.run(["call", "raed"]).fails(1, "there is no tool `raed`; the tools are read");
    world.run(["call", "read"]).fails(1, "path");
    world.run(["call", "read", "path=a", "limit=many"]).fails(1, "limit");
    world.run(["call", "read", "a.txt"]).fails(2, "KEY=VALUE");
    world.run(["call", "read", "--args", "[]"]).fails(2, "not a JSON object");
    world.run(["-C", "absent", "tools"]).fails(2, "not a folder");
    world.run(["fly"]).fails(2, "fly");
}

#[test]
fn batch_gives_one_result_for_each_call_and_fails_if_any_did() {
    let world = World::new();
    world.write("a.txt", "text");
    let lines = [r#"{"tool":"read","args":{"path":"absent"}}"#, "", r#"{"tool":"list"}"#, ""];
    world.write("calls.jsonl", format!("\u{feff}{}", lines.join("\r\n")));
    let results = world.run(["batch", "calls.jsonl"]).fails(1, "absent").json_lines();
    assert_eq!(results.iter().map(|result| &result["ok"]).collect::<Vec<_>>(), [false, true]);
    let keys: Vec<_> = results[1].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["ok", "text", "handle", "start_ms", "end_ms"]);
    assert_eq!(results[1]["text"], "a.txt\ncalls.jsonl\n");
}

#[test]
fn batch_with_a_bad_line_names_it_and_runs_nothing() {
    let world = World::new();
    let write = json!({ "tool": "write", "args": { "path": "a", "content": "" } });
    world.run_with_input(["batch"], format!("{write}\nnot json\n")).fails(2, "line 2");
    assert!(!world.workspace.join("a").exists());
}

#[test]
fn tools_lists_each_bundled_tool_with_its_arguments() {
    let world = World::new();
    let (tools, table) = (world.run(["tools", "--json"]).ok().json(), world.run(["tools"]).ok().stdout);
    for (name, arguments) in [
        ("read", "path offset limit"),
        ("write", "path content"),
        ("edit", "path old new all"),
        ("list", "path glob"),
        ("search", "pattern path glob ignore_case context"),
        ("shell", "command timeout_s read_only network unconfined"),
        ("fetch", "url"),
        ("retrieve", "handle lines pattern"),
        ("recall", "query session turn"),
        ("close_chat", ""),
    ] {
        let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).expect(name);
        assert!(tool["plugin"].is_string() && tool["description"].is_string(), "{tool}");
        assert!(
            arguments.split_whitespace().all(|key| tool["schema"]["properties"][key].is_object()),
            "{tool}"
        );
        assert!(table.lines().any(|row| row.starts_with(name)), "{table}");
    }
}

#[test]
fn closed_pipe_is_no_error() {
    let world = World::new();
    world.write("a.txt", "line\n".repeat(100));
    world.write("calls.jsonl", "{\"tool\":\"list\"}\n".repeat(3));
    for line in ["tools", "call read path=a.txt", "batch calls.jsonl", "config get", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran =
            Ran::from(world.command(line.split(' ')).stdout(Stdio::from(writer)).output().unwrap()).ok();
        assert!(!ran.stderr.contains("error") && !ran.stderr.contains("panicked"), "{line}: {}", ran.stderr);
    }
}

#[test]
fn completions_name_the_commands() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(world.run(["completions", shell]).ok().stdout.contains("compress"), "{shell}");
    }
    world.run(["completions", "teletype"]).fails(2, "bash");
}

#[test]
fn run_with_no_model_says_how_to_set_one() {
    let ran = World::new().run(["run", "Say hello"]);
    assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:#?}");
    assert!(ran.stderr.contains("--model") && ran.stderr.contains("config set model"), "{ran:#?}");
}

#[test]
fn recall_with_a_made_up_session_still_answers_its_query() {
    let world = World::new();
    let history = r#"{"session":"7","role":"user","content":"the gateway listens on 7419"}"#;
    world.run_with_input(["sessions", "import", "-"], history).ok();
    let found = world.run(["call", "recall", "query=gateway", "session=made-up", "turn=1"]).ok().stdout;
    assert!(found.contains("7419") && found.contains("`made-up` is not"), "{found}");
    world.run(["call", "recall", "session=made-up"]).fails(1, "`made-up` is not");
}

#[test]
fn huge_glob_is_refused_with_the_limit() {
    let glob = format!("glob={}", "?*".repeat(1000));
    World::new().run(["call", "list", &glob]).fails(1, "1024 bytes at most");
}
