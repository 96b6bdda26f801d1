//! A chart of each request's input tokens.

use crate::ledger::{Bar, Change};

pub const DEFAULT_ROWS: usize = 30;
/// With the columns around it, a row fits in 60 columns.
const CELLS: i64 = 30;

/// The latest `rows` requests. Empty if no request has a count.
pub fn draw(bars: &[Bar], rows: usize) -> String {
    let shown = &bars[bars.len().saturating_sub(rows)..];
    let Some(most) = shown.iter().map(|bar| bar.cached + bar.new).max().filter(|most| *most > 0) else {
        return String::new();
    };
    let mut chart = "input tokens of each request: ░ cached, █ new".to_owned();
    if shown.len() < bars.len() {
        chart += &format!("\n(the latest {} of {}; --limit shows more)", shown.len(), bars.len());
    }
    for bar in shown {
        let cells = |tokens: i64| ((tokens * CELLS + most - 1) / most) as usize;
        let (all, new) = (cells(bar.cached + bar.new), cells(bar.new));
        let mark = match bar.change {
            Some(Change::Compaction) => " compaction",
            Some(Change::Batch) => " outputs put away",
            Some(Change::CacheBust) => " cache bust",
            None => "",
        };
        let drawn = "░".repeat(all - new) + &"█".repeat(new);
        chart += &format!(
            "\n{:>4} {drawn:<width$} {:>7}{mark}",
            bar.request,
            bar.cached + bar.new,
            width = CELLS as usize
        );
    }
    chart
}
