//! `kill -9` during a snapshot, an undo or a redo loses nothing, and the same command finishes the work.

use std::fs;
use std::process::{Child, Stdio};

use super::{Tree, snapshot};
use crate::support::{World, wait_until};

const FILES: usize = 34;
const COMMAND: &str =
    "command=sed -i s/old/new/ files/* && mv gone moved && rm swap && mkdir swap && touch swap/in finished";

fn start(world: &World, args: &[&str]) -> Child {
    world.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Kills a command as soon as `reached` holds. Gives whether it was still running.
fn kill_when(mut child: Child, reached: impl Fn() -> bool) -> bool {
    while !reached() && child.try_wait().unwrap().is_none() {
        std::hint::spin_loop();
    }
    child.kill().unwrap();
    !child.wait().unwrap().success()
}

/// Kills `verb` once the file `moment` is back, and runs it again unless its work was recorded as done.
fn interrupt(world: &World, verb: &str, moment: usize, wanted: &Tree) -> bool {
    let path = world.workspace.join(format!("files/{moment:02}"));
    let was_killed =
        kill_when(start(world, &[verb]), || fs::read(&path).is_ok_and(|bytes| bytes == wanted[&path].1));
    let again = world.run([verb]);
    assert!(
        again.code == Some(0) || again.stderr.contains("there is nothing to"),
        "{verb} at {moment}: {again:#?}"
    );
    assert_eq!(&snapshot(&world.workspace), wanted, "{verb} at {moment}");
    was_killed
}

#[test]
fn kill_at_any_of_a_hundred_moments_loses_nothing() {
    let mut kills = 0;
    for moment in 0..FILES {
        let world = World::new();
        (0..FILES).for_each(|number| {
            world.write(format!("files/{number:02}"), format!("old {number}\n").repeat(2000))
        });
        world.sh("mkdir gone; echo 1 >gone/inner; chmod 750 gone; echo 2 >swap");
        let first = snapshot(&world.workspace);

        // Half of the moments are in the snapshot before the command, and half in the one after it.
        let kept = || world.home.join("vault/undo").read_dir().map_or(0, Iterator::count);
        kills += usize::from(kill_when(start(&world, &["call", "shell", COMMAND]), || kept() > moment * 2));
        if snapshot(&world.workspace) == first {
            world.run(["call", "shell", COMMAND]).ok();
        }
        assert!(world.workspace.join("finished").exists());
        let last = snapshot(&world.workspace);

        kills += usize::from(interrupt(&world, "undo", moment, &first));
        kills += usize::from(interrupt(&world, "redo", moment, &last));
        world.run(["undo"]).ok();
        assert_eq!(snapshot(&world.workspace), first, "after the redo at {moment}");
    }
    assert!(kills >= 50, "only {kills} of {} signals met a running process", FILES * 3);
}

#[test]
fn killed_command_is_taken_back_and_the_users_later_work_is_not() {
    let world = World::new();
    world.sh("echo 1 >a; echo 1 >b; mkfifo ../outside/never");
    let child = start(&world, &["call", "shell", "command=rm a; touch begun; cat ../outside/never"]);
    assert!(kill_when(child, || world.workspace.join("begun").exists()));
    // The command counts as running until shortly after its snapshot was last marked.
    let marked = snapshot(&world.home.join("vault/snapshots"))
        .into_keys()
        .next()
        .unwrap()
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    wait_until("the command's time is over", || marked.elapsed().is_ok_and(|time| time.as_millis() > 500));
    world.sh("echo mine >b; echo mine >c");
    world.run(["undo"]).fails(1, "`b`");
    world.run(["undo", "--keep-changed"]).ok();
    assert_eq!(world.sh("ls; cat a b c"), "a\nb\nc\n1\nmine\nmine\n");
}
