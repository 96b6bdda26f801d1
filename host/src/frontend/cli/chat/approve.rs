//! Asks the person at the terminal whether a call may run.

use std::io::{stderr, stdin};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rustix::termios::{QueueSelector, tcflush};
use unicode_width::UnicodeWidthChar;

use super::echo::Echo;
use super::keys::{self, Keys, Typed};
use super::preview::preview;
use super::progress::Progress;
use super::screen::{BOLD, Stream, is_screen, paint};
use crate::access::Workspace;
use crate::dispatch::{Answer, Approver, Question};
use crate::frontend::terminal;

const CHOICES: &str = "Allow? y yes, a always, n [REASON] no: ";
const CHOICES_WITHOUT_ALWAYS: &str = "Allow? y yes, n [REASON] no: ";
pub const KEY_POLL_INTERVAL: Duration = Duration::from_millis(25);
const BELL: &str = "\x07";

pub struct TerminalApprover {
    workspace: Arc<Workspace>,
    progress: Arc<Progress>,
}

impl TerminalApprover {
    pub fn new(workspace: Arc<Workspace>, progress: Arc<Progress>) -> Self {
        Self { workspace, progress }
    }
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn ask(&self, question: &Question) -> Answer {
        Stream::Err.write(BELL);
        // The end of a sentence for the model must not be taken for an answer.
        while self.progress.is_mid_line() {
            tokio::time::sleep(KEY_POLL_INTERVAL).await;
        }
        let _pause = self.progress.pause();
        Stream::Err.write(&preview(question, &self.workspace));
        let choices = if question.always.is_some() { CHOICES } else { CHOICES_WITHOUT_ALWAYS };
        let choices = paint(Stream::Err, BOLD, choices);
        loop {
            // What was typed before the question appeared is no answer to it.
            let _ = tcflush(stdin(), QueueSelector::IFlush);
            let typed =
                if is_screen(&stderr()) { read_keys(&choices).await } else { read_line(&choices).await };
            match typed {
                Typed::Enter(line) => {
                    if let Some(answer) = parse(&line) {
                        return answer;
                    }
                }
                Typed::Escape => {
                    // Stopping the turn drops this future.
                    self.progress.request_stop();
                    return std::future::pending().await;
                }
                Typed::End => return Answer::No(None),
                Typed::Tab(_) | Typed::ShiftTab => {}
            }
        }
    }
}

/// Shows `choices`, and reads until Enter or Esc. It polls, because a thread that is blocked in `read` would outlive
/// a cancelled question and swallow the next prompt.
async fn read_keys(choices: &str) -> Typed {
    let (mut echo, mut keys, mut shown) = (Echo::default(), Keys::default(), String::new());
    loop {
        if echo.mute() {
            Stream::Err.write(&format!("{choices}{shown}"));
        }
        tokio::time::sleep(KEY_POLL_INTERVAL).await;
        let typed = keys::waiting().map_or(Some(Typed::End), |bytes| keys.take(&bytes));
        keys.before_cursor = match &typed {
            Some(Typed::Enter(line) | Typed::Tab(line)) => line.clone(),
            // The cursor stays at the end.
            _ => keys.take_line(),
        };
        let line = terminal::safe(&keys.before_cursor).replace(['\n', '\t'], " ");
        while !line.starts_with(&shown) {
            let columns = shown.pop().and_then(UnicodeWidthChar::width).unwrap_or(0);
            Stream::Err.write(&"\x08 \x08".repeat(columns));
        }
        Stream::Err.write(&line[shown.len()..]);
        shown = line;
        if let Some(typed @ (Typed::Enter(_) | Typed::Escape | Typed::End)) = typed {
            Stream::Err.write("\n");
            return typed;
        }
    }
}

/// For a terminal that takes no escape codes, and so edits the line itself.
async fn read_line(choices: &str) -> Typed {
    Stream::Err.write(choices);
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        tokio::time::sleep(KEY_POLL_INTERVAL).await;
        let Some(bytes) = keys::waiting() else { return Typed::End };
        line.extend(bytes);
    }
    Typed::Enter(String::from_utf8_lossy(&line).into_owned())
}

/// "yes, but…" is no approval, so only a refusal may have more words.
fn parse(line: &str) -> Option<Answer> {
    let line = line.trim();
    let (word, reason) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    match (word.to_lowercase().as_str(), reason.trim()) {
        ("y" | "yes", "") => Some(Answer::Yes),
        ("a" | "always", "") => Some(Answer::Always),
        ("n" | "no", reason) => Some(Answer::No((!reason.is_empty()).then(|| reason.to_owned()))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        assert!(matches!(parse(" Yes\n"), Some(Answer::Yes)));
        for line in ["", "\n", "yes, but not that file", "a different way", "yy"] {
            assert!(parse(line).is_none(), "{line}");
        }
    }

    #[test]
    fn a_refusal_keeps_its_reason() {
        assert!(matches!(parse("No, use Tabs\n"), Some(Answer::No(Some(reason))) if reason == "use Tabs"));
        assert!(matches!(parse("n"), Some(Answer::No(None))));
    }
}
