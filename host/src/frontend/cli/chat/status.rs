//! The status line (mode, model, window, cost and background commands), and the files that a turn changed.

use std::sync::Arc;

use crate::access::Mode;
use crate::conversation::Conversation;
use crate::host::Host;
use crate::ledger::session_cost;
use crate::store::Session;
use crate::transcript::Usage;

const MAX_NAMED_FILES: usize = 6;

/// A copy of a conversation's figures, which can be kept up to date while a turn has the conversation.
pub struct Status {
    host: Arc<Host>,
    session: Session,
    model: String,
    capacity: u64,
    window_tokens: u64,
    usage: Usage,
    /// Finding it reads all of the session's requests, so it is renewed only after a reply.
    cost: Option<f64>,
}

impl Status {
    pub fn of(host: &Arc<Host>, conversation: &Conversation) -> Self {
        Self {
            host: host.clone(),
            session: conversation.session().clone(),
            model: conversation.model().name().into(),
            capacity: conversation.capacity(),
            window_tokens: conversation.window_tokens(),
            usage: conversation.usage(),
            cost: cost(host, conversation.session()),
        }
    }

    pub fn add_reply(&mut self, usage: Usage) {
        self.usage += usage;
        if usage.total() > 0 {
            self.window_tokens = usage.total();
            self.cost = cost(&self.host, &self.session);
        }
    }

    pub fn line(&self, mode: Mode) -> String {
        let used = percent(self.window_tokens, self.capacity);
        let mut line = format!("{mode} · {} · window {used}% of {}", self.model, tokens(self.capacity));
        // Some servers report no usage, which does not make them free.
        if self.usage.total() > 0 {
            let cached =
                percent(self.usage.cache_read.unsigned_abs(), self.usage.total_input().unsigned_abs());
            line += &format!(" · cache {cached}% · {}", self.spent());
        }
        match self.host.commands().running_in_background() {
            0 => line,
            count => format!("{line} · {count} in the background"),
        }
    }

    fn spent(&self) -> String {
        match self.cost {
            Some(cost) => format!("${cost:.4}"),
            None => format!("{} tokens", tokens(self.usage.total())),
        }
    }
}

/// `None` if the latest turn changed no file.
pub fn changes(conversation: &Conversation) -> Option<String> {
    let files = conversation.changed_files().ok().filter(|files| !files.is_empty())?;
    let names: Vec<_> =
        files.iter().take(MAX_NAMED_FILES).map(|name| name.escape_debug().to_string()).collect();
    let more = if files.len() > names.len() { " and more" } else { "" };
    Some(format!("Changed {}{more}. /diff shows how, and /undo takes it back.", names.join(", ")))
}

fn cost(host: &Host, session: &Session) -> Option<f64> {
    session_cost(host.store().ok()?, session, 0, &host.config.prices).ok()?
}

fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

fn tokens(count: u64) -> String {
    if count < 10_000 { count.to_string() } else { format!("{}k", count / 1000) }
}
