//! Which plugins are installed: the bundled ones, the user's, and a trusted lockfile's pins.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Contents, Plugin, PluginError, Plugins, Scope, bundled, lockfile};
use crate::access::{Grant, Grants, OutputScope};
use crate::system::{self, locked};

/// The user's plugins, in the order installed.
const INSTALLED: &str = "installed.json";
/// The user's changes to the grants of bundled plugins. A file of its own, so that a bundled tool
/// starts as fast with a hundred plugins as with none.
const BUNDLED_GRANTS: &str = "bundled-grants.json";
/// The names of the plugins that are switched off, wherever they come from.
const DISABLED: &str = "disabled.json";
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    plugins: T,
}

/// The content of one of the three files.
trait PluginFile: Serialize + DeserializeOwned + Default {
    fn migrate_from_version_1(self) -> Result<Self, PluginError> {
        Ok(self)
    }
}

impl PluginFile for Vec<Plugin> {}
impl PluginFile for BTreeSet<String> {}

#[derive(Default, Serialize, Deserialize)]
struct BundledGrants(BTreeMap<String, Grants>);

impl PluginFile for BundledGrants {
    /// Version 1 had no `shape:` grant, so its absence does not mean that the user revoked it.
    fn migrate_from_version_1(mut self) -> Result<Self, PluginError> {
        for plugin in bundled::plugins()?.iter().filter(|plugin| plugin.contents.transformer) {
            if let Some(grants) = self.0.get_mut(&plugin.name) {
                grants.allow.push(Grant::Shape(OutputScope::All));
            }
        }
        Ok(self)
    }
}

/// Changes whenever the installed set or a grant does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp([FileStamp; 3]);

type FileStamp = Option<(u64, u64, i64, i64)>;

pub(super) fn file_stamp(path: &Path) -> FileStamp {
    std::fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

type List = Vec<Arc<Plugin>>;

/// A list of plugins, read again when its files change.
#[derive(Default)]
pub struct Cached(Mutex<Option<(Stamp, List)>>);

impl Cached {
    fn get(
        &self,
        stamp: Stamp,
        read: impl FnOnce() -> Result<List, PluginError>,
    ) -> Result<List, PluginError> {
        let mut cached = locked(&self.0);
        match &*cached {
            Some((known, list)) if *known == stamp => Ok(list.clone()),
            _ => Ok(cached.insert((stamp, read()?)).1.clone()),
        }
    }
}

impl Plugins {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.root.join("plugins").join(name)
    }

    pub fn stamp(&self) -> Stamp {
        Stamp([INSTALLED, BUNDLED_GRANTS, DISABLED].map(|name| file_stamp(&self.path(name))))
    }

    pub fn bundled(&self) -> Result<List, PluginError> {
        let stamp = Stamp([None, file_stamp(&self.path(BUNDLED_GRANTS)), file_stamp(&self.path(DISABLED))]);
        self.bundled.get(stamp, || {
            let mut changed = self.read::<BundledGrants>(BUNDLED_GRANTS)?.0;
            let with_grants = |plugin: Plugin| Plugin {
                grants: changed.remove(&plugin.name).unwrap_or(plugin.grants),
                ..plugin
            };
            self.with_switches(bundled::plugins()?.into_iter().map(with_grants))
        })
    }

    /// Marks the plugins that are switched off.
    fn with_switches(&self, plugins: impl Iterator<Item = Plugin>) -> Result<List, PluginError> {
        let disabled: BTreeSet<String> = self.read(DISABLED)?;
        Ok(plugins
            .map(|plugin| Arc::new(Plugin { disabled: disabled.contains(&plugin.name), ..plugin }))
            .collect())
    }

    pub(super) fn pins(&self) -> Result<Vec<lockfile::Pin>, PluginError> {
        lockfile::parse(self.lock.as_deref().unwrap_or_default())
    }

    /// The bundled plugins, then the user's in the order installed. Pins replace or join the user's.
    pub fn all(&self) -> Result<List, PluginError> {
        self.all.get(self.stamp(), || {
            let mut installed: Vec<Plugin> = self.read(INSTALLED)?;
            for pin in self.pins()? {
                let unsynced = || Contents {
                    notes: vec!["it is pinned but not here yet; run `cofferdam plugin sync`".into()],
                    ..Default::default()
                };
                let contents = self.kept_contents(&pin.digest)?.unwrap_or_else(unsynced);
                let lockfile::Pin { name, source, digest, signer, grants } = pin;
                let pinned =
                    Plugin { signer, ..Plugin::new(name, digest, source, grants, contents, Scope::Project) };
                match installed.iter_mut().find(|own| own.name == pinned.name) {
                    Some(own) => *own = pinned,
                    None => installed.push(pinned),
                }
            }
            let others = installed.into_iter().filter(|plugin| bundled::component(&plugin.name).is_none());
            Ok(self.bundled()?.into_iter().chain(self.with_switches(others)?).collect())
        })
    }

    pub fn get(&self, name: &str) -> Result<Arc<Plugin>, PluginError> {
        self.all()?
            .into_iter()
            .find(|plugin| plugin.name == name)
            .ok_or_else(|| PluginError::NotFound(name.into()))
    }

    /// Changes the user's set in one step, safely beside other processes.
    pub fn change<T>(
        &self,
        edit: impl FnOnce(&mut Vec<Plugin>) -> Result<T, PluginError>,
    ) -> Result<T, PluginError> {
        self.rewrite(INSTALLED, edit)
    }

    pub fn set_grants(&self, name: &str, grants: Grants) -> Result<(), PluginError> {
        if bundled::component(name).is_some() {
            return self.rewrite(BUNDLED_GRANTS, |changed: &mut BundledGrants| {
                changed.0.insert(name.into(), grants);
                Ok(())
            });
        }
        self.change(|installed| {
            let plugin = installed.iter_mut().find(|plugin| plugin.name == name);
            let plugin = plugin.ok_or_else(|| PluginError::NotFound(name.into()))?;
            plugin.grants = grants;
            Ok(())
        })
    }

    /// Switches the plugin of this name on or off, in every workspace.
    pub fn switch(&self, name: &str, on: bool) -> Result<(), PluginError> {
        if self.read::<BTreeSet<String>>(DISABLED)?.contains(name) != on {
            return Ok(());
        }
        self.rewrite(DISABLED, |disabled: &mut BTreeSet<String>| {
            if on {
                disabled.remove(name);
            } else {
                disabled.insert(name.into());
            }
            Ok(())
        })
    }

    pub(super) fn installed(&self) -> Result<Vec<Plugin>, PluginError> {
        self.read(INSTALLED)
    }

    fn read<T: PluginFile>(&self, name: &str) -> Result<T, PluginError> {
        let path = self.path(name);
        let Some(text) = system::read_own_file(&path)? else { return Ok(T::default()) };
        let unreadable =
            |cause: String| PluginError::Other(format!("`{}` cannot be read: {cause}", path.display()));
        match serde_json::from_str::<Versioned<T>>(&text).map_err(|cause| unreadable(cause.to_string()))? {
            Versioned { version: ..VERSION, plugins } => plugins.migrate_from_version_1(),
            Versioned { version: VERSION, plugins } => Ok(plugins),
            Versioned { version, .. } => {
                Err(unreadable(format!("it has version {version}; upgrade cofferdam")))
            }
        }
    }

    fn rewrite<L: PluginFile, T>(
        &self,
        name: &str,
        edit: impl FnOnce(&mut L) -> Result<T, PluginError>,
    ) -> Result<T, PluginError> {
        let _lock = self.home.lock("plugins")?;
        let mut plugins = self.read(name)?;
        let value = edit(&mut plugins)?;
        system::write_atomically(
            &self.path(name),
            serde_json::json!(Versioned { version: VERSION, plugins }).to_string().as_bytes(),
        )?;
        Ok(value)
    }
}
