//! Prints the best time, in seconds, to parse a JSON file and write it again: the baseline of the proxy benchmark.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Context;

fn main() -> anyhow::Result<()> {
    let text = std::fs::read_to_string(std::env::args().nth(1).context("usage: time_json FILE")?)?;
    let mut best = Duration::MAX;
    for _ in 0..5 {
        let start = Instant::now();
        black_box(serde_json::to_vec(&serde_json::from_str::<serde_json::Value>(&text)?)?);
        best = best.min(start.elapsed());
    }
    println!("{}", best.as_secs_f64());
    Ok(())
}
