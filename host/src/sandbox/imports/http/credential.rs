//! Adds the user's secrets to requests, and keeps them out of what the guest reads back.

use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::OnceCell;
use wasmtime_wasi_http::WasiBody;

use crate::access::{Endpoint, Grant, HostPattern, Refusal};
use crate::sandbox::Call;

const MARKER: &str = "[REDACTED:secret]";

/// The secrets that one call's plugin was granted, read at its first request.
pub struct Credentials {
    call: Call,
    /// When a secret's command is ended.
    deadline: Instant,
    granted: OnceCell<Vec<Credential>>,
}

struct Credential {
    host: HostPattern,
    /// The secret and its header, or why it cannot be had.
    secret: Result<(String, Option<String>), String>,
}

impl Credentials {
    pub fn new(call: Call, deadline: Instant) -> Self {
        Self { call, deadline, granted: OnceCell::new() }
    }

    async fn read(&self) -> Vec<Credential> {
        let (grants, mut granted) = (self.call.capability.grants(), Vec::new());
        for grant in &grants.allow {
            if let Grant::Secret { name, host } = grant
                && grants.has(grant)
                && let Some(services) = &self.call.services
            {
                let secret = services.secret(name, self.deadline).await;
                granted.push(Credential { host: host.clone(), secret });
            }
        }
        granted
    }

    /// Adds the credentials for this host. Gives every spelling of every granted secret, since a
    /// server could pass one on to any other host that the plugin reads.
    pub async fn attach(
        &self,
        endpoint: &Endpoint,
        safe: bool,
        headers: &mut HeaderMap,
    ) -> Result<Vec<String>, Refusal> {
        let refuse =
            |cause: &str| self.call.capability.refuse(&format!("contact `{}`", endpoint.pattern()), cause);
        let mut spellings = Vec::new();
        for Credential { host, secret } in self.granted.get_or_init(|| self.read()).await {
            if let Ok((value, _)) = secret {
                spellings.extend(self::spellings(value));
            }
            if !host.covers(endpoint.pattern()) {
                continue;
            }
            if !safe {
                return Err(refuse("its secret is sent only over https, or to this machine"));
            }
            let (name, value) = match secret.as_ref().map_err(|cause| refuse(cause))? {
                (value, Some(name)) => (
                    HeaderName::try_from(name)
                        .map_err(|_| refuse("its secret's header is not a valid name"))?,
                    value.clone(),
                ),
                (value, None) => (AUTHORIZATION, format!("Bearer {value}")),
            };
            let mut value =
                HeaderValue::try_from(value).map_err(|_| refuse("its secret cannot stand in a header"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        if !spellings.is_empty() {
            // A partial or compressed response could echo a secret in a form that `scrub` cannot find.
            headers.remove(RANGE);
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        Ok(spellings)
    }

    /// The response without any of these spellings.
    pub fn scrub(
        &self,
        spellings: &[String],
        mut head: http::response::Parts,
        body: &[u8],
    ) -> Result<http::Response<WasiBody>, Refusal> {
        let refuse = |cause: &str| self.call.capability.refuse("read that response", cause);
        if head.headers.get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
            return Err(refuse("it is compressed, so it cannot be checked for secrets"));
        }
        let finder = aho_corasick::AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(spellings);
        let finder = finder.map_err(|error| refuse(&error.to_string()))?;
        let hide = |bytes: &[u8]| finder.replace_all_bytes(bytes, &vec![MARKER; spellings.len()]);
        let named_safely = head
            .headers
            .iter()
            .filter(|(name, _)| !finder.is_match(name.as_str()) && *name != CONTENT_LENGTH);
        head.headers = named_safely
            .filter_map(|(name, value)| {
                Some((name.clone(), HeaderValue::from_bytes(&hide(value.as_bytes())).ok()?))
            })
            .collect();
        Ok(http::Response::from_parts(head, super::whole_body(hide(body))))
    }
}

/// How servers echo a value: as it is, or escaped for JSON, a URL or Base64.
fn spellings(value: &str) -> Vec<String> {
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let url = utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
    let form = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut all = vec![value.into(), json.into(), json.replace('/', "\\/"), url, form];
    // Inside a longer text, Base64 depends on where the value starts.
    for aligned in
        (0..3).filter_map(|skip| value.as_bytes().get(skip..)).map(|rest| &rest[..rest.len() / 3 * 3])
    {
        all.extend(
            [STANDARD_NO_PAD.encode(aligned), URL_SAFE_NO_PAD.encode(aligned)]
                .into_iter()
                .filter(|text| text.len() >= 8),
        );
    }
    all
}
