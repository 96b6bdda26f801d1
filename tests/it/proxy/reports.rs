//! The ledger of another agent's requests, its chart, and `compression replay`.

use super::*;
use crate::support::model::Wire;

#[test]
fn each_conversation_is_a_session_with_a_chart_of_its_requests() {
    let (world, provider) = (World::new(), Provider::new());
    let proxy = Proxy::start(&world, &provider.http);
    proxy.send(Agent::new(Wire::Anthropic, "Fix the test.").run("cargo test", &test_run()));
    let mut agent = Agent::new(Wire::Anthropic, "Review the parts.");
    for step in 0..25 {
        proxy.send(agent.read(&format!("part{step}.rs"), &source(step)));
    }
    let summary = proxy.stop().stderr;
    assert!(
        summary.contains("saved about") && summary.contains("26 requests with 26000 input tokens"),
        "{summary}"
    );

    let sessions = world.run(["sessions", "list"]).ok().stdout;
    assert!(sessions.contains("Fix the test.") && sessions.contains("Review the parts."), "{sessions}");
    let report = world.run(["compression"]).ok().stdout;
    let bar = format!("{}{}    1000", "░".repeat(27), "█".repeat(3));
    assert_eq!(report.matches(&bar).count(), 25, "{report}");
    assert!(report.contains("1000 outputs put away"), "{report}");
}

#[test]
fn replay_estimates_a_past_session_and_stores_nothing() {
    let (world, mut agent) = (World::new(), Agent::new(Wire::Anthropic, "Fix the test."));
    agent.run("cargo test", &test_run());
    for step in 0..40 {
        agent.read(&format!("part{step}.rs"), &source(step));
    }
    let line = |(index, message): (usize, &Value)| {
        let (id, time) = (format!("u{index}"), "2025-03-01T10:00:00Z");
        format!(
            "{}\n",
            json!({"type": message["role"], "uuid": id, "sessionId": "s", "timestamp": time, "message": message})
        )
    };
    world.write("past/session.jsonl", agent.messages.iter().enumerate().map(line).collect::<String>());

    let replay = ["compression", "replay", "--from", "claude", "past"];
    let text = world.run(replay).ok().stdout;
    assert!(text.contains("Fix the test.") && text.contains("It leaves out the system prompt"), "{text}");
    let report = world.run(replay.iter().chain(&["--json"])).ok().json();
    assert_eq!(report["sessions"][0]["calls"], 41);
    assert!((0.2..0.7).contains(&report["saving"].as_f64().unwrap()), "{report}");
    assert_eq!(world.run(["sessions", "list", "--json"]).ok().json(), json!([]));

    world.write("empty/session.jsonl", "");
    world.run(["compression", "replay", "--from", "claude", "empty"]).fails(1, "no session with a tool call");
}
