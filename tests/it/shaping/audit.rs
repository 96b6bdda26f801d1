//! What `compression stats` and `plugin log` say of each transformer.

use serde_json::{Value, json};

use super::samples::{compress, log, show};
use super::{set_mode, world_with_rogue};
use crate::support::World;

fn totals(world: &World) -> Value {
    world.run(["compression", "stats", "--json"]).ok().json()["transformers"].clone()
}

#[test]
fn uses_savings_refusals_and_failures_are_counted_for_each() {
    let world = world_with_rogue(&[]);
    for mode in ["head", "head", "reorder", "trap", "none"] {
        set_mode(&world, mode);
        compress(&world, log(500), &["--command", "./worker"]);
    }
    let (stats, all) = (world.run(["compression", "--json"]).ok().json(), totals(&world));
    let figures =
        ["asked", "uses", "refused_plans", "failures", "read_back_tokens", "costs_more_than_it_saves"];
    assert_eq!(json!(figures.map(|figure| &all["rogue"][figure])), json!([5, 2, 1, 1, 0, false]));
    assert_eq!(all["log"]["uses"], 3);
    let saved = |name: &str| all[name]["saved_tokens"].as_i64().unwrap();
    assert_eq!(stats["saved_tokens_once"], saved("rogue") + saved("log"));
    assert!(all["rogue"]["ms"].as_f64().unwrap() > 0.0);

    let entries = world.run(["plugin", "log", "rogue", "--json"]).ok().json();
    let statuses: Vec<_> = entries.as_array().unwrap().iter().map(|entry| &entry["status"]).collect();
    assert_eq!(statuses, ["failed", "refused", "used", "used"]);
    assert_eq!(entries[0]["totals"], all["rogue"]);
    let shown = world.run(["plugin", "log", "rogue"]).ok().stdout;
    for part in ["transformer  used", "./worker", "ranges must ascend", "trapped on purpose", "refused plans"]
    {
        assert!(shown.contains(part), "{part} in {shown}");
    }
}

#[test]
fn one_whose_cuts_are_read_back_in_full_is_flagged() {
    let world = world_with_rogue(&[]);
    set_mode(&world, "first-line");
    let shaped = compress(&world, log(200), &[]);
    assert!(!world.run(["compression"]).ok().stdout.contains("costs more"));
    show(&world, shaped.handle());
    assert_eq!(totals(&world)["rogue"]["costs_more_than_it_saves"], true);
    for report in [&["compression", "stats"][..], &["plugin", "log", "rogue"]] {
        let shown = world.run(report).ok().stdout;
        assert!(
            shown.lines().any(|line| line.starts_with("rogue") && line.ends_with("costs more than it saves")),
            "{shown}"
        );
    }
}
