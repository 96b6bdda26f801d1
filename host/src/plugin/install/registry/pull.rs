//! Gets a plugin, its signature and its policy from an image.

use oci_client::Reference;
use oci_client::manifest::{self, ImageIndexEntry, OciDescriptor, OciImageManifest, OciManifest};

use super::super::download::collect;
use super::super::source::{self, Fetched, MAX_TEXT_BYTES};
use super::super::{InstallError, Progress};
use super::session::Session;
use super::{COMPONENT, SIGNATURE};
use crate::plugin::kept;

/// The types that Wassette reads, and the one of older tools.
const COMPONENTS: [&str; 4] = [
    COMPONENT,
    "application/vnd.wasm.component.v1",
    "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
    manifest::WASM_LAYER_MEDIA_TYPE,
];
const POLICIES: [&str; 4] = [
    "application/vnd.wasm.policy.v1+yaml",
    "application/vnd.wassette.policy+yaml",
    "application/x-yaml",
    "text/yaml",
];
const MANIFESTS: [&str; 4] = [
    manifest::OCI_IMAGE_MEDIA_TYPE,
    manifest::OCI_IMAGE_INDEX_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// With `pinned`, a tag that has moved or gone gives the plugin of that digest, if the registry still has it.
pub async fn pull(
    reference: &Reference,
    pinned: Option<&str>,
    limit: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Fetched, InstallError> {
    let mut session = Session::new(reference)?;
    let image = session.image(reference.digest().or(reference.tag()).unwrap_or("latest")).await;
    let current =
        image.as_ref().ok().and_then(|image| find(image, &COMPONENTS)).map(|layer| layer.digest.as_str());
    if let Some(pinned) = pinned.filter(|pinned| current != Some(pinned))
        && let Ok(bytes) = session.content("blobs", pinned, limit, progress).await
    {
        return Ok(Fetched { bytes, is_past_version: true, ..Fetched::default() });
    }
    let image = image?;
    let component = find(&image, &COMPONENTS);
    let component = component.ok_or_else(|| {
        session.failed(format!("the image has no `{COMPONENT}` layer, so it holds no component"))
    })?;
    // By digest alone: a descriptor's own URLs would lead to hosts that the user did not name.
    let bytes = session.content("blobs", &component.digest, limit, progress).await?;
    let policy = match find(&image, &POLICIES) {
        Some(layer) => {
            Some(source::text(&session.content("blobs", &layer.digest, MAX_TEXT_BYTES, &|_| {}).await?))
        }
        None => None,
    };
    let signature = image.annotations.as_ref().and_then(|annotations| annotations.get(SIGNATURE)).cloned();
    Ok(Fetched { bytes, signature, policy, ..Fetched::default() })
}

fn find<'a>(image: &'a OciImageManifest, media_types: &[&str]) -> Option<&'a OciDescriptor> {
    media_types.iter().find_map(|wanted| image.layers.iter().find(|layer| layer.media_type == *wanted))
}

impl Session<'_> {
    /// A manifest or a blob. One that is named by a digest must have it.
    async fn content(
        &mut self,
        kind: &str,
        name: &str,
        limit: u64,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Vec<u8>, InstallError> {
        let is_tag = kind == "manifests" && !name.contains(':');
        let hash =
            name.strip_prefix("sha256:").filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if !is_tag && hash.is_none() {
            return Err(self.failed("the image has a digest that is not SHA-256"));
        }
        let response = self.get(&format!("{kind}/{name}"), &MANIFESTS.join(", ")).await?;
        let total = response.content_length();
        let bytes = collect(&self.what, response.bytes_stream(), total, limit, progress).await?;
        if !is_tag && kept::digest(&bytes) != name {
            return Err(self.failed("the download is damaged and does not match its digest"));
        }
        Ok(bytes)
    }

    async fn manifest(&mut self, name: &str) -> Result<OciManifest, InstallError> {
        let bytes = self.content("manifests", name, MAX_MANIFEST_BYTES, &|_| {}).await?;
        serde_json::from_slice(&bytes)
            .map_err(|_| self.failed("the registry's answer is not an image manifest"))
    }

    async fn image(&mut self, name: &str) -> Result<OciImageManifest, InstallError> {
        let is_wasm = |entry: &&ImageIndexEntry| {
            entry.platform.as_ref().is_some_and(|platform| platform.architecture.to_string() == "wasm")
        };
        let mut manifest = self.manifest(name).await?;
        if let OciManifest::ImageIndex(index) = &manifest
            && let Some(entry) = index.manifests.iter().find(is_wasm).or(index.manifests.first())
        {
            manifest = self.manifest(&entry.digest).await?;
        }
        match manifest {
            OciManifest::Image(image) => Ok(image),
            OciManifest::ImageIndex(_) => Err(self.failed("the image's index lists no image")),
        }
    }
}
