//! Chooses the transformer for an output, and gets a verified plan from it.
//!
//! A *route* in the config names the transformer for a command. Without one, transformers *rank* a sample of
//! the output from 0 to 255, and are asked for a plan from the highest rank down.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::plan::{Plan, PlanFault};
use super::shape::Reason;
use super::{Shaper, ShapingRequest, verify};
use crate::access::{Grant, ShellLine};
use crate::plugin::{Plugin, PluginError, Scope};
use crate::sandbox::Call;
use crate::spool::Original;

/// Every output waits for its transformer, so one gets less time than a tool.
const MAX_TIME: Duration = Duration::from_secs(5);

/// The transformer that was asked last, and its plan or why there is none.
pub type Verdict = (Option<String>, Result<Plan, Reason>);

impl Shaper<'_> {
    pub(super) async fn transform(
        &self,
        original: &Original,
        request: &ShapingRequest,
        budget: usize,
        log: &mut Vec<String>,
    ) -> Verdict {
        let mut asked = None;
        let planned = self.ask_transformers(original, request, budget, &mut asked, log).await;
        let verdict = planned.unwrap_or_else(|error| {
            log.push(error.to_string());
            Err(Reason::TransformerFailed)
        });
        (asked, verdict)
    }

    async fn ask_transformers(
        &self,
        original: &Original,
        request: &ShapingRequest,
        budget: usize,
        asked: &mut Option<String>,
        log: &mut Vec<String>,
    ) -> Result<Result<Plan, Reason>, PluginError> {
        let is_disabled =
            |plugin: &Plugin| request.transformer.is_none() && self.settings.disabled.contains(&plugin.name);
        let mut unranked: Vec<_> = match request.transformer.as_deref().or_else(|| self.route(request)) {
            Some(name) => vec![self.plugins.get(name)?],
            // A disabled bundled transformer still ranks, because its rank identifies the type of output that
            // the user chose not to transform.
            None => self
                .plugins
                .all()?
                .into_iter()
                .filter(|plugin| {
                    plugin.contents.transformer && (plugin.scope == Scope::Bundled || !is_disabled(plugin))
                })
                .collect(),
        };
        let chosen = unranked.len() == 1;
        unranked.sort_by_key(|plugin| plugin.scope == Scope::Bundled);
        let (mut unranked, mut ranked) = (unranked.into_iter(), Vec::new());
        let (sample, text) = (Arc::new(original.sample()), Arc::new(original.start().clone()));
        loop {
            for plugin in unranked.by_ref() {
                *asked = Some(plugin.name.clone());
                let rank = if chosen {
                    u8::MAX
                } else {
                    let guest = self.plugins.guest(&plugin).await?;
                    self.plugins
                        .sandbox()?
                        .rank(&guest, self.call(&plugin, request), sample.clone(), request.origin.clone())
                        .await?
                };
                log.push(if chosen {
                    format!("{} was chosen by name", plugin.name)
                } else {
                    format!("{} ranks it {rank}", plugin.name)
                });
                if rank > 0 {
                    ranked.push((rank, plugin));
                }
                if rank == u8::MAX {
                    break;
                }
            }
            ranked.sort_by_key(|(rank, _)| Reverse(*rank));
            let Some((_, plugin)) = (!ranked.is_empty()).then(|| ranked.remove(0)) else {
                *asked = None;
                return Ok(Err(Reason::NoSaving));
            };
            *asked = Some(plugin.name.clone());
            if is_disabled(&plugin) {
                return Ok(Err(Reason::TypeDisabled));
            }
            let guest = self.plugins.guest(&plugin).await?;
            let most = budget.try_into().unwrap_or(u32::MAX);
            let Some(pieces) = self
                .plugins
                .sandbox()?
                .plan(&guest, self.call(&plugin, request), text.clone(), request.origin.clone(), most)
                .await?
            else {
                log.push(format!("{} declines", plugin.name));
                continue;
            };
            let plan = verify(
                pieces.into_iter().map(Into::into).collect(),
                original,
                plugin.grants.has(&Grant::Rewrite),
                self.redactor,
            );
            return Ok(plan.map_err(|fault| {
                log.push(format!("the plan of {} is refused: {fault}", plugin.name));
                if matches!(fault, PlanFault::CriticalLost) {
                    Reason::CriticalContentLost
                } else {
                    Reason::TransformerFailed
                }
            }));
        }
    }

    /// The transformer of the longest configured route that the command starts with.
    fn route(&self, request: &ShapingRequest) -> Option<&str> {
        let command = request.origin.command.as_deref().filter(|_| !self.settings.routes.is_empty())?;
        let line = ShellLine::split(command);
        let starts_line = |prefix: &str| {
            let words: Vec<_> = prefix.split_whitespace().map(str::to_owned).collect();
            line.first_command().starts_with(&words)
        };
        let matching = self.settings.routes.iter().filter(|(prefix, _)| starts_line(prefix));
        matching.max_by_key(|(prefix, _)| prefix.len()).map(|(_, name)| name.as_str())
    }

    fn call(&self, plugin: &Plugin, request: &ShapingRequest) -> Call {
        let mut call = self.plugins.bare_call(&plugin.name, &request.cancel);
        call.limits.time = call.limits.time.min(MAX_TIME);
        call
    }
}
