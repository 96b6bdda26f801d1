//! `[build]`, and when a project is built again. The toolchain here is `cp`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Ran, World, guest};

const MANIFEST: &str = "name = 'mine'\nversion = '1'\ndescription = 'Says things'\n
[build]\ncommand = 'echo >> runs; cp source.wasm made.wasm'\noutput = 'made.wasm'\n";
const CASES: &str =
    "[[case]]\nname = 'speaks'\ntool = 'mine'\nargs = { args = ['say hi'] }\nexpected = \"hi\\n[exit 0]\"\n";

fn project() -> World {
    let world = World::new();
    world.write("mine/plugin.toml", MANIFEST);
    world.write("mine/cases.toml", CASES);
    world.write("mine/source.wasm", std::fs::read(guest("plain")).unwrap());
    world
}

#[test]
fn toolchain_runs_only_after_a_source_has_changed() {
    let world = project();
    let runs_after = |args: &[&str]| {
        world.run(["plugin"].iter().chain(args)).ok();
        world.read("mine/runs").len()
    };
    assert_eq!(runs_after(&["build", "mine"]), 1);
    world.write("mine/cases.toml", format!("# a comment\n{CASES}"));
    world.write("mine/plugin.toml", MANIFEST.replace("'1'", "'2'"));
    world.sh("touch mine/source.wasm");
    assert_eq!(runs_after(&["test", "mine"]), 1);
    let tested = world.run(["--json", "plugin", "inspect", "mine/mine.wasm"]).ok().json();
    assert_eq!(tested["contents"]["manifest"]["version"], "2");
    let published = world.run(["--json", "plugin", "publish", "mine", "--to", "signed.wasm"]).ok().json();
    assert_eq!((&published["digest"], world.read("mine/runs").len()), (&tested["digest"], 1));

    world.write("mine/lib/new.h", "");
    assert_eq!(runs_after(&["build", "mine"]), 2);
    assert_eq!(runs_after(&["build", "mine", "--force"]), 3);
    world.write("mine/plugin.toml", format!("{MANIFEST}inputs = ['../common']"));
    world.write("common/shared.h", "1");
    assert_eq!([runs_after(&["build", "mine"]), runs_after(&["build", "mine"])], [4, 4]);
    world.write("common/shared.h", "2");
    assert_eq!(runs_after(&["build", "mine"]), 5);
}

#[test]
fn upgraded_compiler_builds_again() {
    for (language, compiler) in
        [("python", "bin/componentize-py"), ("javascript", "mine/node_modules/.bin/jco")]
    {
        let world = World::new();
        world.run(["plugin", "new", "mine", "--lang", language]).ok();
        let install = |path: &str, script: &str| {
            world.write(path, format!("#!/bin/sh\n{script}\n"));
            world.sh(&format!("chmod +x {path}"));
        };
        let is_reused = || {
            let path = format!("{}:/usr/bin:/bin", world.workspace.join("bin").display());
            let output = world.command(["plugin", "build", "mine"]).env("PATH", path).output().unwrap();
            Ran::from(output).ok().stdout.contains("no source had changed")
        };
        let copy = format!(
            "until [ \"${{1%put}}\" = --out ]; do shift; done; cp '{}' \"$2\"",
            guest("rogue").display()
        );
        install("mine/node_modules/.bin/esbuild", "true");
        install(compiler, &copy);
        assert_eq!([is_reused(), is_reused()], [false, true], "{language}");
        install(compiler, &format!("# version 2\n{copy}"));
        assert_eq!([is_reused(), is_reused()], [false, true], "{language}");
    }
}

#[test]
fn built_path_is_printed_without_a_dot_folder() {
    let printed = project().run(["plugin", "build", "mine/."]).ok().stdout;
    assert!(printed.contains("/mine/mine.wasm"), "{printed}");
}

#[test]
fn save_during_a_build_counts_as_a_change() {
    let world = project();
    world.write("mine/main.c", "old");
    world.write("mine/plugin.toml", MANIFEST.replace("echo >> runs", "echo >> runs; echo new > main.c"));
    for _ in 0..3 {
        world.run(["plugin", "build", "mine"]).ok();
    }
    assert_eq!(world.read("mine/runs").len(), 2);
}

#[test]
fn failed_build_names_its_cause_and_keeps_the_last_plugin() {
    let world = project();
    world.run(["plugin", "build", "mine"]).ok();
    for (command, cause) in [
        ("exit 3", "`build.command` failed"),
        ("no-such-compiler", "not installed"),
        ("rm made.wasm", "did not make `made.wasm`"),
        ("echo words > made.wasm", "not a WebAssembly"),
    ] {
        world.write("mine/plugin.toml", MANIFEST.replace("echo >> runs; cp source.wasm made.wasm", command));
        world.run(["plugin", "build", "mine"]).fails(1, cause);
    }
    world.run(["plugin", "test", "--no-build", "mine"]).ok();
}

#[test]
fn component_from_any_toolchain_gets_the_manifest() {
    let world = project();
    world.write("mine/source.wasm", std::fs::read(guest("rogue")).unwrap());
    world.write("mine/plugin.toml", format!("grants = ['shape:make']\n{MANIFEST}"));
    world.run(["plugin", "build", "mine", "--install", "--yes"]).ok();
    let installed = world.run(["--json", "plugin", "inspect", "mine"]).ok().json();
    assert_eq!((&installed["version"], &installed["grants"][0]), (&"1".into(), &"shape:make".into()));
}

#[test]
fn watch_tests_again_at_each_save_also_after_a_failure() {
    let world = project();
    let mut watch =
        world.command(["plugin", "test", "--watch", "mine"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut wait_for = |wanted: &str| assert!(lines.any(|line| line == wanted));
    wait_for("cases: 1 ok, 0 failed");
    world.write("mine/cases.toml", CASES.replace("say hi", "say goodbye"));
    wait_for("cases: 0 ok, 1 failed");
    world.write("mine/cases.toml", CASES.repeat(2));
    wait_for("cases: 2 ok, 0 failed");
    watch.kill().unwrap();
    watch.wait().unwrap();
}
