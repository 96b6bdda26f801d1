//! Each wire format, and the ways in which its server fails.

use super::{last_results, read, run_args, shell, write};
use crate::support::World;
use crate::support::model::{ModelServer, Step, Wire};

#[test]
fn each_format_completes_parallel_calls_from_a_stream_split_at_every_byte() {
    for wire in Wire::ALL {
        let world = World::new();
        world.write("a.txt", "old é\n");
        let steps = [
            Step::calls([read("a.txt"), write("a.txt", "new é\n"), read("a.txt")]).thinking("First look."),
            Step::calls([write("b.txt", "second")]).saying("One more."),
            Step::say("Done ✓"),
        ];
        let server = ModelServer::script(wire, steps.map(Step::split_bytes).into());
        assert_eq!(world.run(run_args(&server, "change a", &["--yes"])).ok().stdout, "Done ✓\n");
        let seen = last_results(&server);
        assert!(
            seen.len() == 4 && seen[0].contains("old é") && seen[2].contains("new é"),
            "{wire:?} {seen:?}"
        );
        assert!(server.bodies()[2].contains("First look."), "{wire:?} dropped its thinking");
        assert_eq!(world.read("b.txt"), "second");
    }
}

#[test]
fn each_format_survives_server_failures_without_running_a_tool_twice() {
    for wire in Wire::ALL {
        let world = World::new();
        let append = Step::calls([shell("echo ran >> log")]);
        let steps = vec![
            Step::status(429).retry_after_ms(1),
            append.clone().dies_halfway(),
            append,
            Step::status(500).retry_after_ms(1),
            Step::say("done"),
        ];
        let server = ModelServer::script(wire, steps);
        world.run(run_args(&server, "append", &["--yes"])).ok();
        assert_eq!((world.read("log").as_str(), server.requests().len()), ("ran\n", 5), "{wire:?}");
    }
}

#[test]
fn call_cut_off_by_the_token_limit_never_runs() {
    for wire in Wire::ALL {
        let world = World::new();
        let cut = Step::calls([write("whole.txt", "1"), write("cut.txt", "2")]).cut_off();
        let server = ModelServer::script(wire, vec![cut, Step::say("done")]);
        world.run(run_args(&server, "write", &["--yes"])).ok();
        assert!(world.read("whole.txt") == "1" && !world.workspace.join("cut.txt").exists(), "{wire:?}");
        assert!(last_results(&server)[1].contains("cut off"));
    }
}

#[test]
fn thinking_that_the_provider_refuses_is_left_out_from_then_on() {
    for wire in Wire::ALL {
        let world = World::new();
        let refusal = Step::error(400, "Invalid `signature` in `thinking` block");
        let first = Step::say("one").thinking("An old thought.");
        let steps = vec![first, refusal.clone(), Step::say("two"), refusal];
        let server = ModelServer::script(wire, steps);
        world.run(run_args(&server, "first", &[])).ok();
        assert_eq!(world.run(run_args(&server, "second", &["--continue"])).ok().stdout, "two\n");
        world.run(run_args(&server, "third", &["--continue"])).fails(1, "Invalid `signature`");
        let sent: Vec<_> = server.bodies().iter().map(|body| body.contains("An old thought.")).collect();
        assert_eq!(sent, [false, true, false, false], "{wire:?}");
    }
}
