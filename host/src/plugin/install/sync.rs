//! Fetching exactly the bytes that are pinned.

use super::record::pin_of;
use super::source::Source;
use super::{InstallError, Installer};
use crate::plugin::examine::own_name;
use crate::plugin::kept;
use crate::plugin::lockfile::Pin;

impl Installer<'_> {
    /// What `sync` looks after: the lockfile's pins and, unless `locked`, the user's own plugins.
    pub fn pins_to_sync(&self, locked: bool) -> Result<Vec<Pin>, InstallError> {
        match (&self.project.lock, self.project.trusted) {
            (None, _) if locked => return Err(InstallError::NoLockfile),
            (Some(_), false) => return Err(InstallError::Untrusted),
            _ => {}
        }
        let mut pins = self.trusted_pins()?;
        if !locked {
            pins.extend(self.plugins.installed()?.iter().map(pin_of));
        }
        Ok(pins)
    }

    /// Makes sure that a pin's bytes are in the home. Gives whether they had to be fetched.
    pub async fn sync(&self, pin: &Pin, offline: bool) -> Result<bool, InstallError> {
        if self.is_bundled(&pin.name)? {
            return Err(InstallError::BundledPin(pin.name.clone()));
        }
        self.require_signer(&pin.source, pin.signer.as_deref())?;
        if self.is_kept(&pin.digest) {
            return Ok(false);
        }
        let source = Source::parse(&pin.source, self.root)?;
        if offline && !matches!(source, Source::File(_)) {
            return Err(InstallError::NotCached(pin.name.clone()));
        }
        let (_, mut fetched) = self.fetch(&source, Some(&pin.digest)).await?;
        let found = kept::digest(&fetched.bytes);
        if found != pin.digest {
            let Pin { name, source: what, digest: pinned, .. } = pin.clone();
            return Err(InstallError::Changed { name, what, pinned, found });
        }
        // A version that is fetched by its digest comes without a signature, so the digest is the only check.
        if let Some(signer) = pin.signer.as_deref().filter(|_| !fetched.is_past_version) {
            self.signer(&source, &fetched, Some(signer))?;
        }
        if fetched.listed.is_none() && !offline && own_name(&fetched.bytes).is_none() {
            fetched.listed = self.listed().await.0.into_iter().find(|entry| entry.digest == pin.digest);
        }
        let (_, contents) = self.examine(&pin.name, &source, &fetched).await?;
        self.keep(&fetched, &contents)?;
        Ok(true)
    }

    /// A copy that is damaged or unreadable counts as missing, so that `sync` repairs it.
    pub(super) fn is_kept(&self, digest: &str) -> bool {
        matches!(self.plugins.kept(digest), Ok(Some(_)))
    }
}
