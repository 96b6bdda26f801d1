//! `run`: one task, to its end.

use std::process::ExitCode;

use super::chat::{Driver, Flags, ProgressKind};
use super::{App, UsageError, interrupt, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// What to do; `-` reads it from stdin
    task: String,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let task = if args.task == "-" { Driver::read_prompt(std::io::stdin())? } else { args.task };
    if task.trim().is_empty() {
        return Err(UsageError("the task is empty; say what to do".into()).into());
    }
    let mut driver = Driver::new(app, args.flags, ProgressKind::Run).await?;
    let connections = driver.connect().await;
    let code = work(&mut driver, &task, app.json).await;
    connections.close().await;
    code
}

async fn work(driver: &mut Driver, task: &str, json: bool) -> anyhow::Result<ExitCode> {
    let cancel = interrupt();
    let mut conversation = driver.open(driver.resumed.clone(), task)?;
    let end = driver.turn(&mut conversation, task, cancel.clone()).await;
    let resume = if conversation.has_begun() {
        format!("\nResume with `cofferdam run {} \"go on\"`.", driver.resume_flags(conversation.session()))
    } else {
        String::new()
    };
    let end = end.map_err(|error| anyhow::anyhow!("{error:#}{resume}"))?;
    if !json && !end.answer.trim().is_empty() {
        terminal::line(end.answer.trim_end());
    }
    if let Some(cause) = &end.stopped {
        terminal::note(&format!("Stopped: {cause}{resume}"));
        return Ok(ExitCode::FAILURE);
    }
    if end.close_requested {
        let session = conversation.session().clone();
        drop(conversation);
        driver.close(&session, "agent", &cancel).await?;
    }
    Ok(ExitCode::SUCCESS)
}
