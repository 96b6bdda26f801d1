//! Times warm, in-process shaping of each case of a corpus, and prints the times as JSON.
//!
//! `bench/run.py` runs it as `shape_corpus DIR ROUNDS`; `bench/harness/cases.py` describes the folder.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Instant;

use cofferdam::{Host, Options};
use serde::{Deserialize, Serialize};

const USAGE: &str = "usage: shape_corpus DIR [ROUNDS], with at least one round";

#[derive(Deserialize)]
struct Case {
    name: String,
    file: PathBuf,
    command: String,
    exit_code: i32,
}

#[derive(Serialize)]
struct Timing {
    name: String,
    median_seconds: f64,
    seconds: Vec<f64>,
}

fn main() -> Result<(), Box<dyn Error>> {
    cofferdam::init();
    let mut args = std::env::args().skip(1);
    let folder = PathBuf::from(args.next().ok_or(USAGE)?);
    let rounds = args.next().map_or(Some(9), |text| text.parse::<usize>().ok());
    let rounds = rounds.filter(|rounds| *rounds > 0).ok_or(USAGE)?;
    let timings = tokio::runtime::Runtime::new()?.block_on(time_cases(&folder, rounds))?;
    println!("{}", serde_json::to_string(&timings)?);
    Ok(())
}

async fn time_cases(folder: &Path, rounds: usize) -> Result<Vec<Timing>, Box<dyn Error>> {
    let (home, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mut options = Options::new(workspace.path());
    options.home = Some(home.path().to_owned());
    let host = Host::open(options)?;

    let index = read(&folder.join("cases.jsonl"))?;
    let index = String::from_utf8_lossy(&index);
    let mut timings = Vec::new();
    for line in index.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty()) {
        let case: Case = serde_json::from_str(line)?;
        let mut output = read(&folder.join(&case.file))?;
        let (command, exit_code) = (Some(case.command.as_str()), Some(case.exit_code));
        // Untimed, as it loads the transformers.
        host.compress(output.clone(), command, exit_code).await?;
        let mut seconds = Vec::new();
        for _ in 0..rounds {
            // A text that is stored already would not be written again.
            output.push(b'\n');
            let (input, start) = (output.clone(), Instant::now());
            host.compress(input, command, exit_code).await?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        timings.push(Timing { name: case.name, median_seconds: median(seconds.clone()), seconds });
    }
    Ok(timings)
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
