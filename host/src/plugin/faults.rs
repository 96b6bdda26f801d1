//! Finds settings and plugins that have no effect, and says what to do about each.

use super::{Plugin, PluginError, Plugins, Scope, bundled};
use crate::access::{Grant, PluginKind};

impl Plugins {
    /// One sentence for each pin, setting and plugin that has no effect.
    pub fn faults(&self) -> Result<Vec<String>, PluginError> {
        let (all, output) = (self.all()?, &self.config.output);
        let find = |name: &str| all.iter().find(|plugin| plugin.name == name);
        let unusable = |name: &str, kind| match find(name) {
            None => Some(PluginError::NotFound(name.escape_debug().to_string())),
            Some(plugin) if !plugin.contents.has(kind) => plugin.check_runs_as(kind).err(),
            Some(_) => None,
        };
        let mut faults = Vec::new();
        for pin in self.pins()?.iter().filter(|pin| bundled::component(&pin.name).is_some()) {
            faults.push(format!(
                "the pin `{}` in cofferdam.lock is ignored, as a bundled plugin has that name; rename it there",
                pin.name
            ));
        }
        for cause in output.disabled.iter().filter_map(|name| unusable(name, PluginKind::Transformer)) {
            faults.push(format!("an entry of `output.disabled` has no effect: {cause}"));
        }
        for (words, name) in &output.routes {
            if let Some(cause) = unusable(name, PluginKind::Transformer) {
                faults.push(format!(
                    "the route for `{}` in `output.routes` is passed over: {cause}",
                    words.escape_debug()
                ));
            }
        }
        for plugin in all.iter().filter(|plugin| plugin.scope != Scope::Bundled && !plugin.disabled) {
            let unapproved =
                plugin.grants.unapproved.iter().filter_map(|kind| plugin.check_runs_as(*kind).err());
            faults.extend(unapproved.map(|cause| cause.to_string()));
            faults.extend(self.unknown_settings(plugin));
            let is_configured = output.disabled.contains(&plugin.name)
                || output.routes.values().any(|name| *name == plugin.name);
            if !is_configured {
                faults.extend(missing_scope(plugin));
            }
        }
        Ok(faults)
    }
}

/// For a transformer that holds no `shape:` grant: says that it is unused, and how to use it.
pub fn missing_scope(plugin: &Plugin) -> Option<String> {
    if !plugin.contents.transformer || plugin.grants.scopes().next().is_some() {
        return None;
    }
    let name = &plugin.name;
    let mut asked = plugin.contents.asked_grants();
    asked.retain(|grant| grant.scope().is_some());
    let advice = if asked.is_empty() {
        format!(
            "To use it for every output, run `cofferdam plugin grant {name} 'shape:*'`; for one command, put its first words in place of `*`"
        )
    } else {
        format!("To use it, run `{}`", grant_command(name, &asked))
    };
    Some(format!(
        "transformer `{name}` is not used, as it holds no `shape:` grant. `cofferdam plugin try {name}` shows what it would hide. {advice}"
    ))
}

/// The command that gives a plugin these grants, ready to paste into a shell.
pub fn grant_command(name: &str, grants: &[Grant]) -> String {
    let words: Vec<_> = grants.iter().map(|grant| super::install::plain(&grant.to_string())).collect();
    // Quoting fails only on a NUL, which `plain` has escaped.
    let words = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    format!("cofferdam plugin grant {name} {words}")
}
