//! The HTTP proxy of one command. It listens in the commands' network, and connects from the user's.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::{Admission, Slot, accept};
use crate::access::Endpoint;
use crate::command::keeper_link::KeeperLink;
use crate::system::web;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address gets before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const TUNNEL_BUFFER_BYTES: usize = 64 << 10;

type Answer = Response<Either<Incoming, Full<Bytes>>>;

/// A status and a sentence for the command.
struct Failure(StatusCode, String);

struct Proxy {
    admission: Arc<Admission>,
    keeper: Arc<KeeperLink>,
}

/// Starts a proxy on a free port of the commands' loopback. It runs until the guard is dropped.
pub fn start_proxy(
    admission: Arc<Admission>,
    keeper: Arc<KeeperLink>,
) -> io::Result<(SocketAddr, DropGuard)> {
    let listener = keeper.listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = listener.local_addr()?;
    let closed = CancellationToken::new();
    let proxy = Arc::new(Proxy { admission, keeper });
    accept(listener, closed.clone(), move |stream, slot| {
        let proxy = proxy.clone();
        let service = hyper::service::service_fn(move |request| {
            let (proxy, slot) = (proxy.clone(), slot.clone());
            async move { Ok::<_, Infallible>(proxy.answer(request, &slot).await.unwrap_or_else(Failure::answer)) }
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server.preserve_header_case(true).serve_connection(TokioIo::new(stream), service).with_upgrades()
    });
    Ok((address, closed.drop_guard()))
}

impl Failure {
    fn unreachable(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_GATEWAY, cause.to_string())
    }

    fn answer(self) -> Answer {
        let mut answer = Response::new(Either::Right(format!("cofferdam: {}\n", self.1).into()));
        *answer.status_mut() = self.0;
        answer
    }
}

impl Proxy {
    async fn answer(&self, mut request: Request<Incoming>, slot: &Slot) -> Result<Answer, Failure> {
        let is_tunnel = request.method() == Method::CONNECT;
        let target = if is_tunnel { format!("https://{}", request.uri()) } else { request.uri().to_string() };
        let bad = || {
            Failure(
                StatusCode::BAD_REQUEST,
                "this proxy takes CONNECT, and requests for http:// addresses".into(),
            )
        };
        let url =
            Url::parse(&target).ok().filter(|url| is_tunnel || url.scheme() == "http").ok_or_else(bad)?;
        let endpoint = Endpoint::of(&url).ok_or_else(bad)?;
        let upstream = web::users_proxy(&url);
        let server = match self.connect_inside(&url).await {
            Some(server) => server,
            None => {
                let addresses = self.admit(&url, &endpoint).await?;
                match &upstream {
                    Some(upstream) => connect_upstream(upstream.uri()).await?,
                    None => connect(addresses).await?,
                }
            }
        };
        let upgrade = hyper::upgrade::on(&mut request);
        if is_tunnel && upstream.is_none() {
            slot.spawn(join(upgrade, server));
            return Ok(Response::new(Either::Right(Full::default())));
        }

        // What goes on is the address as it was checked, not as another parser might read it.
        let authority = if is_tunnel {
            endpoint.pattern().to_string()
        } else {
            url[url::Position::BeforeHost..url::Position::AfterPort].into()
        };
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = match (is_tunnel, &upstream) {
            (true, _) => authority.clone(),
            (false, Some(_)) => format!("http://{authority}{path}"),
            (false, None) => path.into(),
        };
        *request.uri_mut() = uri.parse().map_err(|_| bad())?;
        let headers = request.headers_mut();
        headers.insert(HOST, authority.parse().map_err(|_| bad())?);
        headers.remove("proxy-connection");
        headers.remove(PROXY_AUTHORIZATION);
        if let Some(login) = upstream.as_ref().and_then(|upstream| upstream.basic_auth()) {
            headers.insert(PROXY_AUTHORIZATION, login.clone());
        }
        pass_on(request, upgrade, server, slot)
            .await
            .map_err(|cause| Failure::unreachable(web::causes(&cause)))
    }

    /// Connects to the commands' own loopback, for a program that ignores `NO_PROXY` and sends `localhost` here.
    async fn connect_inside(&self, url: &Url) -> Option<TcpStream> {
        if !(self.keeper.is_isolated && web::is_loopback(url)) {
            return None;
        }
        for address in web::addresses(url).await.ok()? {
            if let Ok(server) = self.keeper.connect(address).await {
                return Some(server);
            }
        }
        None
    }

    /// The connection goes to the very addresses that were checked, unless the user has a proxy.
    async fn admit(&self, url: &Url, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, Failure> {
        let refused = |reason| Failure(StatusCode::FORBIDDEN, reason);
        self.admission.admit_name(endpoint).await.map_err(refused)?;
        let unknown =
            |cause| Failure::unreachable(format!("cannot look up `{}`: {cause}", endpoint.pattern()));
        let addresses = web::addresses(url).await.map_err(unknown)?;
        for address in &addresses {
            self.admission.admit_address(endpoint, *address).await.map_err(refused)?;
        }
        Ok(addresses)
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let attempt = |(index, address)| async move {
        tokio::time::sleep(HEAD_START * index).await;
        tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await?
    };
    let mut attempts: FuturesUnordered<_> = (0..).zip(addresses).map(attempt).collect();
    let mut failure = Failure::unreachable("the host has no address");
    while let Some(result) = attempts.next().await {
        match result.and_then(|server| server.set_nodelay(true).map(|()| server)) {
            Ok(server) => return Ok(server),
            Err(cause) => failure = Failure::unreachable(format!("cannot connect: {cause}")),
        }
    }
    Err(failure)
}

async fn connect_upstream(proxy: &http::Uri) -> Result<TcpStream, Failure> {
    let url = Url::parse(&proxy.to_string()).ok().filter(|url| url.scheme() == "http");
    let url = url.ok_or_else(|| Failure::unreachable("the user's own proxy must have an http:// address"))?;
    let addresses = crate::system::blocking(move || url.socket_addrs(|| None)).await;
    connect(
        addresses
            .map_err(|cause| Failure::unreachable(format!("cannot look up the user's own proxy: {cause}")))?,
    )
    .await
}

/// Each request gets a connection of its own, so that none follows another past the check.
async fn pass_on(
    request: Request<Incoming>,
    upgrade: OnUpgrade,
    server: TcpStream,
    slot: &Slot,
) -> hyper::Result<Answer> {
    let is_tunnel = request.method() == Method::CONNECT;
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) = client.preserve_header_case(true).handshake(TokioIo::new(server)).await?;
    slot.spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS || is_tunnel && response.status().is_success() {
        let server = hyper::upgrade::on(&mut response);
        slot.spawn(async move { join(upgrade, TokioIo::new(server.await.ok()?)).await });
    }
    Ok(response.map(Either::Left))
}

async fn join(client: OnUpgrade, mut server: impl AsyncRead + AsyncWrite + Unpin) -> Option<(u64, u64)> {
    let mut client = TokioIo::new(client.await.ok()?);
    tokio::io::copy_bidirectional_with_sizes(
        &mut client,
        &mut server,
        TUNNEL_BUFFER_BYTES,
        TUNNEL_BUFFER_BYTES,
    )
    .await
    .ok()
}
