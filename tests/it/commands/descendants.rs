//! However a command ends, none of its processes lives on.

use std::path::Path;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{calling, result, shell};
use crate::containment::assert_failed;
use crate::support::*;

/// Starts a child, an orphan and an orphan in a session of its own, all deaf to polite signals.
const FAMILY: &str = "trap '' TERM INT HUP; : > ids
    member='echo $$ >> ids; exec sleep 600'
    sh -c \"$member\" & (sh -c \"$member\" &); (setsid sh -c \"$member\" &)
    until [ $(wc -l < ids) = 3 ]; do sleep 0.02; done; : > ready";

fn living(world: &World) -> usize {
    let ids = world.read("ids");
    assert_eq!(ids.lines().count(), 3);
    ids.lines().filter(|id| Path::new("/proc").join(id).exists()).count()
}

fn start(world: &World) -> Child {
    let host = calling(world, &format!("{FAMILY}; sleep 600"), &[]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the processes start", || world.workspace.join("ready").exists());
    assert_eq!(living(world), 3);
    host
}

#[test]
fn none_outlives_the_command() {
    for flags in [&[][..], &["unconfined"]] {
        let world = World::new();
        assert_eq!(shell(&world, FAMILY, flags)["ok"], true);
        assert_eq!(living(&world), 0);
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
    let world = World::new();
    let mut host = start(&world);
    host.kill().unwrap();
    host.wait().unwrap();
    wait_until("the processes end", || living(&world) == 0);
}
