//! The projects in `examples/plugins`, and the tutorial in `docs/plugins.md`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::toolchain::{plugin, prepare};
use crate::support::http::{HttpServer, Response};
use crate::support::{Ran, World, available, repository};

const WITH_API: &str = "github-issues";

/// Follows links, as the examples link to their SDKs.
fn copy(source: &Path, target: &Path) {
    if source.is_file() {
        fs::copy(source, target).unwrap();
        return;
    }
    fs::create_dir(target).unwrap();
    for name in fs::read_dir(source).unwrap().map(|entry| entry.unwrap().file_name()) {
        if name != "target" && name != "node_modules" {
            copy(&source.join(&name), &target.join(&name));
        }
    }
}

/// Builds and tests a copy of an example, unless its toolchain is missing.
fn tested(name: &str) -> Option<World> {
    let world = World::new();
    let project = world.workspace.join(name);
    copy(&repository().join("examples/plugins").join(name), &project);
    if !prepare(&project) {
        return None;
    }
    let report = plugin(&world, &["test", name]).ok().stdout;
    assert!(report.starts_with("ok "), "{name}: {report}");
    Some(world)
}

#[test]
fn each_example_passes_its_cases() {
    for entry in fs::read_dir(repository().join("examples/plugins")).unwrap().map(Result::unwrap) {
        if entry.path().join("plugin.toml").is_file() && entry.file_name() != WITH_API {
            tested(entry.file_name().to_str().unwrap());
        }
    }
}

#[test]
fn javascript_example_calls_an_api_with_a_secret_that_the_host_adds() {
    let Some(world) = tested(WITH_API) else { return };
    let api = HttpServer::start(|request| {
        if request.header("authorization") != Some("Bearer amber4Lantern7moss") {
            return Response::new(401, "who is this?");
        }
        assert!(request.path.starts_with("/repos/acme/pump/issues?state=open"), "{}", request.path);
        let issues = json!([
            { "number": 7, "title": "It leaks", "state": "open", "labels": [{ "name": "bug" }] },
            { "number": 8, "title": "Seal it", "state": "open", "labels": [], "pull_request": {} },
        ]);
        Response::ok(issues.to_string())
    });
    let host = format!("127.0.0.1:{}", api.port());
    world.config(&format!("plugins.{WITH_API}.settings.api_url = '{}'", api.url("")));
    world.run_with_input(["secret", "set", "GITHUB_TOKEN"], "amber4Lantern7moss").ok();
    // Without `--yes`, the manifest's own host is not granted.
    world
        .run(["plugin", "install", &format!("{WITH_API}/{WITH_API}.wasm"), "--allow", &format!("net:{host}")])
        .ok();

    let list = || world.run(["call", "github_issues", "repo=acme/pump"]);
    list().fails(1, "answered 401");
    world.run(["plugin", "grant", WITH_API, &format!("secret:GITHUB_TOKEN@{host}")]).ok();
    assert_eq!(list().ok().stdout, "#7 (open) It leaks [bug]\n");
}

fn blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = markdown.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn tutorials_commands_print_what_it_shows() {
    if !available("componentize-py") {
        return;
    }
    let page = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let tutorial = page.split("\n## ").find(|section| section.starts_with("Tutorial\n")).unwrap();
    let world = World::new();
    let cofferdam = world.command(["--version"]);
    let programs = Path::new(cofferdam.get_program()).parent().unwrap();

    let mut shell = Command::new("sh");
    shell.args(["-ec", &blocks(tutorial, "sh").concat()]).current_dir(&world.workspace).env_clear();
    shell.envs(cofferdam.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    let ran = Ran::from(shell.output().unwrap()).ok();
    let shown = blocks(tutorial, "text");
    assert!(!shown.is_empty() && shown.iter().all(|text| ran.stdout.contains(text)), "{ran:#?}");
}
