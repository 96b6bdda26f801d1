//! `wasi:http`: outgoing requests to claimed and granted hosts.
//!
//! The host follows no redirect. A guest that follows one makes a new request, which is checked
//! and given credentials by its own host.

mod credential;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use credential::Credentials;
use http::header::HOST;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::process::MARGIN;
use crate::access::{Endpoint, Refusal};
use crate::sandbox::{Call, State};
use crate::system::web;

/// Each may hold a body of the output limit's size in the host's memory.
const REQUESTS_AT_ONCE: usize = 6;

pub struct Http {
    settings: WasiHttpCtx,
    sender: Sender,
}

#[derive(Clone)]
struct Sender {
    call: Call,
    credentials: Arc<Credentials>,
    slots: Arc<Semaphore>,
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let http = self.http.get_or_insert_with(|| Http {
            settings: WasiHttpCtx::new(),
            sender: Sender {
                call: self.call.clone(),
                credentials: Arc::new(Credentials::new(self.call.clone(), self.stop.deadline - MARGIN)),
                slots: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)),
            },
        });
        WasiHttpCtxView { hooks: &mut http.sender, table: &mut self.table, ctx: &mut http.settings }
    }
}

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let sender = self.clone();
        Box::new(async move { Ok((sender.send(request).await?, Box::new(async { Ok(()) }) as Done)) })
    }
}

impl Sender {
    async fn send(&self, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
        let Call { capability, audit, limits, .. } = &self.call;
        // WASI has no room for the reason, so it goes on record.
        let denied = |refusal: Refusal| {
            let _ = audit.checked::<()>(Err(refusal));
            Error::HttpRequestDenied
        };
        let (mut head, body) = request.into_parts();
        let url = url::Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let endpoint = Endpoint::of(&url).ok_or(Error::HttpRequestUriInvalid)?;
        let reads = matches!(head.method, http::Method::GET | http::Method::HEAD);
        let overridden = head.headers.keys().any(|name| name.as_str().contains("-method"));
        capability.request(&endpoint, !reads || overridden).map_err(denied)?;
        let _slot = self.slots.acquire().await;

        // The connection goes to the very addresses that were checked, unless the user has a proxy.
        let addresses = web::addresses(&url)
            .await
            .map_err(|error| Error::DnsError { rcode: Some(error.to_string()), info_code: None })?;
        for address in &addresses {
            capability.address(&endpoint, address.ip()).map_err(denied)?;
        }
        audit.touch(head.method.as_str(), &format!("{}{}", endpoint.pattern(), url.path()));

        let most = (limits.output_mb << 20) as usize;
        let too_big = |what: &str| {
            let cause = format!("it is over {} MB (`limits.output_mb` in config.toml)", limits.output_mb);
            denied(capability.refuse(what, &cause))
        };
        let body = collect(body, most).await?.ok_or_else(|| too_big("send that request"))?;
        head.headers.remove(HOST);
        let safe_for_secrets = url.scheme() == "https"
            || web::users_proxy(&url).is_none() && addresses.iter().all(|address| address.ip().is_loopback());
        let secrets =
            self.credentials.attach(&endpoint, safe_for_secrets, &mut head.headers).await.map_err(denied)?;

        let mut request =
            client(&url, &addresses).map_err(internal)?.request(head.method, url).headers(head.headers);
        if !reads || !body.is_empty() {
            request = request.body(body);
        }
        let response = request.send().await.map_err(transport)?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = body.map_err(transport).boxed_unsync();
        if secrets.is_empty() {
            return Ok(http::Response::from_parts(head, body));
        }
        let body = collect(body, most).await?.ok_or_else(|| too_big("read that response"))?;
        self.credentials.scrub(&secrets, head, &body).map_err(denied)
    }
}

/// The whole body, or `None` when it is over `most` bytes.
async fn collect(mut body: WasiBody, most: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend(frame?.data_ref().into_iter().flatten());
        if bytes.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// A client tied to these addresses. The latest is kept, as setting one up reads every root certificate.
fn client(url: &url::Url, addresses: &[SocketAddr]) -> reqwest::Result<reqwest::Client> {
    static LATEST: Mutex<Option<(String, reqwest::Client)>> = Mutex::new(None);
    let key = format!("{} {addresses:?}", url.origin().ascii_serialization());
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, client)) = latest.as_ref().filter(|(known, _)| *known == key) {
        return Ok(client.clone());
    }
    let builder = web::client(url).redirect(reqwest::redirect::Policy::none());
    let client = match web::users_proxy(url) {
        Some(_) => builder.build()?,
        None => builder.no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), addresses).build()?,
    };
    Ok(latest.insert((key, client)).1.clone())
}

fn transport(error: reqwest::Error) -> Error {
    internal(error.without_url())
}

fn internal(error: impl std::error::Error + 'static) -> Error {
    Error::InternalError(Some(web::causes(&error)))
}
