//! `tour`: a short story in which each step runs this same program on a small project.

mod project;
mod story;
mod timeline;

use std::process::ExitCode;

use anyhow::Result;

use self::project::Project;
use super::{App, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the temporary project and home, to repeat the commands there
    #[arg(long)]
    keep: bool,
}

pub async fn run(args: Args, app: &App) -> Result<ExitCode> {
    // Ctrl-C drops the project, which removes its folder.
    let cancel = interrupt();
    let project = Project::create(args.keep)?;
    let told = cancel.run_until_cancelled(story::tell(&project, app.json)).await;
    told.transpose().map(|finished| super::status(finished.is_some()))
}
