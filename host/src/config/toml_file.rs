//! Reads and edits TOML files, and keeps what the user wrote as it was written.

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::system::clip_lines;

const SERVERS: &str = "mcp_servers";

/// Parses a file that holds plugins' settings in the tables at `settings`, where `*` stands for any
/// key or list item. A plugin reads each setting as text, so `3.10` must not become `3.1`.
pub fn parse<T: DeserializeOwned>(text: &str, settings: &[&str]) -> Result<T, String> {
    let mut table = DeTable::parse(text).map_err(clip_lines)?;
    if let [first, rest @ ..] = settings
        && let Some(value) = table.get_mut().get_mut(*first)
    {
        keep_as_written(value, rest, text);
    }
    T::deserialize(Deserializer::from(table)).map_err(|mut error| {
        error.set_input(Some(text));
        clip_lines(error)
    })
}

/// In the tables at `path`, turns into a string each date, and each number that would print differently from
/// how it was written.
fn keep_as_written(value: &mut Spanned<DeValue<'_>>, path: &[&str], text: &str) {
    let written = text.get(value.span()).unwrap_or_default();
    let (step, rest) = path.split_first().map_or(("*", path), |(step, rest)| (*step, rest));
    let is_changed = match value.get_mut() {
        DeValue::Table(table) => {
            let chosen = table.iter_mut().filter(|(key, _)| step == "*" || key.get_ref() == step);
            chosen.for_each(|(_, value)| keep_as_written(value, rest, text));
            false
        }
        DeValue::Array(items) => {
            // A list reaches the plugin as TOML, in which its items keep their types.
            if !path.is_empty() {
                items.iter_mut().for_each(|item| keep_as_written(item, rest, text));
            }
            false
        }
        DeValue::Datetime(_) => true,
        DeValue::Float(_) => !prints_as_written(written),
        // `1_000` and `0x10` are ways to write a number, but `+49…` is a telephone number.
        DeValue::Integer(_) => written.starts_with('+'),
        DeValue::String(_) | DeValue::Boolean(_) => false,
    };
    if is_changed && path.is_empty() {
        *value.get_mut() = DeValue::String(written.to_owned().into());
    }
}

/// Whether a TOML number prints as the same text.
pub(super) fn prints_as_written(number: &str) -> bool {
    number.parse::<toml::Value>().is_ok_and(|value| value.to_string() == number)
}

/// Gives `text` after `change` has edited it. Comments, order and CRLF line ends stay.
pub fn edit(
    text: &str,
    change: impl FnOnce(&mut DocumentMut) -> Result<(), String>,
) -> Result<String, String> {
    let mut document = text.parse::<DocumentMut>().map_err(|error| {
        // The error's own text quotes the line, which may hold a key.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        format!("line {}: {}", before.matches('\n').count() + 1, clip_lines(error.message()))
    })?;
    let before = document.to_string();
    change(&mut document)?;
    let after = document.to_string();
    Ok(if after == before {
        text.to_owned()
    } else if text.contains("\r\n") {
        after.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        after
    })
}

/// Gives `text` after `change` has edited its MCP servers. Codex's config and cofferdam's share the key.
pub fn edit_servers(
    text: &str,
    change: impl FnOnce(&mut dyn TableLike) -> Result<(), String>,
) -> Result<String, String> {
    edit(text, |document| {
        let servers = document.entry(SERVERS).or_insert(implicit_table());
        change(servers.as_table_like_mut().ok_or_else(|| format!("`{SERVERS}` is not a table"))?)
    })
}

/// A table that gets a header only once it holds a value.
pub(super) fn implicit_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}
