//! Gets a title, a summary and a body out of an answer, however loosely it follows the form.

use cofferdam_sdk::Draft;

const TITLE_WORDS: usize = 10;
const SUMMARY_LINES: usize = 5;
const DECORATION: [char; 7] = ['#', '*', '_', '"', '`', ' ', '\t'];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Title,
    Summary,
    Notes,
}

/// Gives `None` only when the answer says nothing.
pub fn to_draft(answer: &str, chat_name: &str) -> Option<Draft> {
    let (mut title, mut summary, mut body) = (None, Vec::new(), Vec::new());
    let mut part = Part::Notes;
    for mut line in unwrapped(answer).lines() {
        // A note such as `- Title: Dune` is content, not a label.
        let is_note = part == Part::Notes && !summary.is_empty() && line.trim_start().starts_with("- ");
        if !is_note && let Some((labelled, rest)) = label(line) {
            part = labelled;
            line = rest;
            if body.last().is_some_and(|last: &&str| !last.is_empty()) {
                body.push("");
            }
            if line.is_empty() {
                continue;
            }
        } else if line.starts_with("# ") && title.is_none() && body.is_empty() {
            part = Part::Title;
        }
        let blank = !has_words(line);
        match part {
            Part::Title if blank => continue,
            Part::Title => {
                title.get_or_insert(line);
                part = Part::Notes;
                continue;
            }
            Part::Summary if !blank => summary.push(line.trim()),
            Part::Summary if !summary.is_empty() => part = Part::Notes,
            _ => {}
        }
        // A rule at the top of the body would read as front matter.
        if !blank || !body.is_empty() {
            body.push(line.trim_end());
        }
    }
    if body.is_empty() {
        body.push(title?);
    }
    if summary.is_empty() {
        summary.extend(body.iter().copied().filter(|line| has_words(line) && !line.starts_with('#')));
    }
    summary.truncate(SUMMARY_LINES);
    let title = title.or(Some(chat_name).filter(|name| has_words(name))).unwrap_or(body[0]);
    let title: Vec<_> = title.trim_matches(DECORATION).split_whitespace().take(TITLE_WORDS).collect();
    let title = title.join(" ").trim_end_matches('.').to_owned();
    let summary = if summary.is_empty() { title.clone() } else { summary.join("\n") };
    Some(Draft { title, summary, body: body.join("\n").trim_end().to_owned() })
}

fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// The answer without the model's thinking, and without a code fence around all of it.
fn unwrapped(answer: &str) -> &str {
    let answer = answer.rsplit_once("</think>").map_or(answer, |(_, after)| after);
    let answer = answer.split_once("<think>").map_or(answer, |(before, _)| before).trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(answer, |(_, inside)| inside)
}

/// Reads `Title: text`, `**Title:** text`, `1. Title: text`, `## Title` and the like.
fn label(line: &str) -> Option<(Part, &str)> {
    let (name, rest) = line.split_once([':', '：']).unwrap_or((line, ""));
    let part =
        match name.trim_matches(|character: char| !character.is_alphabetic()).to_ascii_lowercase().as_str() {
            "title" => Part::Title,
            "summary" => Part::Summary,
            "notes" | "body" | "digest" => Part::Notes,
            _ => return None,
        };
    let rest =
        if name.starts_with("**") && !name.ends_with("**") { rest.trim_start_matches('*') } else { rest };
    Some((part, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_found_under_any_decoration() {
        for answer in [
            "Title: Port choice\nSummary: We chose 8080.\nNotes:\n- 80 is taken",
            "<think>Title: no</think>\n**TITLE:** \"Port choice\"\n\n**Summary**: We chose 8080.\n\n- 80 is taken",
            "```markdown\n## Title\r\nPort choice.\r\n## Summary\r\n\r\nWe chose 8080.\r\n## Notes\r\n- 80 is taken\n```",
            "---\n# Port choice\nSummary: We chose 8080.\nBody: - 80 is taken",
        ] {
            let draft = to_draft(answer, "chat").unwrap();
            assert_eq!(draft.title, "Port choice");
            assert_eq!(draft.summary, "We chose 8080.");
            assert_eq!(draft.body, "We chose 8080.\n\n- 80 is taken");
        }
    }

    #[test]
    fn note_that_looks_like_a_label_is_kept() {
        let draft = to_draft("Title: Books\nSummary: We chose one.\nNotes:\n- Title: Dune", "chat").unwrap();
        assert_eq!([draft.title, draft.body], ["Books", "We chose one.\n\n- Title: Dune"]);
    }

    #[test]
    fn plain_prose_is_both_summary_and_body() {
        let draft = to_draft("We chose 8080.", "Ports").unwrap();
        assert_eq!([draft.title, draft.summary, draft.body], ["Ports", "We chose 8080.", "We chose 8080."]);
    }

    #[test]
    fn answer_with_only_thinking_or_labels_is_empty() {
        assert!(to_draft("<think>Let me see", "chat").is_none());
        assert!(to_draft("Title:\nSummary:\n", "chat").is_none());
    }
}
