//! What the user chooses about a model.

use std::time::Duration;

use super::{Price, Thinking};

/// Which model to use, and how. What is `None` comes from the catalogue, or else from the provider's defaults.
#[derive(Debug, Clone)]
pub struct Settings {
    /// `PROVIDER/NAME`.
    pub model: String,
    /// Replaces the provider's address. It works with or without `/v1`.
    pub base_url: Option<String>,
    pub max_output_tokens: Option<u32>,
    /// `None` leaves it to the model.
    pub thinking: Option<Thinking>,
    /// How long the server may send no part of its reply, also before its first byte.
    pub idle_timeout: Duration,
    /// How often a failed request is sent again.
    pub retries: u32,
    pub context_window: Option<u32>,
    /// The window that a local server has, from [`Self::ask_server`].
    pub server_window: Option<u32>,
    /// Whether it takes images.
    pub vision: Option<bool>,
    pub price: Option<Price>,
}

/// Whether two names of the form `provider/model` have one provider.
pub fn same_provider(one: &str, other: &str) -> bool {
    let provider = |name: &str| name.split('/').next().map(str::to_ascii_lowercase);
    provider(one) == provider(other)
}
