//! What the operating system keeps a command from, and what the result says about it.

mod background;
#[cfg(target_os = "linux")]
mod descendants;
mod git;
#[cfg(target_os = "linux")]
mod hostile;
mod hosts;
mod limits;
mod toolchains;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::containment::{assert_failed, snapshot, text};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;
use crate::turns::{last_results, run_args};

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

/// Runs a scripted model that makes these calls one after another, for the user of [`shell`]. Gives their results.
#[track_caller]
fn session(world: &World, flags: &[&str], calls: Vec<(&'static str, Value)>) -> (Ran, Vec<String>) {
    session_with(world, flags, &[], calls)
}

#[track_caller]
fn session_with(
    world: &World,
    flags: &[&str],
    variables: &[(&str, &str)],
    calls: Vec<(&'static str, Value)>,
) -> (Ran, Vec<String>) {
    let count = calls.len();
    let model = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::say("Done.")]);
    let mut command = world.command(run_args(&model, "Work.", flags));
    command.env("HOME", &world.outside).env_remove("CARGO_HOME").envs(variables.iter().copied());
    // Not the user's own toolchains, which need the real home.
    let ran = Ran::from(command.env("PATH", "/usr/local/bin:/usr/bin:/bin").output().unwrap());
    assert_eq!(model.requests().len(), 2, "{ran:#?}");
    let results = last_results(&model);
    assert_eq!(results.len(), count);
    (ran, results)
}

#[track_caller]
fn assert_says(text: &str, saying: &str) {
    assert!(text.contains(saying), "wanted `{saying}`, got:\n{text}");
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
fn command_sees_ordinary_variables_and_no_secret_one() {
    let world = World::new();
    world.config("commands.env = ['FAVOURITE_KEY']");
    // Into a file, because the result would have the keys redacted. The parent is cofferdam's own.
    let mut command = calling(&world, "env > seen; cat /proc/$PPID/environ /proc/1/environ >> seen", &[]);
    command.envs(
        ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CARGO_REGISTRY_TOKEN", "OTHER"].map(|name| (name, HIDDEN)),
    );
    result(command.env("FAVOURITE_KEY", "plum").env("DJANGO_SETTINGS_MODULE", "shop.settings"));
    let seen = world.read("seen");
    assert!(
        seen.contains("FAVOURITE_KEY=plum") && seen.contains("shop.settings") && !seen.contains(HIDDEN),
        "{seen}"
    );
}

#[test]
fn withheld_variable_is_named_when_a_program_misses_it() {
    let world = World::new();
    world.write("app.sh", "set -u; echo $STRIPE_KEY");
    let missed = result(calling(&world, "bash app.sh", &[]).env("STRIPE_KEY", HIDDEN));
    assert_failed(&missed, "the user's `STRIPE_KEY`. The user can add a name to `commands.env`");
}

#[test]
fn value_in_an_env_file_is_redacted_from_a_commands_output() {
    let world = World::new();
    world.write(".env", "SERVICE_TOKEN=plum-orchard-4417-lantern\n");
    world.write("log", "sent plum-orchard-4417-lantern\n");
    let result = shell(&world, "cat log", &["read_only"]);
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
    let call = |own: &str, other: &str| {
        let line = format!(": > $TMPDIR/{own}; until [ -e $TMPDIR/{other} ]; do sleep 0.02; done");
        json!({"tool": "shell", "args": {"command": line, "read_only": true}})
    };
    let results = World::new().batch(&[call("a", "b"), call("b", "a")]);
    assert!(results.iter().all(|result| result["ok"] == true), "{results:#?}");
}

#[test]
fn scratch_files_sockets_and_terminals_last_for_the_session_and_are_private() {
    let Some(world) = World::on(System::AsItIs) else { return };
    let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let own = format!("{}-own", users.path().display());
    let program = "import os, socket, multiprocessing; os.openpty(); multiprocessing.Lock(); \
        server = socket.socket(socket.AF_UNIX); server.bind('/tmp/s'); server.listen(); \
        socket.socket(socket.AF_UNIX).connect('/tmp/s'); print('all', 'work')";
    let lines = [
        format!("echo kept > {own}"),
        format!("cat {own}"),
        format!("python3 -c \"{program}\""),
        format!("cat {}", users.path().display()),
    ];
    let (_, results) =
        session(&world, &["--yes"], lines.iter().map(|line| crate::turns::shell(line)).collect());
    assert_says(&results[1], "kept");
    assert_says(&results[2], "all work");
    assert_says(&results[3], "a /tmp of their own");
    assert!(!std::path::Path::new(&own).exists());
}

#[test]
fn program_under_the_real_tmp_stays_visible() {
    let (world, tools) = (World::new(), World::new());
    tools.sh("printf '#!/bin/sh\necho it ran' > tool; chmod +x tool");
    assert_worked(&shell(&world, &format!("{}/tool", tools.workspace.display()), &[]), "it ran");
    let path = format!("{}:/usr/bin:/bin", tools.workspace.display());
    assert_worked(&result(calling(&world, "tool", &[]).env("PATH", path)), "it ran");
}

#[test]
fn app_starts_from_an_env_file_with_only_the_secrets_replaced() {
    let Some(world) = World::on(System::AsItIs) else { return };
    world.write(
        "a/b/c/d/e/.env",
        "PORT=3000\nURL=postgres://app:tulip-42@db/app\nAPI_TOKEN=plum-orchard-4417\n",
    );
    let line = ". a/b/c/d/e/.env; echo $PORT $URL $API_TOKEN > seen; echo > a/b/moved; mv a/b/moved . && ln moved a/linked";
    assert_worked(&shell(&world, line, &[]), "read-only copy");
    assert_eq!(world.read("seen"), "3000 postgres://app:REDACTED_SECRET@db/app REDACTED_SECRET\n");
    shell(&world, "cp a/b/c/d/e/.env seen", &["network"]);
    assert_says(&world.read("seen"), "plum-orchard-4417");
}

#[test]
fn unreadable_or_denied_path_in_the_workspace_hides_nothing_else() {
    let Some(world) = World::on(System::AsItIs) else { return };
    world.config(
        "commands.unreadable = ['.env']\nprotect = ['*.sqlite']\n[[approval.deny]]\npath = 'private'",
    );
    for path in [".env", "private/plan.txt", "data/users.sqlite"] {
        world.write(path, HIDDEN);
    }
    world.write("ca.pem", "-----BEGIN CERTIFICATE-----\n");
    world.sh("git init -q");
    assert_worked(&shell(&world, "ls && mkdir new && git status --short && cat ca.pem", &[]), "CERTIFICATE");
    let refused = shell(&world, "cat .env private/plan.txt data/users.sqlite", &[]);
    assert_failed(&refused, "hides `.env`, `data/users.sqlite`, `private`");
    assert!(!text(&refused).contains(HIDDEN));
    let by_tools = world.batch(&[
        json!({"tool": "search", "args": {"pattern": "command", "glob": "*.txt"}}),
        json!({"tool": "list"}),
    ]);
    assert!(
        by_tools.iter().all(|result| result["ok"] == true && !text(result).contains("plan.txt")),
        "{by_tools:?}"
    );
}

#[test]
fn without_namespaces_everyday_work_goes_on_and_the_user_is_told() {
    for system in [System::NoNamespaces, System::NoMounts] {
        let Some(world) = World::on(system) else { return };
        let work = "git init -q && echo a > a && chmod +x a && touch -d 2001-01-01 a && cp -p a $TMPDIR/b && tar cf a.tar a \
            && tar xf a.tar -C $TMPDIR && git add a && git remote add origin https://example.com/a";
        let serve = "python3 -c \"import socket; server = socket.create_server(('', 0)); \
            socket.create_connection(('localhost', server.getsockname()[1])); print('it', 'answers')\"";
        let calls = [work, "ls -l --time-style=+%Y $TMPDIR/b", serve].map(crate::turns::shell);
        let (ran, results) = session(&world, &["--mode", "auto"], calls.into());
        assert_says(&results[0], "[exit 0]");
        assert!(results[1].contains("-rwx") && results[1].contains("2001"), "{}", results[1]);
        assert_says(&results[2], "it answers");
        assert_eq!(ran.ok().stderr.matches("not enforced on this system").count(), 1);
        assert_says(&world.run(["doctor"]).stdout, "userns,");
    }
}

#[test]
fn with_no_confinement_no_command_runs_unasked() {
    let Some(world) = World::on(System::NoConfinement) else { return };
    let (ran, results) =
        session(&world, &["--yes"], vec![("shell", json!({"command": "touch a", "read_only": true}))]);
    ran.fails(1, "cannot be confined");
    assert_says(&results[0], "needs approval");
    assert!(!world.workspace.join("a").exists());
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
        let last_lines =
            run().fails(1, "needed approval").stderr.split_once("Stopped:").unwrap().1.to_owned();
        assert!(
            last_lines.contains(&format!("`{flag} = true`")) && !last_lines.contains("pass --yes"),
            "{last_lines}"
        );
        assert!(!world.workspace.join(flag).exists());
        world.config(&format!("[[approval.allow]]\ncommand = 'touch'\n{flag} = true"));
        run().ok();
        assert!(world.workspace.join(flag).exists());
    }
}
