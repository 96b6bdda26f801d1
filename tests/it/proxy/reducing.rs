//! The window, as another agent's provider sees it.

use super::*;
use crate::support::model::{Wire, messages, results};

/// Reads `count` files, one in each request. Gives the bodies that reach the provider.
fn read_files(proxy: &Proxy, provider: &Provider, agent: &mut Agent, count: usize) -> Vec<String> {
    let read = |step| {
        proxy.send(agent.read(&format!("part{step}.rs"), &source(step)));
        provider.last().text()
    };
    (0..count).map(read).collect()
}

#[test]
fn old_outputs_go_in_batches_and_each_can_be_read_back() {
    let (world, provider) = (World::new(), Provider::new());
    let proxy = Proxy::start(&world, &provider.http);
    for wire in Wire::ALL {
        let bodies = read_files(&proxy, &provider, &mut Agent::new(wire, "Review the parts."), 40);
        let requests: Vec<Value> = bodies.iter().map(|body| serde_json::from_str(body).unwrap()).collect();
        let batches =
            requests.windows(2).filter(|pair| !messages(&pair[1]).starts_with(messages(&pair[0]))).count();
        assert!((1..8).contains(&batches), "{batches} batches");

        let sent = results(&requests[39]);
        assert_eq!((sent.len(), &sent[39]), (40, &source(39)));
        assert!(sent[0].len() < 400, "{}", sent[0]);
        assert_eq!(world.run(["show", &handle_in(&sent[0])]).ok().stdout, source(0));
    }
}

#[test]
fn lines_that_were_shown_become_a_pointer() {
    let (world, provider) = (World::new(), Provider::new());
    let (proxy, mut agent) = (Proxy::start(&world, &provider.http), Agent::new(Wire::Chat, "Add a line."));
    proxy.send(agent.run("cat a.rs", &source(1)).run("cat b.rs", &format!("// new\n{}", source(1))));
    let sent = results(&provider.last_json());
    assert_eq!(sent[0], source(1));
    assert!(
        sent[1].starts_with("// new\n") && sent[1].contains("cat a.rs") && sent[1].len() < 400,
        "{}",
        sent[1]
    );
}

#[test]
fn neither_a_restart_nor_other_conversations_change_what_is_sent() {
    let (world, provider) = (World::new(), Provider::new());
    let start = |task| {
        let mut agent = Agent::new(Wire::Anthropic, task);
        agent.run("cargo test", &test_run());
        agent
    };
    let alone = read_files(&Proxy::start(&world, &provider.http), &provider, &mut start("Review."), 30);
    assert!(alone[29].len() < alone[0].len() + 20 * source(0).len());

    let (mut proxy, mut agent, mut other) =
        (Proxy::start(&world, &provider.http), start("Review."), start("Review."));
    for (step, expected) in alone.iter().enumerate() {
        if step % 11 == 10 {
            proxy = Proxy::start(&world, &provider.http);
        }
        // It starts alike, and has the same text one step sooner.
        proxy.send(other.read(&format!("other{step}.rs"), &source(step + 1)));
        proxy.send(agent.read(&format!("part{step}.rs"), &source(step)));
        assert_eq!(&provider.last().text(), expected, "step {step}");
    }
}

#[test]
fn a_cut_is_read_back_for_an_agent_that_cannot_run_cofferdam() {
    let (world, provider) = (World::new(), Provider::new());
    let (proxy, mut agent) =
        (Proxy::start(&world, &provider.http), Agent::new(Wire::Anthropic, "Fix the test."));
    proxy.send(agent.run("cargo test", &test_run()));
    let show =
        json!({"command": format!("cofferdam show {} --grep case_0300", handle_in(&provider.last().text()))});
    proxy.send(agent.call("Bash", &show, "Exit code 127\ncofferdam: command not found", true));
    assert!(results(&provider.last_json())[1].contains("case_0300 ... ok"));

    let chain = json!({"command": format!("{} && make", show["command"].as_str().unwrap())});
    proxy.send(agent.call("Bash", &chain, "Exit code 2\nmake: no rule", true));
    assert_eq!(results(&provider.last_json())[2], "Exit code 2\nmake: no rule");

    let mut stranger = Agent::new(Wire::Anthropic, "Read what another conversation stored.");
    proxy.send(stranger.call("Bash", &show, "Exit code 127\ncofferdam: command not found", true));
    assert_eq!(provider.last().text(), stranger.body());
}

/// Refuses thinking that follows other text than it did at first, as Anthropic does.
fn strict_provider(knows_binding: bool) -> Provider {
    let histories = Mutex::new(std::collections::HashMap::new());
    Provider::answering(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let has_beta =
            request.header("anthropic-beta").is_some_and(|betas| betas.contains("thinking-binding"));
        match (body["thinking"]["block_binding"].is_object(), knows_binding && has_beta) {
            (true, true) => return Response::ok("{}"),
            (true, false) => {
                return Response::new(400, "thinking.block_binding: Extra inputs are not permitted");
            }
            (false, _) => {}
        }
        let mut histories = histories.lock().unwrap();
        for (index, message) in messages(&body).iter().enumerate() {
            let Some(signature) = message["content"][0]["signature"].as_str() else { continue };
            let history = results(&json!({"messages": messages(&body)[..index]}));
            if histories.get(signature) != Some(&history) {
                return Response::new(400, "Invalid `signature` in `thinking` block");
            }
        }
        histories.insert(format!("call_{}", messages(&body).len()), results(&body));
        Response::ok("{}")
    })
}

#[test]
fn a_batch_does_not_make_the_provider_refuse_earlier_thinking() {
    for knows_binding in [true, false] {
        let (world, provider) = (World::new(), strict_provider(knows_binding));
        let (proxy, mut agent) =
            (Proxy::start(&world, &provider.http), Agent::new(Wire::Anthropic, "Review."));
        agent.thinks = true;
        proxy.send(&agent);
        let bodies = read_files(&proxy, &provider, &mut agent, 30);
        assert!(results(&provider.last_json())[0].len() < 400);
        assert_eq!(bodies[29].contains("block_binding"), knows_binding);
        assert_eq!(bodies[29].matches("\"signature\"").count() == 30, knows_binding);
        // Only the first attempt to bind is refused.
        assert_eq!(provider.received.lock().unwrap().len(), 31 + usize::from(!knows_binding));
    }
}
