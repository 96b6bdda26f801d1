//! Serves the host's tools over stdio, through the same scheduler, sandbox and shaping as a turn.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::{RwLock, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::arrival::{InOrder, Place};
use super::catalog::Catalog;
use super::{Connections, McpError};
use crate::agent::{Approval, Approvals, Host, ToolCall};
use crate::output::Reader;

/// How long the first answer waits for configured servers. Clients give up on a slow start, so
/// later servers are announced as a change of the list.
const START: Duration = Duration::from_secs(5);
/// How long cancelled calls get to end and be recorded at exit.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves the tools `named`, or the default ones, until stdin ends or `stop` is cancelled.
/// `report` gets what went wrong with configured servers.
pub async fn serve(
    host: Arc<Host>,
    named: Vec<String>,
    stop: CancellationToken,
    report: fn(&str),
) -> Result<(), McpError> {
    let mut connections = Connections::start(&host);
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
) -> Result<(), McpError> {
    let started = stop.run_until_cancelled(timeout(START, connections.settle(report))).await;
    let all_there = matches!(started, Some(Ok(()))) && connections.problems().is_empty();
    let catalog = Arc::new(Catalog::new(host.clone(), named)?);
    if let Some(name) = catalog.missing().filter(|_| all_there) {
        return Err(McpError::UnknownTool(name.into()));
    }

    let running = Arc::new(RwLock::new(()));
    let server = Server {
        host,
        catalog: catalog.clone(),
        changes: catalog.changes(),
        // The client has asked its own user. Deny rules still hold.
        approvals: Arc::new(Approvals::new(true, Vec::new(), None)),
        running: running.clone(),
        closed: stop.child_token(),
    };
    let servers_changed = connections.changes();
    let upkeep = async { tokio::join!(connections.settle(report), catalog.follow(&servers_changed)) };
    let served = tokio::select! {
        served = session(server, stop.child_token()) => served,
        _ = upkeep => Ok(()),
    };
    let _ = timeout(DRAIN, running.write()).await;
    served
}

/// When this returns, every call that is still running has been cancelled.
async fn session(server: Server, stop: CancellationToken) -> Result<(), McpError> {
    let _cancel_calls = stop.clone().drop_guard();
    let transport = InOrder::stdio(server.closed.clone());
    match server.serve_with_ct(transport, stop).await {
        Ok(service) => {
            let _ = service.waiting().await;
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
            Err(McpError::Handshake("its first message was not a request".into()))
        }
        Err(error) => Err(McpError::Handshake(error.to_string())),
    }
}

struct Server {
    host: Arc<Host>,
    catalog: Arc<Catalog>,
    /// Made before the first request, so that no change falls between a listing and a subscription.
    changes: watch::Receiver<Vec<Tool>>,
    approvals: Arc<Approvals>,
    /// Each call holds it for reading, so that the exit can wait for them all.
    running: Arc<RwLock<()>>,
    /// The client has gone, or the user has stopped the server.
    closed: CancellationToken,
}

impl Server {
    fn internal(&self, error: crate::Error) -> ErrorData {
        ErrorData::internal_error(self.host.redactor().redact(&error.to_string()).into_string(), None)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities).with_server_info(super::identity())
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
        let place = request.extensions.remove::<Place>();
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
        let context = Arc::new(context);
        let call = ToolCall {
            id: format!("mcp-{}-{}", std::process::id(), request.id),
            tool: params.name.into_owned(),
            arguments: Value::Object(params.arguments.unwrap_or_default()).to_string(),
        };
        let pending = self.host.submit(&context, call);
        drop(place);

        let outcome = pending.await;
        let result = if outcome.ok() { CallToolResult::success } else { CallToolResult::error };
        Ok(result(vec![ContentBlock::text(outcome.record.result.into_string())]).into())
    }

    /// Clients that open with a handshake get changes unasked.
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

    /// Clients of the revisions without a handshake subscribe to them.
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
