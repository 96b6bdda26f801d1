//! One open session with one server, over stdio or streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::model::{self, ClientCapabilities, ClientConfig, ProtocolVersion};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ClientLifecycleMode, Peer, RoleClient, serve_client_with_lifecycle};
use tokio::sync::Notify;

use super::McpClient;
use super::launch::Launch;
use super::process::{Process, StderrTail};
use crate::system::web;

const MAX_REDIRECTS: usize = 10;
const MAX_PAGES: usize = 100;
/// How long a server gets to take note that the session is over.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A session. Dropping it kills the server's process group.
pub struct Link {
    service: RunningService<RoleClient, Client>,
    process: Option<Process>,
}

enum Failure {
    /// The server is there, and answered the opening request with an error.
    Refused(String),
    Other(String),
}

impl Link {
    /// Tries the `initialize` handshake before discovery, because some older servers hang or exit on any
    /// other first request.
    pub async fn open(setup: &McpClient, launch: &Launch) -> Result<Self, String> {
        let refusal = match Self::attempt(setup, launch, ClientLifecycleMode::Initialize).await {
            Ok(link) => return Ok(link),
            Err(Failure::Other(cause)) => return Err(cause),
            Err(Failure::Refused(cause)) => cause,
        };
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        Self::attempt(setup, launch, discover).await.map_err(|_| refusal)
    }

    async fn attempt(setup: &McpClient, launch: &Launch, mode: ClientLifecycleMode) -> Result<Self, Failure> {
        let client = Client::default();
        let (opened, process) = match launch {
            Launch::Program { command, args, env } => {
                let (process, pipes) = Process::start(setup, command, args, env).map_err(|cause| {
                    Failure::Other(format!("cannot start `{command}`: {cause}; check its `command`"))
                })?;
                (serve_client_with_lifecycle(client, pipes, mode).await, Some(process))
            }
            Launch::Address { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(header_map(headers).map_err(Failure::Other)?);
                let http = http_client(url).map_err(Failure::Other)?;
                let transport = StreamableHttpClientTransport::with_client(http, config);
                (serve_client_with_lifecycle(client, transport, mode).await, None)
            }
        };
        let cause = match opened {
            Ok(service) => return Ok(Self { service, process }),
            Err(ClientInitializeError::JsonRpcError(error)) => {
                return Err(Failure::Refused(format!("it refused to open a session: {}", error.message)));
            }
            Err(error) if error.is_authorization_required() => {
                "it wants a login: give it a token in `headers`".to_owned()
            }
            Err(ClientInitializeError::ConnectionClosed(_)) => "it stopped before it answered".to_owned(),
            Err(ClientInitializeError::TransportError { error, .. }) => {
                format!("cannot reach it: {}", web::causes(&*error.error))
            }
            Err(error) => error.to_string(),
        };
        Err(Failure::Other(match &process {
            Some(process) => process.stderr.clone().after(cause).await,
            None => cause,
        }))
    }

    pub fn peer(&self) -> Peer<RoleClient> {
        self.service.peer().clone()
    }

    pub fn stderr(&self) -> Option<StderrTail> {
        self.process.as_ref().map(|process| process.stderr.clone())
    }

    pub async fn tools(&self) -> Result<Vec<model::Tool>, String> {
        let listed = self.service.peer().list_all_tools_with_max_pages(MAX_PAGES).await;
        listed.map(|list| list.items).map_err(|cause| format!("cannot list its tools: {cause}"))
    }

    /// Completes when the server says that its tools have changed.
    pub async fn tools_changed(&self) {
        self.service.service().tools_changed.notified().await;
    }

    pub async fn close(mut self) {
        let _ = self.service.close_with_timeout(CLOSE_TIMEOUT).await;
        if let Some(process) = self.process {
            process.end().await;
        }
    }
}

fn http_client(url: &str) -> Result<reqwest::Client, String> {
    let url = url::Url::parse(url).map_err(|cause| format!("its `url` is not an address: {cause}"))?;
    let origin = url.origin();
    // Other redirects would drop the message, or take the user's headers to another server.
    let redirects = Policy::custom(move |hop| {
        let repeats = matches!(hop.status().as_u16(), 307 | 308) && hop.url().origin() == origin;
        if repeats && hop.previous().len() <= MAX_REDIRECTS { hop.follow() } else { hop.stop() }
    });
    // An event stream that was left unread makes its connection slow to use again.
    let client = web::client(&url).redirect(redirects).pool_max_idle_per_host(0).build();
    client.map_err(|error| web::causes(&error))
}

fn header_map(headers: &BTreeMap<String, String>) -> Result<HashMap<HeaderName, HeaderValue>, String> {
    let mut map = HashMap::new();
    for (name, value) in headers {
        let (Ok(key), Ok(mut value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) else {
            return Err(format!("the header `{name}` has a character that HTTP does not allow"));
        };
        value.set_sensitive(true);
        map.insert(key, value);
    }
    Ok(map)
}

/// Declares no capability: a server gets no model, no roots and no way to question the user.
#[derive(Default)]
struct Client {
    tools_changed: Notify,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), super::identity())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _server: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}
