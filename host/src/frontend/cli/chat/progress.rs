//! Shows a turn's events as they happen: the model's words, a live line for each running call,
//! then that call's time and saving.

mod live;

use std::io::{stderr, stdout};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::echo::Echo;
use super::finished::{self, duration};
use super::keys::{self, Keys, Typed};
use super::markdown::Markdown;
use super::screen::{self, DIM, Stream, YELLOW, paint};
use crate::access::Workspace;
use crate::conversation::Event;
use crate::frontend::proposed::Proposed;
use crate::frontend::terminal;
use crate::system::{last_bytes, locked};

/// How much of the words that are still arriving is shown.
const DRAFT_BYTES: usize = 1000;
const LABEL_CHARS: usize = 100;
/// How much is repeated of a line that the user sent during a turn.
const SENT_CHARS: usize = 300;

/// Where the model's words go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProgressKind {
    /// Words before a call are progress, on stderr. The caller prints the answer.
    Run,
    /// All words go to stdout.
    Chat,
    /// Each event is a line of JSON on stdout.
    Json,
}

/// What the user asks for during a turn.
pub enum UserAction {
    /// The model gets these words with its next request.
    Steer(String),
    /// This entry waits for the end of the turn.
    Queue(String),
    NextMode,
    Stop,
}

pub struct Progress(Mutex<State>);

struct Running {
    id: String,
    label: String,
    since: Instant,
    /// The change to show when it has been made.
    hunks: Option<String>,
}

struct State {
    mode: ProgressKind,
    echo: Echo,
    /// Unset when stdout is no terminal.
    markdown: Option<Markdown>,
    /// Set during a turn: when the model was last heard, or a call last ended.
    waiting_since: Option<Instant>,
    running: Vec<Running>,
    /// Words that are not yet printed.
    draft: String,
    /// Whether the current reply has sent any words.
    streamed: bool,
    /// While a question is open, output waits here.
    held: Option<Vec<(Stream, String)>>,
    workspace: Arc<Workspace>,
    /// The next call to start has been shown in a question.
    was_asked: bool,
    /// The end of the running commands' output.
    tail: String,
    keys: Keys,
    /// An approval question is waiting for the user to finish the line that they are typing.
    question_waits: bool,
    /// Esc was pressed at a question.
    stop_requested: bool,
    status_line: String,
    /// The end of what the model is thinking.
    thinking: String,
    /// What was printed last. On a screen, an empty line separates words from calls.
    last_printed: Option<Part>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Words,
    Calls,
}

/// Suspends progress output while an approval question uses the terminal. Dropping it resumes the output.
pub struct Pause<'a>(&'a Progress);

impl Progress {
    pub fn new(mode: ProgressKind, workspace: Arc<Workspace>) -> Self {
        Self(Mutex::new(State {
            mode,
            echo: Echo::default(),
            markdown: screen::is_screen(&stdout()).then(|| Markdown::new(Stream::Out.colour())),
            waiting_since: None,
            running: Vec::new(),
            draft: String::new(),
            streamed: false,
            held: None,
            workspace,
            was_asked: false,
            tail: String::new(),
            keys: Keys::default(),
            question_waits: false,
            stop_requested: false,
            status_line: String::new(),
            thinking: String::new(),
            last_printed: None,
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }

    pub fn has_status_line(&self) -> bool {
        self.state().mode == ProgressKind::Chat && screen::is_screen(&stderr())
    }

    pub fn set_status_line(&self, line: String) {
        self.state().status_line = line;
    }

    pub fn begin(&self) {
        let mut state = self.state();
        state.question_waits = false;
        state.stop_requested = false;
        state.waiting_since = Some(Instant::now());
        state.redraw();
    }

    pub fn tick(&self) {
        self.state().redraw();
    }

    /// Takes the keys that were pressed, unless a question has the terminal.
    pub fn read_keys(&self) -> Option<UserAction> {
        let mut state = self.state();
        if std::mem::take(&mut state.stop_requested) {
            return Some(UserAction::Stop);
        }
        if !state.echo.is_muted() {
            return None;
        }
        let bytes = keys::waiting().filter(|bytes| !bytes.is_empty())?;
        let is_command = |line: &str| line.starts_with('!') || super::slash::split(line).is_some();
        let action = match state.keys.take(&bytes) {
            Some(Typed::Enter(line) | Typed::Tab(line)) if line.trim().is_empty() => None,
            Some(Typed::Enter(line)) if !is_command(&line) => {
                state.print_sent(&line, "(with the next step)");
                Some(UserAction::Steer(line))
            }
            Some(Typed::Enter(line) | Typed::Tab(line)) => {
                state.print_sent(&line, "(after this turn)");
                Some(UserAction::Queue(line))
            }
            Some(Typed::ShiftTab) => Some(UserAction::NextMode),
            Some(Typed::Escape) => Some(UserAction::Stop),
            Some(Typed::End) | None => None,
        };
        state.redraw();
        action
    }

    /// Makes the next [`Self::read_keys`] ask for the turn to stop.
    pub fn request_stop(&self) {
        self.state().stop_requested = true;
    }

    /// Whether a question has to wait for the end of the user's line. The screen then says so.
    pub fn is_mid_line(&self) -> bool {
        let mut state = self.state();
        state.question_waits = !state.keys.is_empty();
        state.question_waits
    }

    /// What was typed and not sent.
    pub fn take_unsent(&self) -> String {
        self.state().keys.take_line()
    }

    pub fn show(&self, event: Event) {
        let mut state = self.state();
        // The next tick draws it.
        if let Event::CallOutput { text } = &event {
            let tail = std::mem::take(&mut state.tail) + text;
            state.tail = last_bytes(&tail, DRAFT_BYTES).into();
            return;
        }
        if state.mode == ProgressKind::Json {
            terminal::json(&event);
            return;
        }
        state.handle(event);
        state.redraw();
    }

    pub fn end(&self) {
        let mut state = self.state();
        if state.mode == ProgressKind::Chat {
            state.flush();
        }
        state.draft.clear();
        state.thinking.clear();
        state.last_printed = None;
        state.running.clear();
        state.waiting_since = None;
        state.streamed = false;
        terminal::draw_live(&[]);
        state.echo.unmute();
    }

    pub fn pause(&self) -> Pause<'_> {
        let mut state = self.state();
        state.flush();
        terminal::draw_live(&[]);
        state.echo.unmute();
        state.held = Some(Vec::new());
        state.was_asked = true;
        state.last_printed = Some(Part::Calls);
        Pause(self)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        Stream::Err.write("\n");
        for (stream, text) in state.held.take().unwrap_or_default() {
            stream.write(&text);
        }
        state.redraw();
    }
}

impl State {
    fn handle(&mut self, event: Event) {
        let thinking = std::mem::take(&mut self.thinking);
        match event {
            Event::Text { text } => self.words(&text),
            Event::Thinking { text } => self.thinking = last_bytes(&(thinking + &text), DRAFT_BYTES).into(),
            Event::CallOutput { .. } => {}
            Event::Reply { text, .. } => {
                if !self.streamed {
                    self.words(&text);
                }
                self.streamed = false;
                if self.mode == ProgressKind::Chat {
                    self.flush();
                }
            }
            Event::Retry { attempt, wait_ms, cause } => {
                let mut notice = format!("Retry {attempt} in {}: {cause}", duration(wait_ms));
                if std::mem::take(&mut self.streamed) {
                    self.draft.clear();
                    notice += "\nThe unfinished reply is discarded.";
                }
                self.notice(&notice);
            }
            Event::CallStarted { id, tool, summary, arguments } => {
                self.flush();
                let label = call_label(&tool, &summary);
                if !screen::is_screen(&stderr()) {
                    self.print(Stream::Err, format!("• {label}\n"));
                }
                let is_shown = !std::mem::take(&mut self.was_asked)
                    && self.mode == ProgressKind::Chat
                    && screen::is_screen(&stderr());
                let arguments = if is_shown { serde_json::from_str(&arguments).ok() } else { None };
                let hunks = arguments
                    .and_then(|arguments| Some(Proposed::of(&tool, &arguments, &self.workspace)?.hunks()));
                self.tail.clear();
                self.running.push(Running { id, label, since: Instant::now(), hunks });
            }
            Event::CallFinished { id, tool, summary, ok, text, ms, original_bytes, .. } => {
                self.flush();
                let hunks = self
                    .running
                    .extract_if(.., |call| call.id == id)
                    .last()
                    .and_then(|call| call.hunks.filter(|_| ok));
                self.was_asked &= ok;
                self.waiting_since = self.waiting_since.map(|_| Instant::now());
                self.separate(Part::Calls);
                self.print(
                    Stream::Err,
                    finished::line(&call_label(&tool, &summary), ok, &text, ms, original_bytes)
                        + &finished::diff(&hunks.unwrap_or_default()),
                );
            }
            Event::Compacted { before, after } => {
                self.notice(&format!("Compacted the window from {before} to {after} tokens"));
            }
            Event::Notice { text } => self.notice(&text),
        }
    }

    fn words(&mut self, text: &str) {
        if !self.streamed {
            self.flush();
        }
        self.streamed = true;
        self.draft.push_str(text);
        if self.mode == ProgressKind::Chat
            && let Some(last) = text.rfind('\n')
        {
            let end = self.draft.len() - text.len() + last;
            let whole: String = self.draft.drain(..=end).collect();
            self.print_words(&whole);
        }
    }

    /// Prints the words that are left of a reply.
    fn flush(&mut self) {
        let draft = std::mem::take(&mut self.draft);
        if !draft.trim().is_empty() {
            self.print_words(&format!("{}\n", draft.trim_end()));
        }
        let rest = self.markdown.as_mut().map(|markdown| markdown.finish(terminal::size().0));
        self.print(Stream::Out, rest.unwrap_or_default());
    }

    fn print_sent(&mut self, line: &str, when: &str) {
        let text = format!("> {} {}\n", terminal::one_line(line, SENT_CHARS), paint(Stream::Err, DIM, when));
        self.print(Stream::Err, text);
    }

    fn separate(&mut self, next: Part) {
        if self.last_printed.replace(next) != Some(next)
            && self.mode == ProgressKind::Chat
            && screen::is_interactive()
        {
            self.print(Stream::Err, "\n".into());
        }
    }

    fn print_words(&mut self, lines: &str) {
        self.separate(Part::Words);
        let (stream, text) = match (self.mode, &mut self.markdown) {
            (ProgressKind::Chat, Some(markdown)) => {
                let width = terminal::size().0;
                (Stream::Out, lines.lines().map(|line| markdown.line(line, width)).collect())
            }
            (ProgressKind::Chat, None) => (Stream::Out, terminal::safe(lines)),
            _ => (Stream::Err, terminal::safe(lines)),
        };
        self.print(stream, text);
    }

    fn notice(&mut self, text: &str) {
        // In `run`, the draft may still turn out to be the answer.
        if self.mode == ProgressKind::Chat {
            self.flush();
        }
        self.print(Stream::Err, paint(Stream::Err, YELLOW, &screen::wrapped_for_screen(text)) + "\n");
    }

    fn print(&mut self, stream: Stream, text: String) {
        match &mut self.held {
            _ if text.is_empty() => {}
            Some(held) => held.push((stream, text)),
            None => {
                terminal::draw_live(&[]);
                stream.write(&text);
            }
        }
    }
}

fn call_label(tool: &str, summary: &str) -> String {
    terminal::one_line(&format!("{tool} {summary}"), LABEL_CHARS)
}
