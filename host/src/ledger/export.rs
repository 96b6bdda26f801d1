//! Writes the whole ledger as JSON or as one CSV table. Both are made from the same records.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Ledger};
use crate::system::time;

/// Rises when a field is removed or changes its meaning.
const SCHEMA_VERSION: u32 = 1;

type Records<'a> = Box<dyn Iterator<Item = serde_json::Result<Value>> + 'a>;

/// The records of one type.
struct Section<'a> {
    record_type: &'static str,
    /// Its key in the JSON, when it is a list. The other sections have exactly one record.
    list: Option<&'static str>,
    records: Records<'a>,
}

fn section<'a, T: Serialize + 'a>(
    record_type: &'static str,
    list: Option<&'static str>,
    records: impl Iterator<Item = T> + 'a,
) -> Section<'a> {
    Section { record_type, list, records: Box::new(records.map(serde_json::to_value)) }
}

impl Ledger {
    fn sections(&self) -> [Section<'_>; 7] {
        let metadata = json!({
            "schema_version": SCHEMA_VERSION,
            "exported_at": time::rfc3339(time::now()),
            "session": self.session,
            "tokenizer": "o200k_base",
        });
        [
            section("metadata", None, [metadata].into_iter()),
            section("summary", None, [self.stats()].into_iter()),
            section("model_request", Some("model_requests"), self.requests().into_iter()),
            section("interaction", Some("interactions"), self.interactions().into_iter()),
            section(
                "tool_output",
                Some("tool_outputs"),
                self.calls_where(|call| !call.is_retrieval()).into_iter(),
            ),
            section("retrieval", Some("retrievals"), self.calls_where(Call::is_retrieval).into_iter()),
            section("model_reuse", Some("model_reuses"), self.reuses()),
        ]
    }

    /// One object, with a record on each line.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, section) in self.sections().into_iter().enumerate() {
            let (open, close) = if section.list.is_some() { ("[", "]") } else { ("", "") };
            let lead = if index == 0 { "{" } else { "," };
            write!(out, "{lead}\n\"{}\": {open}", section.list.unwrap_or(section.record_type))?;
            for (index, record) in section.records.enumerate() {
                write!(out, "{}\n  {}", if index == 0 { "" } else { "," }, record?)?;
            }
            out.write_all(close.as_bytes())?;
        }
        out.write_all(b"\n}\n")?;
        out.flush()
    }

    /// One table. A record leaves the columns of the other types empty.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sections = self.sections().map(|section| (section.record_type, section.records.peekable()));
        let mut columns: Vec<String> = Vec::new();
        for (_, records) in &mut sections {
            let Some(Ok(Value::Object(first))) = records.peek() else { continue };
            for name in first.keys() {
                if !columns.contains(name) {
                    columns.push(name.clone());
                }
            }
        }
        let mut table = csv::Writer::from_writer(out);
        table.write_field("record_type")?;
        table.write_record(&columns)?;
        for (record_type, records) in sections {
            for record in records {
                let record = record?;
                table.write_field(record_type)?;
                table.write_record(columns.iter().map(|name| cell(&record[name])))?;
            }
        }
        table.flush()
    }
}

/// Text that a spreadsheet would run as a formula gets a leading apostrophe.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formula_becomes_text_and_a_negative_number_stays_a_number() {
        for text in ["=1+1", " +1", "-2+3", "@SUM(A1)", "\tx"] {
            assert_eq!(cell(&json!(text)), format!("'{text}"));
        }
        assert_eq!(cell(&json!(-5)), "-5");
    }
}
