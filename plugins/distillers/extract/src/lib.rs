//! A distiller that needs no model: it keeps the requests, decisions, facts and final answers.

mod sentences;

use std::collections::BTreeSet;

use cofferdam_sdk::{Chat, Distiller, Draft, Message, Result, Role};

use sentences::{Kind, excerpt};

cofferdam_sdk::distiller!(Extract);

const MAX_ITEMS: usize = 40;
const TITLE_BYTES: usize = 60;
const SUMMARY_LINE_BYTES: usize = 200;
const ITEM_BYTES: usize = 400;
const ANSWER_BYTES: usize = 800;

struct Extract;

impl Distiller for Extract {
    fn distill(chat: &Chat) -> Result<Draft> {
        let messages: Vec<_> =
            chat.transcript.iter().filter(|message| !message.text.trim().is_empty()).collect();
        let first = messages.first().ok_or("the chat has no messages to make a digest from")?;
        let requests: Vec<_> = messages
            .iter()
            .filter(|message| message.role == Role::User)
            .map(|message| &*message.text)
            .collect();
        let answers = final_answers(&messages);
        let decisions = notable(&messages, Kind::Decision);
        let body = [
            section("Requests", &requests, ITEM_BYTES),
            section("Decisions", &decisions, ITEM_BYTES),
            section("Facts", &notable(&messages, Kind::Fact), ITEM_BYTES),
            section("Answers", &answers, ANSWER_BYTES),
        ];
        let summary = [
            ("Asked", requests.first()),
            ("Last asked", requests.last().filter(|_| requests.len() > 1)),
            ("Decided", decisions.last()),
            ("Answer", answers.last()),
        ];
        let summary: Vec<_> = summary
            .into_iter()
            .filter_map(|(label, text)| Some(format!("{label}: {}", excerpt(text?, SUMMARY_LINE_BYTES))))
            .collect();
        let title =
            if chat.name.trim().is_empty() { excerpt(&first.text, TITLE_BYTES) } else { chat.name.clone() };
        Ok(Draft { title, summary: summary.join("\n"), body: body.concat().trim_end().into() })
    }
}

/// The assistant's last message of each turn. The ones before it only narrate tool calls.
fn final_answers<'a>(messages: &[&'a Message]) -> Vec<&'a str> {
    let runs = messages.chunk_by(|earlier, later| earlier.role == later.role);
    let lasts = runs.filter_map(|run| run.last().copied());
    lasts.filter(|message| message.role == Role::Assistant).map(|message| message.text.as_str()).collect()
}

/// Each distinct sentence of one kind, oldest first.
fn notable<'a>(messages: &[&'a Message], kind: Kind) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    let all = messages.iter().copied().flat_map(|message| sentences::split(&message.text));
    all.filter(|&sentence| sentences::kind(sentence) == Some(kind) && seen.insert(sentence)).collect()
}

/// A heading and its list. Of a list longer than [`MAX_ITEMS`], the middle is left out.
fn section(heading: &str, items: &[&str], item_bytes: usize) -> String {
    if items.is_empty() {
        return String::new();
    }
    let left_out = MAX_ITEMS / 2..items.len().saturating_sub(MAX_ITEMS / 2);
    let mut text = format!("## {heading}\n\n");
    for (index, item) in items.iter().enumerate() {
        if !left_out.contains(&index) {
            text += &format!("- {}\n", excerpt(item, item_bytes));
        } else if index == left_out.start {
            text += &format!("- ({} more)\n", left_out.len());
        }
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_keeps_the_substance_and_drops_the_narration() {
        let mut chat = Chat::default();
        for (role, text) in [
            (Role::User, "Pick a database"),
            (Role::Assistant, "Looking around."),
            (Role::Assistant, "We decided on SQLite. The file is data/app.db."),
        ] {
            chat.transcript.push(Message { role, text: text.into() });
        }
        let draft = Extract::distill(&chat).unwrap();
        assert_eq!(draft.title, "Pick a database");
        assert!(draft.summary.starts_with("Asked: Pick a database\nDecided: We decided on SQLite.\n"));
        assert!(draft.body.contains("## Facts\n\n- The file is data/app.db.\n"));
        assert!(!draft.body.contains("Looking"));
    }

    #[test]
    fn long_list_counts_what_it_leaves_out() {
        let text = section("Facts", &["x"; MAX_ITEMS + 7], 10);
        assert_eq!(text.matches("- x").count(), MAX_ITEMS);
        assert!(text.contains("(7 more)"));
    }

    #[test]
    fn empty_chat_is_an_error() {
        assert!(Extract::distill(&Chat::default()).is_err());
    }
}
