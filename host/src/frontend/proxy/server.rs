//! The proxy's HTTP side: takes a request, sends it on, and streams the reply back.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures::StreamExt;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, StatusCode, request::Parts};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Body as _, Frame, Incoming as IncomingBody};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::mpsc::OwnedPermit;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Shared;
use super::known::Incoming;
use super::ledger::Report;
use super::request::{Request, format_at};
use super::rewrite::rewrite;
use crate::model::{BINDING_BETA, Format, Meter, Price, full_name};
use crate::system::{locked, web};

/// Twice what Anthropic accepts.
const MAX_REQUEST_BYTES: usize = 64 << 20;
const ACCEPT_RETRY_INTERVAL: std::time::Duration = std::time::Duration::from_millis(50);
/// The headers of one connection, which a proxy does not pass on.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

type Answer = http::Response<UnsyncBoxBody<Bytes, reqwest::Error>>;

/// The proxy's own answer.
struct Refusal(StatusCode, String);

/// Records a request when its reply ends, also if the agent hangs up first.
struct PendingReport {
    meter: Meter,
    report: Option<(Report, OwnedPermit<Report>)>,
}

impl Drop for PendingReport {
    fn drop(&mut self) {
        if let Some((mut report, permit)) = self.report.take() {
            report.usage = self.meter.usage();
            permit.send(report);
        }
    }
}

pub(super) async fn accept(listener: TcpListener, shared: &Arc<Shared>, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        let Ok((stream, _)) = accepted else {
            // No file descriptor is left. A connection that ends will free one.
            stop.run_until_cancelled(tokio::time::sleep(ACCEPT_RETRY_INTERVAL)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = hyper::service::service_fn(move |request| {
            let shared = shared.clone();
            async move { Ok::<_, Infallible>(shared.answer(request).await.unwrap_or_else(Refusal::answer)) }
        });
        connections.spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
        );
    }
    connections.shutdown().await;
}

impl Shared {
    async fn answer(&self, request: http::Request<IncomingBody>) -> Result<Answer, Refusal> {
        let (head, body) = request.into_parts();
        check_headers(&head)?;
        let too_large = || {
            Refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is over {} MiB", MAX_REQUEST_BYTES >> 20),
            )
        };
        if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
            return Err(too_large());
        }
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(|_| too_large())?.to_bytes();
        let format = format_at(head.uri.path()).filter(|_| head.method == Method::POST);
        let Some((format, request)) = format.and_then(|format| Some((format, Request::parse(&body)?))) else {
            return Ok(pass_back(self.send(&head, body, false).await?, None));
        };
        let (response, report) = self.send_reduced(&head, &body, &request, format).await?;
        let permit =
            self.reports.clone().reserve_owned().await.ok().filter(|_| response.status().is_success());
        let content_type = response.headers().get(header::CONTENT_TYPE);
        let meter = Meter::new(
            format,
            content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")),
        );
        Ok(pass_back(response, Some(PendingReport { meter, report: permit.map(|permit| (report, permit)) })))
    }

    async fn send_reduced(
        &self,
        head: &Parts,
        body: &Bytes,
        request: &Request<'_>,
        format: Format,
    ) -> Result<(reqwest::Response, Report), Refusal> {
        let model = full_name(&self.upstream, format, &request.model);
        let prices = || {
            Price::of(&model, &self.outputs.host.config.prices).as_ref().map(Into::into).unwrap_or_default()
        };
        let mut was_refused = false;
        loop {
            let mut known = self.recent.advance(Incoming::new(request), prices, &self.outputs).await;
            if was_refused {
                known.refused_thinking = request.messages.len();
            }
            let rewritten = rewrite(request, &known, !self.refuses_binding.load(Ordering::Relaxed));
            let is_agent_step =
                request.has_tools || known.conversation.entries.iter().any(|entry| entry.output.is_some());
            let report = if is_agent_step {
                Report::new(&known, model.clone())
            } else {
                Report::of_side_request(self.side_account.clone(), model.clone())
            };
            {
                let mut bill = locked(&self.bill);
                bill.before += known.billed.before;
                bill.after += known.billed.after;
            }
            self.recent.put_back(known);
            let Some(rewritten) = rewritten else {
                return Ok((self.send(head, body.clone(), false).await?, report));
            };
            let response = self.send(head, rewritten.body.into(), rewritten.is_bound).await?;
            if response.status() != StatusCode::BAD_REQUEST || !rewritten.may_be_refused {
                return Ok((response, report));
            }
            let (refusal, text) = buffered(response).await?;
            if rewritten.is_bound && (text.contains("binding") || text.contains("beta")) {
                self.refuses_binding.store(true, Ordering::Relaxed);
            } else if text.contains("thinking") || text.contains("signature") {
                was_refused = true;
            } else {
                return Ok((refusal, report));
            }
        }
    }

    async fn send(&self, head: &Parts, body: Bytes, is_bound: bool) -> Result<reqwest::Response, Refusal> {
        let mut headers = end_to_end(&head.headers);
        // Without compression, the usage can be read as the reply passes.
        for name in [header::HOST, header::CONTENT_LENGTH, header::ACCEPT_ENCODING, header::EXPECT] {
            headers.remove(name);
        }
        let betas: Vec<_> =
            headers.get_all("anthropic-beta").iter().filter_map(|value| value.to_str().ok()).collect();
        if is_bound
            && !betas.iter().any(|betas| betas.contains(BINDING_BETA))
            && let Ok(value) = HeaderValue::from_str(&[betas.as_slice(), &[BINDING_BETA]].concat().join(","))
        {
            headers.insert("anthropic-beta", value);
        }
        let request = self.client.request(head.method.clone(), self.url_for(head)).headers(headers);
        let request =
            if body.is_empty() && head.method == Method::GET { request } else { request.body(body) };
        request.send().await.map_err(|error| self.unreachable(error))
    }

    /// The request's path below the upstream's. Either of them may have the `/v1`.
    fn url_for(&self, head: &Parts) -> Url {
        let (base, path) = (self.upstream.path().trim_end_matches('/'), head.uri.path());
        let base = base.strip_suffix("/v1").filter(|_| path.starts_with("/v1/")).unwrap_or(base);
        let mut url = self.upstream.clone();
        url.set_path(&format!("{base}{path}"));
        let query: Vec<_> = [self.upstream.query(), head.uri.query()].into_iter().flatten().collect();
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }

    fn unreachable(&self, error: reqwest::Error) -> Refusal {
        let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
        Refusal(
            StatusCode::BAD_GATEWAY,
            format!("{} cannot be reached: {cause}", self.upstream.origin().ascii_serialization()),
        )
    }
}

/// Refuses WebSockets, and requests from web pages. A page can reach loopback too, but its request has an
/// `Origin` header or a `Host` that is not loopback.
fn check_headers(head: &Parts) -> Result<(), Refusal> {
    let host = head
        .headers
        .get(header::HOST)
        .and_then(|host| Url::parse(&format!("http://{}", host.to_str().ok()?)).ok());
    if head.headers.contains_key(header::ORIGIN)
        || host.is_some_and(|host| !web::is_loopback(&host))
        || head.method == Method::CONNECT
    {
        return Err(Refusal(StatusCode::FORBIDDEN, "only programs on this machine are served".into()));
    }
    if head
        .headers
        .get(header::UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        // Codex takes this status as the sign to use HTTP.
        return Err(Refusal(StatusCode::UPGRADE_REQUIRED, "WebSocket is not served; use HTTP".into()));
    }
    Ok(())
}

/// The response, which can still be passed back, and its text in lower case.
async fn buffered(response: reqwest::Response) -> Result<(reqwest::Response, String), Refusal> {
    let (head, body) = http::Response::from(response).into_parts();
    let unread = |_| Refusal(StatusCode::BAD_GATEWAY, "the upstream's error could not be read".into());
    let bytes = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(unread)?.to_bytes();
    let text = String::from_utf8_lossy(&bytes).to_lowercase();
    Ok((http::Response::from_parts(head, bytes).into(), text))
}

fn pass_back(response: reqwest::Response, mut pending: Option<PendingReport>) -> Answer {
    let (status, headers) = (response.status(), end_to_end(response.headers()));
    let chunks = response.bytes_stream().map(move |chunk| {
        if let (Some(pending), Ok(chunk)) = (&mut pending, &chunk) {
            pending.meter.feed(chunk);
        }
        chunk.map(Frame::data)
    });
    let mut answer = Answer::new(StreamBody::new(chunks).boxed_unsync());
    *answer.status_mut() = status;
    *answer.headers_mut() = headers;
    answer
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    headers
}

impl Refusal {
    /// In a form that the clients of all three formats show.
    fn answer(self) -> Answer {
        let message = format!("cofferdam's proxy: {}", self.1);
        let body = serde_json::json!({"type": "error", "error": {"type": "proxy_error", "message": message}});
        let mut answer =
            Answer::new(Full::from(body.to_string()).map_err(|never| match never {}).boxed_unsync());
        *answer.status_mut() = self.0;
        answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        answer
    }
}
