//! One call from request to result: claims, order, approval, the sandbox, shaping, the record.

use std::any::Any;
use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures::{Stream, StreamExt};
use serde_json::Value;

use super::catalog::{Backing, Entry};
use super::services::CallServices;
use super::undo::CallJournal;
use super::{CallEvent, Context, External, Host, Outcome, ToolCall, arguments};
use crate::access::{Capability, Claim, Footprint};
use crate::output::{Job, Original};
use crate::plugin::Plugin;
use crate::redact::Redacted;
use crate::sandbox::command::support;
use crate::sandbox::{Body, Call, Origin, Output, SandboxError};
use crate::schedule::Ticket;
use crate::store::{self, Status, Survive};

/// How far past the oldest unfinished call a batch looks for others to start. It bounds the work
/// of scheduling each call, and the results that wait for their turn.
const LOOKAHEAD: usize = 128;
/// More text than this is cleaned and redacted off the async runtime.
const INLINE_BYTES: usize = 32 << 10;

/// A call that gave no output of its own, and what the model is told.
struct Failure(Status, String);

impl Failure {
    fn of(error: impl ToString) -> Self {
        Self(Status::Failed, error.to_string())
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

/// One call on its way.
struct Dispatch {
    host: Arc<Host>,
    context: Arc<Context>,
    outcome: Outcome,
    command: Option<Redacted>,
    refusals: Vec<String>,
}

impl Host {
    /// Starts a call. Its place in the order is fixed now, and it ends with one stored result even
    /// if the future is dropped.
    pub(crate) fn submit(
        self: &Arc<Self>,
        context: &Arc<Context>,
        call: ToolCall,
    ) -> impl Future<Output = Outcome> + Send + use<> {
        let outcome = context.begin(&call, &self.redactor());
        let dispatch = Dispatch {
            host: self.clone(),
            context: context.clone(),
            outcome,
            command: None,
            refusals: Vec::new(),
        };
        let task = tokio::spawn(dispatch.run(self.scheduler.ticket(), call));
        async { task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
    }

    /// Runs calls as one turn, and gives their results in the order asked.
    pub(crate) fn submit_all(
        self: &Arc<Self>,
        context: &Arc<Context>,
        calls: Vec<ToolCall>,
    ) -> impl Stream<Item = Outcome> + Send + use<> {
        let (host, context) = (self.clone(), context.clone());
        futures::stream::iter(calls).map(move |call| host.submit(&context, call)).buffered(LOOKAHEAD)
    }
}

impl Dispatch {
    async fn run(mut self, ticket: Ticket, call: ToolCall) -> Outcome {
        let result = self.attempt(&ticket, &call).await;
        self.outcome.ended = Instant::now();
        self.outcome.record.ended = Some(store::now());
        drop(ticket);

        let (status, output) = match result {
            Ok(output) => (if output.is_error { Status::Failed } else { Status::Ok }, output),
            Err(Failure(status, message)) => {
                self.refusals.extend((status == Status::Refused).then(|| message.clone()));
                (status, Output::of(Err(message)))
            }
        };
        self.outcome.record.status = status;
        self.outcome.record.refusals = self.lines(self.refusals.iter());
        self.outcome.verbatim = output.verbatim;
        let job = Job {
            origin: Origin {
                tool: self.outcome.record.tool.to_string(),
                command: self.command.take(),
                exit_code: output.exit_code,
            },
            verbatim: output.verbatim,
            is_message: output.is_error && output.exit_code.is_none() && matches!(output.body, Body::Text(_)),
            continuation: output.continuation,
            reader: self.context.reader,
            max_bytes: self.context.max_bytes,
            transformer: None,
            cancel: self.context.cancel.clone(),
        };
        let original = self.original(output).await;
        self.host.shape_into(&mut self.outcome, original, &job).await;
        let survive = if self.outcome.record.key.is_some() { Survive::PowerCut } else { Survive::Kill };
        self.host.record(&mut self.outcome, survive).await;
        (self.context.observer)(CallEvent::Finished(&self.outcome));
        self.outcome
    }

    async fn attempt(&mut self, ticket: &Ticket, call: &ToolCall) -> Result<Output, Failure> {
        let Some(entry) = self.host.entry(&call.tool).map_err(Failure::of)? else {
            let names: Vec<_> =
                self.host.tools().map_err(Failure::of)?.into_iter().take(40).map(|tool| tool.name).collect();
            return Err(Failure::of(format!(
                "there is no tool `{}`; the tools are {}",
                call.tool,
                names.join(", ")
            )));
        };
        self.outcome.record.plugin = entry.tool.plugin.clone();
        let arguments = arguments::check(&entry, &call.arguments).map_err(Failure::of)?;
        match &entry.backing {
            Backing::Plugin(plugin, name) => self.call_plugin(ticket, &entry, plugin, name, arguments).await,
            Backing::External(external) => self.call_external(ticket, &entry, &**external, arguments).await,
        }
    }

    async fn call_plugin(
        &mut self,
        ticket: &Ticket,
        entry: &Entry,
        plugin: &Arc<Plugin>,
        name: &str,
        arguments: Value,
    ) -> Result<Output, Failure> {
        let (host, context) = (self.host.clone(), self.context.clone());
        let plugins = host.plugins();
        let guest = self.unless_cancelled(plugins.guest(plugin)).await?.map_err(Failure::of)?;
        let sandbox = plugins.sandbox().map_err(Failure::of)?;
        let bare = plugins.bare_call(&plugin.name, &context.cancel);
        let text: Arc<str> = arguments.to_string().into();
        let claims = match plugin.contents.foreign {
            true => plugin.whole_grant(),
            false => {
                self.unless_cancelled(sandbox.claims(&guest, bare.clone(), name.into(), text.clone()))
                    .await??
            }
        };
        self.outcome.record.claims = self.lines(claims.iter());

        let resolve = || {
            let capability = plugins.capability(&plugin.name, &plugin.grants);
            if let Some(claim) = claims.iter().find(|claim| entry.tool.read_only && claim.changes()) {
                return Err(
                    capability.refuse(&format!("claim {claim}"), "the tool says that it is read-only")
                );
            }
            let capability = capability.with_claims(&claims)?;
            let read_only_holds =
                claims.iter().all(|claim| claim.command().is_none()) || support().enforces_read_only();
            Ok((capability.footprint(read_only_holds), Arc::new(capability)))
        };
        let capability = self.unless_cancelled(ticket.wait(resolve)).await?.map_err(SandboxError::from)?;
        let claims = capability.claims();
        self.outcome.record.claims = self.lines(claims.iter());
        self.outcome.record.irreversible =
            claims.iter().any(|claim| claim.changes() && claim.path().is_none());
        self.command =
            claims.iter().find_map(Claim::command).map(|command| host.redactor().redact(&command.line));
        self.approve(entry, &arguments, Some(&capability)).await?;

        let _slot = self.unless_cancelled(host.scheduler.slot()).await?;
        let _lock = self.start(claims.iter().any(Claim::changes)).await?;
        let store = host.store().map_err(Failure::of)?;
        let journal = self
            .outcome
            .record
            .key
            .map(|key| Arc::new(CallJournal::new(store.clone(), host.vault(), key)) as _);
        let services = Arc::new(CallServices {
            host: host.clone(),
            context: context.clone(),
            plugin: plugin.name.clone(),
            retrieved: OnceLock::new(),
        });
        let audit = bare.audit.clone();
        let call = Call {
            capability,
            services: Some(services.clone()),
            journal,
            model: context.model.clone(),
            ..bare
        };
        let output = match plugin.contents.foreign {
            true => sandbox.call_foreign(&guest, call, name.into(), arguments).await,
            false => sandbox.call(&guest, call, name.into(), text).await,
        };
        self.outcome.record.touched = self.lines(audit.touched().iter());
        self.outcome.record.retrieved = services.retrieved.get().cloned();
        self.refusals = audit.refusals();
        Ok(output?)
    }

    async fn call_external(
        &mut self,
        ticket: &Ticket,
        entry: &Entry,
        external: &dyn External,
        arguments: Value,
    ) -> Result<Output, Failure> {
        let footprint = if external.parallel() { Footprint::default() } else { Footprint::exclusive() };
        self.unless_cancelled(ticket.wait(|| Ok::<_, Failure>((footprint, ())))).await??;
        self.outcome.record.irreversible = true;
        self.approve(entry, &arguments, None).await?;
        let host = self.host.clone();
        let _slot = self.unless_cancelled(host.scheduler.slot()).await?;
        let _lock = self.start(true).await?;
        Ok(Output::of(external.call(arguments, self.context.cancel.clone()).await))
    }

    async fn approve(
        &mut self,
        entry: &Entry,
        arguments: &Value,
        capability: Option<&Capability>,
    ) -> Result<(), Failure> {
        let decided = self
            .unless_cancelled(self.context.approval.decide(
                self.host.config(),
                &entry.tool,
                arguments,
                capability,
            ))
            .await?;
        decided.map_err(|withheld| {
            self.outcome.unapproved = withheld.nobody_to_ask;
            Failure(Status::Refused, withheld.message)
        })
    }

    /// A call that can change anything is recorded before it runs, or it does not run.
    async fn start(&mut self, changes: bool) -> Result<Option<Arc<File>>, Failure> {
        let mut lock = None;
        if changes {
            lock = Some(self.unless_cancelled(self.host.lock_workspace()).await?.map_err(Failure::of)?);
        }
        (self.outcome.started, self.outcome.record.started) = (Instant::now(), store::now());
        if changes {
            self.host.record(&mut self.outcome, Survive::PowerCut).await;
            if let Some(error) = &self.outcome.store_error {
                return Err(Failure::of(format!("not run, as it could not be recorded first: {error}")));
            }
        }
        let record = &self.outcome.record;
        (self.context.observer)(CallEvent::Started {
            id: &record.id,
            tool: &record.tool,
            summary: &arguments::summary(&record.arguments),
        });
        Ok(lock)
    }

    async fn unless_cancelled<T>(&self, waiting: impl Future<Output = T>) -> Result<T, Failure> {
        let finished = self
            .context
            .cancel
            .run_until_cancelled(waiting)
            .await
            .filter(|_| !self.context.cancel.is_cancelled());
        finished.ok_or_else(|| Failure(Status::Cancelled, "cancelled before it ran".into()))
    }

    /// The output's text, cleaned and redacted.
    async fn original(&mut self, output: Output) -> Original {
        let mut text = match output.body {
            Body::Text(text) => text,
            Body::Spooled(held) => match (held as Box<dyn Any + Send>).downcast::<Original>() {
                Ok(original) => return *original,
                Err(_) => unreachable!("every spool is made by `CallServices`"),
            },
        };
        // WASI tells a guest only that access was denied, so the reason comes from here.
        for refusal in self.refusals.iter().filter(|_| output.is_error).take(3) {
            if !text.contains(refusal.as_str()) {
                text += &format!("\n[{refusal}]");
            }
        }
        let (mut spool, small) = (self.host.spool(output.verbatim), text.len() <= INLINE_BYTES);
        let work = move || {
            spool.push(text.as_bytes());
            spool.finish()
        };
        if small { work() } else { crate::blocking(work).await }
    }

    /// A list for the record, one item a line.
    fn lines(&self, items: impl Iterator<Item = impl ToString>) -> Redacted {
        let redactor = self.host.redactor();
        let lines: Vec<_> =
            items.map(|item| redactor.redact(&item.to_string()).replace('\n', "\\n")).collect();
        Redacted::composed(lines.join("\n"))
    }
}
