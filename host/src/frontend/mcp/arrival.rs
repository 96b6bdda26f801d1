//! The server's stdio transport, which keeps tool calls in their order of arrival.
//!
//! rmcp handles each request in its own task, and tasks start in any order. So each call carries an
//! [`ArrivalOrder`] guard, and the next message is not read until the guard is dropped.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientRequest, JsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::{StdioWriter, Transport, stdio_pipes};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use crate::dispatch::mcp::mending_lines;
use crate::system::json;

/// Held from a call's arrival until the scheduler has it, or until rmcp refuses it.
pub type ArrivalOrder = Arc<OwnedMutexGuard<()>>;

/// Stdin and stdout.
pub struct InOrder {
    lines: AsyncRwTransport<RoleServer, Box<dyn tokio::io::AsyncRead + Send + Unpin>, StdioWriter>,
    order: Arc<Mutex<()>>,
    closed: CancellationToken,
}

impl InOrder {
    /// `closed` is cancelled at the end of the input.
    pub fn stdio(closed: CancellationToken) -> Self {
        let (input, output) = stdio_pipes();
        let input = Box::new(mending_lines(input, json::mended));
        Self { lines: AsyncRwTransport::new_server(input, output), order: Arc::default(), closed }
    }
}

impl Transport<RoleServer> for InOrder {
    type Error = io::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(item)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        // rmcp drops this future whenever it has other work, so nothing may wait after the read.
        let place = self.order.clone().lock_owned().await;
        let mut message = self.lines.receive().await;
        if let Some(JsonRpcMessage::Request(envelope)) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut envelope.request
        {
            call.extensions.insert::<ArrivalOrder>(Arc::new(place));
        }
        if message.is_none() {
            self.closed.cancel();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
