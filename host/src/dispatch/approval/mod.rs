//! Decides whether a call is approved: by the mode, by a rule in the config, or by asking a person. An approval
//! never extends a plugin's grants.

mod gate;
mod need;
mod question;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

pub(super) use gate::HostGate;
use need::Need;
use question::Always;
pub use question::{Answer, Approver, Question};
use serde_json::Value;

use super::{ImportBackends, Tool};
use crate::access::{Capability, Claim, HostPattern, Mode, Rule, rules};
use crate::config::Config;
use crate::system::locked;

const DENIED: &str =
    "refused by a rule in the user's config (`approval.deny`); do not try another way to do the same";

#[derive(Clone)]
pub enum Approval {
    /// The user wrote the calls, so only deny rules apply.
    Given,
    Ask(Arc<Approvals>),
}

/// What the user allows in one session, beside the config.
#[derive(Clone)]
pub struct Consent {
    pub mode: Mode,
    /// In `auto`, also approves `net-write` claims and writes that a grant names, and the tools of MCP servers.
    pub yes: bool,
    pub rules: Vec<Rule>,
    /// What commands and `fetch` may contact.
    pub hosts: Vec<HostPattern>,
}

impl Consent {
    pub fn of(mode: Mode) -> Self {
        Self { mode, yes: false, rules: Vec::new(), hosts: Vec::new() }
    }

    /// As `--yes`, and plugins may contact any host that their grants allow. For calls that someone else has
    /// shown to the user.
    pub fn given_elsewhere() -> Self {
        let rules = vec![Rule { host: Some("*".into()), ..Rule::default() }];
        Self { yes: true, rules, ..Self::of(Mode::Auto) }
    }
}

/// The approvals of one session.
pub struct Approvals {
    /// It grows by the person's answers.
    consent: Mutex<Consent>,
    person: Option<Arc<dyn Approver>>,
    /// The keys of what else the person has allowed for the rest of the session. The lock is held during a
    /// question, so that only one is asked at a time and its answer can make the next one unnecessary.
    remembered: tokio::sync::Mutex<HashSet<String>>,
}

/// One call to decide on.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub backends: &'a ImportBackends,
    pub tool: &'a Tool,
    pub arguments: &'a Value,
    pub claims: &'a [Claim],
    /// `None` for an MCP server's tool.
    pub capability: Option<&'a Capability>,
}

/// Why a call was not approved. The message goes to the model.
pub(super) struct Withheld {
    pub message: String,
    /// How the user can allow it, if it was refused only because nobody could be asked.
    pub advice: Option<String>,
}

impl Withheld {
    fn because(message: impl Into<String>) -> Self {
        Self { message: message.into(), advice: None }
    }
}

impl Approvals {
    pub fn new(consent: Consent, person: Option<Arc<dyn Approver>>) -> Self {
        Self { consent: consent.into(), person, remembered: Default::default() }
    }

    fn consent(&self) -> MutexGuard<'_, Consent> {
        locked(&self.consent)
    }

    pub fn mode(&self) -> Mode {
        self.consent().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.consent().mode = mode;
    }

    /// Whether the mode or a rule covers a need.
    fn covers(&self, request: Request, claim: Option<&Claim>, need: &Need) -> bool {
        let Request { backends, tool, claims, capability, .. } = request;
        let consent = self.consent();
        let allowed = |rules: &[Rule]| match (need, claim.zip(capability)) {
            (Need::Autorun(_), Some((claim, capability))) => {
                rules::allow_autorun(rules, &tool.name, claim, |path| {
                    capability.changes_autorun(&Claim::WriteTree(path))
                })
            }
            _ => rules::allow(rules, &tool.name, claims, claim, backends.workspace.root()),
        };
        consent.mode == Mode::Auto && (matches!(need, Need::Auto) || consent.yes && matches!(need, Need::Yes))
            || allowed(&backends.config.approval.allow)
            || allowed(&consent.rules)
    }

    async fn decide(
        &self,
        request: Request<'_>,
        hosts: impl Fn() -> Vec<HostPattern>,
    ) -> Result<(), Withheld> {
        let Request { tool, claims, capability, backends, .. } = request;
        if self.mode() == Mode::Plan
            && let Some(refusal) = need::refusal_in_plan(request)
        {
            return Err(Withheld::because(refusal));
        }
        let unmet = || -> Vec<(Option<&Claim>, Need)> {
            let parts = claims.iter().map(Some).chain(capability.is_none().then_some(None));
            let needs = parts.filter_map(|claim| Some((claim, Need::of(request, claim, &hosts())?)));
            needs.filter(|(claim, need)| !self.covers(request, *claim, need)).collect()
        };
        if unmet().is_empty() {
            return Ok(());
        }
        let mut remembered = self.remembered.lock().await;
        let always = |(claim, need): &(Option<&Claim>, Need)| {
            Always::of(tool, *claim, need, backends.workspace.root())
        };
        let mut unmet = unmet();
        unmet.retain(|part| !remembered.contains(&always(part).words));
        let Some((_, hardest)) = unmet.iter().max_by_key(|(_, need)| need.rank()) else { return Ok(()) };

        let Some(person) = &self.person else {
            let advice = hardest.advice();
            let cause = hardest.warning().map(|warning| format!(" ({warning})")).unwrap_or_default();
            let message = format!(
                "not run: `{}` needs approval{cause}, and nobody can be asked; the user can {advice}",
                tool.name
            );
            return Err(Withheld { message, advice: Some(advice) });
        };
        let mut lasting: Vec<Always> = unmet.iter().map(always).collect();
        lasting.dedup_by(|a, b| a.words == b.words);
        let warnings = unmet.iter().filter_map(|(_, need)| need.warning()).collect();
        match person.ask(&Question::about_call(request, warnings, &lasting)).await {
            Answer::No(reason) => return Err(Withheld::because(Answer::refusal("this call", reason))),
            Answer::Always => {}
            // The user is asked for a host only once.
            Answer::Yes => lasting.retain(|always| always.host.is_some()),
        }
        let mut consent = self.consent();
        for Always { words, rules, host } in lasting {
            remembered.insert(words);
            consent.rules.extend(rules);
            consent.hosts.extend(host);
        }
        Ok(())
    }
}

impl Approval {
    /// Decides whether one call may run.
    pub(super) async fn decide(&self, request: Request<'_>) -> Result<(), Withheld> {
        let config = &request.backends.config;
        if rules::deny(&config.approval.deny, &request.tool.name, request.claims) {
            return Err(Withheld::because(DENIED));
        }
        match self {
            Self::Given => Ok(()),
            Self::Ask(approvals) => approvals.decide(request, || self.hosts(config)).await,
        }
    }

    /// The hosts that the user has named so far.
    pub(super) fn hosts(&self, config: &Config) -> Vec<HostPattern> {
        let mut hosts = config.allowed_hosts();
        if let Self::Ask(approvals) = self {
            hosts.extend_from_slice(&approvals.consent().hosts);
        }
        hosts
    }

    fn with_person(&self) -> Option<(&Approvals, &dyn Approver)> {
        let Self::Ask(approvals) = self else { return None };
        Some((approvals, approvals.person.as_deref()?))
    }

    /// Asks a question whose answer is not remembered. Gives false with nobody to ask.
    pub(super) async fn confirm(&self, question: &Question) -> bool {
        let Some((approvals, person)) = self.with_person() else { return false };
        let _one_at_a_time = approvals.remembered.lock().await;
        !matches!(person.ask(question).await, Answer::No(_))
    }
}
