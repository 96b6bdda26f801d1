//! A second tool for each language with an SDK. It uses each of the host's services, and goes past its claims
//! and limits.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::http::{HttpServer, Response};
use crate::support::{World, repository};

const SETTING: &str = "\n[settings.url]\ndescription = 'Where to post'\n";

/// Adds the tool `probe` to a new project. Gives the file that holds it.
pub fn add_probe(project: &Path, language: &str) -> PathBuf {
    let (source, extension) = match language {
        "rust" => ("src/lib.rs", "rs"),
        "python" => ("plugin.py", "py"),
        "javascript" => ("plugin.js", "js"),
        "go" => ("probe.go", "go"),
        _ => ("plugin.c", "c"),
    };
    let addition =
        fs::read_to_string(repository().join(format!("tests/fixtures/kits/{language}.{extension}"))).unwrap();
    let old = fs::read_to_string(project.join(source)).unwrap_or_default();
    let new = match language {
        "c" => old.replace("const struct cd_tool cd_tools[] = {\n", &addition),
        // The last line exports the tools.
        _ => format!("{}\n{addition}", old.trim_end().rsplit_once('\n').unwrap_or_default().0),
    };
    fs::write(project.join(source), new).unwrap();
    let manifest = project.join("plugin.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + SETTING).unwrap();
    project.join(source)
}

pub fn assert_reaches_every_service(world: &World, name: &str) {
    let server = HttpServer::start(|request| match (request.method.as_str(), request.header("x-kit")) {
        ("POST", Some("yes")) => Response::new(201, request.text().replace('i', "o")),
        _ => Response::ok(vec![b'x'; 3 << 20]),
    });
    world.config(&format!("plugins.{name}.settings.url = '{}'", server.url("/")));
    let services = || world.run(["call", "probe", "mode=services"]);
    services().fails(1, "the host is not granted");
    world.run(["plugin", "grant", name, "net:127.0.0.1", "process"]).ok();
    assert_eq!(services().ok().stdout, "201 pong ran 0\n");
    let log = world.run(["plugin", "log", name, "--limit", "1"]).ok().stdout;
    assert!(log.contains("printed  a note\n") && !log.contains("refused"), "{log}");
}

pub fn assert_contained(world: &World, source: &Path) {
    let probe = |mode: &str| world.run(["call", "probe", &format!("mode={mode}")]);
    probe("peek").fails(1, "did not claim");
    probe("hoard").fails(1, "memory limit of 256 MB");

    let line = fs::read_to_string(source)
        .unwrap()
        .lines()
        .position(|line| line.contains("broken on purpose"))
        .unwrap()
        + 1;
    let file = source.file_name().unwrap().to_str().unwrap();
    let place =
        if file.ends_with(".py") { format!("{file}\", line {line}") } else { format!("{file}:{line}") };
    let crash = probe("crash").fails(1, "broken on purpose").fails(1, &place);
    for noise in ["may not", "panicked at runtime", "expected a string", "sdk/"] {
        assert!(!crash.stdout.contains(noise), "{crash:#?}");
    }
    world.config("limits.time_s = 1");
    probe("spin").fails(1, "time limit");
}
