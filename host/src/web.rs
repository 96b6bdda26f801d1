//! The one place where HTTP clients are set up.

/// Selects the TLS provider. Libraries that build their own client need this first.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone, in seconds"
)]
pub fn prepare_tls() {
    // An error means that a provider is already installed, by us or by an embedding program.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client builder with TLS and cofferdam's name.
pub fn client() -> reqwest::ClientBuilder {
    prepare_tls();
    reqwest::Client::builder().user_agent(concat!("cofferdam/", env!("CARGO_PKG_VERSION")))
}

/// An error with its causes: HTTP libraries hide the useful part several levels down.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()).collect();
    chain.join(": ")
}
