//! Steps that spend time, memory, stack, handles, output and disk.

use std::hint::black_box;

use cofferdam_sdk::workspace::{self, FileError};
use cofferdam_sdk::{Error, Result};
use wasip2::cli::stderr::get_stderr;
use wasip2::clocks::monotonic_clock::subscribe_duration;

use crate::{done, number};

const MIB: usize = 1 << 20;

pub fn step(step: &[&str]) -> Option<Result<String>> {
    Some(match *step {
        ["sleep", milliseconds] => number(milliseconds).map(sleep).map(done),
        ["wait-for", path] => wait_for(path),
        ["burn", rounds] => number(rounds).map(|rounds| burn(rounds).to_string()),
        ["spin"] => spin(),
        ["memory-bomb"] => loop {
            std::mem::forget(black_box(vec![1_u8; MIB]));
        },
        ["recurse"] => Ok(recurse(0).to_string()),
        ["flood", size] => mebibytes(size),
        ["stderr", text] => to_stderr(text),
        ["stderr-flood"] => flood_stderr(),
        // A timer needs no claim. `wasi-handles` does the same with a file.
        ["handles"] => loop {
            std::mem::forget(subscribe_duration(1));
        },
        ["write-forever", path] => write_forever(path),
        ["big-write", path, size] => mebibytes(size)
            .and_then(|text| workspace::write(path, text.as_bytes()).map(done).map_err(Error::from)),
        ["trap"] => panic!("the probe trapped on purpose"),
        _ => return None,
    })
}

pub fn spin() -> ! {
    loop {
        std::hint::spin_loop();
    }
}

fn sleep(milliseconds: u64) {
    subscribe_duration(milliseconds.saturating_mul(1_000_000)).block();
}

fn wait_for(path: &str) -> Result<String> {
    loop {
        match workspace::stat(path) {
            Err(FileError::NotFound(_)) => sleep(2),
            other => return Ok(done(other?)),
        }
    }
}

fn burn(rounds: u64) -> u64 {
    (0..rounds).fold(1, |state: u64, round| black_box(state.rotate_left(5).wrapping_mul(31) ^ round))
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) ^ depth }
}

fn mebibytes(size: &str) -> Result<String> {
    Ok("x".repeat((number(size)? as usize).saturating_mul(MIB)))
}

fn to_stderr(text: &str) -> Result<String> {
    let stream = get_stderr();
    let written = text.as_bytes().chunks(4096).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
    written.map(done).map_err(|_| "standard error is closed".into())
}

fn flood_stderr() -> Result<String> {
    let text = "x".repeat(MIB);
    loop {
        to_stderr(&text)?;
    }
}

/// Each write differs from the last, so a test can see one that lands late.
fn write_forever(path: &str) -> Result<String> {
    let mut count = 0_u64;
    loop {
        count += 1;
        workspace::write(path, count.to_string().as_bytes())?;
    }
}
