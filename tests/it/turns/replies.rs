//! A reply that is no answer is never a success, and every billed token is counted.

use serde_json::{Value, json};

use super::{read, run_args, script};
use crate::support::World;
use crate::support::model::{ModelServer, Step, Wire};

const PRICE: &str = "[prices.'compatible/scripted']\ninput = 1000000\noutput = 0";

#[test]
fn call_printed_as_text_is_sent_back_and_then_reported() {
    let printed = || Step::say(r#"{"name": "write", "arguments": {"path": "a.txt", "content": "x"}}"#);
    let world = World::new();
    let server = script([printed(), Step::say("Done.")]);
    assert_eq!(world.run(run_args(&server, "write", &["--yes"])).ok().stdout, "Done.\n");
    assert!(server.bodies()[1].contains("as text, so nothing ran"));
    let server = script([printed(), Step::say("<function=write></function>"), printed()]);
    assert_eq!(world.run(run_args(&server, "write", &["--yes"])).fails(1, "a tool call as text").stdout, "");
    assert!(!world.workspace.join("a.txt").exists());
}

#[test]
fn empty_reply_after_a_call_is_asked_for_again_and_then_reported() {
    for wire in Wire::ALL {
        let (world, thought) = (World::new(), || Step::default().thinking("Hm."));
        let server =
            ModelServer::script(wire, vec![Step::calls([read("a")]), thought(), Step::say("No such file.")]);
        assert_eq!(world.run(run_args(&server, "read", &[])).ok().stdout, "No such file.\n");
        let server =
            ModelServer::script(wire, vec![Step::calls([read("a")]), thought(), Step::default(), thought()]);
        world.run(run_args(&server, "read", &[])).fails(1, "Stopped: the model's reply was empty");
    }
}

#[test]
fn keep_alives_do_not_count_as_a_reply() {
    let world = World::new();
    world.config("idle_timeout_s = 1\nretries = 0");
    for wire in Wire::ALL {
        world
            .run(run_args(&ModelServer::script(wire, vec![Step::keep_alive()]), "go", &[]))
            .fails(1, "idle_timeout_s");
    }
}

#[test]
fn usage_of_a_stream_that_dies_is_recorded() {
    let world = World::new();
    let steps = vec![
        Step::say("x".repeat(2000)).usage(100, 2000, 0, 9).dies_halfway(),
        Step::say("Done.").usage(5, 2100, 0, 3),
    ];
    world.run(run_args(&ModelServer::script(Wire::Anthropic, steps), "go", &[])).ok();
    let sql = "SELECT count(*), sum(input), sum(cache_read) FROM requests";
    assert_eq!(world.db().query_row(sql, [], |row| row.try_into()), Ok((2, 105, 4100)));
    world.run(["compression", "--json"]).ok();
}

#[test]
fn max_cost_stops_a_turn_and_needs_a_price() {
    let world = World::new();
    let server = script([1, 2, 3].map(|n| Step::calls([read(&n.to_string())]).usage(3, 0, 0, 1)));
    world.run(run_args(&server, "go", &["--max-cost", "5"])).fails(2, "has no price");
    world.config(PRICE);
    world.run(run_args(&server, "go", &["--max-cost", "$5"])).fails(1, "cost limit of $5");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn request_and_reply_limit_fit_the_window_together() {
    let world = World::new();
    world.config("context_window = 12000\nmax_output_tokens = 5000");
    (0..12).for_each(|n| world.write(n.to_string(), format!("word{n} ").repeat(450)));
    let mut step = 0;
    let server = ModelServer::answering(Wire::Chat, move |request| {
        assert!(request.to_string().len() as u64 / 4 + request["max_tokens"].as_u64().unwrap() <= 12_000);
        step += usize::from(request["tools"].is_array());
        if step <= 12 && request["tools"].is_array() {
            Step::calls([read(&(step - 1).to_string())])
        } else {
            Step::say("Done.")
        }
    });
    world.run(run_args(&server, "read all", &[])).ok();
    assert_eq!(server.requests().last().unwrap()["max_tokens"], 5000);
}

/// Runs a chat of about 30 kB, and closes it with these steps.
fn close(world: &World, steps: Vec<Step>) -> (crate::support::Ran, Vec<Value>) {
    world.config("");
    world
        .run(run_args(&script([Step::say("A long answer. ".repeat(2000))]), "talk", &["--title", "long"]))
        .ok();
    let server = script(steps);
    world.config(&format!(
        "model = 'compatible/scripted'\nbase_url = '{}'\ncontext_window = 4096\nmax_output_tokens = 2000",
        server.base_url()
    ));
    (world.run(["sessions", "close", "long"]), server.requests())
}

#[test]
fn digest_fits_a_small_window_and_is_never_kept_cut_off() {
    let (whole, half) =
        (Step::say("Title: Talk\nSummary: All of it.\nNotes:\n- one"), || Step::say("Title: Ta").cut_off());
    for first in [Step::default().thinking("Hm.").cut_off(), half()] {
        let (ran, requests) = close(&World::new(), vec![first, whole.clone()]);
        ran.ok();
        assert!(
            requests[0].to_string().len() < 7000
                && requests[1]["max_tokens"].as_u64() > requests[0]["max_tokens"].as_u64()
        );
    }
    close(&World::new(), vec![half(), half()]).0.fails(1, "cut off");
}

#[test]
fn summary_that_stays_cut_off_says_so() {
    let world = World::new();
    world
        .run(run_args(&script([Step::say("A long answer. ".repeat(2000))]), "talk", &["--title", "job"]))
        .ok();
    let half = || Step::say("The user asked").cut_off();
    let server = script([Step::overflow(), half(), half(), Step::say("Done.")]);
    world.run(run_args(&server, "go on", &["--session", "job"])).ok();
    assert!(server.bodies()[3].contains("The user asked\\n[This summary was cut off"));
}

#[test]
fn catalogue_gives_the_window_and_the_price_and_the_config_overrides_it() {
    let world = World::new();
    let first = world.run(["models", "ANTHROPIC", "claude", "--json"]).ok().json()[0].clone();
    let (id, price) = (first["id"].as_str().unwrap(), first["prices"]["input"].as_f64().unwrap());
    assert!(first["context_window"].as_u64() >= Some(200_000) && first["max_output_tokens"].is_u64());
    let server = ModelServer::script(
        Wire::Anthropic,
        vec![Step::say("Hi.").usage(100_000, 0, 0, 0), Step::say("Hi.")],
    );
    let run = |model: &str| {
        world.run_with_input(["chat", "--model", model, "--base-url", &server.base_url()], "hi\n").ok().stderr
    };
    let said = run(id);
    assert!(
        !said.contains("unknown")
            && said.contains(&format!(
                "${:.4}",
                price / 10.0 + first["prices"]["output"].as_f64().unwrap() / 1e6
            )),
        "{said}"
    );
    assert_eq!(
        run("anthropic/new").matches("unknown model, so a window of 200000 tokens is assumed").count(),
        1
    );

    world.config(&format!("model = '{id}'\ncontext_window = 5000\n{PRICE}\n[prices.'{id}']\ninput = 7"));
    let listed = world.run(["models", "--json"]).ok().json();
    let find = |id: &str| listed.as_array().unwrap().iter().find(|model| model["id"] == id).unwrap().clone();
    assert_eq!((&find(id)["context_window"], &find(id)["prices"]["input"]), (&json!(5000), &json!(7.0)));
    assert_eq!(find("compatible/scripted")["context_window"], 32_768);
}

#[test]
fn doctor_tells_whether_the_model_calls_tools() {
    let world = World::new();
    let server =
        script([Step::calls([("echo", json!({"word": "ready"}))]), Step::say("ready"), Step::status(401)]);
    let doctor = || world.run(["doctor".to_owned()].into_iter().chain(server.args()));
    assert!(doctor().ok().stdout.contains("it called the tool"));
    for advice in ["--jinja", "check the API key"] {
        let ran = doctor();
        assert!(ran.code == Some(1) && ran.stdout.contains(advice), "{ran:#?}");
    }
    assert_eq!(server.requests().len(), 3);
}
