//! Pulling from and pushing to an OCI registry, in the CNCF Wasm layout.

mod pull;
mod push;
mod session;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
pub use pull::pull;
pub use push::push;
use url::Url;

use crate::system::web;

const COMPONENT: &str = "application/wasm";
/// An annotation and not a layer, because some Wasm clients refuse an image with two layers.
const SIGNATURE: &str = "cofferdam.minisig";

/// A registry on loopback speaks plain HTTP.
fn is_local(reference: &Reference) -> bool {
    Url::parse(&format!("http://{}", reference.registry())).is_ok_and(|url| web::is_loopback(&url))
}

/// The message for refused access. `credentials` says why Docker's stored login did not help.
fn refusal(reference: &Reference, credentials: &str) -> String {
    format!(
        "the registry refused access, and {credentials}; log in with `docker login {}`",
        reference.registry()
    )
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
