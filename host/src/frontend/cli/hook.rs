//! `hook`: what `setup` tells another agent to run after each shell command.

use std::io;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use clap::ValueEnum;
use futures::FutureExt;
use serde_json::Value;

use super::{App, terminal};
use crate::frontend::setup::{Agent, hook};
use crate::system::{NoticeSink, read_text};

/// Far above what an agent puts in one event.
const MAX_EVENT_BYTES: u64 = 64 << 20;

/// Shape the shell output in an agent's hook event on stdin
#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, as for `setup`
    // Any words are taken, because agents read the status of a usage error as "block".
    #[arg(value_name = "AGENT", allow_hyphen_values = true)]
    words: Vec<String>,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    std::panic::set_hook(Box::new(|_| {}));
    if let Ok(Some(answer)) = AssertUnwindSafe(answer(&args, app)).catch_unwind().await {
        terminal::line(&answer.to_string());
    }
    Ok(ExitCode::SUCCESS)
}

async fn answer(args: &Args, app: &App) -> Option<Value> {
    let event: Value = serde_json::from_str(&read_text(io::stdin(), MAX_EVENT_BYTES).ok()?.content).ok()?;
    let agent = <Agent as ValueEnum>::from_str(args.words.first()?, true).ok()?;
    let (sender, notices) = mpsc::channel();
    let show =
        Arc::new(move |notice: &str| drop(sender.send(format!("cofferdam {}", terminal::safe(notice)))));
    let host = app.host_with(NoticeSink { show, reaches_user: true }).ok()?;
    let answer = hook::answer(&host, agent, &event).await;
    hook::with_notices(answer, &notices.try_iter().collect::<Vec<_>>())
}
