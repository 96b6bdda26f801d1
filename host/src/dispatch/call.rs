//! Takes one call through each stage: claims, scheduling, approval, the sandbox, shaping and recording.

mod plugin;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::approval::Request;
use super::catalog::{Backing, ListedTool};
use super::effects::{Effects, Hold};
use super::{CallEvent, Context, Dispatcher, External, Outcome, arguments, media};
use crate::access::{Capability, Footprint};
use crate::output::ShapingRequest;
use crate::sandbox::{Attachment, Body, Origin, Output, SandboxError};
use crate::schedule::Ticket;
use crate::secrets::{Redacted, marker_fault};
use crate::spool::Original;
use crate::store::{Status, Survive};
use crate::system::{blocking, time};
use crate::transcript::ToolCall;

/// More text than this is cleaned and redacted off the async runtime.
const INLINE_BYTES: usize = 32 << 10;

/// A call that gave no output of its own, and what the model is told.
struct Failure(Status, String);

impl Failure {
    fn of(error: impl ToString) -> Self {
        Self(Status::Failed, error.to_string())
    }

    fn cancelled_before_start() -> Self {
        Self(Status::Cancelled, "cancelled before it ran".into())
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Cancelled => {
                Self(Status::Cancelled, "cancelled while it ran; it may have done part of its work".into())
            }
            SandboxError::Refused(refusal) => Self(Status::Refused, refusal.to_string()),
            other => Self::of(other),
        }
    }
}

/// One call that has not ended yet.
struct RunningCall {
    dispatcher: Arc<Dispatcher>,
    context: Arc<Context>,
    outcome: Outcome,
    /// The commands that the call claimed, for the transformers.
    commands: Vec<String>,
    refusals: Vec<String>,
    /// Set for a component made for another host, which may report a refusal as a success.
    always_shows_refusals: bool,
    /// What the host adds to the result, such as an attribute that a file lost.
    remarks: Vec<String>,
}

/// Gives the call exactly one result, and stores it. `ticket` is the call's place in the order.
pub(super) async fn run(
    dispatcher: Arc<Dispatcher>,
    context: Arc<Context>,
    ticket: Ticket,
    call: ToolCall,
) -> Outcome {
    let outcome = context.begin(&call, &dispatcher.backends.secrets.redactor());
    tracing::debug!(call = %outcome.record.id, tool = %outcome.record.tool, "submitted {}", outcome.summary);
    let mut running = RunningCall {
        dispatcher,
        context,
        outcome,
        commands: Vec::new(),
        refusals: Vec::new(),
        always_shows_refusals: false,
        remarks: Vec::new(),
    };
    let result = running.attempt(&ticket, call).await;
    running.outcome.ended = Instant::now();
    running.outcome.record.ended = Some(time::now());
    drop(ticket);
    running.finish(result).await
}

impl RunningCall {
    /// Shapes the output or the failure, and stores the record.
    async fn finish(mut self, result: Result<Output, Failure>) -> Outcome {
        let (status, output) = match result {
            Ok(output) => (if output.is_error { Status::Failed } else { Status::Ok }, output),
            Err(Failure(status, message)) => {
                if status == Status::Refused {
                    self.refusals.push(message.clone());
                }
                (status, Output::of(Err(message)))
            }
        };
        self.outcome.record.status = status;
        self.outcome.record.refusals = self.lines(self.refusals.iter());
        let record = &self.outcome.record;
        tracing::debug!(
            call = %record.id,
            took = ?self.outcome.ended.saturating_duration_since(self.outcome.started),
            touched = %record.touched,
            refused = %record.refusals,
            "ended: {}",
            status.as_str()
        );
        let request = ShapingRequest {
            origin: Origin {
                tool: record.tool.clone(),
                command: self.commands.first().map(|line| self.dispatcher.backends.secrets.redact(line)),
                exit_code: output.exit_code,
            },
            printed_by: matches!(output.body, Body::Spooled(_)).then(|| self.commands.join("\n")),
            verbatim: output.verbatim,
            is_message: output.is_error && output.exit_code.is_none() && matches!(output.body, Body::Text(_)),
            continuation: output.continuation,
            reader: self.context.reader,
            max_bytes: self.context.max_bytes,
            transformer: None,
            cancel: self.context.cancel.clone(),
        };
        let original = self.original(output).await;
        let outputs = &self.dispatcher.outputs;
        outputs.shape_into(&mut self.outcome, original, &request).await;
        // Only a call that can change something was recorded before it ran.
        let could_change = self.outcome.record.key.is_some();
        let survive = if could_change { Survive::PowerCut } else { Survive::Kill };
        outputs.record(&mut self.outcome, survive).await;
        if could_change || self.outcome.record.shaping.handle.is_some() || !outputs.upkeep.was_just_checked()
        {
            outputs.upkeep.tidy_if_due().await;
        }
        (self.context.observer)(CallEvent::Finished(&self.outcome));
        self.outcome
    }

    async fn attempt(&mut self, ticket: &Ticket, call: ToolCall) -> Result<Output, Failure> {
        let catalog = &self.dispatcher.catalog;
        let Some(listed) = catalog.find(&call.name).map_err(Failure::of)? else {
            if let Some(cause) = catalog.why_withheld(&call.name) {
                return Err(Failure::of(format!("the tool `{}` is not available: {cause}", call.name)));
            }
            let tools = catalog.tools().map_err(Failure::of)?;
            let names: Vec<_> = tools.into_iter().take(40).map(|tool| tool.name).collect();
            return Err(Failure::of(format!(
                "there is no tool `{}`; the tools are {}",
                call.name,
                names.join(", ")
            )));
        };
        self.outcome.record.plugin = listed.tool.plugin.clone();
        let arguments = arguments::check(&listed, call.arguments.value).map_err(Failure::of)?;
        match &listed.backing {
            Backing::Plugin(plugin, name) => self.call_plugin(ticket, &listed, plugin, name, arguments).await,
            Backing::External(external) => self.call_external(ticket, &listed, &**external, arguments).await,
        }
    }

    async fn with_attachments(&mut self, mut output: Output, attachments: Vec<Attachment>) -> Output {
        self.outcome.images =
            media::unpack(attachments, &mut output, &self.dispatcher.plugins, &self.context).await;
        output
    }

    async fn call_external(
        &mut self,
        ticket: &Ticket,
        listed: &ListedTool,
        external: &dyn External,
        arguments: Value,
    ) -> Result<Output, Failure> {
        if let Some(cause) = marker_fault(&arguments.to_string()) {
            return Err(Failure(Status::Refused, format!("the call was not sent: {cause}")));
        }
        let footprint = if external.parallel() { Footprint::default() } else { Footprint::exclusive() };
        self.unless_cancelled(ticket.wait(|| Ok::<_, Failure>((footprint, ())))).await??;
        let backends = self.dispatcher.backends.clone();
        let capability = external.grants().map(|grants| {
            Capability::none(&listed.tool.plugin, backends.workspace.clone(), grants.clone())
                .with_claims(&grants.as_claims())
        });
        let capability = capability.transpose().map_err(SandboxError::from)?;
        self.outcome.record.claims = self.lines(capability.iter().flat_map(Capability::claims));
        self.approve(listed, &arguments, capability.as_ref()).await?;
        let scheduler = self.dispatcher.scheduler.clone();
        let _slot = self.unless_cancelled(scheduler.slot()).await?;
        let hold = self.start(Effects::of_server_tool(!external.parallel())).await?;
        let (output, attachments) = external.call(arguments, self.context.cancel.clone()).await;
        if let Some(hold) = hold {
            hold.release(&self.dispatcher.backends).await;
        }
        Ok(self.with_attachments(output, attachments).await)
    }

    async fn approve(
        &mut self,
        listed: &ListedTool,
        arguments: &Value,
        capability: Option<&Capability>,
    ) -> Result<(), Failure> {
        let claims = capability.map_or(&[][..], Capability::claims);
        let request = Request {
            backends: &self.dispatcher.backends,
            tool: &listed.tool,
            arguments,
            claims,
            capability,
        };
        let decided = self.unless_cancelled(self.context.approval.decide(request)).await?;
        decided.map_err(|withheld| {
            self.outcome.unapproved = withheld.advice;
            Failure(Status::Refused, withheld.message)
        })
    }

    /// Takes the workspace's lock, records the call and takes a snapshot. If any of that fails, it does not run.
    async fn hold_workspace(&mut self, effects: Effects) -> Result<Hold, Failure> {
        let (dispatcher, cancel) = (self.dispatcher.clone(), self.context.cancel.clone());
        let not_run = |cause: &dyn Display| {
            if cancel.is_cancelled() {
                Failure::cancelled_before_start()
            } else {
                Failure::of(format!("not run, as it could not be recorded first: {cause}"))
            }
        };
        let history = dispatcher.backends.change_history().map_err(|cause| not_run(&cause))?;
        let _lock = self
            .unless_cancelled(dispatcher.workspace_lock.acquire(&history))
            .await?
            .map_err(|cause| not_run(&cause))?;
        self.outcome.record.irreversible = effects.is_irreversible;
        self.outcome.record.started = time::now();
        // `begin_watch` syncs the store to disk, so this write need not.
        let survive = if effects.needs_snapshot { Survive::Kill } else { Survive::PowerCut };
        dispatcher.outputs.record(&mut self.outcome, survive).await;
        if let Some(cause) = &self.outcome.store_error {
            return Err(not_run(cause));
        }
        let Some(call) = self.outcome.record.key.filter(|_| effects.needs_snapshot) else {
            return Ok(Hold { history, call: self.outcome.record.key, watch: None, _lock });
        };
        let (owned, stop) = (history.clone(), cancel.clone());
        let watch =
            blocking(move || owned.begin_watch(call, &stop)).await.map_err(|cause| not_run(&cause))?;
        if let Some(warning) = &watch.warning {
            dispatcher.outputs.notices.once_in_process(&dispatcher.backends.secrets.redact(warning));
        }
        Ok(Hold { history, call: Some(call), watch: Some(watch), _lock })
    }

    /// Marks the call as started. A call that can change something first holds the workspace.
    async fn start(&mut self, effects: Effects) -> Result<Option<Hold>, Failure> {
        let hold = if effects.changes { Some(self.hold_workspace(effects).await?) } else { None };
        self.outcome.started = Instant::now();
        self.outcome.record.started = time::now();
        let record = &self.outcome.record;
        tracing::debug!(call = %record.id, claims = %record.claims, "started");
        (self.context.observer)(CallEvent::Started {
            id: &record.id,
            tool: &record.tool,
            summary: &self.outcome.summary,
            arguments: &record.arguments,
        });
        Ok(hold)
    }

    async fn unless_cancelled<T>(&self, waiting: impl Future<Output = T>) -> Result<T, Failure> {
        let finished = self
            .context
            .cancel
            .run_until_cancelled(waiting)
            .await
            .filter(|_| !self.context.cancel.is_cancelled());
        finished.ok_or_else(Failure::cancelled_before_start)
    }

    /// The output's text, cleaned and redacted.
    async fn original(&mut self, output: Output) -> Original {
        let mut text = match output.body {
            Body::Text(text) => text,
            Body::Spooled(original) => return *original,
        };
        // WASI tells a plugin only that access was denied, so the host appends the reason.
        for refusal in self.refusals.iter().filter(|_| output.is_error || self.always_shows_refusals).take(3)
        {
            if !text.contains(refusal.as_str()) {
                text += &format!("\n[{refusal}]");
            }
        }
        text.extend(self.remarks.iter().map(|remark| format!("\n[cofferdam: {remark}]")));
        let (mut spool, small) = (self.dispatcher.outputs.spool(output.verbatim), text.len() <= INLINE_BYTES);
        let work = move || {
            spool.push(text.as_bytes());
            spool.finish()
        };
        if small { work() } else { blocking(work).await }
    }

    /// A list for the record, one item a line.
    fn lines(&self, items: impl Iterator<Item = impl ToString>) -> Redacted {
        let redactor = self.dispatcher.backends.secrets.redactor();
        let lines = items.map(|item| redactor.redact(&item.to_string()).replace_chars(|c| c == '\n', "\\n"));
        Redacted::join(lines, "\n")
    }
}
