//! The system prompt, and the instructions that follow the work into subfolders.

use std::os::unix::fs::symlink;

use super::{last_results, read, run_args, script, shell};
use crate::support::model::Step;
use crate::support::{Ran, World};

fn system_prompt(world: &World) -> String {
    let server = script([Step::say("hello")]);
    world.run(run_args(&server, "hi", &[])).ok();
    server.requests()[0]["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn agents_md_is_preferred_to_claude_md_and_is_redacted() {
    let world = World::new();
    world.write("CLAUDE.md", "Use spaces.");
    assert!(system_prompt(&world).contains("Use spaces."));
    world.write("AGENTS.md", "\u{feff}Use tabs.\r\nThe database is postgres://app:hunter2hunter2@db/app\r\n");
    let prompt = system_prompt(&world);
    assert!(
        prompt.contains(":\nUse tabs.\n") && !prompt.contains("Use spaces") && !prompt.contains("hunter2"),
        "{prompt}"
    );
}

#[test]
fn agents_md_may_be_a_link_only_to_an_unprotected_file_in_the_workspace() {
    let world = World::new();
    world.write(".env", "# marker");
    world.write("notes.md", "marker");
    std::fs::write(world.outside.join("notes.md"), "marker").unwrap();
    let link = world.workspace.join("AGENTS.md");
    for (target, used) in
        [(world.outside.join("notes.md"), false), (".env".into(), false), ("notes.md".into(), true)]
    {
        symlink(&target, &link).unwrap();
        assert_eq!(system_prompt(&world).contains("marker"), used, "{target:?}");
        std::fs::remove_file(&link).unwrap();
    }
}

#[test]
fn prompt_says_where_and_when_and_stays_small_and_the_same() {
    let world = World::new();
    world.sh("git init -q -b fix/login && touch .git/MERGE_HEAD");
    world.config("context_window = 100000");
    let prompt = system_prompt(&world);
    for fact in [
        world.workspace.to_str().unwrap(),
        std::env::consts::OS,
        "\"fix/login\", with a merge",
        "Date: 20",
        "Look first",
    ] {
        assert!(prompt.contains(fact), "{fact}: {prompt}");
    }
    world.write("new.txt", "a change");
    assert_eq!(system_prompt(&world).split("Date:").next(), prompt.split("Date:").next());
    let server = script([Step::say("hello")]);
    world.run(run_args(&server, "hi", &[])).ok();
    assert!(server.bodies()[0].len() < 12_000, "{}", server.bodies()[0].len());
    world.config("context_window = 8192");
    assert!(system_prompt(&world).len() * 2 < prompt.len());
}

#[test]
fn instructions_of_the_user_the_workspace_and_the_start_folder_come_in_that_order() {
    let world = World::new();
    world.config("");
    std::fs::write(world.home.join("AGENTS.md"), "Be brief.").unwrap();
    world.write("AGENTS.md", "Use tabs.");
    world.write("lib/AGENTS.md", "No new crates.");
    world.sh("git init -q");
    let server = script([Step::calls([read("lib/a.rs")]), Step::say("hello")]);
    let mut command = world.command(run_args(&server, "hi", &[]));
    Ran::from(command.current_dir(world.workspace.join("lib")).output().unwrap()).ok();
    let body = &server.bodies()[1];
    let places = ["Be brief.", "Use tabs.", "No new crates.", "started in its subfolder"]
        .map(|text| body.find(text).unwrap());
    assert!(places.is_sorted() && body.matches("No new crates.").count() == 1, "{body}");
}

#[test]
fn instructions_of_a_subfolder_come_once_when_work_reaches_it_and_never_from_a_package() {
    let world = World::new();
    for folder in ["api", "web", "node_modules/left"] {
        world.write(format!("{folder}/AGENTS.md"), format!("Rule of {folder}."));
        world.write(format!("{folder}/src/a"), "a");
    }
    let server = script([
        Step::calls([read("api/src/a"), read("api/src/b"), read("node_modules/left/src/a")]),
        Step::calls([read("api/src/c"), shell("cd web && ls")]),
        Step::say("done"),
    ]);
    world.run(run_args(&server, "hi", &["--yes"])).ok();
    let counts = |body: &String| {
        ["api", "web", "node"].map(|folder| body.matches(&format!("Rule of {folder}")).count())
    };
    assert_eq!(server.bodies().iter().map(counts).collect::<Vec<_>>(), [[0, 0, 0], [1, 0, 0], [1, 1, 0]]);
}

#[test]
fn skills_are_listed_without_their_text_and_the_homes_can_be_read() {
    let world = World::new();
    world.config("# Only the user sees this.");
    world.write(
        ".agents/skills/release/SKILL.md",
        "---\nname: release\ndescription: >\n  Cut a\n  release\n---\nTag it.",
    );
    world.write(".claude/skills/release/SKILL.md", "---\ndescription: An older one\n---\n");
    world.write(
        ".claude/skills/triage/SKILL.md",
        "\u{feff}---\r\ndescription: Use when: a bug comes in\r\n---\r\n",
    );
    world.write(".claude/skills/bare/SKILL.md", "No front matter.");
    let own = world.home.join("skills/review/SKILL.md");
    std::fs::create_dir_all(own.parent().unwrap()).unwrap();
    std::fs::write(world.outside.join("review.md"), "---\ndescription: Review a diff\n---\nRead twice.")
        .unwrap();
    symlink(world.outside.join("review.md"), &own).unwrap();
    let (own, beside) = (own.to_str().unwrap(), world.home.join("skills/review/../../config.toml"));

    let server = script([Step::calls([read(own), read(beside.to_str().unwrap())]), Step::say("done")]);
    let ran = world.run(run_args(&server, "hi", &[])).ok();
    assert!(ran.stderr.contains("bare/SKILL.md is not used"), "{ran:?}");
    let listed = format!(
        "it:\n- release (.agents/skills/release/SKILL.md): Cut a release\n\
         - triage (.claude/skills/triage/SKILL.md): Use when: a bug comes in\n- review ({own}): Review a diff\n\n"
    );
    let prompt = system_prompt(&world);
    assert!(prompt.contains(&listed) && !prompt.contains("Tag it"), "{prompt}");
    let results = last_results(&server);
    assert!(results[0].contains("Read twice.") && results[1].contains("may not read"), "{results:?}");
}
