//! The lines after a turn: what it changed, and the mode, the window, the cost and the background commands.

use crate::access::Mode;
use crate::conversation::Conversation;
use crate::host::Host;
use crate::ledger::session_cost;

const MAX_NAMED_FILES: usize = 6;

pub fn line(host: &Host, conversation: &Conversation, mode: Mode) -> String {
    let background = match host.commands().running_in_background() {
        0 => String::new(),
        count => format!(" · {count} in the background"),
    };
    format!("{mode} · {}{background}", figures(host, conversation))
}

/// `None` if the latest turn changed no file.
pub fn changes(conversation: &Conversation) -> Option<String> {
    let files = conversation.changed_files().ok().filter(|files| !files.is_empty())?;
    let names: Vec<_> =
        files.iter().take(MAX_NAMED_FILES).map(|name| name.escape_debug().to_string()).collect();
    let more = if files.len() > names.len() { " and more" } else { "" };
    Some(format!("Changed {}{more}. /diff shows how, and /undo takes it back.", names.join(", ")))
}

fn figures(host: &Host, conversation: &Conversation) -> String {
    let (model, usage) = (conversation.model(), conversation.usage());
    let window = conversation.capacity();
    let context = format!(
        "{} · window {}% of {}",
        model.name(),
        percent(conversation.window_tokens(), window),
        tokens(window)
    );
    // Some servers report no usage, which does not make them free.
    if usage.total() == 0 {
        return context;
    }
    let cost = host
        .store()
        .ok()
        .and_then(|store| session_cost(store, conversation.session(), 0, &host.config.prices).ok()?);
    let spent = match cost {
        Some(cost) => format!("${cost:.4}"),
        None => format!("{} tokens", tokens(usage.total())),
    };
    let cached = percent(usage.cache_read.unsigned_abs(), usage.total_input().unsigned_abs());
    format!("{context} · cache {cached}% · {spent}")
}

fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

fn tokens(count: u64) -> String {
    if count < 10_000 { count.to_string() } else { format!("{}k", count / 1000) }
}
