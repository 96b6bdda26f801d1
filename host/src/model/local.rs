//! Asks Ollama, llama.cpp or LM Studio for the window that it really gives a model.

use std::time::Duration;

use reqwest::{Client, redirect};
use serde_json::{Value, json};

use super::Settings;
use super::endpoint::Endpoint;
use super::providers::LocalServer;
use super::stream::{list, string};

const ANSWER_TIME: Duration = Duration::from_secs(5);
/// Ollama chooses a window when it loads the model.
const LOAD_TIME: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: usize = 8 << 20;

impl Settings {
    /// Sets [`Self::server_window`], if the provider is a local server and the user has set no window. Ollama is
    /// asked in any case, because it silently truncates a request that is too long. A server that does not
    /// answer is reported by the first request.
    pub async fn ask_server(mut self) -> Self {
        if self.server_window.is_none()
            && let Ok(endpoint) =
                Endpoint::resolve(&self.model, self.base_url.as_deref(), &|name| std::env::var(name).ok())
            && let Some(kind) = endpoint.provider.local_server
            && (self.context_window.is_none() || matches!(kind, LocalServer::Ollama))
            && let Ok(client) =
                crate::system::web::client(&endpoint.url).redirect(redirect::Policy::none()).build()
        {
            let server = Server { client, endpoint };
            self.server_window = match kind {
                LocalServer::Ollama => server.ollama().await,
                LocalServer::LlamaCpp => server.llama_cpp().await,
                LocalServer::LmStudio => server.lm_studio().await,
            };
        }
        self
    }
}

struct Server {
    client: Client,
    endpoint: Endpoint,
}

impl Server {
    async fn ollama(&self) -> Option<u32> {
        let name = &self.endpoint.model;
        let loaded = async || {
            let running = self.ask("/api/ps", None, ANSWER_TIME).await?;
            let is_it = |model: &&Value| {
                [name, &format!("{name}:latest")].contains(&&string(&model["name"]).to_owned())
            };
            size(&list(&running["models"]).iter().find(is_it)?["context_length"])
        };
        if let Some(window) = loaded().await {
            return Some(window);
        }
        let shown = self.ask("/api/show", Some(json!({"model": name})), ANSWER_TIME).await?;
        let own = string(&shown["parameters"])
            .lines()
            .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok().filter(|size| *size > 0));
        if own.is_some() {
            return own;
        }
        // A request with no prompt only loads the model.
        self.ask("/api/generate", Some(json!({"model": name, "stream": false})), LOAD_TIME).await?;
        loaded().await
    }

    async fn llama_cpp(&self) -> Option<u32> {
        let window = async |path: &str| {
            size(&self.ask(path, None, ANSWER_TIME).await?["default_generation_settings"]["n_ctx"])
        };
        if let Some(window) = window("/props").await {
            return Some(window);
        }
        // A server with several models answers for one at a time.
        let name: String = url::form_urlencoded::byte_serialize(self.endpoint.model.as_bytes()).collect();
        window(&format!("/props?model={name}")).await
    }

    /// Only a loaded model has a window. `max_context_length` is what it could be given.
    async fn lm_studio(&self) -> Option<u32> {
        let name = self.endpoint.model.as_str();
        let models = self.ask("/api/v1/models", None, ANSWER_TIME).await.unwrap_or_default();
        for model in list(&models["models"]) {
            let mut instances = list(&model["loaded_instances"]).iter();
            if let Some(instance) = instances.find(|instance| model["key"] == name || instance["id"] == name)
            {
                return size(&instance["config"]["context_length"]);
            }
        }
        let models = self.ask("/api/v0/models", None, ANSWER_TIME).await?;
        size(&list(&models["data"]).iter().find(|model| model["id"] == name)?["loaded_context_length"])
    }

    /// `path` is beside the server's `/v1`.
    async fn ask(&self, path: &str, body: Option<Value>, time: Duration) -> Option<Value> {
        let address = self.endpoint.url.as_str();
        let url = format!("{}{path}", address.rsplit_once("/v1/")?.0);
        let mut request = match body {
            Some(body) => self.client.post(url).json(&body),
            None => self.client.get(url),
        };
        if let Some(key) = &self.endpoint.key {
            request = request.bearer_auth(key);
        }
        let mut response = request.timeout(time).send().await.ok()?.error_for_status().ok()?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.ok()?.filter(|_| bytes.len() < MAX_ANSWER_BYTES) {
            bytes.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&bytes).ok()
    }
}

fn size(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|size| *size > 0)
}
