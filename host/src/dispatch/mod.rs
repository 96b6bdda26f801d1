//! Runs tool calls. For each call it gets the claims (what the call will touch), waits for earlier calls that
//! conflict, gets approval, runs the tool in the sandbox, shapes (shortens) the output and stores a record.
//!
//! `run`, `chat`, `call`, `batch` and `mcp` all send their calls through [`Dispatcher`]. Output that does not
//! come from a tool, as in `exec` and `compress`, goes straight to [`Outputs`].

mod approval;
mod arguments;
mod call;
mod catalog;
mod commands;
mod context;
mod effects;
mod exec;
pub mod mcp;
mod media;
mod names;
mod outputs;
mod reached;
mod services;
mod workspace_lock;

use std::sync::Arc;

pub use approval::{Answer, Approval, Approvals, Approver, Consent, Question};
pub use catalog::{Catalog, External, Tool};
pub use context::{CallEvent, Context, Outcome};
pub use exec::POLL_INTERVAL;
use futures::{Stream, StreamExt};
pub use media::unpack as unpack_attachments;
pub use outputs::Outputs;
pub use services::ImportBackends;
pub use workspace_lock::WorkspaceLock;

use crate::plugin::Plugins;
use crate::schedule::Scheduler;
use crate::transcript::ToolCall;

/// How far past the oldest unfinished call a batch looks for others to start. It bounds the work
/// of scheduling each call, and the results that wait for their turn.
const LOOKAHEAD: usize = 128;

/// Runs the calls of one workspace.
pub struct Dispatcher {
    pub catalog: Arc<Catalog>,
    pub plugins: Arc<Plugins>,
    pub scheduler: Arc<Scheduler>,
    pub workspace_lock: WorkspaceLock,
    pub backends: Arc<ImportBackends>,
    pub outputs: Arc<Outputs>,
}

impl Dispatcher {
    /// Starts a call. Its place in the order is fixed now, and it ends with one stored result even
    /// if the future is dropped.
    pub fn submit(
        self: &Arc<Self>,
        context: &Arc<Context>,
        call: ToolCall,
    ) -> impl Future<Output = Outcome> + Send + use<> {
        let task = tokio::spawn(call::run(self.clone(), context.clone(), self.scheduler.ticket(), call));
        async { task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
    }

    /// Runs calls as one turn, and gives their results in the order asked.
    pub fn submit_all<Calls: IntoIterator<Item = ToolCall>>(
        self: &Arc<Self>,
        context: &Arc<Context>,
        calls: Calls,
    ) -> impl Stream<Item = Outcome> + use<Calls> {
        let (dispatcher, context) = (self.clone(), context.clone());
        futures::stream::iter(calls).map(move |call| dispatcher.submit(&context, call)).buffered(LOOKAHEAD)
    }
}
