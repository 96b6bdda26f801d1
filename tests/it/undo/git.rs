//! A command cannot cost the user their history, and undo does not cost them a later commit.

use serde_json::json;

use super::{shell, snapshot, turn, write};
use crate::support::{World, available};

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.org commit -q";
const STATE: &str = "git fsck --no-dangling; git log --all --format='%H %d'; git status --porcelain; git diff; git stash list";

/// Two commits, a branch, a staged change, an unstaged one and an untracked file.
fn repository(options: &str) -> Option<World> {
    let world = available("git").then(World::new)?;
    world.sh(&format!(
        "git init -q -b main {options}; echo 1 >a; echo 1 >b; git add .; {COMMIT} -m one; git branch side
         echo 2 >a; {COMMIT} -am two; echo 3 >a; git add a; echo 3 >b; echo new >untracked"
    ));
    Some(world)
}

#[test]
fn tracked_file_that_is_ignored_is_covered_with_a_split_index() {
    for options in ["", "--object-format=sha256"] {
        let Some(world) = repository(options) else { return };
        world.sh("echo '*.gen' >.gitignore; echo 1 | tee a.gen b.gen; git add -f a.gen; git update-index --split-index
                  git config splitIndex.maxPercentChange 100; git config index.threads 2; git add -f b b.gen");
        world.batch(&[json!({"tool": "shell", "args": {"command": "echo 2 | tee a.gen b.gen"}})]);
        world.run(["undo"]).ok();
        assert_eq!(world.sh("cat a.gen b.gen"), "1\n1\n", "{options}");
    }
}

#[test]
fn history_index_and_uncommitted_work_come_back() {
    let Some(world) = repository("") else { return };
    let before = world.sh(STATE);
    for command in [
        "git reset -q --hard HEAD~1 && git clean -qfd",
        "git branch -qD side && git reset -q --hard HEAD~1 && git reflog expire --expire=now --all && git gc -q --prune=now",
        &format!("git add -A && {COMMIT} -m three"),
        "chmod -R u+w .git/objects && find .git/objects -type f -exec truncate -s 0 {} +",
        "rm -rf .git",
        "rm -rf .git ./* && git init -q",
    ] {
        // The sandbox keeps a command from the hooks and the config, and so stops some of these halfway.
        for unconfined in [false, true] {
            world.batch(&[json!({"tool": "shell", "args": {"command": command, "unconfined": unconfined}})]);
            world.run(["undo"]).ok();
            assert_eq!(world.sh(STATE), before, "{command}");
        }
    }
}

#[test]
fn index_that_git_only_refreshed_is_no_change() {
    for (options, version) in [("", 2), ("", 4), ("--object-format=sha256", 2)] {
        let Some(world) = repository(options) else { return };
        world.sh(&format!("echo 1 >bb; git add bb; git update-index --index-version {version}"));
        turn(&world, &[shell("git add b")]);
        turn(&world, &[shell("touch -d 2001-01-01 a; git status")]);
        world.sh("touch -d 2002-01-01 a; git status");
        assert_eq!(world.run(["undo", "--json"]).ok().json()["restored"], json!([".git"]));
        assert!(world.sh("git status --porcelain").contains(" M b\n"));
    }
}

#[test]
fn users_later_commit_stays_whole() {
    let Some(world) = repository("") else { return };
    turn(&world, &[write("c", "1"), shell(&format!("git add -A && {COMMIT} -m agent")), write("d", "1")]);
    world.sh(&format!("echo 4 >a; {COMMIT} -am mine"));
    let git = snapshot(&world.workspace.join(".git"));
    world.run(["undo"]).fails(1, "`.git`");
    assert_eq!(world.run(["undo", "--keep-changed", "--json"]).ok().json()["kept"], json!([".git"]));
    assert_eq!(snapshot(&world.workspace.join(".git")), git);
    assert!(!world.workspace.join("d").exists());
}

#[test]
fn new_repository_goes_unless_the_user_has_used_it() {
    let Some(world) = available("git").then(World::new) else { return };
    turn(&world, &[shell(&format!("git init -q; echo 1 >a; git add a; {COMMIT} -m one"))]);
    assert_eq!(world.run(["undo", "--json"]).ok().json()["removed"], json!([".git", "a"]));
    world.run(["redo"]).ok();
    world.sh("git tag mine; git fsck");
    world.run(["undo"]).fails(1, "`.git`");
}

#[test]
fn tracked_file_is_covered_though_a_rule_ignores_it() {
    let Some(world) = repository("") else { return };
    world.sh("mkdir dist; echo 1 >dist/kept; echo 1 >dist/built; echo dist >.gitignore");
    turn(&world, &[shell("true")]);
    world.sh("git add -f dist/kept; echo mine >dist/kept");
    turn(&world, &[shell("rm dist/*")]);
    assert_eq!(world.run(["undo", "--json"]).ok().json()["restored"], json!(["dist/kept"]));
    assert_eq!(world.read("dist/kept"), "mine\n");
}

#[test]
fn repository_of_a_linked_worktree_is_covered() {
    let Some(world) = available("git").then(World::new) else { return };
    world.sh(&format!("cd ../outside; git init -q -b main; {COMMIT} --allow-empty -m one; git branch side; git worktree add -q ../workspace"));
    let before = world.sh(STATE);
    turn(&world, &[shell("git branch -qD side; rm -rf ../outside/.git/objects/*")]);
    world.run(["undo"]).ok();
    assert_eq!(world.sh(STATE), before);
}

#[test]
fn pack_that_is_too_large_to_copy_still_comes_back() {
    let Some(world) = repository("") else { return };
    world.config("gc.max_mb = 1");
    world.sh(&format!(
        "head -c 900000 /dev/urandom >noise; git add -A; {COMMIT} -m noise; git rm -q noise; git gc -q"
    ));
    let before = world.sh(STATE);
    turn(&world, &[shell("rm -rf .git/objects")]);
    world.run(["undo"]).ok();
    assert_eq!(world.sh(STATE), before);
}

#[test]
fn bare_repository_of_any_name_keeps_its_objects_and_its_other_worktrees_commits() {
    let Some(world) = available("git").then(World::new) else { return };
    world.sh(&format!(
        "cd ../outside; git init -q -b main seed; (cd seed; {COMMIT} --allow-empty -m one); git clone -q --bare seed .bare
         git -C .bare worktree add -q ../other main; git -C .bare worktree add -q -b own ../../workspace"
    ));
    // The second commit stands for one that the user makes elsewhere while the command runs.
    turn(
        &world,
        &[shell(&format!(
            "{COMMIT} --allow-empty -m agent; cd ../outside/other; {COMMIT} --allow-empty -m mine"
        ))],
    );
    world.run(["undo"]).ok();
    assert_eq!(
        world.sh("git fsck --no-dangling; git log --format=%s own; git log --format=%s main"),
        "one\nmine\none\n"
    );
}
