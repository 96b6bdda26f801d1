//! The steps of the tour, and how each is shown.

use anstyle::Style;
use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::project::Project;
use super::timeline;
use crate::command::without_namespaces;
use crate::frontend::cli::chat::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Stream, YELLOW, paint};
use crate::frontend::terminal;

const CALLS: &str = include_str!("../../../../tour/calls.jsonl");

pub async fn tell(project: &Project, json: bool) -> Result<()> {
    let mut tour = Tour { project, json, step: 0, title: "" };
    tour.say("A tour of cofferdam, in a temporary project called `shop`. It uses no model and no key.");
    tour.say("Each line after a $ really runs, and what follows is its output.");

    tour.begin("A plugin is refused a file");
    tour.say("Every tool is a WebAssembly plugin that can touch only what its call declared.");
    tour.say("Some paths are closed to all of them, even to the bundled `read`.");
    tour.show("cofferdam call read path=.env", 1).await?;

    tour.begin("Calls overlap");
    tour.say("The same declarations order the calls. Those that only read run together, and a write waits.");
    if !without_namespaces("").confines() {
        tour.say("Where the system cannot hold a command to reading, each command runs alone.");
    }
    let line = "cofferdam batch calls.jsonl";
    let results = tour.run(line, 0).await?;
    tour.print_output(&timeline::draw(CALLS, &results)?);
    tour.say("`batch` prints each result and its times as JSON. The bars are drawn from those times.");

    tour.begin("A failing log is shortened, and read back");
    tour.say("The tests print 400 results. A sandboxed transformer picks the lines that a model needs,");
    tour.say("and the host marks every cut.");
    let log = tour.show("cofferdam exec -- sh test.sh", 1).await?;
    let handle = log.rsplit_once("cofferdam show ").and_then(|(_, rest)| rest.split(' ').next());
    let handle = handle.context("the shortened log names no handle")?;
    tour.say("Nothing is lost: any cut can be read back by its handle.");
    tour.show(&format!("cofferdam show {handle} --lines 199-202"), 0).await?;

    tour.begin("A secret is redacted");
    tour.say("A command finds .env, as the project needs it. Its secrets reach neither model nor store.");
    tour.show("cofferdam call shell command='cat .env'", 0).await?;

    tour.begin("A change is undone");
    tour.say("The file changes of tools and of commands are recorded, so a turn can be taken back.");
    tour.show("cofferdam call edit path=price.sh old='-gt 200' new='-ge 200'", 0).await?;
    tour.show("grep 200 price.sh", 0).await?;
    tour.show("cofferdam call shell command='rm price.sh'", 0).await?;
    tour.show("cofferdam undo", 0).await?;
    tour.show("cofferdam undo", 0).await?;
    tour.show("grep 200 price.sh", 0).await?;

    tour.begin("A chat becomes a digest, and is recalled");
    tour.say("When a chat is closed, a sandboxed distiller writes its digest as a Markdown file.");
    tour.show("cofferdam sessions import chat.jsonl", 0).await?;
    tour.show("cofferdam sessions close", 0).await?;
    tour.say("Later chats find it with the `recall` tool, and so can you.");
    tour.show("cofferdam recall when does the discount start --limit 2", 0).await?;

    tour.end();
    Ok(())
}

struct Tour<'a> {
    project: &'a Project,
    /// Prints one object for each command, in place of the story.
    json: bool,
    step: u32,
    title: &'static str,
}

impl Tour<'_> {
    fn begin(&mut self, title: &'static str) {
        self.step += 1;
        self.title = title;
        self.print(BOLD, &format!("\n{}. {title}", self.step));
    }

    fn say(&self, text: &str) {
        self.print(DIM, text);
    }

    fn end(&self) {
        self.print(BOLD, "\nNext");
        match self.project.lines_to_enter() {
            Some(lines) if self.json => terminal::json(&json!({ "kept": lines })),
            Some(lines) => {
                self.say("The project is kept. To repeat a command there:");
                lines.iter().for_each(|line| self.print(CYAN, &format!("  {line}")));
            }
            None => self.say("The project is removed now. `cofferdam tour --keep` leaves it for you to try."),
        }
        self.say("To work with a model in your own project:");
        self.print(CYAN, "  cofferdam chat --model PROVIDER/NAME");
    }

    /// Runs a line and prints its output.
    async fn show(&self, line: &str, expected_code: i32) -> Result<String> {
        let output = self.run(line, expected_code).await?;
        self.print_output(&output);
        Ok(output)
    }

    /// Prints a line, runs it and gives its stdout. Its stderr is shown only if the step goes wrong.
    async fn run(&self, line: &str, expected_code: i32) -> Result<String> {
        self.print(CYAN.bold(), &format!("  $ {line}"));
        let ran = self.project.run(line).await?;
        let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(
            ran.status.code() == Some(expected_code) && !stdout.is_empty(),
            "the tour stopped, as `{line}` ended unexpectedly ({}); `cofferdam doctor` checks this system\n{stdout}{stderr}",
            ran.status
        );
        if self.json {
            terminal::json(&json!({
                "step": self.step, "title": self.title, "command": line, "exit_code": expected_code, "output": stdout,
            }));
        }
        Ok(stdout.into_owned())
    }

    fn print_output(&self, output: &str) {
        for line in self.project.shorten_paths(output).lines() {
            self.print(style_of(line), &format!("    {line}"));
        }
    }

    fn print(&self, style: Style, text: &str) {
        if !self.json {
            Stream::Out.write(&(paint(Stream::Out, style, text) + "\n"));
        }
    }
}

/// Draws the eye to failures, and to what the host added to an output.
fn style_of(line: &str) -> Style {
    if line.contains("FAILED") || line.contains("may not") {
        RED
    } else if line.starts_with(['[', '~']) || line.contains("[REDACTED") {
        YELLOW
    } else if line.contains('█') {
        GREEN
    } else {
        PLAIN
    }
}
