//! Reads a distiller's Markdown: a title, a paragraph of summary, and the body.

use crate::sandbox::Draft;

pub fn draft(text: &str) -> Draft {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (title, rest) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
    let mut lines = rest.trim_start().lines().peekable();
    let is_summary = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let summary = std::iter::from_fn(|| lines.next_if(is_summary)).collect::<Vec<_>>().join("\n");
    let body = lines.collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned();
    Draft {
        title: title.trim_start_matches('#').trim().into(),
        // A digest must have a body, and a short chat may leave nothing more to say.
        body: if body.trim().is_empty() { summary.clone() } else { body },
        summary,
    }
}

#[cfg(test)]
mod tests {
    fn parts(text: &str) -> [String; 3] {
        let draft = super::draft(text);
        [draft.title, draft.summary, draft.body]
    }

    #[test]
    fn title_summary_and_body_are_found_with_or_without_blank_lines() {
        assert_eq!(
            parts("# Pump\n\nIt leaks.\nFixed.\n\n## Parts\n\n- seal\n"),
            ["Pump", "It leaks.\nFixed.", "## Parts\n\n- seal"]
        );
        assert_eq!(parts("\u{feff}\r\nPump\r\nIt leaks.\r\n## Parts\r\n"), ["Pump", "It leaks.", "## Parts"]);
        assert_eq!(parts("# Pump\n\n## Parts"), ["Pump", "", "## Parts"]);
        assert_eq!(parts("# Pump\n\nIt leaks."), ["Pump", "It leaks.", "It leaks."]);
        assert_eq!(parts(""), ["", "", ""]);
    }
}
