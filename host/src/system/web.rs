//! The one place where HTTP clients are set up.

use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::{Host, Url};

/// Selects the TLS provider. Libraries that build their own client need this first.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone, in seconds"
)]
pub fn prepare_tls() {
    // An error means that a provider is already installed, by us or by an embedding program.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client builder for requests to `url`, with TLS and cofferdam's name.
pub fn client(url: &Url) -> reqwest::ClientBuilder {
    prepare_tls();
    let builder = reqwest::Client::builder().user_agent(concat!("cofferdam/", env!("CARGO_PKG_VERSION")));
    if is_local(url) { builder.no_proxy() } else { builder }
}

/// Local URLs bypass proxies: a proxy would resolve `localhost` to itself, and would see the credentials.
fn is_local(url: &Url) -> bool {
    is_loopback(url) || url.domain().is_some_and(|name| name.ends_with(".localhost"))
}

/// The user's own proxy for `url`, from `HTTPS_PROXY` and the like. [`client`] makes the same choice.
pub fn users_proxy(url: &Url) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    PROXIES.intercept(&url.as_str().parse().ok()?).filter(|_| !is_local(url))
}

/// The addresses of a URL's host. Behind the user's proxy a name may have none here, and then the list is empty.
pub async fn addresses(url: &Url) -> std::io::Result<Vec<std::net::SocketAddr>> {
    let lookup = url.clone();
    let found = super::blocking(move || lookup.socket_addrs(|| None)).await;
    found.or_else(|cause| if users_proxy(url).is_some() { Ok(Vec::new()) } else { Err(cause) })
}

/// Whether `url` is `localhost` or a loopback address. No DNS lookup is made.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// An error with its causes: HTTP libraries hide the useful part several levels down.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()).collect();
    chain.join(": ")
}
