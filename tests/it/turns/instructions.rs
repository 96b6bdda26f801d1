//! The workspace's instructions in the system prompt.

use std::os::unix::fs::symlink;

use super::{run_args, script};
use crate::support::World;
use crate::support::model::Step;

fn system_prompt(world: &World) -> String {
    let server = script([Step::say("hello")]);
    world.run(run_args(&server, "hi", &[])).ok();
    server.requests()[0]["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn agents_md_is_preferred_to_claude_md_and_is_redacted() {
    let world = World::new();
    world.write("CLAUDE.md", "Use spaces.");
    assert!(system_prompt(&world).ends_with("Use spaces."));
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
