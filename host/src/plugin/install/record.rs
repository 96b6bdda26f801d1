//! Changing what is installed, in the user's own set or in the workspace's lockfile.

use std::os::unix::fs::PermissionsExt;

use super::proposal::add_missing;
use super::{InstallError, Installer, Proposal};
use crate::access::{Grant, Grants, PluginKind};
use crate::config::Project;
use crate::plugin::lockfile::{self, Pin};
use crate::plugin::{Contents, Plugin, PluginError, Scope};
use crate::system;

/// Where a plugin is recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    User,
    Project,
}

/// An installed or pinned plugin.
pub struct Record {
    pub pin: Pin,
    /// Absent for a pin that was never synced.
    pub contents: Option<Contents>,
}

pub fn pin_of(plugin: &Plugin) -> Pin {
    Pin {
        name: plugin.name.clone(),
        source: plugin.source.clone(),
        digest: plugin.digest.clone(),
        signer: plugin.signer.clone(),
        grants: plugin.grants.clone(),
    }
}

impl Installer<'_> {
    /// Installs a proposal with these grants beside those that it keeps.
    pub fn commit(&self, proposal: Proposal, grants: Vec<Grant>) -> Result<Plugin, InstallError> {
        let Proposal { mut plugin, old, destination, fetched, .. } = proposal;
        add_grants(&mut plugin.grants, grants);
        self.keep(&fetched, &plugin.contents)?;
        // The user may have read the prompt for minutes; a revoke made meanwhile must not be undone.
        let seen = old.map(|old| old.pin);
        let done = match destination {
            Destination::User => self.plugins.change(|set| Ok(replace(set, plugin.clone(), seen)))?,
            Destination::Project => self.change_pins(|pins| {
                let unchanged = pins.iter().find(|pin| pin.name == plugin.name) == seen.as_ref();
                if unchanged {
                    pins.retain(|pin| pin.name != plugin.name);
                    pins.push(pin_of(&plugin));
                }
                Ok(unchanged)
            })?,
        };
        if done { Ok(plugin) } else { Err(InstallError::Raced(plugin.name)) }
    }

    /// Swaps a plugin with its earlier version, which gets the grants that both held.
    pub fn roll_back(&self, name: &str) -> Result<Plugin, InstallError> {
        if self.in_force(name)?.0 == Destination::Project {
            return Err(InstallError::PinnedRollback(name.into()));
        }
        let current = self.plugins.get(name)?;
        let mut earlier = *current.previous.clone().ok_or_else(|| InstallError::NoPrevious(name.into()))?;
        self.require_signer(&earlier.source, earlier.signer.as_deref())?;
        if !self.is_kept(&earlier.digest) {
            return Err(InstallError::NoPrevious(name.into()));
        }
        earlier.grants.allow.retain(|grant| current.grants.allow.contains(grant));
        add_missing(&mut earlier.grants.deny, current.grants.deny.clone());
        let done = self.plugins.change(|set| Ok(replace(set, earlier.clone(), Some(pin_of(&current)))))?;
        if done { Ok(earlier) } else { Err(InstallError::Raced(name.into())) }
    }

    /// Removes the plugin in force under this name. Gives `false` when that was a pin, and the
    /// user's own plugin of the same name takes its place.
    pub fn remove(&self, name: &str) -> Result<bool, InstallError> {
        if self.in_force(name)?.0 == Destination::Project {
            self.change_pins(|pins| {
                pins.retain(|pin| pin.name != name);
                Ok(())
            })?;
            return Ok(self.record(Destination::User, name)?.is_none());
        }
        self.plugins.change(|set| {
            set.retain(|plugin| plugin.name != name);
            Ok(())
        })?;
        self.plugins.switch(name, true)?;
        Ok(true)
    }

    /// Adds grants, and gives all that the plugin now has.
    pub fn grant(&self, name: &str, grants: Vec<Grant>) -> Result<Grants, InstallError> {
        self.change_grants(name, |held| {
            add_grants(held, grants);
            Ok(())
        })
    }

    /// Switches a plugin on, and approves the kinds that an update added. Gives those kinds.
    pub fn enable(&self, name: &str) -> Result<Vec<PluginKind>, InstallError> {
        let unapproved = self.plugins.get(name)?.grants.unapproved.clone();
        if !unapproved.is_empty() {
            self.change_grants(name, |held| {
                held.unapproved.retain(|kind| !unapproved.contains(kind));
                Ok(())
            })?;
        }
        self.plugins.switch(name, true)?;
        Ok(unapproved)
    }

    /// Takes away these grants, or with `None` all.
    pub fn revoke(&self, name: &str, grants: Option<&[Grant]>) -> Result<Grants, InstallError> {
        self.change_grants(name, |held| {
            if let Some(grant) = grants.unwrap_or_default().iter().find(|grant| !held.allow.contains(grant)) {
                return Err(InstallError::NotHeld { name: name.into(), grant: grant.to_string() });
            }
            held.allow.retain(|grant| grants.is_some_and(|revoked| !revoked.contains(grant)));
            Ok(())
        })
    }

    /// The plugins that `update` can look at: all but the bundled ones.
    pub fn updatable(&self) -> Result<Vec<String>, InstallError> {
        let all = self.plugins.all()?;
        Ok(all
            .iter()
            .filter(|plugin| plugin.scope != Scope::Bundled)
            .map(|plugin| plugin.name.clone())
            .collect())
    }

    fn change_grants(
        &self,
        name: &str,
        edit: impl FnOnce(&mut Grants) -> Result<(), InstallError>,
    ) -> Result<Grants, InstallError> {
        if self.plugins.get(name)?.scope == Scope::Project {
            return self.change_pins(|pins| {
                let pin = pins
                    .iter_mut()
                    .find(|pin| pin.name == name)
                    .ok_or_else(|| InstallError::Raced(name.into()))?;
                edit(&mut pin.grants)?;
                Ok(pin.grants.clone())
            });
        }
        let _lock = self.home.lock("grants")?;
        let mut grants = self.plugins.get(name)?.grants.clone();
        edit(&mut grants)?;
        self.plugins.set_grants(name, grants.clone())?;
        Ok(grants)
    }

    /// Edits the lockfile. The user's own edit keeps their trust, but never lends it to content
    /// that they have not reviewed.
    fn change_pins<T>(
        &self,
        edit: impl FnOnce(&mut Vec<Pin>) -> Result<T, InstallError>,
    ) -> Result<T, InstallError> {
        let _lock = self.home.lock("lockfile")?;
        let mut project = Project::read(self.home, self.root)?;
        let mut pins = lockfile::parse(project.lock.as_deref().unwrap_or_default())?;
        let result = edit(&mut pins)?;
        let (path, text) = (project.lock_path(), lockfile::write(pins)?);
        system::write_atomically(&path, text.as_bytes())?;
        if project.lock.replace(text).is_none() {
            // It is a source file for others to read, unlike the files of the home.
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o644))
                .map_err(system::file_error("share", &path))?;
        }
        if project.trusted {
            project.trust(self.home)?;
        }
        Ok(result)
    }

    pub(super) fn trusted_pins(&self) -> Result<Vec<Pin>, InstallError> {
        let text = self.project.lock.as_deref().filter(|_| self.project.trusted);
        Ok(lockfile::parse(text.unwrap_or_default())?)
    }

    pub(super) fn is_bundled(&self, name: &str) -> Result<bool, InstallError> {
        Ok(self.plugins.bundled()?.iter().any(|plugin| plugin.name == name))
    }

    /// The plugin that answers to a name, unless it is bundled.
    pub(super) fn in_force(&self, name: &str) -> Result<(Destination, Record), InstallError> {
        let pinned = self.trusted_pins()?.iter().any(|pin| pin.name == name);
        if self.is_bundled(name)? {
            return Err(InstallError::Bundled(name.into()));
        }
        let destination = if pinned { Destination::Project } else { Destination::User };
        Ok((destination, self.record(destination, name)?.ok_or_else(|| PluginError::NotFound(name.into()))?))
    }

    pub(super) fn record(
        &self,
        destination: Destination,
        name: &str,
    ) -> Result<Option<Record>, InstallError> {
        if destination == Destination::Project {
            let pins =
                lockfile::parse(Project::read(self.home, self.root)?.lock.as_deref().unwrap_or_default())?;
            return Ok(pins.into_iter().find(|pin| pin.name == name).map(|pin| {
                let contents = self.plugins.kept_contents(&pin.digest).ok().flatten();
                Record { pin, contents }
            }));
        }
        let own = self.plugins.installed()?.into_iter().find(|plugin| plugin.name == name);
        Ok(own.map(|plugin| Record { pin: pin_of(&plugin), contents: Some(plugin.contents) }))
    }
}

/// Adds grants. A user who gives a scope has agreed to the transformer.
fn add_grants(held: &mut Grants, grants: Vec<Grant>) {
    if grants.iter().any(|grant| grant.scope().is_some()) {
        held.unapproved.retain(|kind| *kind != PluginKind::Transformer);
    }
    add_missing(&mut held.allow, grants);
}

/// Puts a plugin in the user's set, unless the entry of its name is no longer `seen`.
fn replace(set: &mut Vec<Plugin>, mut plugin: Plugin, seen: Option<Pin>) -> bool {
    let index = set.iter().position(|old| old.name == plugin.name);
    if index.map(|index| pin_of(&set[index])) != seen {
        return false;
    }
    let Some(index) = index else {
        set.push(plugin);
        return true;
    };
    let mut old = set[index].clone();
    let before_old = old.previous.take();
    plugin.previous = if old.digest == plugin.digest { before_old } else { Some(Box::new(old)) };
    set[index] = plugin;
    true
}
