//! Shows a turn's events as they happen: the model's words, a live line for each running call,
//! then that call's time and saving.

use std::io::{stderr, stdout};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::markdown::Markdown;
use super::screen::{self, DIM, GREEN, PLAIN, RED, Screen, Stream, YELLOW, paint};
use crate::conversation::Event;
use crate::frontend::terminal;
use crate::system;

/// How much of the words that are still arriving is shown.
const DRAFT_BYTES: usize = 1000;
const DRAFT_ROWS: usize = 6;
const LABEL_CHARS: usize = 100;
const FAILURE_CHARS: usize = 200;
/// The lines shown from each end of a failed call's result.
const FAILURE_LINES: usize = 4;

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

pub struct Progress(Mutex<State>);

struct Running {
    id: String,
    label: String,
    since: Instant,
}

struct State {
    mode: ProgressKind,
    screen: Screen,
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
}

/// Suspends progress output while an approval question uses the terminal. Dropping it resumes the output.
pub struct Pause<'a>(&'a Progress);

impl Progress {
    pub fn new(mode: ProgressKind) -> Self {
        Self(Mutex::new(State {
            mode,
            screen: Screen::default(),
            markdown: screen::is_screen(&stdout()).then(|| Markdown::new(Stream::Out.colour())),
            waiting_since: None,
            running: Vec::new(),
            draft: String::new(),
            streamed: false,
            held: None,
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self) {
        let mut state = self.state();
        state.waiting_since = Some(Instant::now());
        state.redraw();
    }

    pub fn tick(&self) {
        self.state().redraw();
    }

    pub fn show(&self, event: Event) {
        let mut state = self.state();
        if state.mode == ProgressKind::Json {
            terminal::json(&event);
            return;
        }
        state.take(event);
        state.redraw();
    }

    pub fn end(&self) {
        let mut state = self.state();
        if state.mode == ProgressKind::Chat {
            state.flush();
        }
        state.draft.clear();
        state.running.clear();
        state.waiting_since = None;
        state.streamed = false;
        state.screen.draw(&[]);
        state.screen.unmute();
    }

    pub fn pause(&self) -> Pause<'_> {
        let mut state = self.state();
        state.flush();
        state.screen.draw(&[]);
        state.screen.unmute();
        state.held = Some(Vec::new());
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
    fn take(&mut self, event: Event) {
        match event {
            Event::Text { text } => self.words(&text),
            Event::Thinking { .. } => {}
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
                if self.streamed {
                    self.draft.clear();
                }
                self.streamed = false;
                self.notice(&format!("Retry {attempt} in {}: {cause}", duration(wait_ms)));
            }
            Event::CallStarted { id, tool, summary } => {
                self.flush();
                let label = call_label(&tool, &summary);
                if !screen::is_screen(&stderr()) {
                    self.print(Stream::Err, format!("• {label}\n"));
                }
                self.running.push(Running { id, label, since: Instant::now() });
            }
            Event::CallFinished { id, tool, summary, ok, text, ms, original_bytes } => {
                self.flush();
                self.running.retain(|call| call.id != id);
                self.waiting_since = self.waiting_since.map(|_| Instant::now());
                self.print(
                    Stream::Err,
                    finished(&call_label(&tool, &summary), ok, &text, ms, original_bytes),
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
        let rest = self.markdown.as_mut().map(|markdown| markdown.finish(screen::size().0));
        self.print(Stream::Out, rest.unwrap_or_default());
    }

    fn print_words(&mut self, lines: &str) {
        let (stream, text) = match (self.mode, &mut self.markdown) {
            (ProgressKind::Chat, Some(markdown)) => {
                let width = screen::size().0;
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
        self.print(Stream::Err, paint(Stream::Err, YELLOW, text) + "\n");
    }

    fn print(&mut self, stream: Stream, text: String) {
        match &mut self.held {
            _ if text.is_empty() => {}
            Some(held) => held.push((stream, text)),
            None => {
                self.screen.draw(&[]);
                stream.write(&text);
            }
        }
    }

    fn redraw(&mut self) {
        let live = self.mode != ProgressKind::Json && self.held.is_none() && screen::is_screen(&stderr());
        let Some(waiting_since) = self.waiting_since.filter(|_| live) else { return };
        // `run` may be a background job, which must leave the terminal's modes alone.
        if self.mode == ProgressKind::Chat {
            self.screen.mute();
        }
        let (columns, height) = screen::size();
        let width = columns.saturating_sub(1);
        let status = |since: Instant, label: &str| {
            let rows = screen::rows(&format!("• {}s {label}", since.elapsed().as_secs()), width);
            paint(Stream::Err, DIM, rows.first().map_or("", String::as_str))
        };
        let start = self.draft.floor_char_boundary(self.draft.len().saturating_sub(DRAFT_BYTES));
        let mut lines = screen::rows(&self.draft[start..], width);
        lines.drain(..lines.len().saturating_sub(DRAFT_ROWS));
        lines.extend(self.running.iter().map(|call| status(call.since, &call.label)));
        if lines.is_empty() {
            lines.push(status(waiting_since, "working; Ctrl-C stops"));
        }
        // Lines that scroll off the top could not be erased.
        lines.truncate(height.saturating_sub(1));
        self.screen.draw(&lines);
    }
}

fn call_label(tool: &str, summary: &str) -> String {
    terminal::one_line(&format!("{tool} {summary}"), LABEL_CHARS)
}

/// The line of a finished call, and for a failed one the two ends of its result.
fn finished(label: &str, ok: bool, text: &str, ms: u64, original_bytes: u64) -> String {
    let mut figures = duration(ms);
    let shown = text.len() as u64;
    if original_bytes > shown {
        let saved = (original_bytes - shown) * 100 / original_bytes;
        figures += &format!(", {} → {}, {saved}% saved", system::size(original_bytes), system::size(shown));
    }
    let mark = if ok { paint(Stream::Err, GREEN, "✓") } else { paint(Stream::Err, RED, "✗") };
    let figures = paint(Stream::Err, DIM, &format!("({figures})"));
    let mut line = format!("{mark} {} {figures}\n", paint(Stream::Err, PLAIN, label));
    if !ok {
        for row in ends(text) {
            line += &format!("  {}\n", paint(Stream::Err, DIM, &row));
        }
    }
    line
}

/// The first and last lines of a result. A tool states its error first, and a command states it last.
fn ends(text: &str) -> Vec<String> {
    let mut lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.len() > 2 * FAILURE_LINES + 1 {
        lines.drain(FAILURE_LINES + 1..lines.len() - FAILURE_LINES);
        lines[FAILURE_LINES] = "…";
    }
    lines.into_iter().map(|line| terminal::one_line(line, FAILURE_CHARS)).collect()
}

fn duration(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}
