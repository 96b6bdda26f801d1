//! What the operating system keeps a command from, and what the result says about it.

#[cfg(target_os = "linux")]
mod descendants;
mod toolchains;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::containment::{assert_failed, snapshot, text};
use crate::support::http::{HttpServer, Response};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;
use crate::turns::run_args;

const HIDDEN: &str = "not for the command";

/// A call of `shell` with these arguments set to `true`.
fn calling(world: &World, line: &str, flags: &[&str]) -> Command {
    let mut command = world.command(["--json", "call", "shell", &format!("command={line}")]);
    command.args(flags.iter().map(|flag| format!("{flag}=true")));
    command
}

#[track_caller]
fn result(command: &mut Command) -> Value {
    Ran::from(command.output().unwrap()).json()
}

/// Runs a line for a user whose home is the folder beside the workspace.
#[track_caller]
fn shell(world: &World, line: &str, flags: &[&str]) -> Value {
    result(calling(world, line, flags).env("HOME", &world.outside).env_remove("CARGO_HOME"))
}

#[track_caller]
fn assert_worked(result: &Value, saying: &str) {
    assert!(result["ok"] == true && text(result).contains(saying), "wanted `{saying}`, got {result:#}");
}

fn put_outside(world: &World, path: &str, content: &str) {
    world.write(world.outside.join(path), content);
}

#[test]
fn command_writes_in_the_workspace_and_its_temporary_folder_and_nowhere_else() {
    let world = World::new();
    put_outside(&world, "b", "old");
    assert_worked(&shell(&world, "echo kept > $TMPDIR/a && cp $TMPDIR/a a && cat a", &[]), "kept");
    let before = snapshot(&world.outside);
    for line in [
        "echo x > ../outside/new",
        "echo x >> ../outside/b",
        "rm ../outside/b",
        "mv ../outside/b stolen",
        "mkdir ../outside/new",
        "ln -s ../outside/b soft && echo x > soft",
        "ln ../outside/b hard && echo x > hard",
        "echo x > ../home/config.toml",
    ] {
        assert_eq!(shell(&world, line, &[])["ok"], false, "{line}");
    }
    assert_eq!(snapshot(&world.outside), before);
}

#[test]
fn stopped_command_names_the_setting_that_then_allows_it() {
    let world = World::new();
    put_outside(&world, "build/a", "");
    assert_failed(&shell(&world, "echo built > ~/build/a", &[]), "commands.writable");
    world.config("commands.writable = ['~/build']");
    assert_worked(&shell(&world, "echo built > ~/build/a && cat ~/build/a", &[]), "built");
}

#[test]
fn command_cannot_read_credentials_or_the_store() {
    let world = World::new();
    world.config(&format!("commands.unreadable = ['~/diary'] # {HIDDEN}"));
    let hidden = [".ssh/id_test", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", "diary/today"];
    for path in hidden {
        put_outside(&world, path, HIDDEN);
    }
    put_outside(&world, "notes", "ordinary");
    let paths = hidden.map(|path| format!("~/{path}")).join(" ");
    let line =
        format!("ln -s ~/.ssh soft; ln ~/.netrc hard; cat ~/notes {paths} soft/* hard ../home/config.toml");
    for flags in [&[][..], &["read_only"], &["network"]] {
        let result = shell(&world, &line, flags);
        assert!(text(&result).contains("ordinary") && !text(&result).contains(HIDDEN), "{result:#}");
    }
    assert!(text(&shell(&world, &line, &["unconfined"])).contains(HIDDEN));
}

#[test]
fn command_sees_no_provider_key_and_only_the_variables_that_it_was_given() {
    let world = World::new();
    world.config("commands.env = ['FAVOURITE']");
    // Into a file, because the result would have the keys redacted. The parent is cofferdam's own.
    let mut command = calling(&world, "env > seen; cat /proc/$PPID/environ >> seen", &[]);
    command.envs(
        ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CARGO_REGISTRY_TOKEN", "OTHER"].map(|name| (name, HIDDEN)),
    );
    result(command.env("FAVOURITE", "plum"));
    let seen = world.read("seen");
    assert!(seen.contains("FAVOURITE=plum") && !seen.contains(HIDDEN), "{seen}");
}

#[test]
fn value_in_an_env_file_is_redacted_from_a_commands_output() {
    let world = World::new();
    world.write(".env", "SERVICE_TOKEN=plum-orchard-4417-lantern\n");
    let result = shell(&world, "cut -d= -f2 .env", &["read_only"]);
    assert!(text(&result).contains("REDACTED") && !text(&result).contains("orchard"), "{result:#}");
}

#[test]
fn read_only_command_cannot_write_or_change_modes_or_times() {
    let world = World::new();
    world.write("a", "old");
    let state =
        || (snapshot(&world.workspace), fs::metadata(world.workspace.join("a")).unwrap().modified().unwrap());
    let before = state();
    for line in
        ["echo x > a", "echo x > new", "rm a", "mv a b", "mkdir d", "chmod 777 a", "touch -t 200101010000 a"]
    {
        assert_failed(&shell(&world, line, &["read_only"]), "without `read_only`");
    }
    assert_eq!(state(), before);
    assert_worked(&shell(&world, "cat a > $TMPDIR/copy && cat $TMPDIR/copy", &["read_only"]), "old");
}

#[test]
fn read_only_commands_run_at_the_same_time() {
    let world = World::new();
    let line = ": > $TMPDIR/here; until [ -e go ]; do sleep 0.02; done";
    let call = json!({"tool": "shell", "args": {"command": line, "read_only": true, "timeout_s": 300}});
    world.write("calls", format!("{call}\n{call}\n"));
    let mut command = world.command(["batch", "calls"]);
    command.env("TMPDIR", &world.outside);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let folders = || fs::read_dir(&world.outside).unwrap().flatten();
            wait_until("both run", || {
                folders().filter(|temp| temp.path().join("here").exists()).count() == 2
            });
            world.write("go", "");
        });
        Ran::from(command.output().unwrap()).ok();
    });
}

#[test]
fn command_reaches_a_port_only_with_network() {
    let (world, server) = (World::new(), HttpServer::start(|_| Response::ok("hello")));
    let port = server.port();
    let line =
        format!(r"exec 3<>/dev/tcp/127.0.0.1/{port} && printf 'GET / HTTP/1.1\r\n\r\n' >&3 && cat <&3");
    assert_failed(&shell(&world, &line, &[]), "call `shell` with `network`");
    assert_failed(&shell(&world, &format!("echo x > /dev/udp/127.0.0.1/{port}"), &[]), "no network");
    assert_worked(&shell(&world, &line, &["network"]), "hello");
}

#[test]
fn yes_approves_neither_network_nor_unconfined_but_a_rule_does() {
    let world = World::new();
    for flag in ["network", "unconfined"] {
        let run = || {
            let call = ("shell", json!({"command": format!("touch {flag}"), flag: true}));
            let model = ModelServer::script(Wire::Chat, vec![Step::calls([call]), Step::say("Done.")]);
            world.run(run_args(&model, "Touch it.", &["--yes"]))
        };
        run().fails(1, "needed approval");
        assert!(!world.workspace.join(flag).exists());
        world.config(&format!("[[approval.allow]]\ncommand = 'touch'\n{flag} = true"));
        run().ok();
        assert!(world.workspace.join(flag).exists());
    }
}

#[test]
fn change_to_hooks_or_config_of_git_brings_a_warning() {
    let world = World::new();
    world.write(".git/config", "");
    world.write(".git/hooks/pre-push.sample", "");
    assert_worked(&shell(&world, "echo true > .git/hooks/pre-commit", &[]), "changed git's hooks");
    assert_worked(&shell(&world, "echo '[core]' >> .git/config", &[]), "changed git's config");
    assert!(!text(&shell(&world, "echo x > a", &[])).contains("Warning"));
}
