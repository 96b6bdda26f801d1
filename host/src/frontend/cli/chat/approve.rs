//! Asks the person at the terminal whether a call may run.

use std::io::stdin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rustix::termios::{QueueSelector, tcflush};

use super::keys;
use super::preview::preview;
use super::progress::Progress;
use super::screen::{BOLD, Stream, paint};
use crate::access::Workspace;
use crate::dispatch::{Answer, Approver, Question};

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
        loop {
            // What was typed before the question appeared is no answer to it.
            let _ = tcflush(stdin(), QueueSelector::IFlush);
            Stream::Err.write(&paint(Stream::Err, BOLD, choices));
            let Some(line) = typed_line().await else { return Answer::No(None) };
            if let Some(answer) = parse(&line) {
                return answer;
            }
        }
    }
}

/// The next line, or `None` when input has ended. It polls, because a thread that is blocked in
/// `read` would outlive a cancelled question and swallow the next prompt.
async fn typed_line() -> Option<String> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        tokio::time::sleep(KEY_POLL_INTERVAL).await;
        line.extend(keys::waiting()?);
    }
    Some(String::from_utf8_lossy(&line).into_owned())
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
