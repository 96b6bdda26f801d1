//! Plain WASI programs as tools, transformers and distillers, as modules and as components.

mod files;
mod like_stock;

use std::fs;

use serde_json::{Value, json};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};

use crate::support::model::{ModelServer, Step, Wire};
use crate::support::{World, guest};

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Module,
    Component,
}

pub const FORMS: [Form; 2] = [Form::Module, Form::Component];

impl Form {
    /// The test program; `plugins/testing/plain` has its steps.
    pub fn program(self) -> Vec<u8> {
        let module = fs::read(guest("plain")).unwrap();
        let Self::Component = self else { return module };
        let encoder = wit_component::ComponentEncoder::default().module(&module).unwrap();
        let mut encoder = encoder
            .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
            .unwrap();
        encoder.encode().unwrap()
    }

    /// A world with the program installed as `plain`, with these lines in its manifest.
    pub fn installed(self, manifest: &str) -> World {
        let world = World::new();
        install(&world, &self.program(), manifest);
        world
    }
}

fn install(world: &World, program: &[u8], manifest: &str) -> String {
    let build = "[build]\ncommand = 'true'\noutput = 'made.wasm'";
    fs::write(world.outside.join("made.wasm"), program).unwrap();
    let manifest = format!("name = 'plain'\nversion = '1'\ndescription = 'Runs steps'\n{manifest}\n{build}");
    fs::write(world.outside.join("plugin.toml"), manifest).unwrap();
    world
        .run(["plugin", "build", "--force", "--install", "--yes", world.outside.to_str().unwrap()])
        .ok()
        .stderr
}

/// The lines that the steps printed. `claims` has `read` and `write`.
#[track_caller]
pub fn steps(world: &World, mut claims: Value, steps: &[&str]) -> Vec<String> {
    claims["args"] = json!(steps);
    let (succeeded, text) = world.call("plain", claims);
    assert!(succeeded, "{text}");
    text.lines().take_while(|line| !line.starts_with('[')).map(String::from).collect()
}

#[test]
fn tool_gets_arguments_and_input_and_gives_both_streams_and_its_exit_code() {
    for form in FORMS {
        let world = form.installed("program = { args = ['say first'], env = { MODE = 'quiet' } }");
        let call = json!({ "args": ["input", "warn careful", "say $(id) *", "exit 1", "say never"], "stdin": "é\n" });
        assert_eq!(world.call("plain", call), (false, "first\né\ncareful\n$(id) *\n[exit 1]\n".into()));
        let mut variables = steps(&world, json!({}), &["variables 1"]);
        variables.sort();
        assert_eq!(
            variables,
            ["MODE=quiet", &format!("PWD={}", world.workspace.display()), "TMPDIR=/.scratch", "first"]
        );
    }
    assert_eq!(Form::Module.installed("").call("plain", json!({ "args": ["exit 200"] })).1, "[exit 200]\n");
}

#[test]
fn program_without_a_manifest_installs_under_its_files_name() {
    let world = World::new();
    world.write("Hello.wasm", Form::Component.program());
    world.run(["plugin", "install", "--yes", "Hello.wasm"]).ok();
    assert!(world.call("hello", json!({ "args": ["put a wc text"], "write": ["a"] })).0);
    assert_eq!(world.read("a"), "text");
}

#[test]
fn program_reaches_only_the_paths_that_the_call_names() {
    for form in FORMS {
        let world = form.installed("grants = ['write:.']");
        let outside = world.outside.join("private.txt");
        fs::write(&outside, "private").unwrap();
        world.sh(
            "mkdir -p src .git/hooks; echo a > src/a; echo b > b; echo KEY=1 > src/.env; ln -s ../b src/link",
        );
        std::os::unix::fs::symlink(&outside, world.workspace.join("src/out")).unwrap();
        let absolute = format!("cat {}", outside.display());
        let closed = [
            "cat b",
            "stat b",
            "cat src/../b",
            "cat src/link",
            "cat src/out",
            "cat src/.env",
            &absolute,
            "cat ../outside/private.txt",
        ];
        let changes = [
            "put src/a w x",
            "put src/a wa x",
            "put new wc x",
            "unlink src/a",
            "rename src/a c",
            "mkdir d",
            "symlink src/l a",
        ];
        for step in closed.into_iter().chain(changes) {
            assert_eq!(steps(&world, json!({ "read": ["src"] }), &[step]), ["ACCES"], "{form:?} {step}");
        }
        assert_eq!(
            steps(&world, json!({ "read": ["src"] }), &["list .", "cat src/a"]),
            ["..:3 .:3 src:3", "a", ""]
        );
        assert_eq!(
            steps(
                &world,
                json!({ "write": ["."] }),
                &["put .git/hooks/pre-commit wc x", "put src/.env wa x"]
            ),
            ["ACCES"; 2]
        );
        for claim in
            [json!({ "read": [outside] }), json!({ "write": ["src/.env"] }), json!({ "read": ["src/out"] })]
        {
            let (succeeded, text) = world.call("plain", claim);
            assert!(!succeeded && text.contains("may not"), "{text}");
        }
        assert_eq!(world.sh("cat src/a src/.env; ls"), "a\nKEY=1\nb\nsrc\n");
    }
}

#[test]
fn program_with_only_read_grants_is_told_which_grant_a_write_needs() {
    let (succeeded, text) =
        Form::Module.installed("grants = ['read:.']").call("plain", json!({ "write": ["a"] }));
    assert!(!succeeded && text.contains("plugin grant plain"), "{text}");
}

#[test]
fn program_is_stopped_at_each_limit_and_the_next_call_works() {
    for form in FORMS {
        let world = form.installed("grants = ['write:.']");
        world.write("a", "old");
        world.config("[limits]\nwrite_mb = 1\noutput_mb = 1");
        let stopped = |step: &str, cause: &str| {
            let results = world.batch(
                &[step, "say alive"]
                    .map(|step| json!({ "tool": "plain", "args": { "args": [step], "write": ["a"] } })),
            );
            assert!(results[0]["text"].as_str().unwrap().contains(cause), "{form:?} {step}: {results:#?}");
            assert_eq!((&results[0]["ok"], &results[1]["ok"]), (&json!(false), &json!(true)));
        };
        stopped("hoard", "memory limit");
        stopped("flood", "output limit");
        stopped("fill a", "1 MB written");
        stopped("fill /.scratch/a", "1 MB written");
        stopped("crash", "crashed");
        // The adapter's own table is full sooner.
        if let Form::Module = form {
            stopped("handles a", "open handles");
        }
        world.config("limits.time_s = 1");
        stopped("spin", "time limit");
        stopped("sleep", "time limit");
        assert_eq!(world.read("a"), "old");
    }
}

#[test]
fn exceptions_and_garbage_collection_run_within_the_memory_limit() {
    let run = |body: &str| {
        let types = "(type $bytes (array (mut i8))) (type $list (struct (field (ref $bytes)) (field (ref null $list))))";
        let text = format!(
            r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) {types} (tag $failure (param i32))
            (memory (export "memory") 1) (func (export "_start") (local $all (ref null $list)) (local $round i32) {body}))"#
        );
        let world = World::new();
        install(&world, &wat::parse_str(text).unwrap(), "");
        world.config("limits.memory_mb = 32");
        world.call("plain", json!({})).1
    };
    let caught = "(call $exit (block $caught (result i32) (try_table (catch $failure $caught) (throw $failure (i32.const 7))) (i32.const 0)))";
    assert_eq!(run(caught), "[exit 7]\n");
    let allocate = |next: &str| {
        format!(
            "(loop $again (local.set $all (struct.new $list (array.new_default $bytes (i32.const 1000000)) {next}))
            (br_if $again (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 200))))"
        )
    };
    assert_eq!(run(&allocate("(ref.null $list)")), "[exit 0]\n");
    let hoarded = run(&allocate("(local.get $all)"));
    assert!(hoarded.contains("memory limit of 32 MB"), "{hoarded}");
}

#[test]
fn filter_is_a_transformer_whose_own_words_need_a_grant() {
    let log: String = (0..900)
        .map(|n| if n % 300 == 0 { format!("step {n} done\n") } else { format!("noise {n}\n") })
        .collect();
    for form in FORMS {
        let shape = |steps: &str, grants: &str| {
            let world = form.installed(&format!(
                "kind = 'transformer'\ngrants = ['shape:make', {grants}]\nprogram.args = [{steps}]"
            ));
            world.write("a.log", format!("{log}error: no room, noise\n"));
            let shaped = world
                .run(["--json", "compress", "a.log", "--command", "make all", "--exit-code", "2"])
                .ok()
                .json();
            let is_used = shaped["transformer"] == "plain" && shaped["decision"] == "transformed";
            (
                is_used.then(|| shaped["text"].as_str().unwrap().to_owned()),
                world.run(["plugin", "log", "plain"]).ok().stdout,
            )
        };
        let (text, log) = shape("'variables 2', 'without 1'", "");
        let text = text.unwrap();
        assert!(
            text.contains("noise 99\n") && !text.contains("noise 100\n") && !text.contains('~'),
            "{text}"
        );
        for variable in [
            "COFFERDAM_COMMAND=make all",
            "COFFERDAM_EXIT_CODE=2",
            "COFFERDAM_BUDGET=16",
            "COFFERDAM_TOOL=compress",
        ] {
            assert!(log.contains(&format!("printed  {variable}")), "{log}");
        }
        assert!(shape("'say all is well', 'without 1'", "").1.contains("`rewrite` grant"));
        assert!(shape("'say all is well', 'without 1'", "'rewrite'").0.unwrap().contains("~ all is well"));
        assert!(shape("'without 1', 'exit 1'", "").0.is_none());
        assert!(shape("'cat a.log', 'without 1'", "'rewrite', 'read:.'").0.unwrap().contains("~ ACCES"));
    }
}

#[test]
fn distiller_reads_the_chat_as_json_and_prints_markdown() {
    let close = |steps: &str| {
        let world = Form::Module.installed(&format!("kind = 'distiller'\nprogram.args = [{steps}]"));
        let server = ModelServer::script(Wire::Chat, vec![Step::say("It is 8443.")]);
        world.run(["run", "Which port?"].map(String::from).into_iter().chain(server.args())).ok();
        world.run(["--json", "plugin", "try", "plain"])
    };
    let preview = close("'say # Ports', 'say We chose one.', 'say', 'input'").ok().stdout;
    assert!(preview.contains("Ports") && preview.contains("We chose one."), "{preview}");
    assert!(
        preview
            .replace('\\', "")
            .contains(r#""transcript":[{"role":"user","text":"Which port?"},{"role":"assistant""#),
        "{preview}"
    );
    close("'warn no ink', 'exit 3'").fails(1, "exit code 3").fails(1, "no ink");
}

#[test]
fn declared_settings_are_shown_defaulted_and_asked_for() {
    let world = World::new();
    let settings = "settings.api-url = { description = 'The server', required = true }
        settings.version = { description = 'Its version', default = 3.10 }";
    let screen = install(&world, &Form::Module.program(), settings);
    assert!(
        screen.contains("setting api-url: The server (required)") && screen.contains("by default `3.10`"),
        "{screen}"
    );
    let advice = "cofferdam config set plugins.plain.settings.api-url VALUE";
    assert!(screen.contains(advice), "{screen}");
    world.run(["call", "plain"]).fails(1, advice);

    world.run(["config", "set", "plugins.plain.settings.api-url", "here"]).ok();
    world.run(["config", "set", "plugins.plain.settings.verison", "4"]).ok();
    let variables = steps(&world, json!({}), &["variables 1"]).join(" ");
    assert!(
        variables.contains("COFFERDAM_SETTING_API_URL=here")
            && variables.contains("COFFERDAM_SETTING_VERSION=3.10"),
        "{variables}"
    );
    assert!(world.run(["plugin", "list"]).ok().stderr.contains("declares no setting `verison`"));
}
