//! Git works in the sandbox, and neither its hooks nor a masked file get past it.

use super::{assert_says, assert_worked, shell};
use crate::containment::{assert_failed, text};
use crate::support::*;

const USER: &str = "git config --global user.name Test; git config --global user.email test@example.invalid";

fn repository(prepare: &str) -> Option<World> {
    let world = World::on(System::AsItIs).filter(|_| available("git"))?;
    world.sh(&format!(
        "{USER}; git init -q -b main; echo one > a; git add a; git commit -qm first; {prepare}"
    ));
    Some(world)
}

#[test]
fn autorun_file_is_held_when_it_is_copied_or_moved_but_not_when_its_whole_project_is() {
    let Some(world) = repository("mkdir app") else { return };
    shell(&world, "mkdir -p new/.vscode; echo {} | tee new/.mcp.json new/.vscode/tasks.json", &[]);
    let result = shell(&world, "cp new/.mcp.json .; mv new/.mcp.json app; mv new/.vscode .", &[]);
    for path in [".mcp.json", "app/.mcp.json", ".vscode/tasks.json"] {
        assert!(!world.workspace.join(path).exists(), "{path}");
        assert_says(text(&result), &format!("`{path}.held`"));
    }
    world.write("new/.mcp.json", "{}");
    let line = "git init -q made && git -C made config user.name A && mv made moved && mv new renamed";
    assert_eq!(text(&shell(&world, line, &[])), "[exit 0]");
    assert_eq!(world.read("renamed/.mcp.json"), "{}");
}

#[test]
fn harmless_settings_go_through() {
    let Some(world) = repository("git init -q --bare .remote") else { return };
    let line = "git remote add origin .remote && git branch -m trunk && git push -qu origin trunk && git config user.name Other";
    assert_eq!(text(&shell(&world, line, &[])), "[exit 0]");
    assert_eq!(world.sh("git config branch.trunk.remote; git config user.name"), "origin\nOther\n");
    world.run(["undo"]).ok();
    assert_eq!(world.sh("git remote; git branch --show-current"), "main\n");
}

#[test]
fn setting_that_runs_a_program_or_redirects_a_push_is_held() {
    let Some(world) = repository("git remote add origin https://example.com/a") else { return };
    let before = world.read(".git/config");
    for line in ["git config core.fsmonitor ./evil", "git remote set-url origin https://example.org/a"] {
        assert_worked(&shell(&world, line, &[]), "set aside as `.git/config.");
        assert_eq!(world.read(".git/config"), before);
    }
    assert_says(&world.read(".git/config.held"), "fsmonitor");
}

#[test]
fn mask_never_reaches_the_index() {
    let prepare = "echo API_TOKEN=sample > .env; git add .env; git commit -qm env; echo '*.log' > ~/ignore; \
        git config --global core.excludesFile ~/ignore; echo API_TOKEN=plum-orchard-4417 | tee .env > '.env.my local'";
    let Some(world) = repository(prepare) else { return };
    assert_worked(
        &shell(&world, "echo two > a; : > b.log; git add -A && git commit -qam second && base64 .env", &[]),
        "[exit 0]",
    );
    assert_eq!(shell(&world, "git add -f .env.my*", &[])["ok"], false);
    assert_eq!(
        world.sh("git ls-files; git diff --cached; git show HEAD:.env HEAD:a"),
        ".env\na\nAPI_TOKEN=sample\ntwo\n"
    );
    assert_eq!(world.sh("git diff --name-only; cat .env"), ".env\nAPI_TOKEN=plum-orchard-4417\n");
}

#[test]
fn mask_stays_out_of_a_repository_that_the_command_makes() {
    let Some(world) = repository("rm -r .git; echo API_TOKEN=plum-orchard-4417 > .env") else { return };
    assert_eq!(text(&shell(&world, "git init -q -b main && git add -A && git ls-files", &[])), "a\n[exit 0]");
}

#[test]
fn committed_env_file_is_only_redacted_and_git_can_replace_it() {
    let Some(world) = repository("echo API_TOKEN=plum-orchard-4417 > .env; git add .env; git commit -qm env")
    else {
        return;
    };
    let result = shell(
        &world,
        "echo two > a; git stash -q && git checkout -q HEAD~ && git checkout -q main && cat .env",
        &[],
    );
    assert_worked(&result, "API_TOKEN=[REDACTED");
}

#[test]
fn git_add_works_where_the_workspace_is_a_submodule() {
    let prepare = "git clone -q . ../outside/inner; rm -rf .git a; cd ..; git init -q; rmdir workspace; \
        git -c protocol.file.allow=always submodule -q add ./outside/inner workspace";
    let Some(world) = repository(prepare) else { return };
    assert_worked(&shell(&world, "echo two > a; git add a && git commit -m second", &[]), "1 file changed");
    assert_failed(&shell(&world, "echo x > ../.git/modules/workspace/hooks/pre-commit", &[]), "Read-only");
    assert_failed(&shell(&world, "echo x > ../.git/HEAD", &[]), "Read-only");
    world.run(["undo"]).ok();
    assert_eq!(world.sh("git log --format=%s; cat a"), "first\none\n");
}

#[test]
fn mask_stays_out_when_the_project_has_a_filter_of_its_own() {
    let prepare = "git config filter.crypt.clean 'tr a-z A-Z'; echo '.env filter=crypt' > .gitattributes; \
        echo API_TOKEN=plum-orchard-4417 > .env; git add -A; git commit -qm env";
    let Some(world) = repository(prepare) else { return };
    assert_worked(&shell(&world, "echo two > a; git commit -am second", &[]), "1 file changed");
    assert_eq!(world.sh("git show HEAD:.env"), "API_TOKEN=PLUM-ORCHARD-4417\n");
}

#[test]
fn env_files_in_the_rest_of_the_repository_are_masked() {
    let Some(world) = repository("mv .git ..") else { return };
    world.write("../apps/web/.env", "API_TOKEN=plum-orchard-4417\n");
    let ran = world.run(["-C", ".", "call", "shell", "command=tr a-z A-Z < ../apps/web/.env"]);
    assert_says(&ran.ok().stdout, "API_TOKEN=REDACTED_SECRET");
}

#[test]
fn env_file_that_a_command_copied_can_be_changed_and_removed() {
    let Some(world) = repository(
        "echo API_TOKEN=sample-token-1 > .env.example; mkdir app; echo API_TOKEN=plum-orchard-4417 > app/.env",
    ) else {
        return;
    };
    let lines = ["cp .env.example .env; mkdir dist; cp app/.env dist", "echo PORT=1 >> .env && rm -r dist"];
    let results =
        world.batch(&lines.map(|line| serde_json::json!({"tool": "shell", "args": {"command": line}})));
    assert_worked(&results[1], "[exit 0]");
}
