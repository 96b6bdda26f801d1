//! Prints the seconds in which a JSON file is parsed and written again, at best. The proxy is measured against that.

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
