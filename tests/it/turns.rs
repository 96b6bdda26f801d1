//! A turn against a scripted model, and the functions that its tests share.

mod calls;
mod instructions;
mod interruptions;
mod limits;
mod providers;
mod replies;
mod vendors;

use serde_json::{Value, json};

use crate::support::World;
use crate::support::model::{ModelServer, Step, Wire, results};

/// The arguments of `cofferdam run` against a server.
pub fn run_args(server: &ModelServer, task: &str, flags: &[&str]) -> Vec<String> {
    ["run", task].iter().chain(flags).map(|word| word.to_string()).chain(server.args()).collect()
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

pub fn shell(command: &str) -> (&'static str, Value) {
    ("shell", json!({"command": command}))
}

/// The tool results in the last request that the server received.
pub fn last_results(server: &ModelServer) -> Vec<String> {
    results(server.requests().last().unwrap())
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

fn script(steps: impl Into<Vec<Step>>) -> ModelServer {
    ModelServer::script(Wire::Chat, steps.into())
}

/// Continues the session `job`, and gives the results that the model then sees.
fn resume(world: &World) -> Vec<String> {
    let server = script([Step::say("resumed")]);
    world.run(run_args(&server, "go on", &["--yes", "--session", "job"])).ok();
    last_results(&server)
}
