//! `chat` in a real pseudo-terminal, and through a pipe.

mod approvals;
mod prompt;
mod slash;
mod working;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;
use vt100::Color;

use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::pty::Pty;
use crate::support::*;

const CTRL_C: &str = "\x03";

fn script(steps: Vec<Step>) -> ModelServer {
    ModelServer::script(Wire::Chat, steps)
}

fn arguments(server: &ModelServer, words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).chain(server.args()).collect()
}

fn command(world: &World, server: &ModelServer, words: &[&str]) -> Command {
    let mut command = world.command(arguments(server, words));
    command.env_remove("NO_COLOR");
    command
}

fn chat(world: &World, server: &ModelServer) -> Pty {
    Pty::spawn(command(world, server, &["chat", "--mode", "ask"]), 100)
}

fn write(path: &str, content: &str) -> Step {
    Step::calls([("write", json!({"path": path, "content": content}))])
}

#[test]
fn an_edit_shows_a_coloured_diff_and_runs_only_once_approved() {
    let world = World::new();
    world.write("a.txt", "first\nold line\nlast\n");
    let edit = Step::calls([("edit", json!({"path": "a.txt", "old": "old", "new": "new"}))]);
    let server = script(vec![edit, Step::say("It is **fixed**.")]);
    let mut pty = chat(&world, &server);
    pty.enter("fix it");
    pty.wait_for_question();
    assert_eq!((pty.colour_of("-old line"), pty.colour_of("+new line")), (Color::Idx(1), Color::Idx(2)));
    assert!(pty.screen().contains("Can change `a.txt`."), "{}", pty.screen());
    assert_eq!(world.read("a.txt"), "first\nold line\nlast\n");
    pty.answer("y\r");
    pty.leave();
    assert_eq!(world.read("a.txt"), "first\nnew line\nlast\n");
    let screen = pty.screen();
    assert!(screen.contains("✓ edit") && screen.contains("It is fixed."), "{screen}");
}

#[test]
fn a_refused_command_does_not_run_and_the_model_hears_why() {
    let world = World::new();
    let server =
        script(vec![Step::calls([("shell", json!({"command": "touch made"}))]), Step::say("Understood.")]);
    let mut pty = chat(&world, &server);
    pty.enter("make it");
    pty.answer("\r");
    pty.answer("n use the Makefile\r");
    pty.leave();
    assert!(pty.screen().contains("$ touch made"), "{}", pty.screen());
    assert!(!world.workspace.join("made").exists());
    assert!(results(&server.requests()[1])[0].contains("use the Makefile"));
}

#[test]
fn always_is_not_asked_again() {
    let world = World::new();
    let server = script(vec![write("a", "1"), write("a", "2"), Step::say("Done.")]);
    let mut pty = chat(&world, &server);
    pty.enter("write twice");
    pty.answer("a\r");
    pty.leave();
    assert_eq!(world.read("a"), "2");
    assert_eq!(pty.screen().matches("Allow?").count(), 1);
}

#[test]
fn run_asks_on_a_terminal_too() {
    let world = World::new();
    let server = script(vec![write("a", "1"), Step::say("The answer.")]);
    let mut pty = Pty::spawn(command(&world, &server, &["run", "write a"]), 100);
    pty.answer("y\r");
    assert_eq!(pty.exit_code(), Some(0));
    assert_eq!(world.read("a"), "1");
    assert_eq!(pty.screen().matches("The answer.").count(), 1, "{}", pty.screen());
}

#[test]
fn ctrl_c_stops_a_request_or_a_question_but_not_the_chat() {
    let world = World::new();
    let server = script(vec![Step::hang(), write("a", "1"), Step::say("Still here.")]);
    let mut pty = chat(&world, &server);
    pty.enter("wait");
    server.wait_for_requests(1);
    pty.press(CTRL_C);
    pty.enter("write");
    pty.answer(CTRL_C);
    pty.enter("are you there");
    pty.wait_for("Still here.");
    pty.leave();
    assert!(!world.workspace.join("a").exists());
    assert_eq!(pty.screen().matches("Stopped").count(), 2, "{}", pty.screen());
}

#[test]
fn a_paste_of_several_lines_is_one_prompt() {
    let world = World::new();
    let server = script(vec![Step::say("Read.")]);
    let mut pty = chat(&world, &server);
    pty.enter("\x1b[200~first line\r/quit\r\nthird é\x1b[201~");
    pty.leave();
    assert_eq!(server.bodies().len(), 1);
    assert!(server.bodies()[0].contains(r"first line\n/quit\nthird é"));
}

#[test]
fn continue_resumes_the_latest_chat_and_up_recalls_its_prompt() {
    let world = World::new();
    let server = script(vec![Step::say("Noted: teal."), Step::say("Again teal.")]);
    let mut first = chat(&world, &server);
    first.enter("my colour is teal");
    first.leave();
    let mut second = Pty::spawn(command(&world, &server, &["chat", "--continue"]), 100);
    second.wait_for("Noted: teal.");
    second.enter("\x1b[A, I said");
    second.leave();
    let request = &server.bodies()[1];
    assert!(request.contains("Noted: teal.") && request.contains("my colour is teal, I said"), "{request}");
}

#[test]
fn a_narrow_window_keeps_every_word_and_no_live_line() {
    let world = World::new();
    let path = "a-file-whose-name-is-wider-than-the-window-日本語.txt";
    world.write(path, "text");
    let words = "alpha bravo charlie delta echo foxtrot golf hotel india juliet";
    let answer = format!("{words}\n\n|one|two|three|\n|-|-|-|\n|a long cell|日本語|c|\n");
    let server = script(vec![Step::calls([("read", json!({"path": path}))]), Step::say(answer)]);
    let mut pty = Pty::spawn(command(&world, &server, &["chat"]), 24);
    pty.enter("look");
    pty.leave();
    let screen = pty.screen();
    for word in words.split(' ') {
        assert_eq!(screen.matches(word).count(), 1, "{word} in\n{screen}");
    }
    assert!(screen.contains("> look") && screen.contains("✓ read") && !screen.contains('•'), "{screen}");
}

#[test]
fn no_color_leaves_out_every_style() {
    let world = World::new();
    let server = script(vec![write("a", "1\n"), Step::say("# Title\n**bold** and `code`")]);
    let mut command = command(&world, &server, &["chat", "--mode", "ask"]);
    command.env("NO_COLOR", "1");
    let mut pty = Pty::spawn(command, 100);
    pty.enter("go");
    pty.answer("y\r");
    pty.leave();
    assert!(pty.screen().contains("bold and code"), "{}", pty.screen());
    let style = regex::Regex::new(r"\x1b\[[0-9;]*[1-9][0-9;]*m").unwrap();
    assert_eq!(style.find(&pty.raw()).map(|found| found.as_str().to_owned()), None);
}

#[test]
fn escape_codes_from_a_model_or_a_file_never_reach_the_terminal() {
    let world = World::new();
    let code = "\x1b]0;title\x07";
    world.write("a", format!("old {code}\n"));
    let calls = [
        ("write", json!({"path": "a", "content": format!("new {code}\n")})),
        ("shell", json!({"command": format!("true # {code}")})),
    ];
    let server = script(vec![Step::calls(calls), Step::say(format!("said {code}\n```\n{code}\n```"))]);
    let mut pty = chat(&world, &server);
    pty.enter("go");
    pty.answer("y\r");
    pty.answer("y\r");
    pty.enter("/diff");
    pty.leave();
    assert!(pty.screen().contains("said") && pty.screen().contains("+++ b/a"), "{}", pty.screen());
    // Each of the two questions rings the bell.
    assert!(!pty.raw().contains("\x1b]0;") && pty.raw().matches('\x07').count() == 2);
}

#[test]
fn tab_completes_a_path() {
    let world = World::new();
    world.write("notes-on-design.md", "");
    let server = script(vec![Step::say("Seen.")]);
    let mut pty = chat(&world, &server);
    pty.wait_for_prompt();
    pty.press("see @not\t");
    pty.wait_for("see @notes-on-design.md");
    pty.enter("");
    pty.leave();
    assert!(server.bodies()[0].contains("see @notes-on-design.md"));
}

#[test]
fn the_history_file_is_private_and_redacted() {
    let world = World::new();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let server = script(vec![Step::say("Fine.")]);
    let mut pty = chat(&world, &server);
    pty.enter(&format!("my token is {token}"));
    pty.leave();
    let path = world.home.join("history");
    let history = std::fs::read_to_string(&path).unwrap();
    assert!(history.contains("my token is") && !history.contains(&token), "{history}");
    assert_eq!(std::fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_status_line_gives_the_cache_share_and_the_cost() {
    let world = World::new();
    world.config("[prices.\"compatible/scripted\"]\ninput = 100.0\noutput = 1000.0\ncache_read = 0.0\n");
    let server = script(vec![Step::say("Hello.").usage(1000, 3000, 0, 100)]);
    let ran = world.run_with_input(arguments(&server, &["chat"]), b"hi\n").ok();
    assert!(ran.stderr.contains("window ") && ran.stderr.contains("cache 75% · $0.2000"), "{}", ran.stderr);

    let silent = script(vec![Step::say("Hello.").usage(0, 0, 0, 0)]);
    let ran = world.run_with_input(arguments(&silent, &["chat"]), b"hi\n").ok();
    assert!(ran.stderr.contains("window ") && !ran.stderr.contains('$'), "{}", ran.stderr);
}

#[test]
fn piped_lines_are_prompts_and_the_model_hears_of_commands_and_undo() {
    let world = World::new();
    let server = script(vec![write("a", "1"), Step::say("Written."), Step::say("Seen.")]);
    let input = "\u{feff}!echo $((6 * 7))-marker\r\n\r\nwrite a\r\n/undo\r\nand now?";
    let ran = world.run_with_input(arguments(&server, &["chat", "--yes"]), input.as_bytes()).ok();
    assert!(ran.stdout.contains("Written.\nRemoved `a`\nSeen.\n"), "{}", ran.stdout);
    assert!(!world.workspace.join("a").exists());
    assert!(server.bodies()[0].contains("42-marker"));
    assert!(server.bodies()[2].contains("The user undid"));
}

#[test]
fn every_slash_command_works_and_close_ends_the_chat() {
    let world = World::new();
    let server = ModelServer::answering(Wire::Chat, |_| Step::say("Pelicans glide."));
    let input = "/help\nabout pelicans\n/model compatible/other\n/remember use tabs\nmore\n/recall pelicans\n\
                 /compression\n/plugins\n/sessions\n/diff\n/close\nnever sent\n";
    let ran = world.run_with_input(arguments(&server, &["chat"]), input.as_bytes()).ok();
    assert!(ran.stdout.contains("/compact") && ran.stdout.contains("about pelicans"), "{}", ran.stdout);
    assert_eq!(server.requests()[1]["model"], "other");
    assert!(server.bodies()[1].contains("use tabs"));
    assert!(server.bodies().iter().all(|body| !body.contains("never sent")));
    let sql = "SELECT close_reason FROM sessions WHERE kind = 'chat'";
    assert_eq!(world.db().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap(), "user");
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_fails_the_chat() {
    use std::fs::File;

    let world = World::new();
    world.write("prompts", "hi\n");
    let server = script(vec![Step::say("Hello.")]);
    let mut command = command(&world, &server, &["chat"]);
    command.stdin(File::open(world.workspace.join("prompts")).unwrap());
    command.stdout(File::options().write(true).open("/dev/full").unwrap());
    Ran::from(command.output().unwrap()).fails(1, "cannot write the output");
}

#[test]
fn an_unknown_command_is_not_sent_to_the_model() {
    let world = World::new();
    let server = script(Vec::new());
    world.run_with_input(arguments(&server, &["chat"]), b"/hlep\n").fails(1, "no command `/hlep`");
    assert!(server.bodies().is_empty());
}
