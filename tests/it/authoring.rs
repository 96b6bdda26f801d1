//! Each language and kind, from an empty folder through `new`, `build`, `test` and `install` to use.
//! Builds are slow, so each project is built once and checked in several ways.

mod examples;
mod limits;
mod toolchain;

use std::fs;
use std::path::Path;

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
    fn new(language: &str, kind: &str, edit: fn(&Path)) -> Option<Self> {
        let (world, name) = (World::new(), format!("{language}-{kind}"));
        world.run(["plugin", "new", &name, "--lang", language, "--kind", kind]).ok();
        let project = world.workspace.join(&name);
        if !prepare(&project) {
            return None;
        }
        edit(&project);
        plugin(&world, &["build", &name]).ok();
        let report = world.run(["plugin", "test", "--no-build", &name]).ok().stdout;
        assert!(report.starts_with("ok "), "{report}");
        assert_eq!(report.contains("% saved"), kind == "transformer", "{report}");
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

fn check_tool(language: &str) {
    let Some(Installed { world, .. }) = Installed::new(language, "tool", |_| ()) else { return };
    assert_counts_words(&world);
}

fn check_contained_tool(language: &str) {
    let Some(Installed { world, .. }) = Installed::new(language, "tool", limits::add_tool) else { return };
    assert_counts_words(&world);
    limits::assert_contained(&world);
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
    world.run(["run", "Which port?"].map(String::from).into_iter().chain(server.args())).ok();
    world.run(["sessions", "close", "--distiller", &name]).ok();
    let mut paths = fs::read_dir(world.home.join("digests")).unwrap().map(|entry| entry.unwrap().path());
    let digest = fs::read_to_string(paths.find(|path| !path.ends_with("index.md")).unwrap()).unwrap();
    assert!(digest.contains("\n## Requests\n\n- Which port?"), "{digest}");
}

#[test]
fn rust_tool_counts_words() {
    check_tool("rust");
}

#[test]
fn go_tool_counts_words() {
    check_tool("go");
}

#[test]
fn python_tool_counts_words_and_obeys_claims_and_limits() {
    check_contained_tool("python");
}

#[test]
fn javascript_tool_counts_words_and_obeys_claims_and_limits() {
    check_contained_tool("javascript");
}

#[test]
fn rust_transformer_cuts_debug_lines() {
    check_transformer("rust");
}

#[test]
fn python_transformer_cuts_debug_lines() {
    check_transformer("python");
}

#[test]
fn javascript_transformer_cuts_debug_lines() {
    check_transformer("javascript");
}

#[test]
fn rust_distiller_lists_the_requests() {
    check_distiller("rust");
}

#[test]
fn python_distiller_lists_the_requests() {
    check_distiller("python");
}

#[test]
fn javascript_distiller_lists_the_requests() {
    check_distiller("javascript");
}

#[test]
fn c_tool_counts_words_and_keeps_its_grants_through_a_rebuild() {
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
fn new_refuses_a_taken_folder_and_a_kind_that_the_language_lacks() {
    let world = World::new();
    world.run(["plugin", "new", "mine", "--lang", "go", "--kind", "distiller"]).fails(1, "--kind tool");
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
