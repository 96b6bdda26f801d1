//! The status line: the model, the share of its window in use, the cache's share and the cost.

use crate::conversation::Conversation;
use crate::host::Host;
use crate::ledger::session_cost;

pub fn line(host: &Host, conversation: &Conversation) -> String {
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
