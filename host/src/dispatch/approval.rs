//! Decides whether a call is approved: by a rule in the config, by `--yes`, or by asking a person. An
//! approval never extends a plugin's grants.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Mutex;

use super::Tool;
use crate::access::{Capability, Claim, Rule, rules};
use crate::command::support;
use crate::config::Config;

#[derive(Clone)]
pub enum Approval {
    /// The user wrote the calls, so only deny rules apply.
    Given,
    Ask(Arc<Approvals>),
}

/// The approvals of one session.
pub struct Approvals {
    yes: bool,
    allow: Vec<Rule>,
    person: Option<Arc<dyn Approver>>,
    /// What the person has allowed for the rest of the session. The lock is held during a question, so that
    /// only one is asked at a time and its answer can make the next one unnecessary.
    remembered: Mutex<HashSet<String>>,
}

/// A person who can be asked. The future is dropped when the turn is cancelled.
#[async_trait]
pub trait Approver: Send + Sync {
    async fn ask(&self, question: &Question) -> Answer;
}

pub struct Question {
    pub tool: String,
    pub plugin: String,
    pub arguments: Value,
    pub claims: Vec<Claim>,
    pub warnings: Vec<String>,
    /// What the answer "always" would cover.
    pub always: String,
}

pub enum Answer {
    Yes,
    Always,
    No(Option<String>),
}

/// Why a call was not approved. The message goes to the model.
pub(super) struct Withheld {
    pub message: String,
    pub nobody_to_ask: bool,
}

impl Approvals {
    /// `allow` adds to the config's rules.
    pub fn new(yes: bool, allow: Vec<Rule>, person: Option<Arc<dyn Approver>>) -> Self {
        Self { yes, allow, person, remembered: Mutex::default() }
    }
}

impl Approval {
    /// Decides whether one call may run. `capability` is `None` for an MCP server's tool.
    pub(super) async fn decide(
        &self,
        config: &Config,
        tool: &Tool,
        arguments: &Value,
        capability: Option<&Capability>,
    ) -> Result<(), Withheld> {
        let withheld = |message: String, nobody_to_ask| Err(Withheld { message, nobody_to_ask });
        let claims = capability.map_or(&[][..], Capability::claims);
        if rules::deny(&config.approval.deny, &tool.name, claims) {
            return withheld("refused by a rule in the user's config (`approval.deny`); do not try another way to do the same".into(), false);
        }
        let Self::Ask(approvals) = self else { return Ok(()) };

        let unnamed_hosts = capability.map(Capability::unnamed_hosts).unwrap_or_default();
        let needs_approval = |claim: &&Claim| match claim {
            Claim::NetRead(host) => unnamed_hosts.contains(host),
            Claim::StateWrite => false,
            claim => claim.changes() || claim.command().is_some(),
        };
        let mut open: Vec<_> = claims
            .iter()
            .filter(needs_approval)
            .map(Some)
            .chain(capability.is_none().then_some(None))
            .collect();
        open.retain(|claim| {
            !rules::allow(&config.approval.allow, &tool.name, claims, *claim)
                && !rules::allow(&approvals.allow, &tool.name, claims, *claim)
        });
        open.retain(|claim| !approvals.yes || claim.and_then(beyond_yes).is_some());
        if open.is_empty() {
            return Ok(());
        }
        let mut remembered = approvals.remembered.lock().await;
        open.retain(|claim| !remembered.contains(&scope(tool, *claim)));
        if open.is_empty() {
            return Ok(());
        }

        let mut warnings: Vec<String> =
            open.iter().filter_map(|claim| beyond_yes((*claim)?)).map(Into::into).collect();
        let Some(person) = &approvals.person else {
            let how = match warnings.first() {
                Some(warning) => format!("{warning}, so only a person or an `[[approval.allow]]` rule in config.toml can allow it, never --yes"),
                None => "the user can give it on a terminal, with --yes, or with an `[[approval.allow]]` rule in config.toml".into(),
            };
            return withheld(
                format!("not run: `{}` needs approval, and nobody can be asked; {how}", tool.name),
                true,
            );
        };
        if capability.is_none() {
            warnings.push("this tool is not sandboxed: it can do whatever its server can".into());
        }
        let mut scopes: Vec<_> = open.iter().map(|claim| scope(tool, *claim)).collect();
        scopes.dedup();
        let question = Question {
            tool: tool.name.clone(),
            plugin: tool.plugin.clone(),
            arguments: arguments.clone(),
            claims: claims.to_vec(),
            warnings,
            always: scopes.join(", "),
        };
        match person.ask(&question).await {
            Answer::Always => remembered.extend(scopes),
            // Even a plain "yes" is remembered for reading from a host, so that is asked only once.
            Answer::Yes => remembered.extend(
                open.iter()
                    .filter(|claim| matches!(claim, Some(Claim::NetRead(_))))
                    .map(|claim| scope(tool, *claim)),
            ),
            Answer::No(Some(reason)) => {
                return withheld(format!("the user refused this call: {reason}"), false);
            }
            Answer::No(None) => return withheld("the user refused this call".into(), false),
        }
        Ok(())
    }
}

/// Why `--yes` is not enough for a claim.
fn beyond_yes(claim: &Claim) -> Option<&'static str> {
    match claim.command()? {
        command if command.unconfined => Some("the command runs unconfined, with all the user's rights"),
        _ if !support().confines() => Some("this system cannot confine commands (see `cofferdam doctor`)"),
        command => command.network.then_some("the command can use the network"),
    }
}

/// Describes what the answer "always" would cover. The text is also the key in `Approvals::remembered`.
fn scope(tool: &Tool, claim: Option<&Claim>) -> String {
    let name = &tool.name;
    match claim {
        None => format!("every call of {name}"),
        Some(Claim::Write(path) | Claim::WriteTree(path)) if !path.starts_with('/') => {
            format!("{name} anywhere in the workspace")
        }
        Some(claim) => format!("{name} with {claim}"),
    }
}
