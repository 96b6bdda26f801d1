//! Signing a component, and pushing it to a registry or writing it out for a web server.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::proposal::{name_of, parse_argument};
use super::source::Source;
use super::{InstallError, Installer, Progress, SigningKey, registry};
use crate::plugin::examine::exports;
use crate::system;

/// What users need in order to install and verify a published plugin.
#[derive(Serialize)]
pub struct Published {
    pub source: String,
    pub digest: String,
    pub signer: String,
}

impl Installer<'_> {
    /// `to` is an `oci://` reference or a file. Only a component that would install is published.
    pub async fn publish(&self, file: &Path, to: &str, key: &SigningKey) -> Result<Published, InstallError> {
        let (source, target) = (Source::File(file.into()), parse_argument(to)?);
        let what = target.to_string();
        let fetched = self.fetch(&source, None).await?.1;
        let name = name_of(&target, &fetched);
        let (digest, contents) = self.examine(&name, &source, &fetched).await?;
        let bytes = fetched.bytes;
        let signature = key.sign(&bytes, &what)?;
        match &target {
            Source::Registry(reference) => {
                let config = json!({
                    "created": jiff::Timestamp::now().to_string(),
                    "architecture": "wasm",
                    "os": if wasmparser::Parser::is_core_wasm(&bytes) { "wasip1" } else { "wasip2" },
                    "layerDigests": [digest],
                    "component": { "imports": contents.imports, "exports": exports(&bytes) },
                });
                (self.progress)(Progress::Uploading);
                registry::push(reference, &name, bytes, config.to_string(), signature).await?;
            }
            Source::File(path) => {
                let beside = path.with_added_extension("minisig");
                std::fs::write(path, bytes).map_err(system::file_error("write", path))?;
                std::fs::write(&beside, signature).map_err(system::file_error("write", &beside))?;
            }
            Source::Web(_) | Source::Package(_) => {
                let cause = "publish to a file, and upload it with its `.minisig`".into();
                return Err(InstallError::Push { what, cause });
            }
        }
        Ok(Published { source: what, digest, signer: key.public() })
    }
}
