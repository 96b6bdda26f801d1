//! Sends one request over HTTP and reads its stream under the idle timeout.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, redirect};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::endpoint::Endpoint;
use super::stream::Decoder;
use super::{ModelError, Progress, Reply, retry};

/// Reading an error body stops once it is this long.
const MAX_ERROR_BYTES: usize = 64 * 1024;
/// A clock cannot count much further.
const MAX_IDLE_TIMEOUT: Duration = Duration::from_secs(1 << 30);

pub(super) struct Transport {
    /// Built on first use, as loading certificates would slow commands that need no model.
    client: OnceLock<Client>,
    idle_timeout: Duration,
}

impl Transport {
    pub fn new(idle_timeout: Duration) -> Self {
        Self { client: OnceLock::new(), idle_timeout }
    }

    pub async fn post(
        &self,
        endpoint: &Endpoint,
        headers: HeaderMap,
        body: Bytes,
        decoder: &mut Decoder,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Reply, ModelError> {
        let idle = self.idle_timeout.min(MAX_IDLE_TIMEOUT);
        let sending = self.client(endpoint)?.post(endpoint.url.clone()).headers(headers).body(body).send();
        let sent = timeout(idle, sending).await.map_err(|_| ModelError::Idle(idle))?;
        let mut response = sent.map_err(|error| connection(endpoint, error))?;
        if !response.status().is_success() || is_document(&response) {
            return Err(self.failure(endpoint, response).await);
        }
        let mut deadline = Instant::now() + idle;
        while !decoder.is_over() {
            let chunk = timeout_at(deadline, response.chunk()).await.map_err(|_| ModelError::Idle(idle))?;
            let Some(chunk) = chunk.map_err(|_| ModelError::Interrupted)? else { break };
            let before = decoder.events();
            decoder.feed(&chunk, progress)?;
            if decoder.events() > before {
                deadline = Instant::now() + idle;
            } else if Instant::now() >= deadline {
                // Keep-alives may come so fast that the wait above never times out.
                return Err(ModelError::Idle(idle));
            }
        }
        decoder.finish(progress)
    }

    fn client(&self, endpoint: &Endpoint) -> Result<&Client, ModelError> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // A redirect would take the conversation to an address that the user did not name.
        let builder = crate::system::web::client(&endpoint.url).redirect(redirect::Policy::none());
        let client = builder.build().map_err(|error| connection(endpoint, error))?;
        Ok(self.client.get_or_init(|| client))
    }

    async fn failure(&self, endpoint: &Endpoint, mut response: Response) -> ModelError {
        let status = response.status();
        let not_a_stream = |found: String| ModelError::NotAStream { url: endpoint.shown(), found };
        if status.is_redirection() {
            return not_a_stream(format!("a redirect (HTTP {})", status.as_u16()));
        }
        let mut bytes = Vec::new();
        while bytes.len() < MAX_ERROR_BYTES {
            let Ok(Ok(Some(chunk))) = timeout(self.idle_timeout, response.chunk()).await else { break };
            bytes.extend_from_slice(&chunk);
        }
        let text = String::from_utf8_lossy(&bytes);
        let body = serde_json::from_str::<Value>(&crate::system::json::with_whole_characters(&text))
            .unwrap_or_else(|_| Value::from(&*text));
        if status.is_success() && body.get(0).unwrap_or(&body)["error"].is_null() {
            return not_a_stream("a JSON or HTML document".to_owned());
        }
        let status = (!status.is_success()).then_some(status.as_u16());
        retry::advised(ModelError::reported(status, &body), response.headers())
    }
}

fn is_document(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    kind.is_some_and(|kind| kind.starts_with("application/json") || kind.starts_with("text/html"))
}

/// Names the innermost cause; the outer ones only say that a request failed.
fn connection(endpoint: &Endpoint, error: reqwest::Error) -> ModelError {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    ModelError::Connection { url: endpoint.shown(), cause: cause.to_string() }
}
