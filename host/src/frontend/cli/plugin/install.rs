//! `plugin install`, `update` and `remove`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::json;

use super::{consent, installer, report, report_failure};
use crate::access::Grant;
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::host::Host;
use crate::plugin::install::{Consent, Installer, Proposal, Request, plain};
use crate::plugin::{Plugin, Scope};

#[derive(clap::Args)]
pub struct Install {
    /// A file, an https:// URL or an oci:// reference
    source: String,
    /// Install it under this name
    #[arg(long)]
    name: Option<String>,
    /// Pin it in this workspace's cofferdam.lock, and not in your own set
    #[arg(long)]
    project: bool,
    /// A Wassette policy.yaml, read as a request for grants
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
pub struct Update {
    /// The plugin; all of them when left out
    name: Option<String>,
    /// Take it from this source from now on, such as another tag
    #[arg(long, value_name = "SOURCE", requires = "name")]
    from: Option<String>,
    /// Go back to the version before the last update
    #[arg(long, requires = "name", conflicts_with_all = ["from", "allow", "key"])]
    rollback: bool,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
struct Terms {
    /// Grant what the plugin asks for, with no question
    #[arg(long, short)]
    yes: bool,
    /// Also grant this: read:PATH, write:PATH, net:HOST, secret:NAME@HOST, env:NAME, process, memory, model or rewrite
    #[arg(long, value_name = "GRANT")]
    allow: Vec<Grant>,
    /// The minisign public key, or its file, that must have signed the plugin
    #[arg(long)]
    key: Option<String>,
}

pub async fn install(args: Install, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let installer = installer(&host);
    let request = Request {
        source: &args.source,
        name: args.name.as_deref(),
        key: args.terms.key.as_deref(),
        policy: args.policy.as_deref(),
        project: args.project,
    };
    let proposal = installer.propose_install(request).await?;
    let plugin = settle(&installer, proposal, &args.terms)?;
    announce("Installed", &plugin, app.json);
    if args.project && !host.project.trusted {
        terminal::note("The pin counts once you have reviewed this workspace with `cofferdam trust`.");
    }
    Ok(())
}

/// Installs what `plugin build` has just made.
pub async fn install_built(
    host: &Arc<Host>,
    file: &Path,
    yes: bool,
    allow: Vec<Grant>,
) -> anyhow::Result<()> {
    let installer = installer(host);
    let source = file.to_str().with_context(|| format!("the path `{}` is not UTF-8", file.display()))?;
    let proposal = installer.propose_install(Request { source, ..Request::default() }).await?;
    // An author who rebuilds their own plugin is asked only when it wants more.
    let yes = yes || (proposal.replaces() && proposal.asked.is_empty());
    let plugin = settle(&installer, proposal, &Terms { yes, allow, key: None })?;
    terminal::note(&format!("Installed {}.", plugin.name));
    Ok(())
}

pub async fn update(args: Update, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let installer = installer(&host);
    let names = match &args.name {
        Some(name) if args.rollback => {
            announce("Rolled back", &installer.roll_back(name)?, app.json);
            return Ok(ExitCode::SUCCESS);
        }
        Some(name) => vec![name.clone()],
        None if args.terms.key.is_some() || !args.terms.allow.is_empty() => {
            return Err(crate::frontend::cli::UsageError(
                "`--allow` and `--key` need the name of a plugin".into(),
            )
            .into());
        }
        None => installer.updatable()?,
    };
    let (mut code, mut results) = (ExitCode::SUCCESS, Vec::new());
    for name in &names {
        match update_one(&installer, name, &args).await {
            Ok(updated) if app.json => results.push(json!({ "name": name, "updated": updated.is_some() })),
            Ok(Some(plugin)) => announce("Updated", &plugin, false),
            Ok(None) => terminal::line(&format!("{name} is up to date.")),
            Err(error) => {
                report_failure(name, &error);
                code = ExitCode::FAILURE;
            }
        }
    }
    if app.json {
        terminal::json(&results);
    } else if names.is_empty() {
        terminal::line("No plugins are installed.");
    }
    Ok(code)
}

async fn update_one(installer: &Installer<'_>, name: &str, args: &Update) -> anyhow::Result<Option<Plugin>> {
    let proposal = installer.propose_update(name, args.from.as_deref(), args.terms.key.as_deref()).await?;
    if proposal.is_current() && args.terms.allow.is_empty() {
        return Ok(None);
    }
    settle(installer, proposal, &args.terms).map(Some)
}

pub fn remove(name: &str, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let gone = installer(&host).remove(name)?;
    if gone {
        host.store()?.state_delete(name, None)?;
    }
    if app.json {
        terminal::json(&json!({ "removed": name }));
    } else if gone {
        terminal::line(&format!("Removed {name}."));
    } else {
        terminal::line(&format!("Removed {name} from cofferdam.lock; your own install of it now applies."));
    }
    Ok(())
}

/// Shows a proposal, gets the user's answer, and commits it.
fn settle(installer: &Installer<'_>, proposal: Proposal, terms: &Terms) -> anyhow::Result<Plugin> {
    terminal::note(&consent::render(&proposal.plugin, &Consent::of_proposal(&proposal, &terms.allow)));
    let name = proposal.plugin.name.clone();
    let mut asked = proposal.asked.clone();
    asked.retain(|grant| !terms.allow.contains(grant));
    let question =
        format!("Install {name}{}?", if asked.is_empty() { "" } else { " and grant what it asks" });
    let answer = if terms.yes { Some(true) } else { terminal::confirm(&question)? };
    let mut grants = terms.allow.clone();
    match answer {
        Some(true) => grants.append(&mut asked),
        Some(false) => bail!("nothing was installed"),
        None => {}
    }
    let plugin = installer.commit(proposal, grants)?;
    if !asked.is_empty() {
        let words: Vec<_> = asked.iter().map(|grant| plain(&grant.to_string())).collect();
        let words = shlex::try_join(words.iter().map(String::as_str))?;
        terminal::note(&format!(
            "Not granted, as nobody could be asked. To grant it: cofferdam plugin grant {name} {words}"
        ));
    }
    Ok(plugin)
}

fn announce(verb: &str, plugin: &Plugin, json: bool) {
    if json {
        terminal::json(&report::summary(plugin));
    } else {
        let place = if matches!(plugin.scope, Scope::Project) { " in cofferdam.lock" } else { "" };
        terminal::line(&format!("{verb} {}{place} ({}).", plugin.name, plugin.digest));
    }
}
