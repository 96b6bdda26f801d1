//! `plugin list` and `plugin inspect`.

use serde_json::{Value, json};

use super::{consent, installer};
use crate::access::PluginKind;
use crate::config::servers;
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::host::Host;
use crate::plugin::install::{Consent, InstallError, plain};
use crate::plugin::{Plugin, Scope};

/// Prints a table of the plugins in force.
pub fn list(host: &Host) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for plugin in host.plugins.all()? {
        let version = plugin.contents.manifest.as_ref().map_or("-", |manifest| manifest.version.as_str());
        let (scopes, others): (Vec<_>, Vec<_>) =
            plugin.grants.allow.iter().partition(|grant| grant.scope().is_some());
        let denied = plugin.grants.deny.iter().map(|grant| format!("not {grant}"));
        let kinds = plugin.contents.kinds().map(|kind| {
            let state = if plugin.grants.unapproved.contains(&kind) { " (not approved)" } else { "" };
            format!("{}{state}", kind.name())
        });
        let scopes = scopes.iter().map(ToString::to_string);
        let routed = routes(host, &plugin).map(|words| format!("{words} (route)"));
        rows.push(vec![
            plugin.name.clone(),
            terminal::one_line(&plain(version), 20),
            scope(&plugin).into(),
            cell(kinds),
            if is_on(host, &plugin) { "on" } else { "off" }.into(),
            cell(scopes.chain(routed)),
            cell(others.iter().map(ToString::to_string).chain(denied)),
        ]);
    }
    terminal::line(
        terminal::table(&["NAME", "VERSION", "SCOPE", "KIND", "ON", "SHAPES", "GRANTS"], rows).trim_end(),
    );
    for (name, server) in servers::all(&host.home, &host.config).into_iter().flatten() {
        terminal::line(&plain(&format!(
            "MCP server `{name}` is {}",
            crate::frontend::cli::mcp::confinement(&server)
        )));
    }
    host.plugins
        .faults()?
        .iter()
        .for_each(|fault| terminal::note(&format!("note: {}", host.secrets.redact(fault))));
    Ok(())
}

fn cell(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { "-".into() } else { plain(&items.join(", ")) }
}

/// The commands that the config routes to a plugin.
fn routes<'a>(host: &'a Host, plugin: &'a Plugin) -> impl Iterator<Item = &'a String> {
    host.config.output.routes.iter().filter(|(_, name)| **name == plugin.name).map(|(words, _)| words)
}

/// False when it is switched off, or is only a transformer and `output.disabled` names it.
fn is_on(host: &Host, plugin: &Plugin) -> bool {
    let only_shapes = plugin.contents.kinds().eq([PluginKind::Transformer]);
    !(plugin.disabled || only_shapes && host.config.output.disabled.contains(&plugin.name))
}

/// The table, or JSON with `--json`.
pub fn list_as_asked(app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    if !app.json {
        return list(&host);
    }
    let plugins: Vec<_> = host.plugins.all()?.iter().map(|plugin| summary(&host, plugin)).collect();
    terminal::json(&plugins);
    Ok(())
}

/// A plugin for `--json`.
pub fn summary(host: &Host, plugin: &Plugin) -> Value {
    let tools: Vec<_> = plugin.contents.tools.iter().map(|tool| &tool.name).collect();
    json!({
        "name": plugin.name,
        "version": plugin.contents.manifest.as_ref().map(|manifest| &manifest.version),
        "scope": scope(plugin),
        "source": plugin.source,
        "digest": plugin.digest,
        "signer": plugin.signer,
        "grants": plugin.grants.allow,
        "denied": plugin.grants.deny,
        "tools": tools,
        "kinds": plugin.contents.kinds().collect::<Vec<_>>(),
        "unapproved": plugin.grants.unapproved,
        "enabled": is_on(host, plugin),
        "shapes": plugin.grants.scopes().map(ToString::to_string).collect::<Vec<_>>(),
        "routes": routes(host, plugin).collect::<Vec<_>>(),
    })
}

fn scope(plugin: &Plugin) -> &'static str {
    match plugin.scope {
        Scope::Bundled => "bundled",
        Scope::User => "user",
        Scope::Project => "project",
    }
}

/// The installed plugin of this name, or else what this source holds. Gives whether it is installed.
pub async fn installed_or_fetched(
    host: &Host,
    source: &str,
    name: Option<&str>,
) -> anyhow::Result<(Plugin, bool)> {
    match host.plugins.get(source) {
        Ok(plugin) => Ok((Plugin::clone(&plugin), true)),
        Err(error) => match installer(host).inspect(source, name).await {
            Err(InstallError::NotListed(_)) => Err(error.into()),
            inspected => Ok((inspected?, false)),
        },
    }
}

pub async fn inspect(name: &str, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let (plugin, installed) = installed_or_fetched(&host, name, None).await?;
    if !app.json {
        terminal::line(&consent::render(&plugin, &Consent::of_plugin(&plugin)));
    } else if installed {
        let mut all = summary(&host, &plugin);
        all["contents"] = json!(plugin.contents);
        all["previous"] = json!(plugin.previous.as_ref().map(|previous| &previous.digest));
        terminal::json(&all);
    } else {
        terminal::json(&json!({ "digest": plugin.digest, "contents": plugin.contents }));
    }
    Ok(())
}
