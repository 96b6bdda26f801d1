//! Takes one call through each stage: claims, scheduling, approval, the sandbox, shaping and recording.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::Value;

use super::approval::Request;
use super::catalog::{Backing, ListedTool};
use super::commands::CallCommands;
use super::effects::{Effects, Hold};
use super::services::CallServices;
use super::{CallEvent, Context, Dispatcher, External, Outcome, arguments, media, reached};
use crate::access::rules::DeniedPaths;
use crate::access::{Capability, Claim, Claimer, FETCH, Footprint};
use crate::output::ShapingRequest;
use crate::plugin::Plugin;
use crate::plugin::program::ProgramCall;
use crate::sandbox::{Attachment, Body, Call, Origin, Output, SandboxError};
use crate::schedule::Ticket;
use crate::secrets::{Redacted, in_named_file, marker_fault};
use crate::spool::Original;
use crate::store::{Status, Survive};
use crate::system::{blocking, time};
use crate::transcript::ToolCall;
use crate::undo::CallJournal;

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

/// One call that has not ended yet.
struct RunningCall {
    dispatcher: Arc<Dispatcher>,
    context: Arc<Context>,
    outcome: Outcome,
    /// The commands that the call claimed, for the transformers.
    commands: Vec<String>,
    refusals: Vec<String>,
    /// A component of another host may report a refusal as a success.
    explains_refusals: bool,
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
        explains_refusals: false,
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
        let survive = if self.outcome.record.key.is_some() { Survive::PowerCut } else { Survive::Kill };
        outputs.record(&mut self.outcome, survive).await;
        outputs.upkeep.tidy_if_due().await;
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

    async fn call_plugin(
        &mut self,
        ticket: &Ticket,
        listed: &ListedTool,
        plugin: &Arc<Plugin>,
        name: &str,
        arguments: Value,
    ) -> Result<Output, Failure> {
        let (dispatcher, context) = (self.dispatcher.clone(), self.context.clone());
        let Dispatcher { plugins, backends, scheduler, outputs, .. } = &*dispatcher;
        let guest = self.unless_cancelled(plugins.guest(plugin)).await?.map_err(Failure::of)?;
        let sandbox = plugins.sandbox().map_err(Failure::of)?;
        let bare = plugins.call_of(plugin, &context.cancel).map_err(Failure::of)?;
        let text: Arc<str> = arguments.to_string().into();
        let program = plugin.contents.program.then(|| serde_json::from_str::<ProgramCall>(&text));
        let program = program.transpose().map_err(Failure::of)?;
        let claims = match &program {
            Some(program) => program.claims(plugin, backends.workspace.root()),
            None if plugin.contents.foreign => plugin.grants.as_claims(),
            None => {
                self.unless_cancelled(sandbox.claims(&guest, bare.clone(), name.into(), text.clone()))
                    .await??
            }
        };
        self.outcome.record.claims = self.lines(claims.iter());

        let claimer = match (&program, plugin.contents.foreign) {
            (Some(_), _) => Claimer::Caller,
            (None, true) => Claimer::Grants,
            (None, false) => Claimer::Plugin,
        };
        let resolve = || {
            let grants = match listed.tool.bundled {
                true => &reached::with_claimed_skills(plugin.grants.clone(), &claims, &backends.workspace),
                false => &plugin.grants,
            };
            let capability = plugins.capability(&plugin.name, grants);
            // A program is listed as read-only when it has no grant to write, and its error must name that grant.
            if let Some(claim) =
                claims.iter().find(|claim| listed.tool.read_only && program.is_none() && claim.changes())
            {
                return Err(
                    capability.refuse(&format!("claim {claim}"), "the tool says that it is read-only")
                );
            }
            let denied = DeniedPaths::new(&backends.config.approval.deny, &listed.tool.name);
            let own = plugins
                .own_folders(plugin)
                .map_err(|cause| capability.refuse("start", &cause.to_string()))?;
            let mut capability =
                capability.with_claims(&claims)?.without(denied).with_own_folders(own).claimed_by(claimer);
            if plugin.name == FETCH {
                capability = capability.with_named_hosts(context.approval.hosts(&backends.config));
            }
            let mut commands = claims.iter().filter_map(Claim::command);
            let read_only_holds =
                commands.all(|command| !command.read_only) || backends.commands.support().confines();
            Ok((capability.footprint(read_only_holds), Arc::new(capability)))
        };
        let capability = self.unless_cancelled(ticket.wait(resolve)).await?.map_err(SandboxError::from)?;
        let claims = capability.claims();
        self.outcome.record.claims = self.lines(claims.iter());
        self.commands =
            claims.iter().filter_map(Claim::command).map(|command| command.line.clone()).collect();
        self.approve(listed, &arguments, Some(&capability)).await?;

        let _slot = self.unless_cancelled(scheduler.slot()).await?;
        self.note_reached(claims);
        if claims.iter().any(Claim::changes) {
            self.remarks = capability.look_alikes();
        }
        let hold = self.start(Effects::of_claims(claims, &backends.commands)).await?;
        let journal =
            hold.as_ref().and_then(|hold| CallJournal::new(hold.history.clone(), &self.outcome.record));
        let journal = journal.map(|journal| Arc::new(journal) as _);
        let autorun = claims
            .iter()
            .filter(|claim| backends.commands.has_background_writer() && capability.changes_autorun(claim));
        let autorun: Vec<_> =
            autorun.filter_map(Claim::path).map(|path| backends.workspace.root().join(path)).collect();
        let approved = (!autorun.is_empty()).then(|| backends.commands.expect_changes(autorun));
        let commands = CallCommands::new(
            backends.clone(),
            outputs.clone(),
            context.clone(),
            listed.tool.clone(),
            capability.clone(),
        );
        let services = Arc::new(CallServices {
            backends: backends.clone(),
            commands: Arc::new(commands),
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
        let output = match program {
            Some(ProgramCall { args, stdin, .. }) => sandbox.call_program(&guest, call, args, stdin).await,
            None if plugin.contents.foreign => {
                sandbox.call_foreign(&guest, call, name.into(), arguments).await
            }
            None => sandbox.call(&guest, call, name.into(), text).await,
        };
        backends.secrets.learn(audit.take_secrets());
        drop(approved);
        if let Some(hold) = hold {
            hold.release(backends).await;
        }
        self.outcome.unapproved = services.commands.advice.get().cloned();
        backends.note_seen(self.outcome.record.session, audit.seen()).await;
        self.outcome.record.touched = self.lines(audit.touched().iter());
        self.outcome.record.retrieved = services.retrieved.get().cloned();
        // What a program prints is its result.
        if !plugin.contents.program {
            self.outcome.record.printed = backends.secrets.redact(&audit.printed());
        }
        self.refusals = audit.refusals();
        self.explains_refusals = plugin.contents.foreign;
        self.remarks.extend(audit.remarks());
        Ok(self.with_attachments(output?, audit.take_attachments()).await)
    }

    /// Also learns the secrets of the files that a command names, before it can print a part of one.
    fn note_reached(&mut self, claims: &[Claim]) {
        let backends = &self.dispatcher.backends;
        let root = backends.workspace.root();
        let reached = &mut self.outcome.reached;
        reached.extend(self.commands.iter().flat_map(|line| reached::named_in_command(line, root)));
        backends.secrets.learn(reached.iter().flat_map(|path| in_named_file(path)).collect());
        reached.extend(claims.iter().filter_map(Claim::path).map(|path| root.join(path)));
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
        let not_run = |cause: &dyn Display| match cancel.is_cancelled() {
            true => Failure(Status::Cancelled, "cancelled before it ran".into()),
            false => Failure::of(format!("not run, as it could not be recorded first: {cause}")),
        };
        let history = dispatcher.backends.change_history().map_err(|cause| not_run(&cause))?;
        let _lock = self
            .unless_cancelled(dispatcher.workspace_lock.acquire(&history))
            .await?
            .map_err(|cause| not_run(&cause))?;
        self.outcome.record.irreversible = effects.is_irreversible;
        self.outcome.record.started = time::now();
        // Beginning a watch syncs this record too.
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

    /// Marks the call as started.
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
        finished.ok_or_else(|| Failure(Status::Cancelled, "cancelled before it ran".into()))
    }

    /// The output's text, cleaned and redacted.
    async fn original(&mut self, output: Output) -> Original {
        let mut text = match output.body {
            Body::Text(text) => text,
            Body::Spooled(original) => return *original,
        };
        // WASI tells a plugin only that access was denied, so the host appends the reason.
        for refusal in self.refusals.iter().filter(|_| output.is_error || self.explains_refusals).take(3) {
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
