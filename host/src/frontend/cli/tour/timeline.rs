//! Draws when each call of a batch ran, from the times that `batch` printed.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::frontend::terminal;

const WIDTH: f64 = 30.0;

#[derive(Deserialize)]
struct Times {
    start_ms: f64,
    end_ms: f64,
}

/// One row for each line of `calls`, with the times in the same line of `results`.
pub fn draw(calls: &str, results: &str) -> Result<String> {
    let calls: Vec<Value> = calls.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let times: Vec<Times> = results.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(calls.len() == times.len(), "`batch` did not give one result for each call");
    let first = times.iter().map(|call| call.start_ms).fold(f64::INFINITY, f64::min);
    let total = times.iter().map(|call| call.end_ms - first).fold(1.0, f64::max);
    let row = |(call, times): (&Value, &Times)| {
        let (start, end) = (times.start_ms - first, times.end_ms - first);
        let column = |ms: f64| (ms / total * WIDTH) as usize;
        let bar = " ".repeat(column(start)) + &"█".repeat((column(end) - column(start)).max(1));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let what = [&call["tool"], &call["args"]["command"], &call["args"]["path"]].map(text).join(" ");
        vec![terminal::one_line(&what, 30), bar, format!("{start:.0} to {end:.0} ms")]
    };
    Ok(terminal::table(&[], calls.iter().zip(&times).map(row).collect()))
}
