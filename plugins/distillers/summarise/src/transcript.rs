//! Fits a transcript into a size: long messages lose their middle, and then so does the chat.

use cofferdam_sdk::{Message, Role};

/// The least room in which a message is still worth showing.
const MIN_SHARE: usize = 300;
/// Room for a speaker's name and the mark of a cut.
const OVERHEAD: usize = 20;

pub fn fit(messages: &[Message], budget: usize) -> String {
    let (head, tail) = ends(messages, budget);
    let share = largest_share(head.iter().chain(tail), budget);
    let mut text: String = head.iter().map(|message| render(message, share)).collect();
    let left_out = messages.len() - head.len() - tail.len();
    if left_out > 0 {
        text += &format!("[{left_out} messages left out]\n\n");
    }
    text.extend(tail.iter().map(|message| render(message, share)));
    text
}

fn cost(message: &Message, share: usize) -> usize {
    message.text.len().min(share) + OVERHEAD
}

/// The first messages set the task and the last hold its outcome, so the end gets two thirds.
fn ends(messages: &[Message], budget: usize) -> (&[Message], &[Message]) {
    let mut spent = 0;
    let mut fits = |message: &Message, limit: usize| {
        let fits = spent + cost(message, MIN_SHARE) <= limit;
        if fits {
            spent += cost(message, MIN_SHARE);
        }
        fits
    };
    let (head, rest) =
        messages.split_at(messages.iter().take_while(|message| fits(message, budget / 3)).count());
    let tail = rest.iter().rev().take_while(|message| fits(message, budget)).count();
    (head, &rest[rest.len() - tail..])
}

/// The most bytes that each message may keep. Short messages leave their room to the long ones.
fn largest_share<'a>(messages: impl Iterator<Item = &'a Message>, mut budget: usize) -> usize {
    let mut costs: Vec<_> = messages.map(|message| cost(message, usize::MAX)).collect();
    costs.sort_unstable();
    for (index, &size) in costs.iter().enumerate() {
        let even = budget / (costs.len() - index);
        if size > even {
            return even.saturating_sub(OVERHEAD);
        }
        budget -= size;
    }
    usize::MAX
}

fn render(message: &Message, share: usize) -> String {
    let speaker = if message.role == Role::User { "User" } else { "Assistant" };
    let text = &message.text;
    if text.len() <= share {
        return format!("{speaker}: {text}\n\n");
    }
    let start = &text[..text.floor_char_boundary(share / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - share / 2)..];
    format!("{speaker}: {start} […] {end}\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(text: String) -> Message {
        Message { role: Role::User, text }
    }

    #[test]
    fn long_message_loses_its_middle_and_short_ones_stay() {
        let text = fit(&[user("hello".into()), user(format!("start{}end", "é".repeat(9000)))], 2000);
        assert!(text.starts_with("User: hello\n\nUser: start") && text.ends_with("end\n\n"));
        assert!((1900..=2000).contains(&text.len()));
    }

    #[test]
    fn long_chat_keeps_both_ends() {
        let messages: Vec<_> = (0..1000).map(|number| user(format!("<{number}>").repeat(100))).collect();
        let text = fit(&messages, 24_000);
        assert!(text.contains("<0>") && text.contains("<999>") && text.contains("messages left out"));
        assert!(text.len() < 24_100);
    }
}
