//! Serves one call's commands: their gate to the network, and the questions that come up while they run.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde_json::json;

use super::approval::{HostGate, Request};
use super::{CallEvent, Context, ImportBackends, Outputs, Question, Tool};
use crate::access::{Capability, Claim, Command};
use crate::command::{Commands, Ended, Gate, Held};
use crate::git::read_start;
use crate::sandbox::CommandServices;
use crate::spool::Spool;
use crate::undo::unified_diff;

pub(super) struct CallCommands {
    backends: Arc<ImportBackends>,
    outputs: Arc<Outputs>,
    context: Arc<Context>,
    tool: Tool,
    capability: Arc<Capability>,
    gate: Arc<HostGate>,
    /// How the user can allow what was refused because nobody could be asked.
    pub advice: OnceLock<String>,
}

impl CallCommands {
    pub fn new(
        backends: Arc<ImportBackends>,
        outputs: Arc<Outputs>,
        context: Arc<Context>,
        tool: Tool,
        capability: Arc<Capability>,
    ) -> Self {
        let gate = HostGate {
            approval: context.approval.clone(),
            config: backends.config.clone(),
            tool: tool.name.clone(),
        };
        Self { backends, outputs, context, tool, capability, gate: Arc::new(gate), advice: OnceLock::new() }
    }

    fn question_about(&self, command: &Command, held: &[Held]) -> Question {
        let text = |path: &std::path::Path| match path.read_link() {
            Ok(target) => format!("a link to {}\n", target.display()),
            Err(_) => String::from_utf8_lossy(&read_start(path).unwrap_or_default()).into_owned(),
        };
        let diff = |Held { path, kept_as }: &Held| {
            let name = self.backends.workspace.show(path);
            format!("{}\n{}", name.escape_debug(), unified_diff(&text(path), &text(kept_as)))
        };
        Question {
            title: "A command wrote what other programs run by themselves".into(),
            commands: vec![command.line.clone()],
            diff: Some(held.iter().map(diff).collect()),
            effect: "A yes puts it in place, and it then runs outside the sandbox. A no leaves it set aside."
                .into(),
            ..Question::default()
        }
    }
}

#[async_trait]
impl CommandServices for CallCommands {
    fn session(&self) -> Result<&Arc<Commands>, String> {
        self.backends.workspace.check().map_err(|cause| cause.to_string())?;
        Ok(&self.backends.commands)
    }

    fn plugin(&self) -> &str {
        &self.tool.plugin
    }

    fn gate(&self) -> Arc<dyn Gate> {
        self.gate.clone()
    }

    fn spool(&self) -> Spool {
        let observer = self.context.observer.clone();
        self.outputs.spool(false).watched_by(move |text| observer(CallEvent::Output(text)))
    }

    async fn conclude(&self, command: &Command, ended: Ended) -> Vec<String> {
        let Ended { exit_code, mut notes, refused_hosts, mut held } = ended;
        for (host, reason) in refused_hosts {
            // A command that succeeded did not need the host. It may only have checked for updates.
            if let Some(advice) = self.gate.advice(&host).filter(|_| exit_code != Some(0)) {
                self.advice.get_or_init(|| advice);
            }
            notes.push(reason);
        }
        if !held.is_empty() {
            let question = self.question_about(command, &held);
            if self.context.cancel.run_until_cancelled(self.context.approval.confirm(&question)).await
                == Some(true)
                // A background command may have swapped the file since it was shown.
                && self.question_about(command, &held).diff == question.diff
            {
                let _approved = self
                    .backends
                    .commands
                    .expect_changes(held.iter().map(|file| file.path.clone()).collect());
                held.retain(|file| file.accept().is_err());
            }
        }
        notes.extend(self.backends.commands.tell_held(&held));
        notes
    }

    async fn approve_input(&self, command: &Command, input: &str) -> Result<(), String> {
        // The command may be a shell, so its input needs the approval of a command with the same reach.
        let claims = [Claim::Run(Command { line: input.trim_end().into(), ..command.clone() })];
        let request = Request {
            backends: &self.backends,
            tool: &self.tool,
            arguments: &json!({"input for": command.line}),
            claims: &claims,
            capability: Some(&self.capability),
        };
        self.context.approval.decide(request).await.map_err(|withheld| {
            if let Some(advice) = withheld.advice {
                self.advice.get_or_init(|| advice);
            }
            withheld.message
        })
    }
}
