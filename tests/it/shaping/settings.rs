//! Each switch under `[output]`.

use super::samples::{FAILURE, compress, failing_log, log};
use super::world_with_rogue;
use crate::support::World;

fn world(output: &str) -> World {
    let world = World::new();
    world.config(&format!("[output]\n{output}"));
    world
}

#[test]
fn turned_off_it_passes_everything() {
    let shaped = compress(&world("enabled = false"), failing_log(), &[]);
    assert_eq!(shaped.verdict(), ("skipped", "off"));
    assert_eq!(shaped.text, failing_log());
}

#[test]
fn output_below_the_threshold_passes() {
    let sample = log(100);
    let shaped = compress(&world(&format!("threshold_bytes = {}", sample.len() + 1)), &sample, &[]);
    assert_eq!((shaped.verdict(), &shaped.text), (("skipped", "below_threshold"), &sample));
    let shaped = compress(&world(&format!("threshold_bytes = {}", sample.len())), &sample, &[]);
    assert_eq!(shaped.decision, "transformed");
}

#[test]
fn disabled_type_is_only_fitted_to_the_budget() {
    let world = world("disabled = ['log']\nbudget_bytes = 5000");
    let small = compress(&world, log(80), &[]);
    assert_eq!((small.verdict(), &small.text), (("skipped", "type_disabled"), &log(80)));
    let large = compress(&world, failing_log(), &[]);
    assert!((4000..=5000).contains(&large.text.len()) && large.text.contains(FAILURE), "{}", large.text);
}

#[test]
fn extra_critical_pattern_keeps_its_lines() {
    let sample = format!("{0}quota nearly spent\n{0}", log(500));
    let shown =
        |critical| compress(&world(&format!("disabled = ['log']\ncritical = {critical}")), &sample, &[]).text;
    assert!(!shown("[]").contains("quota"));
    assert!(shown("['^quota ']").contains("quota nearly spent"));
}

#[test]
fn route_or_flag_wins_over_a_transformer_that_ranks_itself_first() {
    let world = world_with_rogue(&[]);
    world.config("plugins.rogue.settings.mode = 'head'\noutput.routes = { 'make logs' = 'log' }");
    let chosen = |flags: &[&str]| compress(&world, log(500), flags).transformer.unwrap();
    assert_eq!(chosen(&["--command", "make all"]), "rogue");
    assert_eq!(chosen(&["--command", "V=1 make logs --quiet"]), "log");
    assert_eq!(chosen(&["--transformer", "log"]), "log");
    world.config("plugins.rogue.settings.mode = 'head'\noutput.disabled = ['rogue']");
    assert_eq!(chosen(&[]), "log");
}

#[test]
fn smaller_page_moves_the_continuation_of_a_read() {
    let world = world("page_bytes = 1000");
    world.write("a.log", log(500));
    let page = world.run(["call", "read", "path=a.log"]).ok().stdout;
    let shown = page.lines().count() - 1;
    assert!(page.len() <= 1000, "{page}");
    assert!(page.contains(&format!("[lines 1-{shown} of 500; next: {}-", shown + 1)), "{page}");
}
