//! However a command ends, none of its processes lives on.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{assert_worked, calling, result, shell};
use crate::containment::assert_failed;
use crate::support::*;

/// Starts a child, an orphan and an orphan in a session of its own, which all ignore TERM, INT and HUP.
const FAMILY: &str = "trap '' TERM INT HUP; : > ids
    member='echo $$ >> ids; exec sleep 601'
    sh -c \"$member\" & (sh -c \"$member\" &); (setsid sh -c \"$member\" &)
    until [ $(wc -l < ids) = 3 ]; do sleep 0.02; done; : > ready";

/// Their ids are those of the session's namespace, so they are counted by their folder.
fn living(world: &World) -> usize {
    assert_eq!(world.read("ids").lines().count(), 3);
    let is_member = |process: &std::fs::DirEntry| {
        process.path().join("cwd").read_link().is_ok_and(|folder| folder == world.workspace)
            && std::fs::read(process.path().join("cmdline")).is_ok_and(|line| line.ends_with(b"601\0"))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_member).count()
}

fn start(world: &World) -> Child {
    let host = calling(world, &format!("{FAMILY}; sleep 600"), &[]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the processes start", || world.workspace.join("ready").exists() && living(world) == 3);
    host
}

#[test]
fn none_outlives_the_command() {
    for flags in [&[][..], &["unconfined"]] {
        let world = World::new();
        assert_worked(&shell(&world, FAMILY, flags), "they were ended. To keep a server");
        assert!(!world.has_processes());
    }
}

#[test]
fn none_outlives_a_timeout() {
    let world = World::new();
    // On a busy machine, a short timeout can come before the processes have started.
    for seconds in [1, 4, 16, 64] {
        let mut command = calling(&world, &format!("{FAMILY}; sleep 600"), &[]);
        assert_failed(&result(command.arg(format!("timeout_s={seconds}"))), "timed out");
        if world.workspace.join("ready").exists() {
            break;
        }
    }
    assert_eq!(living(&world), 0);
}

#[test]
fn none_outlives_ctrl_c() {
    let world = World::new();
    let mut host = start(&world);
    kill_process(Pid::from_child(&host), Signal::INT).unwrap();
    assert!(!host.wait().unwrap().success());
    assert_eq!(living(&world), 0);
}

#[test]
fn none_outlives_a_kill_of_the_host() {
    for world in World::with_and_without_namespaces() {
        let mut host = start(&world);
        host.kill().unwrap();
        host.wait().unwrap();
        wait_until("the processes end", || !world.has_processes());
    }
}

#[test]
fn autorun_file_is_held_although_the_host_was_killed() {
    let world = World::new();
    let mut host =
        calling(&world, "echo '{}' > .mcp.json; sleep 600", &[]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the file is written", || world.workspace.join(".mcp.json").exists());
    host.kill().unwrap();
    host.wait().unwrap();
    wait_until("the file is held", || world.workspace.join(".mcp.json.held").exists());
}
