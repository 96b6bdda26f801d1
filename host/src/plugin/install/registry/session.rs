//! Reads from a registry, and logs in when a request is refused. Registries differ in which requests need that.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use regex::Regex;
use reqwest::header::{ACCEPT, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::super::source::MAX_TEXT_BYTES;
use super::super::{InstallError, download};
use crate::system::web;

const RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub struct Session<'a> {
    reference: &'a Reference,
    pub what: String,
    client: reqwest::Client,
    repository: Url,
    login: RegistryAuth,
}

fn is_refusal(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

fn with_login(request: RequestBuilder, login: &RegistryAuth) -> RequestBuilder {
    match login {
        RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
        RegistryAuth::Bearer(token) => request.bearer_auth(token),
        RegistryAuth::Anonymous => request,
    }
}

impl<'a> Session<'a> {
    pub fn new(reference: &'a Reference) -> Result<Self, InstallError> {
        let (what, scheme) = (
            format!("oci://{}", reference.whole()),
            if super::is_local(reference) { "http" } else { "https" },
        );
        let repository = Url::parse(&format!(
            "{scheme}://{}/v2/{}/",
            reference.resolve_registry(),
            reference.repository()
        ));
        let repository = repository
            .map_err(|cause| InstallError::Source { what: what.clone(), cause: cause.to_string() })?;
        Ok(Self {
            reference,
            what,
            client: download::client(&repository)?,
            repository,
            login: RegistryAuth::Anonymous,
        })
    }

    pub fn failed(&self, cause: impl ToString) -> InstallError {
        InstallError::Fetch { what: self.what.clone(), cause: cause.to_string() }
    }

    /// A successful answer for a path below the repository.
    pub async fn get(&mut self, path: &str, accept: &str) -> Result<Response, InstallError> {
        let request = |session: &Self| {
            with_login(
                session.client.get(format!("{}{path}", session.repository)).header(ACCEPT, accept),
                &session.login,
            )
        };
        let mut response = self.send(request(self)).await?;
        if is_refusal(response.status()) {
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            let challenge = challenge.unwrap_or_default().to_owned();
            let (stored, about) = super::credentials(self.reference.registry());
            // A stored login may be stale, and a public image needs none.
            let second = (stored != RegistryAuth::Anonymous).then_some(RegistryAuth::Anonymous);
            for credentials in [Some(stored), second].into_iter().flatten() {
                let Some(login) = self.answer(&challenge, credentials).await? else { continue };
                self.login = login;
                response = self.send(request(self)).await?;
                if !is_refusal(response.status()) {
                    break;
                }
            }
            if is_refusal(response.status()) {
                return Err(self.failed(super::refusal(self.reference, about)));
            }
        }
        self.successful(response, "the registry").await
    }

    /// The login that a challenge asks for, or `None` if the token service refuses these credentials.
    async fn answer(
        &self,
        challenge: &str,
        credentials: RegistryAuth,
    ) -> Result<Option<RegistryAuth>, InstallError> {
        static PARAMETER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(\w+)=(?:"([^"]*)"|([^,\s]*))"#).unwrap());
        if !challenge.to_ascii_lowercase().starts_with("bearer") {
            return Ok(Some(credentials));
        }
        let parameters: HashMap<_, _> = PARAMETER
            .captures_iter(challenge)
            .map(|found| found.extract().1)
            .map(|[key, value]| (key, value))
            .collect();
        let is_safe =
            |url: &Url| url.scheme() == "https" || web::is_loopback(url) && super::is_local(self.reference);
        let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok()).filter(is_safe);
        let mut realm =
            realm.ok_or_else(|| self.failed("the registry names no https address for its tokens"))?;
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", self.reference.repository()));
        realm.query_pairs_mut().extend_pairs(parameters.get_key_value("service"));
        let response = self.send(with_login(self.client.get(realm), &credentials)).await?;
        if is_refusal(response.status()) {
            return Ok(None);
        }
        let answer = self.json(self.successful(response, "the registry's token service").await?).await;
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(Some(RegistryAuth::Bearer(
            token.ok_or_else(|| self.failed("the registry's token service gave no token"))?.into(),
        )))
    }

    /// Sends a request, and again while the server is busy.
    async fn send(&self, request: RequestBuilder) -> Result<Response, InstallError> {
        for attempt in 0.. {
            let Some(copy) = request.try_clone() else { break };
            let response = copy.send().await.map_err(|error| self.failed(web::causes(&error)))?;
            if attempt == RETRIES || !matches!(response.status().as_u16(), 429 | 502..=504) {
                return Ok(response);
            }
            let asked =
                response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            tokio::time::sleep(
                asked.map_or(FIRST_WAIT * 2u32.pow(attempt), Duration::from_secs).min(LONGEST_WAIT),
            )
            .await;
        }
        Err(self.failed("the request is not valid"))
    }

    async fn successful(&self, response: Response, server: &str) -> Result<Response, InstallError> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.json(response).await;
        let messages: Vec<_> = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|error| error["message"].as_str())
            .collect();
        let details = if messages.is_empty() { String::new() } else { format!(": {}", messages.join("; ")) };
        Err(self.failed(format!("{server} answered {status}{details}")))
    }

    /// Null for a body that is not JSON.
    async fn json(&self, response: Response) -> Value {
        let body =
            download::collect(&self.what, response.bytes_stream(), None, MAX_TEXT_BYTES, &|_| {}).await;
        serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default()
    }
}
