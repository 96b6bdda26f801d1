//! `plugin list`, `inspect` and `log`.

use std::path::Path;

use serde_json::{Value, json};

use super::{consent, installer};
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::host::Host;
use crate::plugin::install::{Consent, plain};
use crate::plugin::{Plugin, Scope};

/// Prints a table of the plugins in force.
pub fn list(host: &Host) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for plugin in host.plugins.all()? {
        let version = plugin.contents.manifest.as_ref().map_or("-", |manifest| manifest.version.as_str());
        let allowed = plugin.grants.allow.iter().map(ToString::to_string);
        let grants: Vec<_> =
            allowed.chain(plugin.grants.deny.iter().map(|grant| format!("not {grant}"))).collect();
        let grants = if grants.is_empty() { "-".into() } else { plain(&grants.join(", ")) };
        rows.push(vec![
            plugin.name.clone(),
            terminal::one_line(&plain(version), 20),
            scope(&plugin).into(),
            grants,
        ]);
    }
    terminal::line(terminal::table(&["NAME", "VERSION", "SCOPE", "GRANTS"], rows).trim_end());
    Ok(())
}

/// The table, or JSON with `--json`.
pub fn list_as_asked(app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    if !app.json {
        return list(&host);
    }
    let plugins: Vec<_> = host.plugins.all()?.iter().map(|plugin| summary(plugin)).collect();
    terminal::json(&plugins);
    Ok(())
}

/// A plugin for `--json`.
pub fn summary(plugin: &Plugin) -> Value {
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
    })
}

fn scope(plugin: &Plugin) -> &'static str {
    match plugin.scope {
        Scope::Bundled => "bundled",
        Scope::User => "user",
        Scope::Project => "project",
    }
}

pub async fn inspect(name: &str, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let (plugin, installed) = match host.plugins.get(name) {
        Ok(plugin) => (Plugin::clone(&plugin), true),
        Err(_) if name.contains(['/', '.']) || Path::new(name).is_file() => {
            (installer(&host).inspect(name).await?, false)
        }
        Err(error) => return Err(error.into()),
    };
    if !app.json {
        terminal::line(&consent::render(&plugin, &Consent::of_plugin(&plugin)));
    } else if installed {
        let mut all = summary(&plugin);
        all["contents"] = json!(plugin.contents);
        all["previous"] = json!(plugin.previous.as_ref().map(|previous| &previous.digest));
        terminal::json(&all);
    } else {
        terminal::json(&json!({ "digest": plugin.digest, "contents": plugin.contents }));
    }
    Ok(())
}

pub fn log(name: Option<&str>, limit: u32, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let calls = host.store()?.plugin_calls(name, limit)?;
    if calls.is_empty()
        && let Some(name) = name
    {
        // A removed plugin keeps its log, so the name is checked only when nothing was found.
        host.plugins.get(name)?;
    }
    let mut entries = Vec::new();
    for call in &calls {
        let time = format!("{:.0}", jiff::Timestamp::from_millisecond(call.started)?);
        let lists =
            [&call.claims, &call.touched, &call.refusals].map(|text| text.lines().collect::<Vec<_>>());
        if app.json {
            let [claims, touched, refusals] = lists;
            entries.push(json!({
                "time": time, "plugin": call.plugin, "tool": call.tool, "id": call.id, "status": call.status,
                "claims": claims, "touched": touched, "refusals": refusals,
            }));
            continue;
        }
        terminal::line(&format!("{time}  {}  {}  {}", call.plugin, plain(&call.tool), call.status.as_str()));
        for (label, lines) in ["claimed", "touched", "refused"].into_iter().zip(lists) {
            for line in lines {
                terminal::line(&format!("  {label}  {}", plain(line)));
            }
        }
    }
    if app.json {
        terminal::json(&entries);
    } else if calls.is_empty() {
        terminal::line("No calls are recorded.");
    }
    Ok(())
}
