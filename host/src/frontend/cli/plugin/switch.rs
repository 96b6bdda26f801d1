//! `plugin enable` and `plugin disable`.

use super::{installer, report};
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::plugin::install::Consent;
use crate::plugin::missing_scope;

pub fn enable(name: &str, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let approved = installer(&host).enable(name)?;
    let plugin = host.plugins.get(name)?;
    if app.json {
        terminal::json(&report::summary(&host, &plugin));
    } else {
        terminal::line(&format!("{name} is on."));
    }
    if !approved.is_empty() {
        approved.iter().for_each(|kind| terminal::note(&format!("Its {} is approved.", kind.name())));
        Consent::of_held(&plugin).effects.iter().for_each(|effect| terminal::note(&format!("{effect}.")));
    }
    if host.config.output.disabled.contains(&plugin.name) {
        terminal::note("note: `output.disabled` in the config names it, so it still shapes nothing");
    } else if !host.config.output.routes.values().any(|routed| routed == name)
        && let Some(advice) = missing_scope(&plugin)
    {
        terminal::note(&format!("note: {advice}"));
    }
    Ok(())
}

pub fn disable(name: &str, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let plugin = host.plugins.get(name)?;
    host.plugins.switch(name, false)?;
    let tools: Vec<_> = plugin.contents.tools.iter().map(|tool| tool.name.as_str()).collect();
    if !tools.is_empty() {
        let cuts = if tools.contains(&"retrieve") {
            ". Without `retrieve`, a model cannot read cuts back"
        } else {
            ""
        };
        terminal::note(&format!("note: these tools are no longer offered: {}{cuts}", tools.join(", ")));
    }
    if app.json {
        terminal::json(&report::summary(&host, &*host.plugins.get(name)?));
    } else {
        terminal::line(&format!("{name} is off. `cofferdam plugin enable {name}` switches it on."));
    }
    Ok(())
}
