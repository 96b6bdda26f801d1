//! What the user sees and can do while the model works, and between chats.

use super::*;

/// Its command prints a line, and then waits for [`release`].
fn held_step(world: &World) -> Step {
    world.sh("mkfifo gate");
    Step::calls([("shell", json!({"command": "echo compiling $((6 * 7)); cat gate"}))])
}

fn release(world: &World) {
    std::fs::write(world.workspace.join("gate"), "").unwrap();
}

fn narrow_chat(world: &World, server: &ModelServer) -> Pty {
    Pty::spawn(command(world, server, &["chat", "--mode", "auto"]), 60)
}

#[test]
fn enter_steers_tab_queues_and_the_rest_waits_at_the_prompt() {
    let world = World::new();
    let server =
        script(vec![held_step(&world), Step::say("First."), Step::say("Second."), Step::say("Third.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("build it");
    pty.wait_for("  compiling 42");
    assert!(pty.screen().contains("auto · compatible/scripted · window"), "{}", pty.screen());
    for (keys, shown) in
        [("use 日本語\r", "(with the next step)"), ("then test\t", "(after this turn)"), ("and", "> and")]
    {
        pty.press(keys);
        pty.wait_for(shown);
    }
    release(&world);
    pty.wait_for("Second.");
    pty.enter(" lint");
    pty.wait_for("Third.");
    let last_words = |request: &serde_json::Value| {
        request["messages"].as_array().unwrap().last().unwrap()["content"].clone()
    };
    assert_eq!(
        server.requests()[1..].iter().map(last_words).collect::<Vec<_>>(),
        ["use 日本語", "then test", "and lint"]
    );
    assert!(
        !pty.screen().contains("compiling 42") && !pty.screen().contains("Enter steers"),
        "{}",
        pty.screen()
    );
}

#[test]
fn esc_stops_the_turn_and_gives_back_what_was_queued() {
    let world = World::new();
    let server = script(vec![held_step(&world), Step::say("Fine.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("build it");
    pty.wait_for("  compiling 42");
    pty.press("deploy\t");
    pty.wait_for("(after this turn)");
    pty.press("half");
    pty.wait_for("> half");
    pty.press("\x1b");
    pty.enter(" later");
    pty.wait_for("Fine.");
    assert!(
        pty.screen().contains("Stopped") && server.bodies()[1].contains(r"deploy\nhalf later"),
        "{}",
        pty.screen()
    );
}

#[test]
fn a_turn_shows_its_diffs_its_code_the_cause_of_a_failure_and_its_files() {
    let world = World::new();
    let fail = Step::calls([(
        "shell",
        json!({"command": "seq 20; echo \"error: no $0\" >b.txt; cat b.txt; seq 20; false"}),
    )]);
    let server = script(vec![write("a.txt", "new line\n"), fail, Step::say("```rust\nlet a = 1;\n```")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("go");
    pty.wait_for("Changed a.txt, b.txt.");
    let screen = pty.screen();
    assert!(
        screen.contains("\n  +new line") && screen.contains("\n  error: no ") && !screen.contains("```"),
        "{screen}"
    );
    assert_eq!(pty.colour_of("let a = 1;"), Color::Idx(5));
}

#[test]
fn the_status_line_follows_a_turn_and_stays_whole_at_60_columns() {
    let world = World::new();
    world.config("[prices.'compatible/scripted']\ninput = 10.0\noutput = 10.0");
    let serve = Step::calls([("shell", json!({"command": "cat", "background": true}))]).usage(900, 0, 0, 100);
    let server = script(vec![serve, held_step(&world).usage(900, 0, 0, 100), Step::say("Done.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("build it");
    pty.wait_for("  compiling 42");
    pty.press("and");
    pty.wait_for("> and");
    assert!(pty.screen().contains("\n$0.0200 · 1 in the background"), "{}", pty.screen());
}

#[test]
fn thinking_is_shown_until_the_reply_comes() {
    let world = World::new();
    let server = script(vec![Step::say("Teal.").thinking("Blue and green make")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("which colour");
    pty.leave();
    assert!(pty.raw().contains("  Blue and green") && !pty.screen().contains("Blue"), "{}", pty.raw());
}

#[test]
fn live_lines_follow_a_resize() {
    let world = World::new();
    world.sh("mkfifo gate");
    let wide = "語".repeat(40);
    world.write("wide.txt", format!("{wide}\n"));
    let server =
        script(vec![Step::calls([("shell", json!({"command": "cat wide.txt gate"}))]), Step::say("Done.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("go");
    pty.wait_for(&format!("\n  {}\n", "語".repeat(28)));
    pty.resize(100);
    pty.wait_for(&format!("\n  {wide}\n"));
    pty.resize(70);
    pty.wait_for(&format!("\n  {}\n", "語".repeat(33)));
    release(&world);
    pty.leave();
    let screen = pty.screen();
    assert!(screen.contains("> go\n\n✓ shell cat wide.txt gate") && !screen.contains('語'), "{screen}");
}

#[test]
fn a_paste_during_a_turn_waits_for_enter_and_shift_tab_changes_the_mode_at_once() {
    let world = World::new();
    let server = script(vec![held_step(&world), write("a.txt", "x"), Step::say("Left.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("go");
    pty.wait_for("  compiling 42");
    pty.press("\x1b[200~one\r\ntwo\r\n\x1b[201~");
    pty.wait_for("> one\ntwo\n");
    pty.press("\x1b[Z");
    pty.wait_for("\nplan · ");
    pty.press("three\r");
    pty.wait_for("(with the next step)");
    release(&world);
    pty.wait_for("Left.");
    assert!(server.bodies()[1].contains(r"one\ntwo\nthree") && !world.workspace.join("a.txt").exists());
}

#[test]
fn an_answer_can_be_corrected_and_esc_at_a_question_stops_the_turn() {
    let (world, server) = (World::new(), script(vec![write("a.txt", "x"), write("b.txt", "x")]));
    let mut pty = chat(&world, &server);
    pty.enter("go");
    pty.answer("n 日本");
    pty.wait_for("no: n 日本");
    pty.press("\x15y\r");
    pty.answer("\x1b");
    pty.leave();
    assert!(pty.screen().contains("no: y") && pty.screen().contains("Stopped"), "{}", pty.screen());
    assert!(world.workspace.join("a.txt").exists() && !world.workspace.join("b.txt").exists());
}

#[test]
fn enter_after_a_command_queues_it_and_an_empty_line_sends_nothing() {
    let world = World::new();
    let server = script(vec![held_step(&world), Step::say("Built.")]);
    let mut pty = narrow_chat(&world, &server);
    pty.enter("go");
    pty.wait_for("  compiling 42");
    pty.press(" ");
    pty.wait_for("Enter steers");
    pty.press("\r");
    pty.wait_for("  compiling 42\n\nauto · ");
    pty.press("/mode\r");
    pty.wait_for("> /mode (after this turn)");
    release(&world);
    pty.wait_for("> /mode\nMode auto");
    assert!(
        !pty.screen().contains("next step") && !server.bodies()[1].contains("/mode\""),
        "{}",
        pty.screen()
    );
}

#[test]
fn a_question_rings_the_bell() {
    let (world, server) = (World::new(), script(vec![write("a.txt", "x")]));
    let mut pty = chat(&world, &server);
    pty.enter("go");
    pty.wait_for_question();
    assert_eq!(pty.raw().matches('\x07').count(), 1);
}

#[test]
fn new_starts_afresh_resume_picks_by_number_and_a_skill_is_a_command() {
    let world = World::new();
    world.write(
        ".agents/skills/ship-it/SKILL.md",
        "---\ndescription: Ships\ndisable-model-invocation: true\n---\n",
    );
    let server = ModelServer::answering(Wire::Chat, |_| Step::say("Fine."));
    let ran = world
        .run_with_input(arguments(&server, &["chat"]), "walrus\n/new\nnarwhal\n/resume\n1\n/ship-it now\n")
        .ok();
    let bodies = server.bodies();
    assert!(
        !bodies[1].contains("walrus") && ran.stdout.contains("  walrus\nType a number"),
        "{}",
        ran.stdout
    );
    assert!(
        ["walrus", "ship-it/SKILL.md", "/ship-it now"].iter().all(|text| bodies[2].contains(text))
            && !bodies[2].contains("narwhal")
    );
}

#[test]
fn an_image_that_the_prompt_names_goes_with_it() {
    use base64::Engine;
    let pixel =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    for wire in Wire::ALL {
        let (world, server) = (World::new(), ModelServer::script(wire, vec![Step::say("Red.")]));
        world.config("vision = true");
        world.write("my shot.PNG", base64::prelude::BASE64_STANDARD.decode(pixel).unwrap());
        world.run(arguments(&server, &["run", "What is in @my shot.PNG, or @gone.png?"])).ok();
        assert_eq!(server.bodies()[0].matches("iVBORw0KGgo").count(), 1, "{wire:?}");
    }
}

#[test]
fn the_first_run_offers_the_providers_with_a_key_and_saves_the_choice() {
    let world = World::new();
    world.run([""; 0]).fails(2, "Usage:");
    let mut bare = world.command([""; 0]);
    bare.env("MISTRAL_API_KEY", "Zq81LmT0vYw3Rk7NcD5xHb2Ge9PuA4sJ");
    let mut pty = Pty::spawn(bare, 60);
    pty.wait_for("1. mistral/devstral-latest (MISTRAL_API_KEY)");
    pty.wait_for("\n>");
    assert!(!pty.screen().contains("2. "), "{}", pty.screen());
    pty.press("openai/any\r");
    pty.wait_for("OPENAI_API_KEY");
    pty.press("\r");
    pty.leave();
    assert_eq!(world.run(["config", "get", "model"]).ok().stdout.trim(), "mistral/devstral-latest");
}

#[test]
fn a_question_waits_for_the_end_of_a_line_that_is_being_typed() {
    let world = World::new();
    world.config("[[approval.allow]]\ntool = 'shell'");
    let server = script(vec![held_step(&world), write("a.txt", "x"), Step::say("Left.")]);
    let mut pty = chat(&world, &server);
    pty.enter("go");
    pty.wait_for("  compiling 42");
    pty.press("keep the dat");
    pty.wait_for("> keep the dat");
    release(&world);
    pty.wait_for("A question waits");
    pty.press("a\r");
    pty.answer("n\r");
    pty.wait_for("Left.");
    assert!(!world.workspace.join("a.txt").exists() && server.bodies()[2].contains("keep the data"));
}

#[test]
fn a_resumed_session_is_told_once_that_plan_mode_has_ended() {
    let (world, server) = (World::new(), ModelServer::answering(Wire::Chat, |_| Step::say("Fine.")));
    for flags in [&["--mode", "plan"][..], &["--continue"], &["--continue"]] {
        world.run(arguments(&server, &[&["run", "go"], flags].concat())).ok();
    }
    let told = |body: &String| body.matches("has left plan mode").count();
    assert_eq!(server.bodies().iter().map(told).collect::<Vec<_>>(), [0, 1, 1]);
}
