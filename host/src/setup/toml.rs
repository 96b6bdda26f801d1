//! Edits the `mcp_servers` table of a TOML file, and keeps the rest as it was written.

use toml_edit::{DocumentMut, Item, Table, TableLike};

const SERVERS: &str = "mcp_servers";

/// Gives `text` after `edit` has changed its servers. Codex's config and cofferdam's share the key.
pub fn edit_toml_servers(
    text: &str,
    edit: impl FnOnce(&mut dyn TableLike) -> Result<(), String>,
) -> Result<String, String> {
    let body = text.trim_start_matches('\u{feff}');
    let mut document = body.parse::<DocumentMut>().map_err(|error| {
        // The error's own text quotes the line, which may hold a key.
        let before = error.span().and_then(|span| body.get(..span.start)).unwrap_or("");
        format!("line {}: {}", before.matches('\n').count() + 1, error.message().trim_end())
    })?;
    let unchanged = document.to_string();
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document.entry(SERVERS).or_insert(Item::Table(implicit));
    edit(servers.as_table_like_mut().ok_or_else(|| format!("`{SERVERS}` is not a table"))?)?;

    let mut new = document.to_string();
    if new == unchanged {
        return Ok(text.to_owned());
    }
    if body.contains("\r\n") {
        new = new.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(format!("{}{new}", &text[..text.len() - body.len()]))
}
