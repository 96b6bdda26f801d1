//! The stages of a call to a plugin's tool, from its claims to its output.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Failure, RunningCall};
use crate::access::rules::DeniedPaths;
use crate::access::{Claim, Claimer, FETCH};
use crate::dispatch::catalog::ListedTool;
use crate::dispatch::commands::CallCommands;
use crate::dispatch::effects::Effects;
use crate::dispatch::services::CallServices;
use crate::dispatch::{Dispatcher, reached};
use crate::plugin::Plugin;
use crate::plugin::program::ProgramCall;
use crate::sandbox::{Call, Output, SandboxError};
use crate::schedule::Ticket;
use crate::secrets::in_named_file;
use crate::undo::CallJournal;

impl RunningCall {
    pub(super) async fn call_plugin(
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
        let empty_call = plugins.call_of(plugin, &context.cancel).map_err(Failure::of)?;
        let text: Arc<str> = arguments.to_string().into();
        let program = plugin.contents.program.then(|| serde_json::from_str::<ProgramCall>(&text));
        let program = program.transpose().map_err(Failure::of)?;
        let claims = match &program {
            Some(program) => program.claims(plugin, backends.workspace.root()),
            None if plugin.contents.foreign => plugin.grants.as_claims(),
            None => {
                self.unless_cancelled(sandbox.claims(&guest, empty_call.clone(), name.into(), text.clone()))
                    .await??
            }
        };
        self.outcome.record.claims = self.lines(claims.iter());

        let claimer = if program.is_some() {
            Claimer::Caller
        } else if plugin.contents.foreign {
            Claimer::Grants
        } else {
            Claimer::Plugin
        };
        let resolve = || {
            let grants = if listed.tool.bundled {
                &reached::with_claimed_skills(plugin.grants.clone(), &claims, &backends.workspace)
            } else {
                &plugin.grants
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
        let audit = empty_call.audit.clone();
        let call = Call {
            capability,
            services: Some(services.clone()),
            journal,
            model: context.model.clone(),
            ..empty_call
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
        self.always_shows_refusals = plugin.contents.foreign;
        self.remarks.extend(audit.remarks());
        Ok(self.with_attachments(output?, audit.take_attachments()).await)
    }

    /// Records the paths that the call claims or that its commands name. It also learns the secrets in the named
    /// files, before a command can print a part of one.
    fn note_reached(&mut self, claims: &[Claim]) {
        let backends = &self.dispatcher.backends;
        let root = backends.workspace.root();
        let reached = &mut self.outcome.reached;
        reached.extend(self.commands.iter().flat_map(|line| reached::named_in_command(line, root)));
        backends.secrets.learn(reached.iter().flat_map(|path| in_named_file(path)).collect());
        reached.extend(claims.iter().filter_map(Claim::path).map(|path| root.join(path)));
    }
}
