//! One configured server. Its session is opened again when a call finds that the server has stopped.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::McpClient;
use super::launch::Launch;
use super::link::Link;
use crate::access::Grants;
use crate::config::McpServer;
use crate::system::{blocking, web};

/// How long a call may go on by reporting progress.
const LONGEST_CALL: Duration = Duration::from_secs(3600);
const MAX_DATA_BYTES: usize = 4000;

pub struct Server {
    pub name: String,
    pub config: McpServer,
    /// For a confined server.
    pub grants: Option<Grants>,
    client: Arc<McpClient>,
    launch: Launch,
    link: Mutex<Option<Arc<Link>>>,
    /// Notified when the server says so, and after a restart.
    pub tools_changed: Arc<Notify>,
}

impl Server {
    pub fn new(client: Arc<McpClient>, name: String, config: McpServer, launch: Launch) -> Self {
        let grants = if let Launch::Program(program) = &launch { program.grants.clone() } else { None };
        Self { name, config, grants, client, launch, link: Mutex::default(), tools_changed: Arc::default() }
    }

    /// The open session, or a new one.
    pub async fn link(&self) -> Result<Arc<Link>, String> {
        let mut link = self.link.lock().await;
        if let Some(open) = link.as_ref().filter(|link| !link.peer().is_transport_closed()) {
            return Ok(open.clone());
        }
        let was_open = link.take().is_some();
        if let Launch::Program(program) = &self.launch {
            // A first download does not count against the time limit.
            let (client, program) = (self.client.clone(), program.clone());
            blocking(move || super::runner::fetch_once(&client, &program)).await?;
        }
        let opened =
            self.within_limit("start", Link::open(&self.client, &self.launch, &self.tools_changed)).await?;
        if was_open {
            self.tools_changed.notify_one();
        }
        Ok(link.insert(Arc::new(opened)).clone())
    }

    pub async fn within_limit<T>(
        &self,
        verb: &str,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, String> {
        let seconds = self.config.timeout_s;
        let late = |_| Err(format!("it did not {verb} within {seconds} s (`timeout_s` in its config)"));
        timeout(Duration::from_secs(seconds), work).await.unwrap_or_else(late)
    }

    /// Gives the result, and the host's notes on what a confined server did.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Value,
        cancel: &CancellationToken,
    ) -> (Result<Value, String>, Vec<String>) {
        let link = match cancel.run_until_cancelled(self.link()).await {
            Some(Ok(link)) => link,
            Some(Err(cause)) => return (Err(cause), Vec::new()),
            None => return (Err("the call was cancelled".into()), Vec::new()),
        };
        let exchange = self.exchange(&link, tool, arguments, cancel);
        match link.process.as_ref().and_then(|process| process.confined()) {
            Some(confined) => confined.watch(&self.client.commands, exchange).await,
            None => (exchange.await, Vec::new()),
        }
    }

    async fn exchange(
        &self,
        link: &Link,
        tool: &str,
        arguments: Value,
        cancel: &CancellationToken,
    ) -> Result<Value, String> {
        let mut params = CallToolRequestParams::new(tool.to_owned());
        if let Value::Object(arguments) = arguments {
            params = params.with_arguments(arguments);
        }
        let limit = Duration::from_secs(self.config.timeout_s);
        let mut options = PeerRequestOptions::with_timeout(limit);
        options.reset_timeout_on_progress = true;
        options.max_total_timeout = Some(LONGEST_CALL.max(limit));
        let (peer, request) = (link.peer(), ClientRequest::CallToolRequest(CallToolRequest::new(params)));
        let answer = match peer.send_cancellable_request(request, options).await {
            Ok(sent) => {
                let notice = CancelledNotificationParam::new(Some(sent.id.clone()), None);
                let Some(answer) = cancel.run_until_cancelled(sent.await_response()).await else {
                    let _ = timeout(Duration::from_secs(1), peer.notify_cancelled(notice)).await;
                    return Err("the call was cancelled; it may still take effect".into());
                };
                answer
            }
            Err(error) => Err(error),
        };
        match answer {
            Ok(result) => Ok(json!(result)),
            Err(error) => Err(self.explain(error, link).await),
        }
    }

    async fn explain(&self, error: ServiceError, link: &Link) -> String {
        match (error, &link.process) {
            (ServiceError::McpError(error), _) => match error.data.filter(|data| !data.is_null()) {
                Some(data) => format!("{}\n{:.MAX_DATA_BYTES$}", error.message, data.to_string()),
                None => error.message.into_owned(),
            },
            (ServiceError::Timeout { timeout }, _) => format!(
                "no answer within {} s (`timeout_s` in its config); the call may still take effect",
                timeout.as_secs()
            ),
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process)) => {
                process.explain("it has stopped, and starts again at the next call".into()).await
            }
            (ServiceError::TransportSend(error), None) => {
                format!("cannot reach it: {}", web::causes(&*error.error))
            }
            (ServiceError::ResponseTooLarge { max_line_length }, _) => {
                format!("its answer is larger than {} MiB: ask for less", max_line_length >> 20)
            }
            (error, _) => error.to_string(),
        }
    }

    pub async fn close(&self) {
        if let Some(link) = self.link.lock().await.take().and_then(Arc::into_inner) {
            link.close().await;
        }
    }
}
