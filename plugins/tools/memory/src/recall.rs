//! The `recall` tool: searches, lists and reads past turns.

use cofferdam_sdk::memory::{self, Hit};
use cofferdam_sdk::{Claim, Output, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::given;

/// Search past chats by query, list a session's turns, or read one turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recall {
    /// Plain words
    query: Option<String>,
    session: Option<String>,
    turn: Option<u32>,
    limit: Option<u32>,
    /// Like 7d or 2026-01-31
    since: Option<String>,
}

impl Tool for Recall {
    const NAME: &'static str = "recall";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn call(self) -> Result<Output> {
        let search = |query, session| {
            memory::search_since(query, session, self.limit, given(self.since.as_deref()))
                .map(|hits| render(&hits, "No past turn matches; try other words"))
        };
        let query = given(self.query.as_deref());
        let text = match (query, given(self.session.as_deref()), self.turn) {
            (_, Some(session), Some(turn)) => memory::read_turn(session, turn),
            (Some(query), session, _) => search(query, session),
            (None, Some(session), None) => {
                memory::turns(session).map(|turns| render(&turns, "That session has no turns"))
            }
            (None, None, _) => Err("give `query`, or `session`, or `session` and `turn`".into()),
        };
        // A model that does not know the session makes one up, and its query is still good.
        let text = match (text, query) {
            (Err(cause), Some(query)) => {
                format!("{}\n(From all sessions, because {cause})", search(query, None)?)
            }
            (text, _) => text?,
        };
        Ok(Output::verbatim(text))
    }
}

fn render(hits: &[Hit], when_empty: &str) -> String {
    if hits.is_empty() {
        return when_empty.into();
    }
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut text = String::new();
    for Hit { session, turn, time, title, snippet } in hits {
        let date = time.get(..10).unwrap_or(time);
        let kind = if *turn == 0 { "digest, " } else { "" };
        text += &format!("session {session} turn {turn} ({kind}{date}) {}\n", one_line(title));
        text += &format!("  {}\n", one_line(snippet));
    }
    text + "Give `session` and `turn` to read one in full."
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hit_names_the_arguments_that_read_it() {
        let hit = Hit {
            session: "ab12".into(),
            turn: 3,
            time: "2026-01-02T03:04:05Z".into(),
            title: "Ports".into(),
            snippet: "use\n8080".into(),
        };
        assert!(render(&[hit], "").starts_with("session ab12 turn 3 (2026-01-02) Ports\n  use 8080\n"));
    }
}
