//! The keys and the hints at the prompt, and the picker of chats.

use super::*;

const SHIFT_TAB: &str = "\x1b[Z";
const CTRL_G: &str = "\x07";
const DOWN: &str = "\x1b[B";

fn agreeing() -> ModelServer {
    ModelServer::answering(Wire::Chat, |_| Step::say("Fine."))
}

#[test]
fn shift_tab_changes_the_mode_and_keeps_what_was_typed() {
    let (world, server) = (World::new(), script(vec![write("a.txt", "x"), Step::say("Done.")]));
    let mut pty = chat(&world, &server);
    pty.wait_for("\nask · compatible/scripted");
    pty.type_at_prompt(&format!("write{SHIFT_TAB}"));
    pty.wait_for("\nauto · compatible/scripted");
    pty.enter(" it");
    pty.leave();
    assert!(world.read("a.txt") == "x" && server.bodies()[0].contains("write it"), "{}", pty.screen());
}

#[test]
fn ctrl_g_edits_the_prompt_in_the_users_editor_and_a_failed_editor_loses_nothing() {
    for (editor, sent) in
        [("sed -i.old 's/cat/walrus/'", "feed the walrus now"), ("false", "feed the cat now")]
    {
        let (world, server) = (World::new(), agreeing());
        let mut command = command(&world, &server, &["chat"]);
        command.env("VISUAL", editor).env("TMPDIR", &world.workspace);
        let mut pty = Pty::spawn(command, 60);
        pty.type_at_prompt(&format!("feed the cat{CTRL_G}"));
        pty.enter(" now");
        pty.leave();
        assert!(server.bodies()[0].contains(sent), "{}", pty.screen());
    }
}

#[test]
fn the_start_of_a_command_lists_its_matches_and_tab_finds_a_file_by_a_part_of_its_name() {
    let (world, server) = (World::new(), agreeing());
    world.write("src/deep/Invoice_total.py", "");
    let mut pty = chat(&world, &server);
    pty.type_at_prompt("/und");
    pty.wait_for("> /und\n  /undo         take back");
    pty.press("\x15read @invo\t");
    pty.wait_for("> read @src/deep/Invoice_total.py");
}

#[test]
fn help_breaks_no_word_at_60_columns() {
    let (world, server) = (World::new(), agreeing());
    let piped = world.run_with_input(arguments(&server, &["chat"]), "/help\n").ok().stdout;
    let mut pty = Pty::spawn(command(&world, &server, &["chat"]), 60);
    pty.enter("/help");
    pty.leave();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let screen = pty.screen();
    let help = &screen[screen.find("> /help").unwrap()..];
    assert!(words(help).contains(&words(&piped)) && help.lines().all(|row| row.len() <= 60), "{screen}");
}

#[test]
fn resume_picks_a_chat_with_words_and_arrows_and_esc_picks_none() {
    let (world, server) = (World::new(), agreeing());
    world
        .run_with_input(arguments(&server, &["chat"]), "red walrus\n/new\nred narwhal\n/new\nblue orca\n")
        .ok();
    let mut pty = chat(&world, &server);
    pty.enter("/resume");
    pty.wait_for("3 of 3");
    pty.press("\x1b");
    pty.enter("/resume");
    pty.wait_for("3 of 3");
    pty.press("RED");
    pty.wait_for("2 of 3");
    pty.press(&format!("{DOWN}\r"));
    pty.wait_for("you: red walrus\n\nFine.");
    pty.enter("go on");
    pty.leave();
    let last = server.bodies().pop().unwrap();
    assert!(last.contains("red walrus") && !last.contains("narwhal"), "{last}");
    assert!(
        !pty.screen().contains("Find:") && pty.screen().matches("Resumed").count() == 1,
        "{}",
        pty.screen()
    );
}
