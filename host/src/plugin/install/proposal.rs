//! A plugin that has been fetched and checked, and waits for the user's consent.

use std::path::Path;

use super::record::{Destination, Record};
use super::source::{Fetched, Source, read_text};
use super::{InstallError, Installer, policy, signature};
use crate::access::{Grant, Grants};
use crate::plugin::examine::own_name;
use crate::plugin::{Contents, Plugin, PluginError, Scope, check_name, kept};
use crate::system;

/// What the user asked to install.
#[derive(Default, Clone, Copy)]
pub struct Request<'a> {
    pub source: &'a str,
    pub name: Option<&'a str>,
    /// The publisher's public key, or its file. It replaces a pinned one.
    pub key: Option<&'a str>,
    pub policy: Option<&'a Path>,
    /// Pin it in the workspace's lockfile.
    pub project: bool,
}

/// What an install or an update would do.
pub struct Proposal {
    /// With the grants that it keeps from the version that it replaces. A kind that is new is unapproved.
    pub plugin: Plugin,
    /// What it asks for and does not hold.
    pub asked: Vec<Grant>,
    pub(super) old: Option<Record>,
    pub(super) destination: Destination,
    pub(super) fetched: Fetched,
    pub(super) notes: Vec<String>,
}

impl Proposal {
    /// Whether it replaces a plugin of the same name.
    pub fn replaces(&self) -> bool {
        self.old.is_some()
    }

    pub fn adds_tools(&self) -> bool {
        let old = self.old.as_ref().and_then(|old| old.contents.as_ref()).map_or(&[][..], |old| &old.tools);
        self.plugin.contents.tools.iter().any(|tool| old.iter().all(|known| known.name != tool.name))
    }

    /// Whether exactly this is installed already.
    pub fn is_current(&self) -> bool {
        let new = &self.plugin;
        self.old.as_ref().is_some_and(|Record { pin, .. }| {
            pin.digest == new.digest
                && pin.source == new.source
                && pin.signer == new.signer
                && pin.grants == new.grants
        })
    }
}

impl Installer<'_> {
    /// Fetches and checks a plugin. Installing it again keeps its grants.
    pub async fn propose_install(&self, request: Request<'_>) -> Result<Proposal, InstallError> {
        let (source, fetched) = self.fetch_argument(request.source).await?;
        let destination = if request.project { Destination::Project } else { Destination::User };
        // The name comes from the bytes, so the signer is the one pinned for this source. Checking
        // it first means that bytes which fail it are never compiled.
        let pinned = self.pinned_signer(&source)?;
        let expected = request.key.map(signature::public_key).transpose()?.or(pinned);
        self.signer(&source, &fetched, expected.as_deref())?;
        let name = request.name.map_or_else(|| name_of(&source, &fetched), str::to_owned);
        let (digest, contents) = self.examine(&name, &source, &fetched).await?;
        check_name(&name).map_err(|cause| PluginError::Other(format!("{cause} (`--name` sets another)")))?;
        if self.is_bundled(&name)? {
            return Err(InstallError::BundledName(name));
        }
        let old = self.record(destination, &name)?;
        if let Some(Record { pin, .. }) = &old
            && pin.digest != digest
        {
            let before = Source::parse(&pin.source, self.root)?;
            // A stranger must not inherit another plugin's grants and state by taking its name.
            if !before.same_origin(&source) {
                return Err(InstallError::NameTaken { name, what: pin.source.clone() });
            }
            if before == source && !matches!(source, Source::File(_)) {
                let (what, pinned) = (pin.source.clone(), pin.digest.clone());
                return Err(InstallError::Changed { name, what, pinned, found: digest });
            }
        }
        let expected = expected_signer(request.key, old.as_ref())?.or(expected);
        let signer = self.signer(&source, &fetched, expected.as_deref())?;
        let plugin = self.candidate(name, &source, destination, digest, signer, contents);
        propose(plugin, fetched, request.policy, old, destination)
    }

    /// Fetches what an installed plugin's source holds now, or what `from` holds.
    pub async fn propose_update(
        &self,
        name: &str,
        from: Option<&str>,
        key: Option<&str>,
    ) -> Result<Proposal, InstallError> {
        let (destination, old) = self.in_force(name)?;
        let (source, fetched) = match from {
            Some(text) => self.fetch_argument(text).await?,
            None => self.fetch_newest(Source::parse(&old.pin.source, self.root)?, name).await?,
        };
        let signer = self.signer(&source, &fetched, expected_signer(key, Some(&old))?.as_deref())?;
        let digest = kept::digest(&fetched.bytes);
        let contents = match old.contents.clone().filter(|_| digest == old.pin.digest) {
            Some(contents) => contents,
            None => self.examine(name, &source, &fetched).await?.1,
        };
        let asked_before = old.contents.as_ref().map(Contents::asked_grants).unwrap_or_default();
        let plugin = self.candidate(name.into(), &source, destination, digest, signer, contents);
        let mut proposal = propose(plugin, fetched, None, Some(old), destination)?;
        // Do not ask again for grants that the user declined or revoked, or `--yes` would give them back.
        proposal.asked.retain(|grant| !asked_before.contains(grant));
        // The old policy's requests are not stored, so the user may have declined any of the new policy's.
        let in_manifest = proposal.plugin.contents.asked_grants();
        for grant in proposal.asked.extract_if(.., |grant| !in_manifest.contains(grant)) {
            proposal.notes.push(format!(
                "the policy asks for `{grant}`, which only `--allow` or `plugin grant` gives at an update"
            ));
        }
        Ok(proposal)
    }

    /// For a package, the version that an index lists under the plugin's name, else the latest.
    async fn fetch_newest(&self, mut source: Source, name: &str) -> Result<(Source, Fetched), InstallError> {
        if let Source::Package(package) = &mut source {
            package.version = None;
        }
        match self.listed().await.0.into_iter().find(|entry| entry.name == name && entry.lists(&source)) {
            Some(listed) => self.fetch_listed(listed).await,
            None => self.fetch(&source, None).await,
        }
    }

    /// Describes a component without installing it. Its signature is not looked at.
    pub async fn inspect(&self, source: &str, name: Option<&str>) -> Result<Plugin, InstallError> {
        let (source, fetched) = self.fetch_argument(source).await?;
        let name = name.map_or_else(|| name_of(&source, &fetched), str::to_owned);
        let (digest, contents) = self.examine(&name, &source, &fetched).await?;
        Ok(self.candidate(name, &source, Destination::User, digest, None, contents))
    }

    pub(super) async fn examine(
        &self,
        name: &str,
        source: &Source,
        fetched: &Fetched,
    ) -> Result<(String, Contents), InstallError> {
        let what = source.to_string();
        Ok(self.plugins.examine(name, fetched.bytes.clone(), &what, fetched.manifest()).await?)
    }

    pub(super) fn signer(
        &self,
        source: &Source,
        fetched: &Fetched,
        expected: Option<&str>,
    ) -> Result<Option<String>, InstallError> {
        let what = source.to_string();
        let signer = signature::verify(&what, &fetched.bytes, fetched.signature.as_deref(), expected)?;
        self.require_signer(&what, signer.as_deref())?;
        Ok(signer)
    }

    pub(super) fn require_signer(&self, what: &str, signer: Option<&str>) -> Result<(), InstallError> {
        if signer.is_none() && self.config.install.require_signatures {
            return Err(InstallError::Unsigned(what.into()));
        }
        Ok(())
    }

    /// The signer of whatever is already in force from the same place.
    fn pinned_signer(&self, source: &Source) -> Result<Option<String>, InstallError> {
        let same = |text: &str| Source::parse(text, self.root).is_ok_and(|other| other.same_origin(source));
        let all = self.plugins.all()?;
        Ok(all.iter().find_map(|plugin| plugin.signer.clone().filter(|_| same(&plugin.source))))
    }

    fn candidate(
        &self,
        name: String,
        source: &Source,
        destination: Destination,
        digest: String,
        signer: Option<String>,
        contents: Contents,
    ) -> Plugin {
        let (source, scope) = match destination {
            Destination::User => (source.to_string(), Scope::User),
            Destination::Project => (source.within(self.root), Scope::Project),
        };
        Plugin { signer, ..Plugin::new(name, digest, source, Grants::default(), contents, scope) }
    }
}

/// A source from the command line, where a path starts from the current folder.
pub(super) fn parse_argument(text: &str) -> Result<Source, InstallError> {
    Source::parse(text, &std::env::current_dir().map_err(system::file_error("find", Path::new(".")))?)
}

/// What a component is called unless the user names it.
pub(super) fn name_of(source: &Source, fetched: &Fetched) -> String {
    let listed = fetched.listed.as_ref().map(|listed| listed.name.clone());
    listed.or_else(|| own_name(&fetched.bytes)).unwrap_or_else(|| source.default_name())
}

fn expected_signer(key: Option<&str>, old: Option<&Record>) -> Result<Option<String>, InstallError> {
    let given = key.map(signature::public_key).transpose()?;
    Ok(given.or_else(|| old.and_then(|old| old.pin.signer.clone())))
}

/// Appends the grants that are not in the list yet.
pub(super) fn add_missing(list: &mut Vec<Grant>, grants: impl IntoIterator<Item = Grant>) {
    for grant in grants {
        if !list.contains(&grant) {
            list.push(grant);
        }
    }
}

fn propose(
    mut plugin: Plugin,
    fetched: Fetched,
    policy_file: Option<&Path>,
    old: Option<Record>,
    destination: Destination,
) -> Result<Proposal, InstallError> {
    // Old `deny` entries stay too: dropping one would widen a grant.
    plugin.grants = old.as_ref().map(|old| old.pin.grants.clone()).unwrap_or_default();
    if let Some(before) = old.as_ref().and_then(|old| old.contents.as_ref()) {
        let is_unapproved = |kind: &_| !before.has(*kind) || plugin.grants.unapproved.contains(kind);
        plugin.grants.unapproved = plugin.contents.kinds().filter(is_unapproved).collect();
    }
    let (mut asked, mut notes) = (Vec::new(), Vec::new());
    add_missing(&mut asked, plugin.contents.asked_grants());
    add_missing(&mut asked, fetched.listed.iter().flat_map(|listed| listed.grants.clone()));
    let policies =
        [(fetched.policy.clone(), plugin.signer.is_some()), (policy_file.map(read_text).transpose()?, false)];
    for (text, is_in_signed_image) in policies.into_iter().filter_map(|(text, signed)| Some((text?, signed)))
    {
        let (mut grants, left_out) = policy::parse(&plugin.name, &text)?;
        // Whoever can change the image can change its policy, and the signature would still pass.
        if is_in_signed_image && !std::mem::take(&mut grants.allow).is_empty() {
            notes.push(
                "the signature does not cover the image's policy, so what that asks for is left out".into(),
            );
        }
        add_missing(&mut asked, grants.allow);
        add_missing(&mut plugin.grants.deny, grants.deny);
        notes.extend(left_out);
    }
    asked.retain(|grant| !plugin.grants.allow.contains(grant));
    Ok(Proposal { plugin, asked, old, destination, fetched, notes })
}
