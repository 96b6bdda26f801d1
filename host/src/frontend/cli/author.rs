//! `plugin new|build|test`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::{App, status, terminal};
use crate::access::{Grant, PluginKind};
use crate::author::{self, Language};
use crate::system;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a small working plugin into a new folder
    #[command(after_help = "Example:\n  cofferdam plugin new wordcount --lang python --kind tool")]
    New {
        name: String,
        #[arg(long)]
        lang: Language,
        #[arg(long, default_value = "tool")]
        kind: PluginKind,
    },
    /// Build a project into NAME.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Write the component here
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Then install it, keeping the grants that it has
        #[arg(long)]
        install: bool,
        /// With --install, grant what its manifest asks
        #[arg(long, short, requires = "install")]
        yes: bool,
        /// With --install, grant this too
        #[arg(long, value_name = "GRANT", requires = "install")]
        allow: Vec<Grant>,
    },
    /// Build a project and run its cases.toml in the sandbox
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Rewrite each case's expected output
        #[arg(long)]
        update: bool,
        /// Test the component as it was last built
        #[arg(long)]
        no_build: bool,
    },
}

pub async fn run(command: Command, app: &App) -> Result<ExitCode> {
    let report = |path: &Path, text: String| {
        if app.json { terminal::json(&serde_json::json!({ "path": path })) } else { terminal::line(&text) }
    };
    match command {
        Command::New { name, lang, kind } => {
            let folder = app.current.join(&name);
            author::create(&folder, &name, lang, kind)?;
            report(
                &folder,
                format!(
                    "wrote {name}/. Next:\n  cofferdam plugin test {name}\n  cofferdam plugin build {name} --install"
                ),
            );
        }
        Command::Build { dir, output, install, yes, allow } => {
            let built = author::build(&app.current.join(dir), output.as_deref())?;
            report(&built, format!("built {} ({})", built.display(), system::size(built.metadata()?.len())));
            if install {
                super::plugin::install_built(&app.host()?, &built, yes, allow).await?;
            }
        }
        Command::Test { dir, update, no_build } => {
            return test(&app.current.join(dir), update, !no_build, app).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn test(folder: &Path, update: bool, build: bool, app: &App) -> Result<ExitCode> {
    let built = build.then(|| author::build(folder, None)).transpose()?;
    let verdicts = author::test(folder, built, &app.home()?.cache, update).await?;
    let failed = verdicts.iter().filter(|verdict| !verdict.faults.is_empty()).count();
    if app.json {
        terminal::json(&verdicts);
        return Ok(status(failed == 0));
    }
    for verdict in &verdicts {
        let note = verdict.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
        terminal::line(&format!(
            "{} {}{note}",
            if verdict.faults.is_empty() { "ok    " } else { "FAILED" },
            verdict.name
        ));
        verdict
            .faults
            .iter()
            .flat_map(|fault| fault.lines())
            .for_each(|line| terminal::line(&format!("    {line}")));
    }
    terminal::line(&format!("cases: {} ok, {failed} failed", verdicts.len() - failed));
    Ok(status(failed == 0))
}
