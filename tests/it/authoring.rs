//! Each language and kind, from an empty folder through `new`, `build`, `test` and `install` to use.
//! Builds are slow, so each project is built once and checked in several ways.

mod builds;
mod cases;
mod examples;
mod kits;
mod toolchain;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use self::toolchain::{plugin, prepare};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::{Ran, World};

/// A new project, changed by `edit`, that has been built, tested and installed.
struct Installed {
    world: World,
    /// Differs for each language and kind, as Rust projects share a target folder.
    name: String,
}

impl Installed {
    /// Gives `None` when the toolchain is missing.
    fn new(language: &str, kind: &str, edit: impl FnOnce(&Path)) -> Option<Self> {
        let (world, name) = (World::new(), format!("{language}-{kind}"));
        world.run(["plugin", "new", &name, "--lang", language, "--kind", kind]).ok();
        let project = world.workspace.join(&name);
        if !prepare(&project) {
            return None;
        }
        edit(&project);
        plugin(&world, &["build", &name]).ok();
        let built = fs::read(project.join(format!("{name}.wasm"))).unwrap();
        let report = plugin(&world, &["test", &name]).ok().stdout;
        assert!(
            fs::read(project.join(format!("{name}.wasm"))).unwrap() == built,
            "the test made another build"
        );
        assert!(report.starts_with("ok "), "{report}");
        assert_eq!(report.contains("it wins this output"), kind == "transformer", "{report}");
        world.run(["plugin", "install", "--yes", &format!("{name}/{name}.wasm")]).ok();
        Some(Self { world, name })
    }
}

fn assert_counts_words(world: &World) {
    world.write("notes.txt", "one two\nthree\n");
    world.write(".env", "A=1");
    assert_eq!(world.run(["call", "count_words", "path=notes.txt"]).ok().stdout, "notes.txt has 3 words\n");
    world.run(["call", "count_words", "path=.env"]).fails(1, "protected");
}

/// For a language with an SDK. Gives the world, with the tool `probe` installed.
fn check_tool(language: &str) -> Option<World> {
    let mut source = PathBuf::new();
    let Installed { world, name } =
        Installed::new(language, "tool", |project| source = kits::add_probe(project, language))?;
    assert_counts_words(&world);
    kits::assert_reaches_every_service(&world, &name);
    kits::assert_contained(&world, &source);
    world.config("");
    Some(world)
}

fn check_program(language: &str) {
    let Some(Installed { world, name }) = Installed::new(language, "tool", |_| ()) else { return };
    world.write("notes.txt", "one two\nthree\n".repeat(400_000));
    let counted = world.call(&name, json!({ "args": ["notes.txt"], "read": ["notes.txt"] }));
    assert_eq!(counted, (true, "notes.txt has 1200000 words\n[exit 0]\n".into()));
    let (succeeded, text) = world.call(&name, json!({ "args": ["notes.txt"] }));
    assert!(
        !succeeded && text.starts_with("cannot open notes.txt") && text.contains("did not claim"),
        "{text}"
    );
}

fn check_transformer(language: &str) {
    let Some(Installed { world, name }) = Installed::new(language, "transformer", |_| ()) else { return };
    let sample = format!("{name}/samples/worker.log");
    let shape = |command: &str| world.run(["compress", "--json", &sample, "--command", command]).ok().json();
    assert_eq!(shape("./other")["transformer"], "log", "the template asks for one command");
    let shaped = shape("./worker --verbose");
    assert!(shaped["decision"] == "transformed" && shaped["transformer"] == name, "{shaped:#}");
    let text = shaped["text"].as_str().unwrap();
    assert!(text.contains(" WARN ") && !text.contains(" DEBUG "), "{text}");
}

fn check_distiller(language: &str) {
    let Some(Installed { world, name }) = Installed::new(language, "distiller", |_| ()) else { return };
    let server = ModelServer::script(Wire::Chat, vec![Step::say("It is 8443.")]);
    world
        .run(
            ["run", "Which \"port\" \\ é?\nThe second line."]
                .map(String::from)
                .into_iter()
                .chain(server.args()),
        )
        .ok();
    world.run(["sessions", "close", "--distiller", &name]).ok();
    let mut paths = fs::read_dir(world.home.join("digests")).unwrap().map(|entry| entry.unwrap().path());
    let digest = fs::read_to_string(paths.find(|path| !path.ends_with("index.md")).unwrap()).unwrap();
    assert!(digest.contains("\n## Requests\n\n- Which \"port\" \\ é?\n"), "{digest}");
}

/// A module of tests for each language.
macro_rules! languages {
    ($($language:ident => $check_tool:expr,)*) => {$(
        mod $language {
            use super::*;

            #[test]
            fn tool_works_within_its_claims() {
                $check_tool(stringify!($language));
            }

            #[test]
            fn transformer_cuts_debug_lines() {
                check_transformer(stringify!($language));
            }

            #[test]
            fn distiller_lists_the_requests() {
                check_distiller(stringify!($language));
            }
        }
    )*};
}

languages! {
    rust => check_tool,
    python => check_tool_with_python_packages,
    javascript => check_tool_with_npm_package,
    go => check_tool,
    c => check_tool,
    zig => check_program,
    cpp => check_program,
    assemblyscript => check_program,
}

fn check_tool_with_python_packages(language: &str) {
    let Some(world) = toolchain::has_python_packages().then(|| check_tool(language)).flatten() else {
        return;
    };
    world.write("a.pdf", crate::media::pdf(&["Pump manual"]));
    let said = world.run(["call", "probe", "mode=library"]).ok().stdout;
    assert_eq!(said.trim(), "Pump manual SELECT a FROM b LIMIT 1");
}

fn check_tool_with_npm_package(language: &str) {
    let Some(world) = check_tool(language) else { return };
    assert_eq!(world.run(["call", "probe", "mode=library"]).ok().stdout, "{\"a\":[1,\"two\"]}\n");
}

#[test]
fn tool_keeps_its_grants_through_a_rebuild() {
    let Some(Installed { world, name }) = Installed::new("c", "tool", |_| ()) else { return };
    assert_counts_words(&world);
    let source = format!("{name}/plugin.c");
    world.write(&source, world.read(&source).replace(" has ", " holds "));
    plugin(&world, &["build", &name, "--install"]).ok();
    assert_eq!(world.run(["call", "count_words", "path=notes.txt"]).ok().stdout, "notes.txt holds 3 words\n");

    let test = ["plugin", "test", "--no-build", &name];
    world.run(test).fails(1, "-notes.txt has 5 words").fails(1, "+notes.txt holds 5 words");
    world.run(test.into_iter().chain(["--update"])).ok();
    assert!(world.read(format!("{name}/cases.toml")).contains("notes.txt holds 5 words"));
    world.run(test).ok();
}

#[test]
fn publish_builds_and_signs_the_project_in_the_named_folder() {
    let world = World::new();
    world.run(["plugin", "new", "words", "--lang", "c"]).ok();
    if !prepare(&world.workspace.join("words")) {
        return;
    }
    let published =
        world.run(["-C", "words", "plugin", "publish", "--to", "signed.wasm", "--json"]).ok().json();
    let signer = published["signer"].as_str().unwrap();
    world.run(["plugin", "install", "signed.wasm", "--yes", "--key", signer]).ok();
    assert_counts_words(&world);
}

#[test]
fn missing_toolchain_gets_the_command_that_installs_it() {
    let world = World::new();
    for (language, command) in
        [("python", "pip install componentize-py"), ("c", "pip install ziglang"), ("rust", "rustup")]
    {
        world.run(["plugin", "new", language, "--lang", language]).ok();
        let mut build = world.command(["plugin", "build", language]);
        build.env("PATH", &world.outside).env_remove("COFFERDAM_GUEST_CARGO");
        Ran::from(build.output().unwrap()).fails(1, command);
    }
}

#[test]
fn new_refuses_a_taken_folder() {
    let world = World::new();
    world.run(["plugin", "new", "mine", "--lang", "go"]).ok();
    world.run(["plugin", "new", "mine", "--lang", "go"]).fails(1, "already exists");
}

#[test]
fn project_cannot_have_the_name_of_a_bundled_plugin() {
    let world = World::new();
    world.run(["plugin", "new", "log", "--lang", "c"]).fails(1, "bundled plugin");
    world.run(["plugin", "new", "mine", "--lang", "c"]).ok();
    world.write("mine/plugin.toml", world.read("mine/plugin.toml").replace("mine", "log"));
    world.run(["plugin", "test", "--no-build", "mine"]).fails(1, "bundled plugin");
}
