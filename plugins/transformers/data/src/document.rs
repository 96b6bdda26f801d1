//! Shortens one JSON document: without loss when that fits, or else as an outline with tables.

use cofferdam_sdk::Plan;
use serde_json::Value;
use transformer_lines::{clip, fits, groups, is_trouble, said};

use crate::FEW_ROWS;
use crate::flatten::{Rows, child};

/// A document up to this many bytes is not worth reformatting.
const SMALL: usize = 6000;
/// A value up to this many bytes is written whole.
const INLINE: usize = 200;

/// How much an outline shows.
#[derive(Clone, Copy)]
struct Detail {
    /// Rows of a table, and a quarter of the fields of an object.
    rows: usize,
    /// Bytes of a string or a list.
    room: usize,
    depth: usize,
}

const DETAILS: [Detail; 4] = [
    Detail { rows: 30, room: 1500, depth: 8 },
    Detail { rows: 12, room: 400, depth: 5 },
    Detail { rows: 6, room: 120, depth: 3 },
    Detail { rows: 3, room: 60, depth: 1 },
];

/// Plans a document. `text` is its source.
pub fn plan(value: &Value, text: &str, budget: usize) -> Option<Plan> {
    if text.len() <= budget.min(SMALL) {
        return None;
    }
    if longest_list(value) <= FEW_ROWS {
        let compact = said(&[minify(text)]);
        if fits(&compact, &[], budget.min(text.len())) {
            return Some(compact);
        }
        if text.len() <= budget {
            return None;
        }
    }
    let write = |detail: Detail| {
        let mut out = Vec::new();
        outline("", value, detail, &mut out);
        said(&out)
    };
    DETAILS.into_iter().map(write).find(|plan| fits(plan, &[], budget.min(text.len())))
}

/// Plans documents that follow one another, as `jq` prints them.
pub fn stream(text: &str, budget: usize) -> Option<Plan> {
    if text.len() <= budget {
        return None;
    }
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    plan(&Value::Array(values.ok()?), text, budget)
}

fn longest_list(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(longest_list).fold(items.len(), usize::max),
        Value::Object(fields) => fields.values().map(longest_list).max().unwrap_or_default(),
        _ => 0,
    }
}

/// Works on the source, because printing the parsed value would round long numbers.
fn minify(text: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let needed = |c: &char| {
        quoted ^= *c == '"' && !escaped;
        escaped = *c == '\\' && !escaped;
        quoted || !c.is_ascii_whitespace()
    };
    text.chars().filter(needed).collect()
}

fn outline(path: &str, value: &Value, detail: Detail, out: &mut Vec<String>) {
    let name = if path.is_empty() { "." } else { path };
    let text = value.to_string();
    let opens = text.len() > INLINE && detail.depth > 0;
    let deeper = Detail { depth: detail.depth.saturating_sub(1), ..detail };
    let mut rows = Rows::default();
    match value {
        Value::Array(items) if opens && items.len() <= 2 => {
            for (place, item) in items.iter().enumerate() {
                outline(&format!("{path}[{place}]"), item, deeper, out);
            }
        }
        Value::Array(items) if opens => {
            for item in items {
                rows.push(None, item);
            }
            if items.iter().any(Value::is_object) || items.len() > detail.rows {
                table(name, &rows, deeper, out);
            } else {
                out.push(format!("{name}: {} items {}", items.len(), clip(&text, detail.room.min(400))));
            }
        }
        Value::Object(fields) if opens && fields.len() >= 20 && fields.values().all(Value::is_object) => {
            for (key, field) in fields {
                rows.push(Some(("key", key.as_str())), field);
            }
            table(name, &rows, deeper, out);
        }
        Value::Object(fields) if opens => {
            let shown = detail.rows * 4;
            for (key, field) in fields.iter().take(shown) {
                outline(&child(path, key), field, deeper, out);
            }
            if fields.len() > shown {
                let names: Vec<String> = fields.keys().skip(shown).map(|key| child("", key)).collect();
                out.push(format!(
                    "{name}: and {} more fields: {}",
                    names.len(),
                    clip(&names.join(" "), detail.room)
                ));
            }
        }
        _ => out.push(format!("{name}: {}", clip(&text, detail.room.max(INLINE)))),
    }
}

fn table(name: &str, rows: &Rows, detail: Detail, out: &mut Vec<String>) {
    let data = &rows.table;
    let count = data.rows.len();
    let (constant, varying): (Vec<usize>, Vec<usize>) =
        (0..data.columns.len()).partition(|&column| data.is_constant(column));
    out.push(format!("{name}: {count} rows"));
    let same: Vec<String> = constant
        .iter()
        .filter(|&&column| !["", "[]", "{}"].contains(&data.cell(0, column)))
        .map(|&column| format!("{}={}", data.columns[column], clip(data.cell(0, column), INLINE)))
        .collect();
    if !same.is_empty() {
        out.push(format!("in all: {}", same.join(" ")));
    }
    out.extend(data.describe_left_out(detail.room));
    let mut shown: Vec<usize> = (0..count).collect();
    if count > detail.rows {
        out.extend(varying.iter().map(|&column| data.describe(column, detail.room)));
        shown = data.notable(&data.faults(detail.rows), detail.rows).into_iter().collect();
        out.push(format!("{} shown: ends, errors, rare values", shown.len()));
    }
    if !varying.is_empty() {
        out.push(varying.iter().map(|&column| data.columns[column].as_str()).collect::<Vec<_>>().join("|"));
        for row in shown {
            let cells = varying.iter().map(|&column| clip(data.cell(row, column), detail.room.min(300)));
            out.push(cells.map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join("|"));
        }
    }
    // Test runners and linters put their findings in a list inside each row.
    for list in groups(rows.nested.iter().map(|entry| (entry.0, *entry))) {
        if detail.depth > 0 && list.iter().any(|entry| has_finding(entry.2)) {
            let label = varying.iter().copied().find(|&column| data.cell(0, column).starts_with(is_label));
            let mut inner = Rows::default();
            for &(_, row, item) in &list {
                let parent =
                    label.map_or_else(|| row.to_string(), |column| clip(data.cell(row, column), INLINE));
                inner.push(Some(("in", parent.as_str())), item);
            }
            let path = format!("{name}[].{}", data.columns[list[0].0]);
            table(&path, &inner, Detail { depth: detail.depth - 1, ..detail }, out);
        }
    }
}

fn is_label(first: char) -> bool {
    first.is_alphabetic() || first == '/' || first == '.'
}

/// Whether a value holds a `message` field, or a word such as "error" or "failed".
fn has_finding(value: &Value) -> bool {
    match value {
        Value::String(text) => is_trouble(text),
        Value::Array(items) => items.iter().any(has_finding),
        Value::Object(fields) => fields.contains_key("message") || fields.values().any(has_finding),
        _ => false,
    }
}
