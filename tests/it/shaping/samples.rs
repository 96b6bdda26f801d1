//! Generated outputs, and `compress` run on them.

use serde::Deserialize;

use crate::support::World;

pub const FAILURE: &str = "error: the widget has no handle";

/// What `compress --json` and `exec --json` print.
#[derive(Debug, Deserialize)]
pub struct Shaped {
    pub text: String,
    pub handle: Option<String>,
    pub decision: String,
    pub reason: String,
    pub transformer: Option<String>,
}

impl Shaped {
    pub fn verdict(&self) -> (&str, &str) {
        (&self.decision, &self.reason)
    }

    #[track_caller]
    pub fn handle(&self) -> &str {
        self.handle.as_deref().expect("the original is stored")
    }
}

#[track_caller]
pub fn compress(world: &World, input: impl AsRef<[u8]>, flags: &[&str]) -> Shaped {
    let ran = world.run_with_input(["compress", "--json"].iter().chain(flags), input).ok();
    serde_json::from_value(ran.json()).unwrap()
}

#[track_caller]
pub fn show(world: &World, handle: &str) -> String {
    world.run(["show", handle]).ok().stdout
}

/// One line for each number from 1 to `count`.
pub fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

/// A log whose lines start with the time of day, as search hits start with `file:line:`.
pub fn log(count: usize) -> String {
    lines(count, |n| {
        format!("12:{:02}:{:02} INFO worker finished job {n} in {} ms", n / 60 % 60, n % 60, n % 97)
    })
}

/// A log over the budget, with [`FAILURE`] in its middle.
pub fn failing_log() -> String {
    format!("{0}{FAILURE}\n{0}", log(500))
}
