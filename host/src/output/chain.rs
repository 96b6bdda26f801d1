//! Plans an output section by section, so that each command of a chain is shaped as its own.

use std::sync::Arc;

use super::candidates::Candidates;
use super::plan::{MARKER_BYTES, Plan};
use super::sections::Section;
use super::shape::Reason;
use super::transform::Search;
use super::{Frame, render};
use crate::plugin::Plugin;
use crate::sandbox::{Origin, Subject};
use crate::secrets::Redacted;
use crate::spool::Excerpt;

/// Room for the footer. A sixteenth of the budget is added, for the errors that the host puts back.
const FOOTER_BYTES: usize = 250;

impl Search<'_> {
    /// Sets the verdict to one plan for all the sections. The result may take `limit` bytes.
    pub async fn plan_sections(&mut self, sections: &[Section], transformers: &[Arc<Plugin>], limit: usize) {
        let (whole, budget) = (self.subject.excerpt.clone(), self.frame.budget);
        let original = whole.original();
        let fits = original.is_whole() && original.bytes() <= limit as u64;
        let all_paged = sections.iter().all(|section| section.is_paged);
        if all_paged && (fits || self.request.origin.exit_code.unwrap_or(0) == 0) {
            self.verdict.log.push("it is source, prose or one folder's names, so it is only paged".into());
            self.verdict.plan = Err(Reason::AskedFor);
            return;
        }

        let mut room = limit.saturating_sub(FOOTER_BYTES + budget / 16);
        let paged_bytes: usize = sections.iter().filter(|one| one.is_paged).map(|one| one.bytes).sum();
        let mut room_to_summarise = budget.min(room.saturating_sub(paged_bytes).max(room / 2));
        // Small sections go first and paged ones last, so that what one does not use goes to the next.
        let mut order: Vec<usize> = (0..sections.len()).collect();
        order.sort_by_key(|&index| (sections[index].is_paged, sections[index].bytes));
        let mut plans: Vec<Plan> = sections.iter().map(|_| Plan::default()).collect();
        for (place, &index) in order.iter().enumerate() {
            let section = &sections[index];
            let waiting =
                order[place..].iter().filter(|&&other| sections[other].is_paged == section.is_paged);
            let share = if section.is_paged { room } else { room_to_summarise } / waiting.count();
            let share = if fits { budget.max(section.bytes) } else { share };
            let excerpt = Arc::new(whole.part(section.lines.clone()));
            let is_last = sections[index + 1..].is_empty();
            let is_small = section.bytes < self.shaper.settings.threshold_bytes.min(share);
            let proposed = if section.is_paged || is_small {
                None
            } else {
                self.ask(section, excerpt.clone(), is_last, transformers, share).await
            };
            plans[index] = proposed.unwrap_or_else(|| keep_ends(&excerpt, share, section.is_paged));
            let used = plans[index].bytes(original.rows());
            room = room.saturating_sub(used);
            room_to_summarise = room_to_summarise.saturating_sub(used);
        }

        let largest = order.iter().rev().map(|&index| &plans[index].author).find(|name| !name.is_empty());
        self.verdict.transformer = largest.map(ToString::to_string);
        let plan = joined(plans);
        let size = render(&plan, original, &Frame { budget: limit, ..self.frame }).text.len();
        self.verdict.plan = if size as u64 >= original.bytes() {
            Err(Reason::NoSaving)
        } else if size > limit {
            Err(Reason::OverBudget)
        } else {
            Ok(plan)
        };
    }

    /// The best transformer's plan for one section.
    async fn ask(
        &mut self,
        section: &Section,
        excerpt: Arc<Excerpt>,
        is_last: bool,
        transformers: &[Arc<Plugin>],
        budget: usize,
    ) -> Option<Plan> {
        let command = self.shaper.redactor.redact(&section.command);
        let first = excerpt.numbers().next().unwrap_or_default();
        self.verdict.log.push(format!("from line {first}, the output is that of `{command}`"));
        let Origin { tool, exit_code, .. } = self.request.origin.clone();
        // A line's status is that of the last command that ran.
        let origin = Origin { tool, command: Some(command), exit_code: exit_code.filter(|_| is_last) };
        self.subject = Subject { origin, excerpt };
        self.is_section = true;
        self.frame.budget = budget;
        self.run(Candidates { named: None, others: transformers.to_vec() }).await;
        std::mem::replace(&mut self.verdict.plan, Err(Reason::NoSaving)).ok()
    }
}

/// Keeps all of the excerpt if it fits. Otherwise it keeps the start, and the end unless it `is_paged`.
fn keep_ends(excerpt: &Excerpt, budget: usize, is_paged: bool) -> Plan {
    let (all, rows) = (excerpt.original().rows(), excerpt.rows());
    let fitting = |rows: &mut dyn Iterator<Item = &usize>, room: usize| {
        let totals = rows.scan(0, |total, &row| {
            *total += all.text(row).len();
            Some(*total)
        });
        totals.take_while(|total| *total <= room).count()
    };
    let mut plan = Plan::default();
    let room = budget.saturating_sub(2 * MARKER_BYTES);
    if excerpt.text().len() <= budget {
        plan.keep(rows);
    } else if is_paged {
        plan.keep(&rows[..fitting(&mut rows.iter(), room)]);
    } else {
        // A third is left for the errors between the ends.
        plan.keep(&rows[..fitting(&mut rows.iter(), room / 3)]);
        plan.keep(&rows[rows.len() - fitting(&mut rows.iter().rev(), room / 3)..]);
    }
    plan
}

/// One plan from those of the sections, in order. It names each transformer that says something.
fn joined(plans: Vec<Plan>) -> Plan {
    let (mut all, mut speakers) = (Plan::default(), Vec::new());
    for Plan { kept, said, author } in plans {
        if !said.is_empty() && !speakers.contains(&author) {
            speakers.push(author);
        }
        all.kept.extend(kept);
        all.said.extend(said);
    }
    Plan { author: Redacted::join(speakers, ", "), ..all }
}
