//! Asks transformers about an output until one gives a plan that the host can use.
//!
//! Transformers *rank* a sample of the output from 0 to 255, and are asked for a plan from the highest rank
//! down. A *route* in the config names the first one to ask. One that fails is passed over.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::candidates::Candidates;
use super::plan::{Plan, PlanFault};
use super::sections::Section;
use super::shape::Reason;
use super::{Frame, Shaper, ShapingRequest, render, verify};
use crate::access::Grant;
use crate::plugin::{Plugin, PluginError, Scope, grant_command};
use crate::sandbox::{Call, Guest, Sandbox, SandboxError, Subject};
use crate::spool::Excerpt;
use crate::store::{Attempt, AttemptOutcome};

/// Every output waits for its transformer, so one gets less time than a tool.
const MAX_TIME: Duration = Duration::from_secs(5);
/// How much is kept of the cause of a failure, part of which the plugin wrote.
const CAUSE_BYTES: usize = 400;

/// What asking the transformers came to.
pub(super) struct Verdict {
    /// The author of the plan; without one, the first transformer whose answer could not be used.
    pub transformer: Option<String>,
    pub plan: Result<Plan, Reason>,
    pub attempts: Vec<Attempt>,
    /// Each step in words.
    pub log: Vec<String>,
}

/// Why a transformer's answer is not used.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("it declines")]
    Declined,
    #[error("its plan is no shorter than the output")]
    NoSaving(Reason),
    #[error("its plan is refused: it takes {size} bytes, and the budget is {budget}")]
    OverBudget { size: usize, budget: usize },
    #[error("its plan is refused: {0}")]
    Refused(PlanFault),
    #[error(transparent)]
    Failed(#[from] PluginError),
}

impl Rejection {
    fn recorded(&self) -> (AttemptOutcome, Reason) {
        match self {
            Self::Declined => (AttemptOutcome::Declined, Reason::NoSaving),
            Self::NoSaving(reason) => (AttemptOutcome::NoSaving, *reason),
            Self::OverBudget { .. } => (AttemptOutcome::Refused, Reason::OverBudget),
            Self::Refused(PlanFault::CriticalLost) => (AttemptOutcome::Refused, Reason::CriticalContentLost),
            Self::Refused(_) => (AttemptOutcome::Refused, Reason::TransformerFailed),
            Self::Failed(_) => (AttemptOutcome::Failed, Reason::TransformerFailed),
        }
    }
}

/// The search for one output's plan.
pub(super) struct Search<'a> {
    pub shaper: &'a Shaper<'a>,
    pub request: &'a ShapingRequest,
    /// The whole output, or the section that is being planned.
    pub subject: Subject,
    pub is_section: bool,
    /// Its budget is the subject's.
    pub frame: Frame<'a>,
    pub verdict: Verdict,
}

impl Shaper<'_> {
    /// `frame` has the budget for what is summarised, and `limit` is that of the result with its paged text.
    pub(super) async fn transform(
        &self,
        excerpt: Arc<Excerpt>,
        sections: &[Section],
        request: &ShapingRequest,
        frame: Frame<'_>,
        limit: usize,
    ) -> Verdict {
        let mut verdict = Verdict::without_asking(Reason::NoSaving);
        let mut candidates = Candidates::new(&self.known_plugins(), self.settings, request, &mut verdict.log);
        let subject = Subject { origin: request.origin.clone(), excerpt };
        let mut search = Search { shaper: self, request, subject, is_section: false, frame, verdict };
        if matches!(sections, [] | [Section { is_paged: false, .. }]) {
            search.run(candidates).await;
            return search.verdict;
        }
        // A transformer that the user chose for these commands goes first, and gets the whole output.
        let bundled = candidates.take_bundled();
        search.run(candidates).await;
        if search.verdict.plan.is_err() {
            search.plan_sections(sections, &bundled, limit).await;
        }
        search.verdict
    }

    /// The plugins to choose from. The user is told here of the settings that have no effect.
    fn known_plugins(&self) -> Vec<Arc<Plugin>> {
        if let Some(plugins) = self.only {
            return plugins.to_vec();
        }
        let tell = |text: &str| self.notices.once(text, &self.redactor.redact(text));
        self.plugins.faults().unwrap_or_default().iter().for_each(|fault| tell(fault));
        self.plugins.all().unwrap_or_else(|error| {
            tell(&format!("installed transformers are passed over: {error}"));
            self.plugins.bundled().unwrap_or_default()
        })
    }
}

impl Verdict {
    pub fn without_asking(reason: Reason) -> Self {
        Self { transformer: None, plan: Err(reason), attempts: Vec::new(), log: Vec::new() }
    }
}

impl Search<'_> {
    pub async fn run(&mut self, Candidates { named, others }: Candidates) {
        if let Some(plugin) = named {
            self.verdict.log.push(format!("{} was chosen by name", plugin.name));
            if self.try_plan(&plugin).await {
                return;
            }
        }
        let (mut unranked, mut ranked) = (others.into_iter(), Vec::new());
        while !self.request.cancel.is_cancelled() {
            for plugin in unranked.by_ref() {
                let rank = self.rank(&plugin).await;
                if rank > 0 {
                    ranked.push((rank, plugin));
                }
                if rank == u8::MAX {
                    break;
                }
            }
            ranked.sort_by_key(|(rank, _)| Reverse(*rank));
            if ranked.is_empty() || self.try_plan(&ranked.remove(0).1).await {
                return;
            }
        }
    }

    /// 0 when it fails.
    async fn rank(&mut self, plugin: &Arc<Plugin>) -> u8 {
        let subject = self.subject.clone();
        match self
            .call(plugin, async move |sandbox, guest, call| sandbox.rank(&guest, call, subject).await)
            .await
        {
            Ok(rank) => {
                self.verdict.log.push(format!("{} ranks it {rank}", plugin.name));
                self.record(
                    plugin,
                    if rank == 0 { AttemptOutcome::Declined } else { AttemptOutcome::Outranked },
                );
                rank
            }
            Err(error) => {
                self.reject(plugin, &error.into());
                0
            }
        }
    }

    /// Asks for a plan, and gives whether the search ends with the answer.
    async fn try_plan(&mut self, plugin: &Arc<Plugin>) -> bool {
        let is_requested = self.request.transformer.as_ref() == Some(&plugin.name);
        if !is_requested && self.shaper.settings.disabled.contains(&plugin.name) {
            self.verdict.transformer = Some(plugin.name.clone());
            self.verdict.plan = Err(Reason::TypeDisabled);
            return true;
        }
        let rejection = match self.plan(plugin).await {
            Ok(plan) => {
                self.attempt(plugin).outcome = AttemptOutcome::Used;
                self.verdict.transformer = Some(plugin.name.clone());
                self.verdict.plan = Ok(plan);
                return true;
            }
            Err(rejection) => rejection,
        };
        self.reject(plugin, &rejection);
        match rejection {
            Rejection::Declined => is_requested,
            // The best transformer found nothing to cut, and nothing has to be cut.
            Rejection::NoSaving(_) => self.subject_bytes() <= self.frame.budget,
            _ => false,
        }
    }

    async fn plan(&mut self, plugin: &Arc<Plugin>) -> Result<Plan, Rejection> {
        let (subject, budget) = (self.subject.clone(), self.frame.budget);
        let most = budget.try_into().unwrap_or(u32::MAX);
        let pieces = self
            .call(plugin, async move |sandbox, guest, call| sandbox.plan(&guest, call, subject, most).await);
        let pieces = pieces.await?.ok_or(Rejection::Declined)?.into_iter().map(Into::into).collect();
        let (excerpt, may_rewrite) = (&self.subject.excerpt, plugin.grants.has(&Grant::Rewrite));
        let plan = verify(pieces, excerpt, &plugin.name, may_rewrite, self.shaper.redactor)
            .map_err(Rejection::Refused)?;
        let (body, size) = if self.is_section {
            let size = plan.bytes(excerpt.original().rows());
            (size, size)
        } else {
            let trial = render(&plan, excerpt.original(), &self.frame);
            (trial.body_bytes, trial.text.len())
        };
        if body >= self.subject_bytes() {
            Err(Rejection::NoSaving(Reason::NoSaving))
        } else if size >= self.subject_bytes() {
            Err(Rejection::NoSaving(Reason::EnvelopeAteSaving))
        } else if size > budget {
            Err(Rejection::OverBudget { size, budget })
        } else {
            Ok(plan)
        }
    }

    fn subject_bytes(&self) -> usize {
        let excerpt = &self.subject.excerpt;
        if self.is_section { excerpt.text().len() } else { excerpt.original().bytes() as usize }
    }

    /// Loads a transformer and runs one of its exports. The time of the run goes to its attempt.
    async fn call<T, Run: Future<Output = Result<T, SandboxError>>>(
        &mut self,
        plugin: &Arc<Plugin>,
        export: impl FnOnce(Arc<Sandbox>, Arc<Guest>, Call) -> Run,
    ) -> Result<T, PluginError> {
        let plugins = self.shaper.plugins;
        let guest = plugins.guest(plugin).await?;
        let mut call = plugins.call_of(plugin, &self.request.cancel)?;
        call.limits.time = call.limits.time.min(MAX_TIME);
        let (sandbox, started) = (plugins.sandbox()?.clone(), Instant::now());
        let audit = call.audit.clone();
        let answer = export(sandbox, guest, call).await;
        let printed = self.shaper.redactor.redact(&audit.printed());
        self.attempt(plugin).printed.push(&printed);
        self.attempt(plugin).micros += started.elapsed().as_micros() as i64;
        Ok(answer?)
    }

    fn attempt(&mut self, plugin: &Plugin) -> &mut Attempt {
        let attempts = &mut self.verdict.attempts;
        let index = attempts.iter().position(|attempt| attempt.plugin == plugin.name).unwrap_or_else(|| {
            attempts.push(Attempt {
                plugin: plugin.name.clone(),
                outcome: AttemptOutcome::Declined,
                micros: 0,
                cause: None,
                printed: Default::default(),
            });
            attempts.len() - 1
        });
        &mut attempts[index]
    }

    /// A transformer that was used for one section stays recorded as used.
    fn record(&mut self, plugin: &Plugin, outcome: AttemptOutcome) {
        let attempt = self.attempt(plugin);
        if attempt.outcome != AttemptOutcome::Used {
            attempt.outcome = outcome;
        }
    }

    /// Records an answer that is not used, and tells the user when the transformer is at fault.
    fn reject(&mut self, plugin: &Plugin, rejection: &Rejection) {
        if self.request.cancel.is_cancelled() {
            return;
        }
        let (name, (outcome, reason)) = (&plugin.name, rejection.recorded());
        let cause = self.shaper.redactor.printable(&rejection.to_string()).one_line(CAUSE_BYTES);
        self.verdict.log.push(format!("{name} is passed over: {cause}"));
        self.record(plugin, outcome);
        if outcome != AttemptOutcome::Declined && self.verdict.transformer.is_none() {
            self.verdict.transformer = Some(name.clone());
            self.verdict.plan = Err(reason);
        }
        if !matches!(outcome, AttemptOutcome::Refused | AttemptOutcome::Failed) {
            return;
        }
        // A bundled transformer meets outputs that it cannot fit, and the user can do nothing about that.
        if plugin.scope != Scope::Bundled || reason == Reason::TransformerFailed {
            let (problem, advice) = match rejection {
                Rejection::Refused(PlanFault::RewriteNotGranted) => {
                    ("rewrite", format!("To allow that, run `{}`", grant_command(name, &[Grant::Rewrite])))
                }
                _ => (
                    outcome.as_str(),
                    format!(
                        "`cofferdam plugin log {name}` shows each such time, and `cofferdam plugin disable {name}` switches it off"
                    ),
                ),
            };
            // What the plugin printed is on the later lines. It must not reach a model as the host's words.
            let cause = self
                .shaper
                .redactor
                .printable(rejection.to_string().lines().next().unwrap_or_default())
                .one_line(CAUSE_BYTES);
            let key = format!("{name} {} {problem}", plugin.digest);
            self.shaper
                .notices
                .once(&key, &format!("transformer `{name}` was passed over: {cause}. {advice}."));
        }
        self.attempt(plugin).cause = Some(cause);
    }
}
