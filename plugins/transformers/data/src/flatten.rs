//! Turns JSON objects into the rows of a table, with a column for each nested field.

use serde_json::Value;
use transformer_lines::clip;

use crate::table::{MAX_COLUMNS, Table};

const MAX_DEPTH: usize = 4;

/// A table being built from objects.
#[derive(Default)]
pub struct Rows<'a> {
    pub table: Table,
    /// The objects inside the rows' lists: their column, their row and themselves.
    pub nested: Vec<(usize, usize, &'a Value)>,
}

impl<'a> Rows<'a> {
    /// Adds a row. `label` is a first column from outside the object, as a name and a value.
    pub fn push(&mut self, label: Option<(&str, &str)>, value: &'a Value) {
        let mut row = Vec::new();
        if let Some((name, text)) = label {
            self.set(&mut row, name, text.into());
        }
        self.walk(&mut row, "", value, 0);
        self.table.rows.push(row);
    }

    fn set(&mut self, row: &mut Vec<String>, name: &str, text: String) -> Option<usize> {
        let columns = &mut self.table.columns;
        let column = columns.iter().position(|known| known == name).unwrap_or(columns.len());
        // Two cells can have one name: a label and a field, or the field `a.b` and the field `b` of `a`.
        if row.get(column).is_some_and(|cell| !cell.is_empty()) {
            return self.set(row, &[".", name].concat(), text);
        }
        if column == MAX_COLUMNS {
            self.table.left_out.push(name.into());
            return None;
        }
        if column == columns.len() {
            columns.push(name.into());
        }
        row.resize(row.len().max(column + 1), String::new());
        row[column] = text;
        Some(column)
    }

    fn walk(&mut self, row: &mut Vec<String>, path: &str, value: &'a Value, depth: usize) {
        if let Value::Object(fields) = value
            && depth < MAX_DEPTH
            && (depth == 0 || (1..=20).contains(&fields.len()))
        {
            for (key, field) in fields {
                self.walk(row, &child(path, key), field, depth + 1);
            }
        } else if let Some(column) = self.set(row, if path.is_empty() { "value" } else { path }, cell(value))
            && let Value::Array(items) = value
        {
            let place = self.table.rows.len();
            self.nested
                .extend(items.iter().filter(|item| item.is_object()).map(|item| (column, place, item)));
        }
    }
}

/// The dotted path of a field.
pub fn child(path: &str, key: &str) -> String {
    let key = if key.len() <= 200 { one_line(key) } else { one_line(&clip(key, 200)) };
    if path.is_empty() { key } else { [path, ".", &key].concat() }
}

/// The text with a space for each line break.
pub fn one_line(text: &str) -> String {
    if has_break(text) { text.replace(['\n', '\r'], " ") } else { text.into() }
}

/// Replacing is slow even where there is nothing to replace.
fn has_break(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'\n' | b'\r'))
}

/// A value as one line of text. A long list gives its names or its length.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if !has_break(text) => text.clone(),
        Value::String(text) => text.replace('\n', "\\n").replace('\r', "\\r"),
        Value::Array(items) if !items.is_empty() => {
            let names: Vec<&str> = items.iter().filter_map(|item| item.get("name")?.as_str()).collect();
            let text =
                if names.len() == items.len() { format!("[{}]", names.join(" ")) } else { value.to_string() };
            if text.len() <= 80 { text } else { format!("[{} items]", items.len()) }
        }
        _ => value.to_string(),
    }
}
