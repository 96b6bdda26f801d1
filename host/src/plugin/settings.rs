//! The settings that a manifest declares, against those in the user's config.

use std::collections::BTreeMap;

use super::install::plain;
use super::manifest::Setting;
use super::{Contents, Plugin, PluginError, Plugins};

impl Contents {
    pub fn declared_settings(&self) -> impl Iterator<Item = (&String, &Setting)> {
        self.manifest.iter().flat_map(|manifest| &manifest.settings)
    }
}

impl Plugins {
    /// The user's settings for a plugin, over its defaults.
    pub(super) fn settings(&self, name: &str, contents: &Contents) -> BTreeMap<String, String> {
        let defaults =
            contents.declared_settings().filter_map(|(key, own)| Some((key.clone(), own.default.clone()?)));
        defaults.chain(self.config.settings_for(name)).collect()
    }

    /// Names each required setting that the user has not given.
    pub fn check_settings(&self, plugin: &Plugin) -> Result<(), PluginError> {
        let name = &plugin.name;
        let is_given =
            |key: &str| self.config.settings_for(name).get(key).is_some_and(|value| !value.is_empty());
        let missing = plugin.contents.declared_settings().filter(|(key, own)| own.required && !is_given(key));
        let advice = |(key, _): (&String, _)| {
            let key = plain(key);
            let path = format!("plugins.{name}.settings.{}", toml_edit::Key::new(key.as_str()));
            let path = shlex::try_quote(&path).unwrap_or_default();
            format!("the setting `{key}` (the user gives it with `cofferdam config set {path} VALUE`)")
        };
        match missing.map(advice).collect::<Vec<_>>().join(" and ") {
            advice if advice.is_empty() => Ok(()),
            advice => Err(PluginError::MissingSetting { name: name.clone(), advice }),
        }
    }

    /// A sentence for each setting in the config that a plugin with declared settings does not have.
    pub(super) fn unknown_settings(&self, plugin: &Plugin) -> Vec<String> {
        let declared: Vec<_> = plugin.contents.declared_settings().map(|(key, _)| key.as_str()).collect();
        let given = self.config.settings_for(&plugin.name).into_keys();
        let unknown = given.filter(|key| !declared.is_empty() && !declared.contains(&key.as_str()));
        let known = plain(&declared.join(", "));
        unknown
            .map(|key| {
                format!("plugin `{}` declares no setting `{}`; it has {known}", plugin.name, plain(&key))
            })
            .collect()
    }
}
