//! The limits on a session's processes and on its `/tmp`.

use super::shell;
use crate::containment::{assert_failed, text};
use crate::support::*;

#[test]
fn full_tmp_names_its_setting() {
    let Some(world) = World::on(System::AsItIs) else { return };
    world.config("commands.tmp_mb = 2");
    assert_failed(
        &shell(&world, "head -c 1M /dev/zero > /dev/shm/a && head -c 2M /dev/zero > /tmp/a", &[]),
        "commands.tmp_mb",
    );
}

#[test]
fn processes_stop_at_their_limit() {
    if !System::AsItIs.can_be_tested() {
        return;
    }
    let world = World::unprivileged(64_123);
    world.config("commands.processes = 40");
    let program = "import subprocess\nfor count in range(100):\n subprocess.Popen(['sleep', '600']); print(count, flush=True)";
    world.write("spawn.py", program);
    let result = shell(&world, "set -o pipefail; /usr/bin/python3 spawn.py > counts", &[]);
    assert_failed(&result, "commands.processes");
    assert!((30..40).contains(&world.read("counts").lines().count()), "{}", text(&result));
    assert!(!world.has_processes());
}
