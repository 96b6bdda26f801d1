//! Files and settings as people really save and type them, and the limits on their size.

use std::fs;
use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, geteuid, setrlimit};
use serde_json::json;

use crate::recall::{import_turns, run_task};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

/// As PowerShell's `>` saves it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Runs a command with a scripted model and this input. Gives the run and the first request.
fn with_model(world: &World, words: &[&str], input: impl AsRef<[u8]>) -> (Ran, String) {
    let server = ModelServer::answering(Wire::Chat, |_| Step::say("done"));
    let ran = world.run_with_input(words.iter().map(ToString::to_string).chain(server.args()), input);
    (ran, server.requests().first().map(|request| request["messages"].to_string()).unwrap_or_default())
}

#[test]
fn env_values_are_redacted_however_the_file_was_saved() {
    let entry = "DB_PASSWORD=swordfish\n";
    let many: String = (0..40_000).map(|n| format!("KEY_{n}_TOKEN=value-of-number-{n}-here\n")).collect();
    assert!(many.len() > 1 << 20);
    for content in [
        utf16(entry),
        utf16(entry)[2..].to_vec(),
        [b"# caf\xe9\n", entry.as_bytes()].concat(),
        (many + entry).into_bytes(),
    ] {
        let world = World::new();
        world.write(".env", content);
        let shown = world.run(["call", "shell", "command=echo sword''fish; tail -c 60 .env"]).ok().stdout;
        assert!(
            shown.starts_with("[REDACTED:secret#") && !shown.replace('\0', "").contains("fish"),
            "{shown:?}"
        );
    }
}

#[test]
fn nothing_is_shown_beside_an_env_file_that_is_too_large_to_redact() {
    let world = World::new();
    let shell = |command: &str| json!({"tool": "shell", "args": {"command": command}});
    let results = world.batch(&[shell("head -c 17000000 /dev/zero > .env"), shell("cat .env")]);
    assert!(results[1]["text"].as_str().unwrap().contains(".env`: it is over 16 MiB"), "{results:?}");
    world.run(["exec", "--", "cat", ".env"]).fails(1, ".env`: it is over 16 MiB");
}

#[test]
fn utf16_instructions_are_sent_as_text_and_stay_utf16() {
    let world = World::new();
    world.write("AGENTS.md", utf16("Use tabs, déjà.\n"));
    let request = with_model(&world, &["chat"], "/remember Answer in Ελληνικά\nhi\n").1;
    assert!(request.contains("Use tabs, déjà.") && !request.contains("\\u0000"), "{request}");
    let saved = fs::read(world.workspace.join("AGENTS.md")).unwrap();
    assert_eq!(saved, utf16("Use tabs, déjà.\n- Answer in Ελληνικά\n"));
}

#[test]
fn bytes_that_cannot_be_decoded_are_named_and_never_mixed_with_utf8() {
    let world = World::new();
    let legacy = b"Rules\nUse caf\xe9.\n";
    world.write("AGENTS.md", legacy);
    let (ran, request) = with_model(&world, &["run", "-"], legacy);
    for what in ["AGENTS.md", "the prompt"] {
        let named = format!("{what} is sent with gaps: line 2 has bytes that are not UTF-8");
        assert!(ran.stderr.contains(&named) && request.contains("Rules"), "{ran:?}");
    }
    with_model(&world, &["chat"], "/remember déjà\n/remember plain\n").0.fails(1, "line 2 has bytes");
    assert_eq!(fs::read(world.workspace.join("AGENTS.md")).unwrap(), b"Rules\nUse caf\xe9.\n- plain\n");
    world.run_with_input(["batch"], legacy).fails(1, "line 2 has bytes that are not UTF-8");
}

#[test]
fn utf16_works_as_a_prompt_a_batch_a_secret_and_a_block_of_servers() {
    let world = World::new();
    assert!(with_model(&world, &["run", "-"], utf16("Fix déjà\nnow\n")).1.contains("\"Fix déjà\\nnow\""));
    assert!(with_model(&world, &["chat"], utf16("/model\nFix ĊĀ déjà\n")).1.contains("\"Fix ĊĀ déjà\""));
    let write = json!({"tool": "write", "args": {"path": "a", "content": "é"}});
    world.run_with_input(["batch"], utf16(&format!("{write}\n"))).ok();
    assert_eq!(world.read("a"), "é");
    world.run_with_input(["secret", "set", "key"], utf16("swordfish\n")).ok();
    assert!(world.run_with_input(["compress"], "a swordfish").ok().stdout.starts_with("a [REDACTED:secret#"));
    world.run_with_input(["mcp", "add"], utf16(r#"{"db": {"command": "é"}}"#)).ok();
    assert_eq!(world.run(["config", "get", "mcp_servers.db.command"]).ok().stdout, "é\n");
}

#[test]
fn a_plugin_reads_a_setting_as_it_was_typed() {
    let world = World::new();
    world.install("probe", &[]);
    let read = || {
        let call = json!({"tool": "probe", "args": {"claims": [], "steps": [["setting", "v"]]}});
        world.batch(&[call])[0]["text"].as_str().unwrap().to_owned()
    };
    for typed in [
        "3.10",
        "+4915100000000",
        "2026-01-31",
        "09:30:00",
        "1e3",
        "0x10",
        "1_000",
        "007",
        "-0",
        "0.5",
        "12",
        "true",
    ] {
        world.run(["config", "set", "plugins.probe.settings.v", typed]).ok();
        assert_eq!(read(), format!("ok {typed}\n"));
    }
    for written in ["3.10", "+4915100000000", "2026-01-31", "[2026-01-31, 1]"] {
        world.config(&format!("[plugins.probe.settings]\nv = {written} # by hand\n"));
        assert_eq!(read(), format!("ok {written}\n"));
    }
}

#[test]
fn config_set_keeps_the_line_ends_and_the_encoding() {
    let world = World::new();
    let crlf = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for save in [utf16 as fn(&str) -> Vec<u8>, crlf] {
        fs::write(world.home.join("config.toml"), save("# é\nretries = 1\n")).unwrap();
        world.run(["config", "set", "gc.days", "7"]).ok();
        assert_eq!(
            fs::read(world.home.join("config.toml")).unwrap(),
            save("# é\nretries = 1\n\n[gc]\ndays = 7\n")
        );
    }
}

#[test]
fn an_error_about_a_huge_line_is_short() {
    let world = World::new();
    let long = "x".repeat(3 << 20);
    for line in [format!("model = {long}"), format!("{long} = 1"), format!("retries = \"{long}\"")] {
        world.config(&line);
        for words in [&["tools"][..], &["config", "set", "gc.days", "1"]] {
            let ran = world.run(words).fails(1, "line 1");
            assert!(ran.stderr.len() < 3000, "{} bytes", ran.stderr.len());
        }
    }
    let ran = world.run_with_input(["batch"], format!("{{\"{long}\": 1}}")).fails(2, "line 1");
    assert!(ran.stderr.len() < 3000);
}

#[test]
fn a_deny_rule_with_a_no_break_space_denies() {
    let world = World::new();
    world.config("[[approval.deny]]\ncommand = \"touch\u{a0}a\"\n");
    world.run(["call", "shell", "command=touch a"]).fails(1, "refused by a rule");
    assert!(!world.workspace.join("a").exists());
}

#[test]
fn input_past_its_limit_is_refused_with_the_limit() {
    let world = World::new();
    world.run(["batch", "/dev/zero"]).fails(1, "over 64 MiB");
    world.run(["mcp", "add", "/dev/zero"]).fails(1, "over 16 MiB");
    world.write("policy.yaml", "[".repeat(250_000));
    let probe = guest("probe");
    let install = ["plugin", "install", "--yes", "--policy", "policy.yaml", probe.to_str().unwrap()];
    world.run(install).fails(1, "more than 4096 `[`");
    world.write("plugin.toml", "name = 'a'\nversion = '1'\ndescription = 'a'\n");
    for file in [world.workspace.join("cases.toml"), world.home.join("config.toml")] {
        fs::File::create(file).unwrap().set_len(30 << 20).unwrap();
    }
    world.run(["plugin", "test", "--no-build"]).fails(1, "cases.toml`: it is over 4 MiB");
    world.run(["tools"]).fails(1, "config.toml`: it is over 4 MiB");
}

#[test]
fn a_digest_whose_aliases_multiply_is_named_by_doctor() {
    let world = World::new();
    import_turns(&world, &[("Ports", "", "Which port?")]);
    let path = world.run(["--json", "sessions", "close", "Ports"]).ok().json()["digest"].clone();
    let aliases = format!("---\na: &a [{}]\nb: [{}]\n", "1,".repeat(3500), "*a,".repeat(2500));
    let digest = fs::read_to_string(path.as_str().unwrap()).unwrap();
    fs::write(path.as_str().unwrap(), digest.replacen("---\n", &aliases, 1)).unwrap();
    world.run(["doctor"]).fails(1, "with its aliases written out it is over 4 MiB");
}

#[test]
fn doctor_names_a_file_that_another_user_owns() {
    // Only root can give a file away.
    if !geteuid().is_root() {
        return;
    }
    let world = World::new();
    let lock = world.home.join("locks/left-behind");
    fs::create_dir(lock.parent().unwrap()).unwrap();
    fs::write(&lock, "").unwrap();
    for folder in [&world.home, lock.parent().unwrap()] {
        std::os::unix::fs::chown(folder, Some(1000), None).unwrap();
    }
    world.run(["doctor"]).fails(1, "locks/left-behind").fails(1, "sudo chown -R");
}

#[test]
fn a_usage_error_and_an_export_cannot_control_the_terminal() {
    let world = World::new();
    let hostile = "a\u{9b}2J\u{202e}b";
    assert!(!world.run(["gc", "--days", hostile]).fails(2, "--days").stderr.contains(['\u{9b}', '\u{202e}']));
    run_task(&world, &[hostile], vec![Step::say("done")]);
    let terminal = pty::Pty::spawn(world.command(["sessions", "export"]), 400);
    terminal.wait_for(r"a\u009b2J\u202eb");
}

#[test]
fn tools_run_under_a_limit_on_address_space() {
    let world = World::new();
    world.write("a.txt", "hello\n");
    let mut command = world.command(["call", "read", "path=a.txt"]);
    let limit = || Ok(setrlimit(Resource::As, Rlimit { current: Some(4_000_000 << 10), maximum: None })?);
    // SAFETY: `setrlimit` is async-signal-safe.
    unsafe { command.pre_exec(limit) };
    assert!(Ran::from(command.output().unwrap()).ok().stdout.contains("hello"));
}
