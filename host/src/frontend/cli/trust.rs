//! `trust`: lets the user review a workspace's `cofferdam.toml` and `cofferdam.lock`, so that they apply.

use std::process::ExitCode;

use anyhow::bail;
use serde_json::json;

use super::{App, terminal};
use crate::config::{Config, Project};
use crate::plugin::install::{explain, plain, warnings};
use crate::plugin::lockfile::{self, Pin};

#[derive(clap::Args)]
pub struct Args {
    /// Trust the files only if they have this hash, and ask nothing
    #[arg(long, value_name = "HASH")]
    expect: Option<String>,
    /// Show the files and their hash, and trust nothing
    #[arg(long, conflicts_with = "expect")]
    show: bool,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let home = app.home()?;
    let mut project = Project::read(&home, &crate::system::real_path(&std::path::absolute(&app.folder)?)?)?;
    let pins = lockfile::parse(project.lock.as_deref().unwrap_or_default())?;
    // A config that would fail every later command is refused now.
    let mut as_trusted = project.clone();
    as_trusted.trusted = true;
    Config::load(&home, &as_trusted)?;
    let hash = project.hash();
    if let Some(expected) = &args.expect
        && !expected.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&hash)
    {
        bail!(
            "the workspace's files have the hash {hash}, not {expected}; nothing was trusted. Review them with `cofferdam trust --show`"
        );
    }
    let review = review(&project, &pins);
    if !app.json {
        terminal::line(&review);
    }
    if !project.trusted && !args.show {
        if app.json && args.expect.is_none() {
            terminal::note(&review);
        }
        // Without a terminal there is no prompt: running the command counts as consent.
        if args.expect.is_none() && terminal::confirm("Trust these files?")? == Some(false) {
            bail!("nothing was trusted");
        }
        project.trust(&home)?;
        project.trusted = true;
    }
    if app.json {
        terminal::json(
            &json!({ "hash": hash, "trusted": project.trusted, "config": project.config, "plugins": pins }),
        );
    } else if !project.is_empty() {
        terminal::line(match (project.trusted, pins.is_empty()) {
            (false, _) => "Not trusted.",
            (true, true) => "Trusted, until these files change.",
            (true, false) => {
                "Trusted, until these files change. `cofferdam plugin sync` fetches the plugins."
            }
        });
    }
    Ok(ExitCode::SUCCESS)
}

fn review(project: &Project, pins: &[Pin]) -> String {
    if project.is_empty() {
        return "This workspace has no cofferdam.toml or cofferdam.lock, so there is nothing to trust."
            .into();
    }
    let mut lines = Vec::new();
    if let Some(config) = &project.config {
        lines.push(
            "cofferdam.toml, which can name a model endpoint, start programs and lift protections:"
                .to_owned(),
        );
        lines.extend(config.lines().map(|line| format!("  | {}", plain(line))));
    }
    if project.lock.is_some() {
        lines.push("cofferdam.lock, which adds these plugins with these grants:".to_owned());
    }
    for pin in pins {
        lines.push(format!("  {} from {}", pin.name, plain(&pin.source)));
        lines.push(format!(
            "    {}, {}",
            pin.digest,
            pin.signer
                .as_deref()
                .map_or_else(|| "unsigned".into(), |key| format!("signed by {}", plain(key)))
        ));
        lines.extend(pin.grants.allow.iter().map(|grant| format!("    {}", explain(grant))));
        lines
            .extend(pin.grants.deny.iter().map(|grant| format!("    denied: {}", plain(&grant.to_string()))));
        lines.extend(warnings(&pin.grants.allow).iter().map(|warning| format!("    Warning: {warning}.")));
    }
    lines.push(format!("Hash: {}", project.hash()));
    lines.join("\n")
}
