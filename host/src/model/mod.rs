//! Talks to language models: three wire formats behind one streaming call with retries.

mod anthropic;
mod catalogue;
mod chat;
mod dialect;
mod endpoint;
mod error;
mod history;
mod local;
mod overflow;
mod providers;
mod reply;
mod responses;
mod retry;
mod schema;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod thinking;
mod transport;
mod usage;

use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

pub use self::catalogue::{Known, Price};
use self::dialect::{Dialect, Reasoning, ThinkingField, ThinkingForm};
pub use self::endpoint::BINDING_BETA;
use self::endpoint::Endpoint;
pub use self::error::ModelError;
pub use self::providers::{Provider, full_name};
use self::reply::CallText;
pub use self::reply::{Reply, Stop};
pub use self::settings::{Settings, same_provider};
use self::stream::Decoder;
#[cfg(any(test, feature = "fuzzing"))]
pub use self::stream::assemble;
pub use self::thinking::Thinking;
use self::transport::Transport;
pub use self::usage::{Meter, Unanswered};
use crate::secrets::Redacted;
use crate::system::locked;
use crate::transcript::{Message, Usage};

/// A higher reply limit is seldom reached, and providers hold back credit and rate for all of it.
const MAX_DEFAULT_OUTPUT_TOKENS: u32 = 32_000;
/// How often one request is changed to suit a server that refuses it.
const MAX_REPAIRS: usize = 6;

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
    dialect: Mutex<Dialect>,
    thinking: Option<Thinking>,
    retries: u32,
    context_window: u32,
    /// Neither the user, the server nor the catalogue gave the window.
    is_window_assumed: bool,
    /// The user's `context_window`, if the server's is smaller and is used instead.
    oversized_window: Option<u32>,
    max_output_tokens: u32,
    vision: bool,
    price: Option<Price>,
    /// The cost of all requests so far.
    cost: Mutex<f64>,
}

/// What a request body is made from.
struct Wire<'a> {
    model: &'a Model,
    request: &'a Request<'a>,
    dialect: Dialect,
    thinking: Option<Thinking>,
    max_tokens: u32,
}

/// One request on its way. When it is dropped, the usage that its stream has reported is counted.
struct Attempt<'a> {
    model: &'a Model,
    decoder: Decoder,
    /// `None` once there is a reply, which carries the usage.
    unanswered: Option<&'a Unanswered>,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let usage = self.decoder.usage();
        *locked(&self.model.cost) += self.model.price.as_ref().map_or(0.0, |price| price.cost(usage));
        if let Some(unanswered) = self.unanswered.filter(|_| usage.total() > 0) {
            unanswered.add(usage);
        }
    }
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
        let name = format!("{}/{}", provider.name, endpoint.model);
        let known = Known::find(&name);
        let window = [settings.context_window, settings.server_window]
            .into_iter()
            .flatten()
            .min()
            .or(known.as_ref().map(|known| known.context_window));
        let context_window = window.unwrap_or(provider.context_window);
        let most = known.as_ref().map_or(provider.max_output_tokens, |known| known.max_output_tokens);
        let usual_limit = (context_window / 4).min(most).clamp(1, MAX_DEFAULT_OUTPUT_TOKENS);
        let max_output_tokens = settings.max_output_tokens.unwrap_or(usual_limit);
        let thinking_form = thinking::form_of(&endpoint.model);
        if let Some(Thinking::Budget(budget)) = settings.thinking
            && provider.format == Format::Anthropic
            && thinking_form != Some(ThinkingForm::Adaptive)
            && !(thinking::MIN_BUDGET..max_output_tokens).contains(&budget)
        {
            return Err(ModelError::ThinkingBudget { budget, max_output_tokens });
        }
        // OpenAI refuses an effort for a model that does not think.
        let can_think =
            provider.format != Format::Responses || known.as_ref().is_none_or(|known| known.thinking);
        Ok(Self {
            name,
            dialect: Mutex::new(Dialect {
                thinking_form,
                ..provider.dialect(&endpoint.url, &endpoint.model)
            }),
            endpoint,
            transport: Transport::new(settings.idle_timeout),
            thinking: settings.thinking.filter(|_| can_think),
            retries: settings.retries,
            context_window,
            is_window_assumed: window.is_none(),
            oversized_window: settings.context_window.filter(|size| *size > context_window),
            max_output_tokens,
            vision: settings.vision.unwrap_or(known.is_some_and(|known| known.vision)),
            price: settings.price,
            cost: Mutex::default(),
        })
    }

    /// One line for the user, if the window is only the provider's default, or is smaller than the user set.
    pub fn assumption(&self) -> Option<String> {
        let size = self.context_window;
        if let Some(wanted) = self.oversized_window {
            return Some(format!(
                "`context_window` is {wanted}, but the server gives `{}` only {size} tokens, so that window is used; \
                 raise it in the server (`OLLAMA_CONTEXT_LENGTH`)",
                self.name
            ));
        }
        let unknown = match self.endpoint.provider.local_server {
            Some(_) => format!("the server did not give the window of `{}`", self.name),
            None => format!("`{}` is an unknown model", self.name),
        };
        self.is_window_assumed.then(|| {
            format!(
                "{unknown}, so a window of {size} tokens is assumed; set `context_window` to the real size"
            )
        })
    }

    /// After a pause of this many milliseconds, the provider has dropped its cache of a conversation. Only a
    /// cache that is asked for has a stated life, of five minutes.
    pub fn cache_ms(&self) -> i64 {
        let is_asked_for = self.endpoint.provider.format == Format::Anthropic || self.name.contains("claude");
        if is_asked_for { 5 * 60_000 } else { 24 * 60 * 60_000 }
    }

    pub fn price(&self) -> Option<&Price> {
        self.price.as_ref()
    }

    /// What all requests through this value have cost, the failed ones too. 0 without a price.
    pub fn cost(&self) -> f64 {
        *locked(&self.cost)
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

    /// Gets one whole reply, retrying failures that may pass. Dropping the future cancels it. `unanswered` gets
    /// the usage of each request that gives no reply.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        progress: &(dyn Fn(Progress) + Send + Sync),
        unanswered: &Unanswered,
    ) -> Result<Reply, ModelError> {
        let (mut retries, mut repairs) = (0, 0);
        loop {
            let wire = self.wire(request);
            let headers = self.endpoint.headers(&wire.dialect, wire.thinking.is_some())?;
            let body = Bytes::from(wire.body().to_string());
            let decoder = Decoder::new(self.endpoint.provider.format);
            let mut attempt = Attempt { model: self, decoder, unanswered: Some(unanswered) };
            let error = match self
                .transport
                .post(&self.endpoint, headers, body, &mut attempt.decoder, progress)
                .await
            {
                Ok(reply) => {
                    attempt.unanswered = None;
                    if reply.has_reasoning_content() && wire.dialect.reasoning == Reasoning::AsReceived {
                        locked(&self.dialect).reasoning = Reasoning::Always;
                    }
                    return Ok(reply.made_by(&self.name, request.tools));
                }
                Err(error) => error.without_key(self.endpoint.key.as_deref()).naming_tool(request.tools),
            };
            drop(attempt);
            if let Some(dialect) =
                wire.dialect.repaired(&error, wire.max_tokens).filter(|_| repairs < MAX_REPAIRS)
            {
                *locked(&self.dialect) = dialect;
                repairs += 1;
                continue;
            }
            let Some(wait) = retry::wait(&error, retries).filter(|_| retries < self.retries) else {
                return Err(error);
            };
            retries += 1;
            progress(Progress::Retry { attempt: retries, wait, cause: error.to_string() });
            tokio::time::sleep(wait).await;
        }
    }

    fn wire<'a>(&'a self, request: &'a Request<'a>) -> Wire<'a> {
        let dialect = *locked(&self.dialect);
        let max_tokens =
            request.max_output_tokens.unwrap_or(self.max_output_tokens).min(dialect.max_output_tokens);
        let thinking = self.thinking.filter(|_| dialect.thinking_field != ThinkingField::Refused);
        Wire { model: self, request, dialect, thinking, max_tokens }
    }
}

impl Wire<'_> {
    /// The messages come last in every format, so a body starts with the bytes of the one before.
    fn body(&self) -> Value {
        match self.model.endpoint.provider.format {
            Format::Anthropic => anthropic::body(self),
            Format::Responses => responses::body(self),
            Format::Chat => chat::body(self),
        }
    }

    /// The level to ask for, if the server needs one or the user gave one.
    fn effort(&self) -> Option<&'static str> {
        let needs_one =
            self.dialect.effort_by_default || self.model.endpoint.provider.format == Format::Responses;
        self.thinking?.effort().or(needs_one.then_some("medium"))
    }
}
