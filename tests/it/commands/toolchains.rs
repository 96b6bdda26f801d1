//! Everyday commands work under the default confinement.

use std::process::Command;

use serde_json::{Value, json};

use super::{assert_worked, calling, result, shell};
use crate::containment::assert_failed;
use crate::support::http::{HttpServer, Response};
use crate::support::*;

const COMMIT: &str = "git add -A && git -c user.name=Test -c user.email=test@example.invalid commit -m saved";
/// Keeps npm from contacting its registry.
const QUIET_NPM: &str = "audit=false\nfund=false\nupdate-notifier=false\n";

/// Runs a line with the real home, where version managers keep their toolchains.
fn with_toolchain(world: &World, line: &str) -> Value {
    result(&mut calling(world, line, &[]))
}

/// Prepares something outside the sandbox.
fn prepare(world: &World, line: &str) {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(&world.outside).env("HOME", &world.outside);
    Ran::from(command.output().unwrap()).ok();
}

fn npm_project(test: &str) -> World {
    let world = World::new();
    world.write("package.json", json!({"name": "sample", "scripts": {"test": "node test.js"}}).to_string());
    world.write(".npmrc", QUIET_NPM);
    world.write("test.js", test);
    world
}

#[test]
fn cargo_test_works() {
    if !available("cargo") {
        return;
    }
    let world = World::new();
    world.write(
        "Cargo.toml",
        "[package]\nname = 'sample'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n",
    );
    world.write("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n");
    assert_worked(&with_toolchain(&world, "cargo test --offline --target-dir target"), "1 passed");
}

#[test]
fn pytest_works() {
    if !available("pytest") {
        return;
    }
    let world = World::new();
    world.write(
        "test_sample.py",
        "def test_writes(tmp_path):\n    assert (tmp_path / 'a').write_text('x') == 1\n",
    );
    assert_worked(&with_toolchain(&world, "pytest"), "1 passed");
}

#[test]
fn npm_test_works() {
    if !available("npm") {
        return;
    }
    let world = npm_project("console.log(require('child_process').execSync('echo all passed').toString())");
    assert_worked(&with_toolchain(&world, "npm test"), "all passed");
}

#[test]
fn test_that_listens_on_a_port_works() {
    if !available("npm") {
        return;
    }
    let world = npm_project(
        "const net = require('net');
        const server = net.createServer(client => client.end('answered')).listen(0, '127.0.0.1', () =>
            net.connect(server.address().port, '127.0.0.1').on('end', () => server.close()).pipe(process.stdout));",
    );
    assert_worked(&with_toolchain(&world, "npm test"), "answered");
}

#[test]
fn npm_install_needs_only_its_host_and_keeps_its_cache_to_the_workspace() {
    if !available("npm") {
        return;
    }
    let world = npm_project("console.log(require('tide'))");
    world.write(world.outside.join("package/package.json"), r#"{"name": "tide", "version": "1.0.0"}"#);
    world.write(world.outside.join("package/index.js"), "module.exports = 'high water'");
    prepare(&world, "tar czf tide.tgz package");
    let archive = std::fs::read(world.outside.join("tide.tgz")).unwrap();
    let server = HttpServer::start(move |_| Response::ok(archive.clone()));
    // A name that only the proxy takes, as 127.0.0.1 is the commands' own.
    let registry = format!("http://registry.example:{}", server.port());
    let upstream = server.url("");
    // A cache of the test's own, outside the workspace like the usual one.
    world.write(world.outside.join("cache/.keep"), "");
    let install = |flag: &str| {
        let line = format!(
            "rm -rf node_modules; npm install {flag} --registry {registry} {registry}/tide.tgz && npm test"
        );
        result(
            calling(&world, &line, &[])
                .env("npm_config_cache", world.outside.join("cache"))
                .env("http_proxy", &upstream),
        )
    };
    assert_failed(&install(""), "--allow-host registry.example:");
    world.config("commands.hosts = ['registry.example']");
    assert_worked(&install(""), "high water");
    assert!(!world.outside.join("cache/_cacache").exists());
    world.config("");
    assert_worked(&install("--offline"), "high water");
}

#[test]
fn cache_that_does_not_exist_yet_works_and_stays_warm() {
    let world = World::new();
    let before = crate::containment::snapshot(&world.outside);
    let cache = "${CARGO_HOME:-~/.cargo}/registry";
    assert_worked(&shell(&world, &format!("mkdir -p {cache} && echo warm > {cache}/a"), &[]), "[exit 0]");
    assert_worked(&shell(&world, &format!("cat {cache}/a"), &[]), "warm");
    assert_eq!(crate::containment::snapshot(&world.outside), before);

    world.config("gc.days = 0");
    world.run(["gc"]).ok();
    assert_failed(&shell(&world, &format!("cat {cache}/a"), &[]), "No such file");
}

#[test]
fn git_commit_works() {
    if !available("git") {
        return;
    }
    let world = World::new();
    world.write("a", "text");
    prepare(&world, "git init ../workspace");
    assert_worked(&shell(&world, COMMIT, &[]), "1 file changed");
    assert_worked(&shell(&world, "git status && git log", &["read_only"]), "saved");
}

#[test]
fn git_commit_works_in_a_linked_worktree_and_the_main_one_stays_closed() {
    if !available("git") {
        return;
    }
    let world = World::new();
    prepare(
        &world,
        &format!("git init main && cd main && : > a && {COMMIT} && git worktree add ../../workspace"),
    );
    world.write("a", "text");
    assert_worked(&shell(&world, COMMIT, &[]), "1 file changed");
    assert_failed(&shell(&world, "echo x > ../outside/main/a", &[]), "commands.writable");
}
