//! Serves the host's tools over stdio, through the same scheduler, sandbox and shaping as a turn.

mod arrival;
mod served;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{RwLock, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::arrival::{ArrivalOrder, InOrder};
use self::served::ServedTools;
use crate::dispatch::mcp::{Connections, identity};
use crate::dispatch::{Approval, Approvals, Consent};
use crate::host::Host;
use crate::output::Reader;
use crate::plugin::PluginError;
use crate::transcript::{Arguments, ToolCall};

/// How long the first answer waits for configured servers. Clients give up on a slow start, so
/// later servers are announced as a change of the list.
const SERVER_START_TIMEOUT: Duration = Duration::from_secs(5);
/// How long cancelled calls get to end and be recorded at exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// Why serving failed.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error("there is no tool `{0}`: `cofferdam tools` lists them")]
    UnknownTool(String),
    #[error("the client did not open an MCP session: {0}")]
    Handshake(String),
}

/// Serves the tools `named`, or the default ones, until stdin ends or `stop` is cancelled.
/// `report` gets what went wrong with configured servers.
pub async fn serve(
    host: Arc<Host>,
    named: Vec<String>,
    stop: CancellationToken,
    report: fn(&str),
) -> Result<(), ServeError> {
    let mut connections = Connections::start(host.mcp_client());
    let served = serve_with(host, named, &mut connections, stop, report).await;
    connections.close().await;
    served
}

async fn serve_with(
    host: Arc<Host>,
    named: Vec<String>,
    connections: &mut Connections,
    stop: CancellationToken,
    report: fn(&str),
) -> Result<(), ServeError> {
    let started =
        stop.run_until_cancelled(timeout(SERVER_START_TIMEOUT, connections.wait_until_started(report))).await;
    let all_servers_started = matches!(started, Some(Ok(()))) && connections.problems().is_empty();
    let catalog = Arc::new(ServedTools::new(host.clone(), named)?);
    if let Some(name) = catalog.missing().filter(|_| all_servers_started) {
        return Err(ServeError::UnknownTool(name.into()));
    }

    let running = Arc::new(RwLock::new(()));
    let server = Server {
        host,
        catalog: catalog.clone(),
        changes: catalog.changes(),
        // The client has asked its own user. Deny rules still apply.
        approvals: Arc::new(Approvals::new(Consent::given_elsewhere(), None)),
        running: running.clone(),
        closed: stop.child_token(),
    };
    let servers_changed = connections.changes();
    let upkeep =
        async { tokio::join!(connections.wait_until_started(report), catalog.follow(&servers_changed)) };
    let served = tokio::select! {
        served = session(server, stop.child_token()) => served,
        _ = upkeep => Ok(()),
    };
    let _ = timeout(EXIT_TIMEOUT, running.write()).await;
    served
}

/// When this returns, every call that is still running has been cancelled.
async fn session(server: Server, stop: CancellationToken) -> Result<(), ServeError> {
    let _cancel_calls = stop.clone().drop_guard();
    let transport = InOrder::stdio(server.closed.clone());
    match server.serve_with_ct(transport, stop).await {
        Ok(service) => {
            let _ = service.waiting().await;
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
            Err(ServeError::Handshake("its first message was not a request".into()))
        }
        Err(error) => Err(ServeError::Handshake(error.to_string())),
    }
}

struct Server {
    host: Arc<Host>,
    catalog: Arc<ServedTools>,
    /// Made before the first request, so that no change falls between a listing and a subscription.
    changes: watch::Receiver<Vec<Tool>>,
    approvals: Arc<Approvals>,
    /// Each call holds it for reading, so that the exit can wait for them all.
    running: Arc<RwLock<()>>,
    /// The client has gone, or the user has stopped the server.
    closed: CancellationToken,
}

impl Server {
    fn internal(&self, error: impl ToString) -> ErrorData {
        ErrorData::internal_error(self.host.secrets.redact(&error.to_string()).into_string(), None)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities).with_server_info(identity()).with_instructions(crate::output::LEGEND)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.catalog.list().map(ListToolsResult::with_all_items).map_err(|error| self.internal(error))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        mut request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let place = request.extensions.remove::<ArrivalOrder>();
        let _running = self.running.read().await;
        if !self.catalog.serves(&params.name) {
            let message = format!("no tool `{}` is served: list the tools again", params.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let mut context = self.host.context(None).map_err(|error| self.internal(error))?;
        context.approval = Approval::Ask(self.approvals.clone());
        context.cancel = request.ct.clone();
        if !self.catalog.has("retrieve") {
            context.reader = Reader::Shell;
        }
        context.takes_images = true;
        let context = Arc::new(context);
        let call = ToolCall {
            id: format!("mcp-{}-{}", std::process::id(), request.id),
            name: params.name.into_owned(),
            arguments: Arguments::from_value(
                params.arguments.unwrap_or_default().into(),
                &self.host.secrets.redactor(),
            ),
        };
        let pending = self.host.dispatcher.submit(&context, call);
        drop(place);

        let outcome = pending.await;
        let result = if outcome.ok() { CallToolResult::success } else { CallToolResult::error };
        let images =
            outcome.images.into_iter().map(|image| ContentBlock::image(image.data, image.media_type));
        Ok(result(
            [ContentBlock::text(outcome.record.result.into_string())].into_iter().chain(images).collect(),
        )
        .into())
    }

    /// Clients that open with the `initialize` handshake are told of tool changes without subscribing.
    async fn on_initialized(&self, client: NotificationContext<RoleServer>) {
        let mut changes = self.changes.clone();
        let announce = async {
            while changes.changed().await.is_ok() && client.peer.notify_tool_list_changed().await.is_ok() {}
        };
        self.closed.run_until_cancelled(announce).await;
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // rmcp narrows this to the capabilities in `get_info`.
        Some(requested.clone())
    }

    /// Clients of protocol revisions without a handshake subscribe to tool changes here.
    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes.clone();
        loop {
            tokio::select! {
                () = subscription.cancelled() => return Ok(()),
                () = self.closed.cancelled() => return Ok(()),
                Ok(()) = changes.changed() => {
                    // It fails for a subscription to other things, which stays open all the same.
                    let _ = subscription.sink().notify_tool_list_changed().await;
                }
            }
        }
    }
}
