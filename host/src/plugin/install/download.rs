//! A component from a URL, with the signature that lies beside it.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use reqwest::redirect::{Attempt, Policy};
use url::Url;

use super::source::{self, Fetched, MAX_TEXT_BYTES};
use super::{InstallError, Progress};
use crate::system::web;

/// How long a server may stay silent.
pub const NETWORK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;

fn failed(url: &Url, cause: String) -> InstallError {
    InstallError::Fetch { what: url.to_string(), cause }
}

/// A client that follows redirects, but not from https to plain HTTP.
pub fn client(url: &Url) -> Result<reqwest::Client, InstallError> {
    let builder = web::client(url).connect_timeout(NETWORK_TIMEOUT).read_timeout(NETWORK_TIMEOUT);
    builder.redirect(Policy::custom(redirect)).build().map_err(|error| failed(url, web::causes(&error)))
}

pub async fn body(
    url: &Url,
    limit: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<u8>, InstallError> {
    let response =
        client(url)?.get(url.clone()).send().await.map_err(|error| failed(url, web::causes(&error)))?;
    if !response.status().is_success() {
        return Err(failed(url, format!("the server answered {}", response.status())));
    }
    let total = response.content_length();
    collect(url.as_str(), response.bytes_stream(), total, limit, progress).await
}

pub async fn component(
    url: &Url,
    limit: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Fetched, InstallError> {
    let (bytes, client) = (body(url, limit, progress).await?, client(url)?);
    let mut beside = url.clone();
    beside.set_path(&format!("{}.minisig", url.path()));
    let response =
        client.get(beside.clone()).send().await.map_err(|error| failed(&beside, web::causes(&error)))?;
    if response.status().is_server_error() {
        return Err(failed(&beside, format!("the server answered {}", response.status())));
    }
    // Servers answer for a missing file in many ways, some with status 200. Taking all of them for
    // "unsigned" is safe, because a pinned or required signer then refuses the plugin.
    let signature =
        match collect(beside.as_str(), response.bytes_stream(), None, MAX_TEXT_BYTES, &|_| {}).await {
            Ok(body) => Some(source::text(&body)).filter(|text| text.starts_with("untrusted comment:")),
            Err(InstallError::TooLarge { .. }) => None,
            Err(error) => return Err(error),
        };
    Ok(Fetched { bytes, signature, ..Fetched::default() })
}

fn redirect(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let stays_local = web::is_loopback(attempt.url()) && attempt.previous().iter().all(web::is_loopback);
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if attempt.url().scheme() == "https" || stays_local {
        attempt.follow()
    } else {
        attempt.error("the server redirects to plain HTTP")
    }
}

/// Reads a body to its end, and gives up as soon as it is known to pass `limit`.
pub async fn collect<E: std::error::Error + Send + 'static>(
    what: &str,
    body: impl Stream<Item = Result<Bytes, E>>,
    total: Option<u64>,
    limit: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<u8>, InstallError> {
    let too_large = || InstallError::TooLarge { what: what.into(), limit };
    if total.is_some_and(|total| total > limit) {
        return Err(too_large());
    }
    let mut body = std::pin::pin!(body);
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|error| {
            let (arrived, cause) = (bytes.len() as u64, web::causes(&error));
            let cause = match total {
                Some(total) if arrived >= total => {
                    format!("the download is damaged and does not match its digest ({cause})")
                }
                _ => format!(
                    "the download was cut after {}; try again ({cause})",
                    crate::system::quantity(arrived, "byte")
                ),
            };
            InstallError::Fetch { what: what.into(), cause }
        })?;
        if (bytes.len() + chunk.len()) as u64 > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
        progress(Progress::Downloading { bytes: bytes.len() as u64, total });
    }
    progress(Progress::Downloaded);
    Ok(bytes)
}
