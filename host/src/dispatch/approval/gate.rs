//! Decides which hosts a running command may contact.

use std::sync::Arc;

use async_trait::async_trait;

use super::need::allow_host_advice;
use super::{Answer, Approval, DENIED, Question};
use crate::access::{HostPattern, Mode, rules};
use crate::command::Gate;
use crate::config::Config;

pub struct HostGate {
    pub approval: Approval,
    pub config: Arc<Config>,
    /// The tool that runs the command.
    pub tool: String,
}

impl HostGate {
    /// How the user can allow a host that was refused only because nobody could be asked.
    pub fn advice(&self, host: &HostPattern) -> Option<String> {
        (!self.can_ask() && self.check(host).is_ok()).then(|| allow_host_advice(host))
    }
}

#[async_trait]
impl Gate for HostGate {
    fn hosts(&self) -> Vec<HostPattern> {
        self.approval.hosts(&self.config)
    }

    fn check(&self, host: &HostPattern) -> Result<(), String> {
        if rules::deny_host(&self.config.approval.deny, &self.tool, host) {
            return Err(format!("`{host}` is {DENIED}"));
        }
        match &self.approval {
            // What a command sends through a tunnel cannot be seen.
            Approval::Ask(approvals) if approvals.mode() == Mode::Plan => {
                Err(format!("commands cannot contact `{host}` in plan mode; use `fetch` to read a page"))
            }
            _ => Ok(()),
        }
    }

    fn can_ask(&self) -> bool {
        self.approval.with_person().is_some()
    }

    async fn ask(&self, host: &HostPattern, line: &str) -> Result<(), String> {
        let Some((approvals, person)) = self.approval.with_person() else {
            return Err(format!(
                "the command may not contact `{host}`, and nobody can be asked; the user can {}",
                allow_host_advice(host)
            ));
        };
        let host = &host.as_people_mean_it();
        let _one_at_a_time = approvals.remembered.lock().await;
        if approvals.consent().hosts.contains(host) {
            return Ok(());
        }
        let question = Question {
            title: format!("A command wants to contact {host}"),
            commands: vec![line.into()],
            effect: format!(
                "A yes lets commands and `fetch` send anything to `{host}` until cofferdam exits."
            ),
            ..Question::default()
        };
        if let Answer::No(reason) = person.ask(&question).await {
            return Err(Answer::refusal(&format!("contact with `{host}`"), reason));
        }
        approvals.consent().hosts.push(host.clone());
        Ok(())
    }
}
