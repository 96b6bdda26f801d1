//! Decides which transformers may be asked about an output. No other gets a byte of it.

use std::sync::Arc;

use super::ShapingRequest;
use crate::access::{OutputScope, OutputSource, PluginKind};
use crate::config::OutputSettings;
use crate::plugin::{Plugin, Scope};

pub(super) struct Candidates {
    /// The one that the request or a route names. It plans first, with no ranking.
    pub named: Option<Arc<Plugin>>,
    /// The others, in the order that they rank: installed ones before bundled ones.
    pub others: Vec<Arc<Plugin>>,
}

impl Candidates {
    /// `log` gets a line for each transformer that is left out for its scope.
    pub fn new(
        plugins: &[Arc<Plugin>],
        settings: &OutputSettings,
        request: &ShapingRequest,
        log: &mut Vec<String>,
    ) -> Self {
        let source = OutputSource::new(&request.origin.tool, request.printed_by.as_deref());
        let routes: Vec<_> = settings
            .routes
            .iter()
            .map(|(words, name)| (OutputScope::command(words), words.len(), name))
            .collect();
        let mut others = Vec::new();
        for plugin in plugins.iter().filter(|plugin| plugin.runs_as(PluginKind::Transformer)) {
            let routed = routes.iter().filter(|(.., name)| **name == plugin.name);
            let routed: Vec<_> = routed.map(|(scope, ..)| scope.clone()).collect();
            if request.transformer.as_ref() == Some(&plugin.name) || plugin.grants.may_shape(&source, &routed)
            {
                others.push(plugin.clone());
            } else {
                log.push(format!("{} is not asked: the output is outside its `shape:` grants", plugin.name));
            }
        }
        let position = |name: &String| others.iter().position(|plugin| plugin.name == *name);
        let routed =
            routes.iter().filter(|(scope, _, name)| source.starts_in(scope) && position(name).is_some());
        let routed = routed.max_by_key(|(_, length, _)| length).map(|(.., name)| *name);
        let named =
            request.transformer.as_ref().or(routed).and_then(position).map(|index| others.remove(index));
        // A bundled transformer in `output.disabled` still ranks, because its rank identifies the type of
        // output that the user chose not to transform.
        others.retain(|plugin| plugin.scope == Scope::Bundled || !settings.disabled.contains(&plugin.name));
        others.sort_by_key(|plugin| plugin.scope == Scope::Bundled);
        Self { named, others }
    }

    /// Takes out the bundled transformers that nobody named.
    pub fn take_bundled(&mut self) -> Vec<Arc<Plugin>> {
        self.others.extract_if(.., |plugin| plugin.scope == Scope::Bundled).collect()
    }
}
