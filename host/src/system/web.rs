//! The one place where HTTP clients are set up.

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
    // Bypass proxies for local URLs: a proxy would resolve `localhost` to itself, and would see the
    // credentials.
    let is_local = is_loopback(url) || url.domain().is_some_and(|name| name.ends_with(".localhost"));
    if is_local { builder.no_proxy() } else { builder }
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
