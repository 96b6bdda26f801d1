//! `plugin install`, `update` and `remove`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::{consent, installer, report, report_failure};
use crate::access::Grant;
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::host::Host;
use crate::plugin::install::{Consent, Proposal, Request};
use crate::plugin::{Plugin, Scope, grant_command, missing_scope};

#[derive(clap::Args)]
pub struct Install {
    /// A name from `plugin search`, a file, an https:// URL, an oci:// reference, npm:PACKAGE or pypi:PACKAGE.
    /// @VERSION and #FILE may follow a package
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
    options: ConsentOptions,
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
    /// Show what would change, and change nothing
    #[arg(long, conflicts_with = "rollback")]
    dry_run: bool,
    #[command(flatten)]
    options: ConsentOptions,
}

#[derive(clap::Args)]
struct ConsentOptions {
    /// Grant what the plugin asks for, with no question
    #[arg(long, short)]
    yes: bool,
    /// Also grant this: read:PATH, write:PATH, net:HOST, secret:NAME@HOST, env:NAME, process, memory, model, rewrite, shape:WORDS, shape:tool:NAME or shape:*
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
        key: args.options.key.as_deref(),
        policy: args.policy.as_deref(),
        project: args.project,
    };
    let proposal = installer.propose_install(request).await?;
    let plugin = confirm_and_commit(&host, proposal, &args.options).await?;
    announce("Installed", &host, &plugin, app.json);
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
    let yes = yes
        || (proposal.replaces() && proposal.asked.is_empty() && proposal.plugin.grants.unapproved.is_empty());
    let plugin = confirm_and_commit(host, proposal, &ConsentOptions { yes, allow, key: None }).await?;
    terminal::note(&format!("Installed {}.", plugin.name));
    Ok(())
}

pub async fn update(args: Update, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let installer = installer(&host);
    let names = match &args.name {
        Some(name) if args.rollback => {
            announce("Rolled back", &host, &installer.roll_back(name)?, app.json);
            return Ok(ExitCode::SUCCESS);
        }
        Some(name) => vec![name.clone()],
        None if args.options.key.is_some() || !args.options.allow.is_empty() => {
            return Err(crate::frontend::cli::UsageError(
                "`--allow` and `--key` need the name of a plugin".into(),
            )
            .into());
        }
        None => installer.updatable()?,
    };
    let (mut code, mut results) = (ExitCode::SUCCESS, Vec::new());
    for name in &names {
        match update_one(&host, name, &args, app.json).await {
            Ok(result) => results.push(result),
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

/// Gives the plugin's entry for `--json`.
async fn update_one(host: &Host, name: &str, args: &Update, json: bool) -> anyhow::Result<Value> {
    let installer = installer(host);
    let proposal = installer.propose_update(name, args.from.as_deref(), args.options.key.as_deref()).await?;
    let is_current = proposal.is_current() && args.options.allow.is_empty();
    let mut result = json!({ "name": name, "updated": !is_current && !args.dry_run });
    if args.dry_run {
        let consent = Consent::of_proposal(&proposal, &args.options.allow);
        result["would_update"] = (!is_current).into();
        result["changes"] = consent.changes.iter().map(|(label, text)| format!("{label}: {text}")).collect();
        result["asks"] = json!(proposal.asked);
        if !is_current && !json {
            terminal::line(&consent::render(&proposal.plugin, &consent));
            terminal::line(&format!("{name} would be updated. Nothing was changed."));
        }
    } else if !is_current {
        let plugin = confirm_and_commit(host, proposal, &args.options).await?;
        if !json {
            announce("Updated", host, &plugin, false);
        }
    }
    if is_current && !json {
        terminal::line(&format!("{name} is up to date."));
    }
    Ok(result)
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
async fn confirm_and_commit(
    host: &Host,
    mut proposal: Proposal,
    options: &ConsentOptions,
) -> anyhow::Result<Plugin> {
    let installer = installer(host);
    terminal::note(&consent::render(&proposal.plugin, &Consent::of_proposal(&proposal, &options.allow)));
    let name = proposal.plugin.name.clone();
    let mut asked = proposal.asked.clone();
    asked.retain(|grant| !options.allow.contains(grant));
    let new_kinds: Vec<_> = proposal.plugin.grants.unapproved.iter().map(|kind| kind.name()).collect();
    let question = format!(
        "Install {name}{}{}?",
        if new_kinds.is_empty() {
            String::new()
        } else {
            format!(" with its new {}", new_kinds.join(" and "))
        },
        if asked.is_empty() { "" } else { " and grant what it asks" }
    );
    let answer = if options.yes { Some(true) } else { terminal::confirm(&question)? };
    let mut grants = options.allow.clone();
    match answer {
        Some(true) => {
            grants.append(&mut asked);
            proposal.plugin.grants.unapproved.clear();
        }
        Some(false) => bail!("nothing was installed"),
        None => {}
    }
    if proposal.adds_tools() {
        // The tools of MCP servers were there first, and keep their names.
        let servers = host.mcp_client().connect().await;
        let fixed = host.catalog.fix_names();
        servers.close().await;
        fixed?;
    }
    let plugin = installer.commit(proposal, grants)?;
    for (own, offered) in host.catalog.renamed(&name)? {
        terminal::note(&format!(
            "note: another tool has the name `{own}`, so this plugin's is offered as `{offered}`."
        ));
    }
    if !asked.is_empty() {
        terminal::note(&format!(
            "Not granted, as nobody could be asked. To grant it: {}",
            grant_command(&name, &asked)
        ));
    }
    if let Err(missing) = installer.plugins.check_settings(&plugin) {
        terminal::note(&format!("note: {missing}"));
    }
    for kind in &plugin.grants.unapproved {
        terminal::note(&format!(
            "Its new {} is inactive, as nobody could be asked. To approve it: cofferdam plugin enable {name}",
            kind.name()
        ));
    }
    if asked.iter().all(|grant| grant.scope().is_none())
        && !installer.config.output.routes.values().any(|routed| *routed == name)
        && let Some(advice) = missing_scope(&plugin)
    {
        terminal::note(&format!("note: {advice}"));
    }
    Ok(plugin)
}

fn announce(verb: &str, host: &Host, plugin: &Plugin, json: bool) {
    if json {
        let disabled = host.plugins.get(&plugin.name).is_ok_and(|in_force| in_force.disabled);
        terminal::json(&report::summary(host, &Plugin { disabled, ..plugin.clone() }));
    } else {
        let place = if matches!(plugin.scope, Scope::Project) { " in cofferdam.lock" } else { "" };
        terminal::line(&format!("{verb} {}{place} ({}).", plugin.name, plugin.digest));
    }
}
