//! Puts a signed plugin in a registry.

use std::collections::BTreeMap;

use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{self, OciImageManifest};
use oci_client::{Client, Reference};

use super::super::InstallError;
use super::super::download::NETWORK_TIMEOUT;
use super::{COMPONENT, SIGNATURE};
use crate::system::web;

const CONFIG: &str = "application/vnd.wasm.config.v0+json";

fn client(reference: &Reference) -> Result<Client, OciDistributionError> {
    web::prepare_tls();
    let local = super::is_local(reference);
    Client::try_from(ClientConfig {
        protocol: if local { ClientProtocol::Http } else { ClientProtocol::Https },
        use_monolithic_push: true,
        connect_timeout: Some(NETWORK_TIMEOUT),
        // An upload is silent until it ends.
        read_timeout: Some(NETWORK_TIMEOUT * 5),
        user_agent: concat!("cofferdam/", env!("CARGO_PKG_VERSION")),
        // The environment's proxy is turned off only by naming another, which then applies to nothing.
        http_proxy: local.then(|| format!("http://{}", reference.registry())),
        no_proxy: local.then(|| "*,0.0.0.0/0,::/0".into()),
        ..ClientConfig::default()
    })
}

fn cause(error: &OciDistributionError, reference: &Reference, credentials: &str) -> String {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401 | 403, .. } => super::refusal(reference, credentials),
        OciDistributionError::RegistryError { envelope, .. } => {
            let messages: Vec<_> = envelope.errors.iter().map(|error| error.message.as_str()).collect();
            format!("the registry answered: {}", messages.join("; "))
        }
        OciDistributionError::ServerError { code, .. } => {
            format!("the registry answered with status {code}")
        }
        other => web::causes(other),
    }
}

/// `config` is the JSON of the image's config, and `name` the plugin's.
pub async fn push(
    reference: &Reference,
    name: &str,
    bytes: Vec<u8>,
    config: String,
    signature: String,
) -> Result<(), InstallError> {
    let (auth, credentials) = super::credentials(reference.registry());
    let title = BTreeMap::from([("org.opencontainers.image.title".to_owned(), format!("{name}.wasm"))]);
    let layers = [ImageLayer::new(bytes, COMPONENT.into(), Some(title))];
    let config = Config::new(config, CONFIG.into(), None);
    let mut image =
        OciImageManifest::build(&layers, &config, Some(BTreeMap::from([(SIGNATURE.to_owned(), signature)])));
    image.media_type = Some(manifest::OCI_IMAGE_MEDIA_TYPE.into());
    // `Client::push` writes canonical JSON, which leaves the signature's line breaks unescaped.
    let push = async {
        let client = client(reference)?;
        client.auth(reference, &auth, oci_client::RegistryOperation::Push).await?;
        let [layer] = layers;
        client.push_blob(reference, layer.data, &image.layers[0].digest).await?;
        client.push_blob(reference, config.data, &image.config.digest).await?;
        let media_type = http::HeaderValue::from_static(manifest::OCI_IMAGE_MEDIA_TYPE);
        client.push_manifest_raw(reference, serde_json::to_vec(&image)?, media_type).await
    };
    push.await.map(drop).map_err(|error| InstallError::Push {
        what: format!("oci://{}", reference.whole()),
        cause: cause(&error, reference, credentials),
    })
}
