//! What the tests share: a `World` with a temporary workspace and home, and servers to talk to.

pub mod http;
pub mod model;
pub mod pty;
mod system;
mod world;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use system::System;
pub use world::{Ran, World};

/// Only a hang takes this long.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(180);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A built test guest; its source is in `plugins/testing`.
pub fn guest(name: &str) -> PathBuf {
    repository().join(format!("tests/fixtures/guests/{name}.wasm"))
}

/// Whether a program is on the PATH. If not, the test is skipped.
pub fn available(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !found {
        skip(&format!("`{program}` is not installed"));
    }
    found
}

/// Says that the current test cannot run here. `.ci/run` installs every program, so there that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("COFFERDAM_TEST_NO_SKIP").is_none(), "{reason}");
    // Not `eprintln`, whose text the test harness hides.
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < HANG_TIMEOUT, "waited in vain: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
