//! Pulling from and pushing to an OCI registry, in the CNCF Wasm layout.

use std::collections::BTreeMap;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{self, ImageIndexEntry, OciDescriptor, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use url::Url;

use super::download::{NETWORK_TIMEOUT, collect};
use super::source::{self, MAX_TEXT_BYTES, Package};
use super::{InstallError, Progress};
use crate::system::web;

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const COMPONENT: &str = "application/wasm";
const POLICY: &str = "application/vnd.wasm.policy.v1+yaml";
/// An annotation and not a layer, because some Wasm clients refuse an image with two layers.
const SIGNATURE: &str = "cofferdam.minisig";

struct Connection<'a> {
    reference: &'a Reference,
    what: String,
    client: Client,
    auth: RegistryAuth,
    /// What to say about the credentials if the registry refuses them.
    credentials: &'static str,
}

impl<'a> Connection<'a> {
    fn new(reference: &'a Reference) -> Result<Self, InstallError> {
        web::prepare_tls();
        let what = format!("oci://{}", reference.whole());
        let local =
            Url::parse(&format!("http://{}", reference.registry())).is_ok_and(|url| web::is_loopback(&url));
        let config = ClientConfig {
            protocol: if local { ClientProtocol::Http } else { ClientProtocol::Https },
            platform_resolver: Some(Box::new(wasm_entry)),
            use_monolithic_push: true,
            connect_timeout: Some(NETWORK_TIMEOUT),
            // An upload is silent until it ends.
            read_timeout: Some(NETWORK_TIMEOUT * 5),
            user_agent: concat!("cofferdam/", env!("CARGO_PKG_VERSION")),
            // The environment's proxy is turned off only by naming another, which then applies to nothing.
            http_proxy: local.then(|| format!("http://{}", reference.registry())),
            no_proxy: local.then(|| "*,0.0.0.0/0,::/0".into()),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config)
            .map_err(|error| InstallError::Fetch { what: what.clone(), cause: web::causes(&error) })?;
        let (auth, credentials) = credentials(reference.registry());
        Ok(Self { reference, what, client, auth, credentials })
    }

    fn cause(&self, error: &OciDistributionError) -> String {
        match error {
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_)
            | OciDistributionError::ServerError { code: 401 | 403, .. } => format!(
                "the registry refused access, and {}; log in with `docker login {}`",
                self.credentials,
                self.reference.registry()
            ),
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

    fn failed(&self, cause: String) -> InstallError {
        InstallError::Fetch { what: self.what.clone(), cause }
    }

    async fn layer(
        &self,
        layer: &OciDescriptor,
        limit: u64,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Vec<u8>, InstallError> {
        // By digest alone: a descriptor's own URLs would lead to hosts that the user did not name.
        let blob = self.client.pull_blob_stream(self.reference, layer.digest.as_str()).await;
        let blob = blob.map_err(|error| self.failed(self.cause(&error)))?;
        collect(&self.what, blob.stream, u64::try_from(layer.size).ok(), limit, progress).await
    }
}

/// Public images need no login, so a missing or broken one only matters once access is refused.
fn credentials(registry: &str) -> (RegistryAuth, &'static str) {
    const SENT: &str = "Docker's stored credentials were not accepted";
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => (RegistryAuth::Basic(user, password), SENT),
        Ok(DockerCredential::IdentityToken(_)) => {
            (RegistryAuth::Anonymous, "Docker holds an identity token where a password is needed")
        }
        Err(
            CredentialRetrievalError::HelperFailure { .. }
            | CredentialRetrievalError::HelperCommunicationError,
        ) => (RegistryAuth::Anonymous, "Docker's credential helper gave no credentials"),
        Err(_) => (RegistryAuth::Anonymous, "Docker's config has no usable credentials for it"),
    }
}

fn wasm_entry(entries: &[ImageIndexEntry]) -> Option<String> {
    let is_wasm = |entry: &&ImageIndexEntry| {
        entry.platform.as_ref().is_some_and(|platform| platform.architecture.to_string() == "wasm")
    };
    entries.iter().find(is_wasm).or(entries.first()).map(|entry| entry.digest.clone())
}

pub async fn pull(
    reference: &Reference,
    limit: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Package, InstallError> {
    let connection = Connection::new(reference)?;
    let pulled = connection.client.pull_image_manifest(reference, &connection.auth).await;
    let (image, _) = pulled.map_err(|error| connection.failed(connection.cause(&error)))?;
    let component = find(&image, COMPONENT).or_else(|| find(&image, manifest::WASM_LAYER_MEDIA_TYPE));
    let component = component.ok_or_else(|| {
        connection.failed(format!("the image has no `{COMPONENT}` layer, so it holds no component"))
    })?;
    let bytes = connection.layer(component, limit, progress).await?;
    let policy = match find(&image, POLICY) {
        Some(layer) => Some(source::text(&connection.layer(layer, MAX_TEXT_BYTES, &|_| {}).await?)),
        None => None,
    };
    let signature = image.annotations.as_ref().and_then(|annotations| annotations.get(SIGNATURE)).cloned();
    Ok(Package { bytes, signature, policy })
}

fn find<'a>(image: &'a OciImageManifest, media_type: &str) -> Option<&'a OciDescriptor> {
    image.layers.iter().find(|layer| layer.media_type == media_type)
}

/// `config` is the JSON of the image's config, and `name` the plugin's.
pub async fn push(
    reference: &Reference,
    name: &str,
    bytes: Vec<u8>,
    config: String,
    signature: String,
) -> Result<(), InstallError> {
    let connection = Connection::new(reference)?;
    let title = BTreeMap::from([("org.opencontainers.image.title".to_owned(), format!("{name}.wasm"))]);
    let layers = [ImageLayer::new(bytes, COMPONENT.into(), Some(title))];
    let config = Config::new(config, CONFIG.into(), None);
    let mut image =
        OciImageManifest::build(&layers, &config, Some(BTreeMap::from([(SIGNATURE.to_owned(), signature)])));
    image.media_type = Some(manifest::OCI_IMAGE_MEDIA_TYPE.into());
    // `Client::push` writes canonical JSON, which leaves the signature's line breaks unescaped.
    let push = async {
        let client = &connection.client;
        client.auth(reference, &connection.auth, oci_client::RegistryOperation::Push).await?;
        let [layer] = layers;
        client.push_blob(reference, layer.data, &image.layers[0].digest).await?;
        client.push_blob(reference, config.data, &image.config.digest).await?;
        let media_type = http::HeaderValue::from_static(manifest::OCI_IMAGE_MEDIA_TYPE);
        client.push_manifest_raw(reference, serde_json::to_vec(&image)?, media_type).await
    };
    push.await.map(drop).map_err(|error| InstallError::Push {
        what: connection.what.clone(),
        cause: connection.cause(&error),
    })
}
