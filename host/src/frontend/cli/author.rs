//! `plugin new|build|test`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::{App, status, terminal};
use crate::access::{Grant, PluginKind};
use crate::author::{self, Build, Built, Language, Stamps};
use crate::system;

const WATCH_INTERVAL: Duration = Duration::from_millis(150);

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
        #[command(flatten)]
        rebuild: RebuildOptions,
        /// Write the plugin here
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
        #[command(flatten)]
        rebuild: RebuildOptions,
        /// Rewrite each case's expected output
        #[arg(long)]
        update: bool,
        /// Test the component as it was last built
        #[arg(long)]
        no_build: bool,
    },
}

#[derive(clap::Args)]
pub struct RebuildOptions {
    /// Run the toolchain even if no source has changed
    #[arg(long)]
    force: bool,
    /// Do it again at each saved change, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

impl RebuildOptions {
    /// Runs `step` once, or with `--watch` after each change. Only the first run is forced.
    async fn run(&self, folder: &Path, step: impl AsyncFn(bool) -> Result<ExitCode>) -> Result<ExitCode> {
        if !self.watch || !folder.join("plugin.toml").is_file() {
            return step(self.force).await;
        }
        let mut force = self.force;
        loop {
            let mut stamps = Stamps::of(folder);
            if let Err(error) = step(std::mem::take(&mut force)).await {
                terminal::note(&terminal::safe(&format!("error: {error:#}")));
            }
            terminal::note("Waiting for a change. Ctrl-C stops.");
            // An editor may save in several steps, so a change counts once the files are still.
            let mut is_changed = false;
            loop {
                tokio::time::sleep(WATCH_INTERVAL).await;
                let before = std::mem::replace(&mut stamps, Stamps::of(folder));
                if is_changed && before == stamps {
                    break;
                }
                is_changed |= before != stamps;
            }
        }
    }
}

pub fn build(app: &App, folder: &Path, output: Option<&Path>, force: bool) -> Result<Built> {
    Ok(Build { folder, output, cache: &app.home()?.cache, force }.run()?)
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
        Command::Build { dir, rebuild, output, install, yes, allow } => {
            let folder = app.current.join(dir);
            let step = async |force| {
                let Built { path, is_reused } = build(app, &folder, output.as_deref(), force)?;
                let reuse = if is_reused { "; no source had changed" } else { "" };
                report(
                    &path,
                    format!("built {} ({}{reuse})", path.display(), system::size(path.metadata()?.len())),
                );
                if install {
                    super::plugin::install_built(&app.host()?, &path, yes, allow.clone()).await?;
                }
                Ok(ExitCode::SUCCESS)
            };
            return rebuild.run(&folder, step).await;
        }
        Command::Test { dir, rebuild, update, no_build } => {
            let folder = app.current.join(dir);
            let step = async |force| {
                let built = (!no_build).then(|| build(app, &folder, None, force)).transpose()?;
                test(&folder, built.map(|built| built.path), update, app).await
            };
            return rebuild.run(&folder, step).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn test(folder: &Path, built: Option<PathBuf>, update: bool, app: &App) -> Result<ExitCode> {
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
        // A crash's report already has it.
        if !verdict.faults.iter().any(|fault| fault.contains("\nIt printed:")) {
            verdict.printed.lines().for_each(|line| terminal::line(&format!("    printed: {line}")));
        }
    }
    terminal::line(&format!("cases: {} ok, {failed} failed", verdicts.len() - failed));
    Ok(status(failed == 0))
}
