//! `http` and `wasi:http`: outgoing requests to claimed and granted hosts.
//!
//! The host follows no redirect. A guest that follows one makes a new request, which is checked
//! and given credentials by its own host.

mod credential;
mod simple;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use credential::Credentials;
use futures::StreamExt;
use http::header::{CONTENT_LENGTH, HOST};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::process::DEADLINE_MARGIN;
use crate::access::{Endpoint, Refusal};
use crate::sandbox::clock::Stop;
use crate::sandbox::{Call, State};
use crate::system::{locked, web};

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

impl Http {
    fn new(call: &Call, stop: &Stop) -> Self {
        let credentials = Arc::new(Credentials::new(call.clone(), stop.deadline - DEADLINE_MARGIN));
        let slots = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        Self { settings: WasiHttpCtx::new(), sender: Sender { call: call.clone(), credentials, slots } }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let http = self.http.get_or_insert_with(|| Http::new(&self.call, &self.stop));
        WasiHttpCtxView { hooks: &mut http.sender, table: &mut self.table, ctx: &mut http.settings }
    }
}

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let sender = self.clone();
        Box::new(async move {
            let response = sender.send(request, options.unwrap_or_default()).await;
            Ok((response.map_err(Failure::into_code)?, Box::new(async { Ok(()) }) as Done))
        })
    }
}

/// Why a request got no answer.
enum Failure {
    Refused(Refusal),
    Failed(Error),
}

impl Failure {
    /// WASI has no room for the reason of a refusal, which is on the call's record.
    fn into_code(self) -> Error {
        match self {
            Self::Refused(_) => Error::HttpRequestDenied,
            Self::Failed(code) => code,
        }
    }
}

impl From<Error> for Failure {
    fn from(code: Error) -> Self {
        Self::Failed(code)
    }
}

impl Sender {
    async fn send(
        &self,
        request: http::Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<http::Response<WasiBody>, Failure> {
        let Call { capability, audit, limits, services, .. } = &self.call;
        let denied = |refusal: Refusal| Failure::Refused(audit.refused(refusal));
        let (mut head, body) = request.into_parts();
        let url = url::Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let endpoint = Endpoint::of(&url).ok_or(Error::HttpRequestUriInvalid)?;
        let reads = matches!(head.method, http::Method::GET | http::Method::HEAD);
        let overridden = head.headers.keys().any(|name| name.as_str().contains("-method"));
        capability.request(&endpoint, !reads || overridden).map_err(denied)?;
        let _slot = self.slots.acquire().await;
        let most = (limits.output_mb << 20) as usize;
        let too_big = |what: &str| {
            let cause = format!("it is over {} MB (`limits.output_mb` in config.toml)", limits.output_mb);
            denied(capability.refuse(what, &cause))
        };
        let body = collect(body, most).await?.ok_or_else(|| too_big("send that request"))?;
        if let Some(server) = services.as_ref().and_then(|services| services.scripted_server()) {
            let answer = server.answer(&http::Request::from_parts(head, body));
            return Ok(answer.map_err(|cause| Error::InternalError(Some(cause)))?.map(whole_body));
        }

        // The connection goes to the very addresses that were checked, unless the user has a proxy.
        let addresses = web::addresses(&url)
            .await
            .map_err(|error| Error::DnsError { rcode: Some(error.to_string()), info_code: None })?;
        for address in &addresses {
            capability.address(&endpoint, address.ip()).map_err(denied)?;
        }
        audit.touch(head.method.as_str(), &format!("{}{}", endpoint.pattern(), url.path()));

        head.headers.remove(HOST);
        let safe_for_secrets = url.scheme() == "https"
            || web::users_proxy(&url).is_none() && addresses.iter().all(|address| address.ip().is_loopback());
        let secrets =
            self.credentials.attach(&endpoint, safe_for_secrets, &mut head.headers).await.map_err(denied)?;

        head.headers.remove(CONTENT_LENGTH);
        if !reads || !body.is_empty() {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let client = client(&url, &addresses, options.connect_timeout).map_err(transport_error)?;
        let sending = client.request(head.method, url).headers(head.headers).body(body).send();
        let response = within(options.first_byte_timeout, sending).await?.map_err(transport_error)?;
        let (head, body) = http::Response::from(response).into_parts();
        let body =
            with_frame_timeout(body.map_err(transport_error).boxed_unsync(), options.between_bytes_timeout);
        if secrets.is_empty() {
            return Ok(http::Response::from_parts(head, body));
        }
        let body = collect(body, most).await?.ok_or_else(|| too_big("read that response"))?;
        self.credentials.scrub(&secrets, head, &body).map_err(denied)
    }
}

async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T, Error> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.map_err(|_| Error::ConnectionReadTimeout),
        None => Ok(work.await),
    }
}

/// A body that fails when its next part takes longer than `limit`.
fn with_frame_timeout(body: WasiBody, limit: Option<Duration>) -> WasiBody {
    let frames = futures::stream::try_unfold(BodyStream::new(body), move |mut frames| async move {
        Ok(within(limit, frames.next()).await?.transpose()?.map(|frame| (frame, frames)))
    });
    StreamBody::new(frames).boxed_unsync()
}

fn whole_body(bytes: Vec<u8>) -> WasiBody {
    Full::from(bytes).map_err(|never| match never {}).boxed_unsync()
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
fn client(
    url: &url::Url,
    addresses: &[SocketAddr],
    connect_timeout: Option<Duration>,
) -> reqwest::Result<reqwest::Client> {
    static LATEST: Mutex<Option<(String, reqwest::Client)>> = Mutex::new(None);
    let key = format!("{} {addresses:?} {connect_timeout:?}", url.origin().ascii_serialization());
    let mut latest = locked(&LATEST);
    if let Some((_, client)) = latest.as_ref().filter(|(known, _)| *known == key) {
        return Ok(client.clone());
    }
    let builder = web::client(url).redirect(reqwest::redirect::Policy::none());
    let builder = connect_timeout.into_iter().fold(builder, reqwest::ClientBuilder::connect_timeout);
    let client = match web::users_proxy(url) {
        Some(_) => builder.build()?,
        None => builder.no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), addresses).build()?,
    };
    Ok(latest.insert((key, client)).1.clone())
}

/// The code of `wasi:http` for a failure, where it has one.
fn transport_error(error: reqwest::Error) -> Error {
    use std::io::ErrorKind;
    let error = error.without_url();
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let is_cut =
        causes.clone().filter_map(|cause| cause.downcast_ref()).any(hyper::Error::is_incomplete_message);
    match causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind) {
        _ if error.is_timeout() && error.is_connect() => Error::ConnectionTimeout,
        _ if is_cut => Error::HttpResponseIncomplete,
        Some(ErrorKind::ConnectionRefused) => Error::ConnectionRefused,
        Some(ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => Error::ConnectionTerminated,
        Some(ErrorKind::UnexpectedEof) => Error::HttpResponseIncomplete,
        Some(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => Error::DestinationIpUnroutable,
        _ => Error::InternalError(Some(web::causes(&error))),
    }
}
