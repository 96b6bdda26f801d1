//! Formats the consent screen: what a plugin is and what it asks for. The plugin's own text is marked, so
//! that it cannot be mistaken for cofferdam's.

use unicode_width::UnicodeWidthChar;

use crate::plugin::Plugin;
use crate::plugin::install::{Consent, plain};
use crate::system::quantity;

/// Narrow enough that a terminal never wraps a plugin's text back to the first column.
const WIDTH: usize = 72;
const MAX_QUOTED_LINES: usize = 24;

/// The requests and the warnings come last, where no long description can push them out of sight.
pub fn render(plugin: &Plugin, consent: &Consent) -> String {
    let or_none =
        |parts: &[&str], none: &str| if parts.is_empty() { none.to_owned() } else { parts.join(", ") };
    let no_imports = if consent.effects.is_empty() { "nothing; it can only compute" } else { "nothing" };
    let mut lines = vec![format!("Plugin {}", plugin.name)];
    for (title, entries) in
        [("In its own words, which nobody has checked:", &consent.says), ("Changes:", &consent.changes)]
    {
        if !entries.is_empty() {
            lines.push(title.into());
            lines.extend(entries.iter().flat_map(|(label, text)| {
                wrap_with_margin("  | ", &format!("{label}: {text}"), MAX_QUOTED_LINES)
            }));
        }
    }
    lines.extend([
        format!("Source:  {}", plain(&plugin.source)),
        format!("Digest:  {}", plugin.digest),
        format!("Signer:  {}", plugin.signer.as_deref().map_or_else(|| "none verified".into(), plain)),
        format!("Offers:  {}", or_none(&consent.offers, "nothing")),
        format!("Reaches: {}", or_none(&consent.reaches, no_imports)),
    ]);
    for (title, entries) in
        [("It holds:", &consent.holds), ("It is denied:", &consent.denied), ("It asks for:", &consent.asks)]
    {
        if !entries.is_empty() {
            lines.push(title.into());
            lines.extend(entries.iter().flat_map(|entry| wrap_with_margin("  - ", entry, usize::MAX)));
        }
    }
    if consent.holds.is_empty() && consent.asks.is_empty() {
        lines.push("It has no grants and asks for none.".into());
    }
    lines.extend(consent.effects.iter().map(|effect| format!("{effect}.")));
    lines.extend(consent.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.join("\n")
}

/// Wraps one line of text and prefixes each row with `margin`. A `-` bullet appears only on the first row; a
/// `|` quotation bar appears on every row.
fn wrap_with_margin(margin: &str, text: &str, max_lines: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let (mut row, mut width) = (String::new(), 0);
    for word in text.split_inclusive(' ') {
        let widths = || word.chars().map(|c| c.width().unwrap_or(1));
        let mut starts_row = width > 0 && width + widths().sum::<usize>() > WIDTH;
        for (c, columns) in word.chars().zip(widths()) {
            if std::mem::take(&mut starts_row) || width + columns > WIDTH {
                rows.push(std::mem::take(&mut row));
                width = 0;
            }
            row.push(c);
            width += columns;
        }
    }
    rows.push(row);
    let hidden = rows.len().saturating_sub(max_lines);
    let later = margin.replace('-', " ");
    let line = |(index, row): (usize, &String)| {
        format!("{}{}", if index == 0 { margin } else { later.as_str() }, row.trim_end())
    };
    let mut lines: Vec<_> = rows.iter().take(max_lines).enumerate().map(line).collect();
    if hidden > 0 {
        lines.push(format!(
            "  ({}; `cofferdam plugin inspect --json` gives all)",
            quantity(hidden, "more line")
        ));
    }
    lines
}
