//! Talks to language models: three wire formats behind one streaming call with retries.

mod anthropic;
mod chat;
mod endpoint;
mod error;
mod history;
mod reply;
mod responses;
mod retry;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod transport;

use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use self::endpoint::Endpoint;
pub use self::error::ModelError;
use self::reply::CallText;
pub use self::reply::{Reply, Stop};
pub use self::settings::{Settings, Thinking, same_provider};
#[cfg(any(test, feature = "fuzzing"))]
pub use self::stream::assemble;
use self::transport::Transport;
use crate::secrets::Redacted;
use crate::transcript::{Message, Usage};

/// The smallest thinking budget that Anthropic accepts.
const MIN_THINKING_BUDGET: u32 = 1024;

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
    /// Chat Completions.
    Chat,
}

impl Format {
    /// The name stored with a replay. Stored sessions depend on it.
    fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Responses => "responses",
            Self::Chat => "chat",
        }
    }
}

/// What one completion is asked from.
pub struct Request<'a> {
    pub system: &'a Redacted,
    /// Sent in this order, which must not change if the provider's cache is to hit.
    pub tools: &'a [ToolSchema],
    pub messages: &'a [Message],
    /// The same for every request of a session.
    pub cache_key: &'a str,
    /// Replaces [`Model::max_output_tokens`] for this request.
    pub max_output_tokens: Option<u32>,
}

/// A tool as the model sees it.
#[derive(Debug, Clone, Serialize)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
}

/// What happens while a reply arrives. Text and thinking are not yet redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Text(String),
    Thinking(String),
    /// Retry number `attempt`, from 1, starts after `wait`. The text so far is void.
    Retry {
        attempt: u32,
        wait: Duration,
        cause: String,
    },
}

/// One model at one provider.
pub struct Model {
    name: String,
    endpoint: Endpoint,
    transport: Transport,
    thinking: Option<Thinking>,
    retries: u32,
    context_window: u32,
    max_output_tokens: u32,
    vision: bool,
}

impl Model {
    /// Checks the settings and reads the key from the environment. Contacts nothing.
    pub fn new(settings: Settings) -> Result<Self, ModelError> {
        Self::with_variables(settings, &|name| std::env::var(name).ok())
    }

    fn with_variables(
        settings: Settings,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let endpoint = Endpoint::resolve(&settings.model, settings.base_url.as_deref(), variable)?;
        let provider = endpoint.provider;
        let context_window = settings.context_window.unwrap_or(provider.context_window);
        let max_output_tokens =
            settings.max_output_tokens.unwrap_or((context_window / 4).clamp(1, provider.max_output_tokens));
        if let Some(Thinking::Budget(budget)) = settings.thinking
            && provider.format == Format::Anthropic
            && !(MIN_THINKING_BUDGET..max_output_tokens).contains(&budget)
        {
            return Err(ModelError::ThinkingBudget { budget, max_output_tokens });
        }
        Ok(Self {
            name: format!("{}/{}", provider.name, endpoint.model),
            endpoint,
            transport: Transport::new(settings.idle_timeout),
            thinking: settings.thinking,
            retries: settings.retries,
            context_window,
            max_output_tokens,
            vision: settings.vision,
        })
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many tokens a request and its reply may hold together.
    pub fn context_window(&self) -> u32 {
        self.context_window
    }

    /// How many tokens a reply may hold.
    pub fn max_output_tokens(&self) -> u32 {
        self.max_output_tokens
    }

    pub fn takes_images(&self) -> bool {
        self.vision
    }

    /// Gets one whole reply, retrying failures that may pass. Dropping the future cancels it.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Reply, ModelError> {
        let body = Bytes::from(self.body(request).to_string());
        let mut attempt = 0;
        loop {
            let headers = self.endpoint.headers(self.thinking.is_some())?;
            let error = match self.transport.post(&self.endpoint, headers, body.clone(), progress).await {
                Ok(reply) => return Ok(reply.with_names_of(request.tools)),
                Err(error) => error.without_key(self.endpoint.key.as_deref()),
            };
            let Some(wait) = retry::wait(&error, attempt).filter(|_| attempt < self.retries) else {
                return Err(error);
            };
            attempt += 1;
            progress(Progress::Retry { attempt, wait, cause: error.to_string() });
            tokio::time::sleep(wait).await;
        }
    }

    /// The messages come last in every format, so a body starts with the bytes of the one before.
    fn body(&self, request: &Request<'_>) -> Value {
        let max_tokens = request.max_output_tokens.unwrap_or(self.max_output_tokens);
        match self.endpoint.provider.format {
            Format::Anthropic => anthropic::body(self, request, max_tokens),
            Format::Responses => responses::body(self, request, max_tokens),
            Format::Chat => chat::body(self, request, max_tokens),
        }
    }
}
