//! A tool keeps its name, and with that its rules.

use serde_json::json;

use super::sample::{answer, put, version};
use crate::mcp::odd::OddServer;
use crate::mcp::servers::configure;
use crate::support::*;

#[test]
fn earlier_plugin_keeps_its_name_whatever_the_later_one_is_called() {
    let world = World::new();
    world.run(["plugin", "install", &put(&world, "1.wasm", version(1)), "--name=zebra"]).ok();
    let said = world.run(["plugin", "install", &put(&world, "2.wasm", version(2)), "--name=ant"]).ok().stderr;
    assert!(said.contains("ant_answer"), "{said}");
    assert_eq!(answer(&world), "1");
    world.run(["plugin", "remove", "zebra"]).ok();
    assert_eq!(world.run(["call", "ant_answer"]).ok().stdout.trim(), "2");
}

#[test]
fn denied_tool_of_a_server_stays_denied_after_a_plugin_brings_its_name() {
    for was_listed in [true, false] {
        let (world, server) = (World::new(), OddServer::start(json!([{ "name": "answer" }])));
        configure(&world, json!({ "met": { "url": server.url() } }));
        world.config("approval.deny = [{ tool = 'answer' }]");
        if was_listed {
            world.run(["tools"]).ok();
        }
        let said = world.run(["plugin", "install", &put(&world, "1.wasm", version(1))]).ok().stderr;
        assert!(said.contains("sample_answer"), "{said}");
        let listed = world.run(["tools", "--json"]).ok().json();
        let owner = |name: &str| {
            listed.as_array().unwrap().iter().find(|tool| tool["name"] == name).map(|tool| &tool["plugin"])
        };
        assert_eq!(
            [owner("answer"), owner("sample_answer"), owner("met_answer")],
            [Some(&json!("met")), Some(&json!("sample")), None]
        );
    }
}
