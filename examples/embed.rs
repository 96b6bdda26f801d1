//! Embeds the host: runs two sandboxed tools in the current folder, and shortens a long output.
//!
//! Run it with `cargo run --example embed`.

use cofferdam::{Host, Options};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Before the runtime starts its threads.
    cofferdam::init();
    tokio::runtime::Runtime::new()?.block_on(run())
}

async fn run() -> Result<(), Box<dyn std::error::Error>> {
    // Leave `home` unset to share the config, plugins and store of the `cofferdam` command.
    let home = tempfile::tempdir()?;
    let mut options = Options::new(std::env::current_dir()?);
    options.home = Some(home.path().to_owned());
    let host = Host::open(options)?;

    // The calls run together, and the second is refused: it leads out of the workspace.
    let calls = [("list", json!({"glob": "*.toml"})), ("read", json!({"path": "../notes.txt"}))];
    for result in host.batch(calls).await? {
        println!("{}:\n{}\n", if result.ok { "ok" } else { "failed" }, result.text);
    }

    let mut log: String = (0..2000).map(|job| format!("12:00:01 INFO finished job {job}\n")).collect();
    log.push_str("12:00:02 ERROR job 2000 ran out of disk space\n");
    let before = log.len();
    let shaped = host.compress(log.into_bytes(), Some("./worker"), Some(1)).await?;
    println!("{before} bytes became {}:\n{}", shaped.text.len(), shaped.text);
    Ok(())
}
