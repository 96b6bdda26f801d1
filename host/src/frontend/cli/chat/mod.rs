//! `chat`: a conversation at the terminal. `run` shares its flags, its display and its approvals.

mod approve;
mod code;
mod complete;
mod driver;
mod echo;
mod finished;
mod first_run;
mod flags;
mod footer;
mod history;
mod input;
mod keys;
mod markdown;
mod picker;
mod preview;
mod progress;
pub(super) mod screen;
mod slash;
mod status;

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub(super) use self::driver::Driver;
pub(super) use self::flags::{Flags, usual_mode};
pub(super) use self::history::forget_prompts;
use self::input::{Entry, Input};
pub(super) use self::progress::ProgressKind;
use self::screen::{DIM, RED, Stream, is_interactive, paint, say};
use self::status::Status;
use super::{App, terminal};
use crate::conversation::{Conversation, Event};
use crate::secrets::{Redacted, joined};
use crate::store::Session;
use crate::system::wait;
use crate::transcript::{Role, Usage};

/// How much of its last prompt a resumed chat shows, and of its last answer where there is no screen.
const RECAP_CHARS: usize = 300;

#[derive(Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let driver = Driver::new(app, args.flags, ProgressKind::Chat).await?;
    let connections = driver.connect().await;
    let mut chat =
        Chat { driver, conversation: None, notes: Vec::new(), choices: Vec::new(), is_over: false };
    let code = chat.converse().await;
    connections.close().await;
    code
}

struct Chat {
    driver: Driver,
    /// A new one is opened by the first prompt, which gives it its title.
    conversation: Option<Conversation>,
    /// What the model is told with the next prompt.
    notes: Vec<Redacted>,
    /// The chats that `/resume` has just listed.
    choices: Vec<Session>,
    is_over: bool,
}

impl Chat {
    async fn converse(&mut self) -> anyhow::Result<ExitCode> {
        let is_terminal = stdin().is_terminal();
        match self.driver.resumed.clone() {
            Some(session) => self.resume(session)?,
            None if is_terminal => {
                say(DIM, &format!("{} · /help lists the commands", self.driver.settings.model))
            }
            None => {}
        }
        if is_terminal {
            say(
                DIM,
                &format!("Mode {}: {}. /mode changes it.", self.driver.mode(), self.driver.mode().meaning()),
            );
        }
        let mut input = Input::new(&self.driver.host);
        let mut failed = false;
        while !self.is_over
            && let Some(line) = self.next_entry(&mut input).await?
        {
            if let Err(error) = self.until_interrupt(line.trim()).await {
                Stream::Err.write(&(paint(Stream::Err, RED, &format!("{error:#}")) + "\n"));
                failed = true;
                // What was typed meanwhile may no longer apply, so the user gets it back.
                let mut unsent = Vec::from(std::mem::take(&mut self.driver.typed_ahead));
                unsent.push(self.driver.progress.take_unsent());
                unsent.retain(|line| !line.is_empty());
                input.prefill(unsent.join("\n"));
            }
        }
        if let Some(conversation) = self.conversation.as_ref().filter(|open| open.has_begun()) {
            // Not wrapped, so that the command can be copied.
            let line =
                format!("Resume with `cofferdam chat {}`.", self.driver.resume_flags(conversation.session()));
            Stream::Err.write(&(paint(Stream::Err, DIM, &line) + "\n"));
        }
        // A person saw each failure as it happened; a script has only the exit status.
        Ok(if failed && !is_terminal { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    async fn next_entry(&mut self, input: &mut Input) -> anyhow::Result<Option<String>> {
        if let Some(line) = self.driver.typed_ahead.pop_front() {
            say(DIM, &format!("> {}", terminal::one_line(&line, RECAP_CHARS)));
            return Ok(Some(line));
        }
        input.prefill(self.driver.progress.take_unsent());
        if is_interactive() {
            Stream::Err.write("\n");
        }
        loop {
            if is_interactive() {
                input.set_status(self.status_line());
            }
            match input.next().await? {
                Entry::Line(line) => return Ok(Some(line)),
                Entry::Leave => return Ok(None),
                Entry::NextMode => self.driver.set_mode(self.driver.mode().next()),
            }
        }
    }

    fn status_line(&self) -> String {
        match &self.conversation {
            Some(conversation) => Status::of(&self.driver.host, conversation).line(self.driver.mode()),
            None => format!("{} · {}", self.driver.mode(), self.driver.settings.model),
        }
    }

    /// Prints the status line, unless it stands under the prompt.
    fn print_status(&self) {
        if !is_interactive() {
            say(DIM, &self.status_line());
        }
    }

    fn resume(&mut self, session: Session) -> anyhow::Result<()> {
        self.conversation.take_if(|open| open.session().key == session.key);
        let conversation = self.driver.open(Some(session.clone()), "")?;
        say(DIM, &format!("Resumed {}: {}", session.id, session.title));
        let last_words = |role: Role| {
            let own = conversation.messages().iter().rev().filter(|message| message.role == role);
            own.map(|message| message.text()).find(|text| !text.is_empty())
        };
        if let Some(prompt) = last_words(Role::User) {
            say(DIM, &format!("you: {}", terminal::one_line(&prompt, RECAP_CHARS)));
        }
        match last_words(Role::Assistant) {
            Some(answer) if is_interactive() && !self.driver.json => {
                self.driver.progress.show(Event::Reply { text: answer.to_string(), usage: Usage::default() });
                self.driver.progress.end();
            }
            Some(answer) => say(DIM, &format!("model: {}", terminal::one_line(&answer, RECAP_CHARS))),
            None => {}
        }
        self.notes.clear();
        self.conversation = Some(conversation);
        self.print_status();
        Ok(())
    }

    /// Acts on one entry. Ctrl-C cancels that entry alone.
    async fn until_interrupt(&mut self, line: &str) -> anyhow::Result<()> {
        let mut interrupts = signal(SignalKind::interrupt())?;
        let cancel = CancellationToken::new();
        let _waits = wait::cancel_with(&cancel, None);
        // The listener is a task of its own, because waiting for another process blocks this thread.
        let interrupted = cancel.clone();
        let listener =
            tokio::spawn(async move { interrupts.recv().await.inspect(|()| interrupted.cancel()) });
        let done = self.act(line, &cancel).await;
        listener.abort();
        done
    }

    async fn act(&mut self, line: &str, cancel: &CancellationToken) -> anyhow::Result<()> {
        let choices = std::mem::take(&mut self.choices);
        if let Some(chosen) =
            line.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?))
        {
            return self.resume(chosen.clone());
        }
        match (line.strip_prefix('!'), slash::split(line)) {
            _ if line.is_empty() => Ok(()),
            (Some(command), _) => self.exec(command.trim(), cancel).await,
            (None, Some((name, rest))) => self.slash(name, rest, cancel).await,
            (None, None) => self.prompt(line, cancel).await,
        }
    }

    async fn prompt(&mut self, prompt: &str, cancel: &CancellationToken) -> anyhow::Result<()> {
        let conversation = match self.conversation.take() {
            Some(conversation) => conversation,
            None => self.driver.open(None, prompt)?,
        };
        let conversation = self.conversation.insert(conversation);
        self.notes.drain(..).for_each(|note| conversation.add_note(note));
        let end = self.driver.turn(conversation, prompt, cancel.clone()).await?;
        if !self.driver.json {
            if let Some(line) = status::changes(conversation) {
                say(DIM, &line);
            }
            self.print_status();
        }
        if let Some(cause) = end.stopped {
            bail!("Stopped: {cause}");
        }
        if end.close_requested { self.close("agent", cancel).await } else { Ok(()) }
    }

    /// Runs the user's own command.
    async fn exec(&mut self, command: &str, cancel: &CancellationToken) -> anyhow::Result<()> {
        ensure!(!command.is_empty(), "usage: !COMMAND");
        let host = &self.driver.host;
        let mut context = host.context(self.conversation.as_ref().map(Conversation::session))?;
        context.cancel = cancel.clone();
        // The model may have written an env file since the chat began.
        host.commands().learn_env_files()?;
        let argv = ["sh", "-c", command].map(OsString::from);
        let (outcome, code) = host.outputs.exec(&context, &argv, host.workspace.root()).await?;
        let output = &outcome.record.result;
        terminal::line(output.trim_end());
        let command = host.secrets.redact(command);
        self.notes.push(joined!["The user ran `", command, "` (exit status ", code, "):\n", output]);
        Ok(())
    }

    fn note(&mut self, text: &str) {
        self.notes.push(self.driver.host.secrets.redact(text));
    }

    /// Closes the session and ends the chat. If that fails, the chat goes on.
    async fn close(&mut self, reason: &str, cancel: &CancellationToken) -> anyhow::Result<()> {
        // Closing takes the session's lock, so the conversation must let go of it.
        if let Some(session) = self.conversation.take().map(|conversation| conversation.session().clone())
            && let Err(error) = self.driver.close(&session, reason, cancel).await
        {
            self.conversation = Some(self.driver.open(Some(session), "")?);
            return Err(error);
        }
        self.is_over = true;
        Ok(())
    }
}
