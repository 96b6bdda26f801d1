//! One open session with one server, over stdio or streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ListToolsRequest, PaginatedRequestParams,
    ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ClientLifecycleMode, Peer, RoleClient, serve_client_with_lifecycle};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::http::Http;
use super::launch::Launch;
use super::process::Process;
use super::{McpClient, messages};
use crate::system::web;

const MAX_REDIRECTS: usize = 10;
const MAX_PAGES: usize = 100;
/// How long a server gets to take note that the session is over.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A session. Dropping it kills the server's process group.
pub struct Link {
    service: RunningService<RoleClient, Handler>,
    pub process: Option<Process>,
}

enum Failure {
    /// The server is there, and answered the opening request with an error.
    Refused(String),
    Other(String),
}

impl Link {
    /// Tries the `initialize` handshake before discovery, because some older servers hang or exit on any
    /// other first request.
    pub async fn open(
        client: &McpClient,
        launch: &Launch,
        tools_changed: &Arc<Notify>,
    ) -> Result<Self, String> {
        let handler = || Handler { tools_changed: tools_changed.clone() };
        let refusal = match Self::attempt(client, launch, handler(), ClientLifecycleMode::Initialize).await {
            Ok(link) => return Ok(link),
            Err(Failure::Other(cause)) => return Err(cause),
            Err(Failure::Refused(cause)) => cause,
        };
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        Self::attempt(client, launch, handler(), discover).await.map_err(|_| refusal)
    }

    async fn attempt(
        client: &McpClient,
        launch: &Launch,
        handler: Handler,
        mode: ClientLifecycleMode,
    ) -> Result<Self, Failure> {
        let (opened, process) = match launch {
            Launch::Program(program) => {
                let (process, output, input) =
                    Process::start(client, program).await.map_err(Failure::Other)?;
                let pipes = (messages::mending_lines(output, messages::from_server), input);
                let opening = serve_client_with_lifecycle(handler, pipes, mode).boxed();
                (opening.await, Some(process))
            }
            Launch::Address { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(header_map(headers).map_err(Failure::Other)?);
                let http = http_client(url).map_err(Failure::Other)?;
                let transport = StreamableHttpClientTransport::with_client(Http(http), config);
                (serve_client_with_lifecycle(handler, transport, mode).await, None)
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
            Some(process) => process.explain(cause).await,
            None => cause,
        }))
    }

    pub fn peer(&self) -> Peer<RoleClient> {
        self.service.peer().clone()
    }

    pub fn instructions(&self) -> Option<String> {
        self.service.peer().peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// Each tool as the server wrote it, so that an odd one does not hide the rest.
    pub async fn tools(&self) -> Result<Vec<Value>, String> {
        let (mut tools, mut cursor) = (Vec::new(), None);
        let has_tools = self.service.peer().peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        for _ in 0..MAX_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let mut page =
                match self.service.peer().send_request(ClientRequest::ListToolsRequest(request)).await {
                    Ok(page) => json!(page),
                    Err(_) if !has_tools => break,
                    Err(cause) => return Err(format!("cannot list its tools: {cause}")),
                };
            tools.append(page["tools"].as_array_mut().ok_or("its list of tools is not a list")?);
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                break;
            }
        }
        Ok(tools)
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
struct Handler {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), super::identity())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _server: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}
