//! Shortens JSON Lines, CSV and TSV, whose rows are lines that can be shown as they are.

use std::ops::Range;

use cofferdam_sdk::Plan;
use serde_json::Value;
use transformer_lines::{Draft, clip, fits, split};

use crate::FEW_ROWS;
use crate::flatten::{Rows, one_line};
use crate::table::{MAX_COLUMNS, Table};

/// Rows longer than this are shown in part.
const WIDTH: usize = 1000;

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The delimiter that gives a header of short names, and first rows of the same width.
pub fn delimiter(text: &str) -> Option<u8> {
    // A reader is slow to build, and the first name of a header is short.
    let is_near = |delimiter: &u8| {
        text.trim_start_matches(['\r', '\n']).bytes().take(100).any(|byte| byte == *delimiter)
    };
    [b'\t', b',', b';'].into_iter().filter(is_near).find(|&delimiter| {
        let rows: Vec<csv::StringRecord> =
            reader(text, delimiter).into_records().take(12).flatten().collect();
        let Some(header) = rows.first() else { return false };
        let is_name =
            |name: &str| name.len() <= 48 && !name.contains([':', '=', '{']) && !name.starts_with("  ");
        rows.len() >= 5
            && header.len() >= 2
            && header.iter().all(is_name)
            && header.iter().filter(|name| name.is_empty()).count() * 2 < header.len()
            && rows.iter().filter(|row| row.len() != header.len()).count() <= 1
    })
}

/// Plans CSV or TSV.
pub fn delimited(text: &str, budget: usize) -> Option<Plan> {
    let mut reader = reader(text, delimiter(text)?);
    let (mut table, mut places, mut others) = (Table::default(), Vec::new(), Vec::new());
    let mut record = csv::StringRecord::new();
    let (mut offset, mut line) = (0, 0);
    let breaks = |text: &str| text.bytes().filter(|&byte| byte == b'\n').count();
    while reader.read_record(&mut record).ok()? {
        // The reader's own line numbers are off around blank rows and CRLF.
        let end = reader.position().byte() as usize;
        let raw = text.get(offset..end)?;
        let first = line + breaks(raw) - breaks(raw.trim_start_matches(['\r', '\n']));
        let place = first..first + breaks(raw.trim_matches(['\r', '\n'])) + 1;
        offset = end;
        line += breaks(raw);
        let cells: Vec<String> = record.iter().take(MAX_COLUMNS).map(one_line).collect();
        if table.columns.is_empty() {
            table.columns = cells;
            table.left_out = record.iter().skip(MAX_COLUMNS).map(one_line).collect();
            others.push(place);
        } else if cells.len() == table.columns.len() {
            table.rows.push(cells);
            places.push(place);
        } else {
            // A row of another width is broken, or is a message.
            others.push(place);
        }
    }
    // A row of totals would distort each column's range, so it is shown but not counted.
    for row in table.totals().into_iter().rev() {
        table.rows.remove(row);
        others.push(places.remove(row));
    }
    plan(text, &table, &places, &others, budget)
}

/// Plans a text whose lines are nearly all JSON. The other lines stay.
pub fn json_lines(text: &str, budget: usize) -> Option<Plan> {
    let (mut values, mut places, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        match serde_json::from_str::<Value>(line) {
            Ok(value) => {
                values.push(value);
                places.push(index..index + 1);
            }
            Err(_) => others.push(index..index + 1),
        }
    }
    if values.len() <= others.len() {
        return None;
    }
    let mut rows = Rows::default();
    for value in &values {
        rows.push(None, value);
    }
    plan(text, &rows.table, &places, &others, budget)
}

/// `places` are the lines of each row, and `others` the lines to show in any case.
fn plan(
    text: &str,
    table: &Table,
    places: &[Range<usize>],
    others: &[Range<usize>],
    budget: usize,
) -> Option<Plan> {
    if text.len() <= budget && places.len() <= FEW_ROWS {
        return None;
    }
    let lines = split(text);
    let write = |(limit, room): (usize, usize)| {
        let mut draft = Draft::new(&lines);
        let faults = table.faults(limit);
        let rows = table.notable(&faults, limit);
        for range in others {
            draft.show(range.clone());
        }
        for &row in &rows {
            let range = places[row].clone();
            match lines.get(range.start) {
                Some(line) if line.len() > WIDTH => draft.note(range.start, clip(line, WIDTH)),
                _ if faults.contains(&row) => draft.pin(range),
                _ => draft.show(range),
            }
        }
        draft.note(
            lines.len(),
            format!("{} rows; {} shown: ends, errors, rare values", places.len(), rows.len()),
        );
        for column in 0..table.columns.len() {
            draft.note(lines.len(), table.describe(column, room));
        }
        if let Some(names) = table.describe_left_out(room) {
            draft.note(lines.len(), names);
        }
        draft.finish()
    };
    let room = budget.min(text.len());
    [(25, 1500), (8, 400), (2, 60)].into_iter().map(write).find(|plan| fits(plan, &lines, room))
}
