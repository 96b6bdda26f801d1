//! Decides what the model sees of one output, and why.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::fit::{fit, page};
use super::render::Rendered;
use super::render::look_alike::escape_if_forged;
use super::sections::{self, Section};
use super::transform::Verdict;
use super::{Frame, Reader, render};
use crate::config::OutputSettings;
use crate::plugin::{Plugin, Plugins};
use crate::sandbox::{Continuation, Origin};
use crate::secrets::{Redacted, Redactor, joined};
use crate::spool::{Excerpt, Original};
use crate::store::{Decision, Shaping};
use crate::system::{Notices, blocking};

/// A placeholder handle for the trial rendering that decides whether a plan saves enough to be worth storing
/// the original.
pub const TRIAL_HANDLE: &str = "00000000";

/// The reason recorded for an output that the tool asked to pass on exactly, such as a file that was read.
pub const VERBATIM: &str = "verbatim";
/// The reason recorded for source or prose that a command printed.
pub const ASKED_FOR: &str = "asked_for";

#[derive(Clone, Copy)]
pub struct Shaper<'a> {
    pub settings: &'a OutputSettings,
    pub plugins: &'a Arc<Plugins>,
    pub redactor: &'a Redactor,
    pub notices: &'a Notices,
    /// The plugins to choose a transformer from, in place of the installed ones.
    pub only: Option<&'a [Arc<Plugin>]>,
}

/// What printed an output that no tool call of this process made.
#[derive(Clone)]
pub struct CommandRun {
    pub tool: Redacted,
    /// Not redacted yet.
    pub line: Option<String>,
    pub exit_code: Option<i32>,
}

/// What is known of an output beside its text.
pub struct ShapingRequest {
    pub origin: Origin,
    /// The shell line that printed all of the output. `shape:WORDS` grants and routes match this, and not the
    /// origin's command, because a tool that ran a command may return any other text. It is not
    /// redacted, as a marker could swallow a `|` and the command after it. No guest gets it.
    pub printed_by: Option<String>,
    pub verbatim: bool,
    /// The output is an error message, which is never transformed. A failed command's output does not count.
    pub is_message: bool,
    pub continuation: Option<Continuation>,
    pub reader: Reader,
    /// A further limit on the budget and the page size, for a model with a small context window.
    pub max_bytes: usize,
    /// Ask this transformer first, whatever its scope, the ranks and the configured routes say.
    pub transformer: Option<String>,
    pub cancel: CancellationToken,
}

impl ShapingRequest {
    /// For the output of a command, or for a text that is said to be that.
    pub fn of_command(command: CommandRun, reader: Reader, redactor: &Redactor) -> Self {
        let CommandRun { tool, line, exit_code } = command;
        Self {
            origin: Origin { tool, command: line.as_deref().map(|line| redactor.redact(line)), exit_code },
            printed_by: line,
            verbatim: false,
            is_message: false,
            continuation: None,
            reader,
            max_bytes: usize::MAX,
            transformer: None,
            cancel: CancellationToken::new(),
        }
    }
}

pub struct Shaped {
    pub text: Redacted,
    pub shaping: Shaping,
    /// How the decision came about, for `--explain`.
    pub explanation: Vec<String>,
}

/// Why an output was not transformed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Off,
    BelowThreshold,
    TypeDisabled,
    Verbatim,
    AskedFor,
    ProtectedError,
    CriticalContentLost,
    NoSaving,
    EnvelopeAteSaving,
    OverBudget,
    TransformerFailed,
    StorageFailed,
}

impl Reason {
    /// Whether an output over the limit is shown from its start, with no look for errors.
    fn is_paged(self) -> bool {
        matches!(self, Self::Off | Self::Verbatim | Self::AskedFor)
    }

    fn recorded(self) -> (Decision, &'static str) {
        match self {
            Self::Off => (Decision::Skipped, "off"),
            Self::BelowThreshold => (Decision::Skipped, "below_threshold"),
            Self::TypeDisabled => (Decision::Skipped, "type_disabled"),
            Self::Verbatim => (Decision::Skipped, VERBATIM),
            Self::AskedFor => (Decision::Skipped, ASKED_FOR),
            Self::ProtectedError => (Decision::Skipped, "protected_error"),
            Self::CriticalContentLost => (Decision::Fallback, "critical_content_lost"),
            Self::NoSaving => (Decision::Fallback, "no_saving"),
            Self::EnvelopeAteSaving => (Decision::Fallback, "envelope_ate_saving"),
            Self::OverBudget => (Decision::Fallback, "over_budget"),
            Self::TransformerFailed => (Decision::Fallback, "transformer_failed"),
            Self::StorageFailed => (Decision::Fallback, "storage_failed"),
        }
    }
}

/// Whether an output that was recorded with this reason is of a kind that transformers are asked about.
pub fn can_be_transformed(reason: &str) -> bool {
    ![VERBATIM, Reason::ProtectedError.recorded().1, crate::window::REPEATED_READ].contains(&reason)
}

impl Shaper<'_> {
    pub async fn shape(&self, original: Arc<Original>, request: &ShapingRequest) -> Shaped {
        let settings = self.settings;
        let limit = if !settings.enabled {
            usize::MAX
        } else if request.verbatim {
            settings.page_bytes
        } else {
            settings.budget_bytes
        };
        let budget = limit.min(request.max_bytes);
        let size = original.bytes() as usize;
        // A reader at a shell already has the exit status, so a status of 0 is not printed.
        let exit_code = request.origin.exit_code.filter(|code| *code != 0 || request.reader == Reader::Tool);
        let frame = Frame {
            what: request.origin.tool.borrowed(),
            handle: Some(TRIAL_HANDLE),
            exit_code,
            budget,
            reader: request.reader,
        };

        let (verdict, budget) = match self.reason_to_skip(&original, request, budget) {
            Some(reason) => (Verdict::without_asking(reason), budget),
            None => self.ask_transformers(&original, request, frame).await,
        };
        let fits = original.is_whole() && size <= budget;
        let Verdict { transformer, mut plan, attempts, log: mut explanation } = verdict;

        let stored = if plan.is_ok() || !fits {
            let original = original.clone();
            blocking(move || original.store().map(Some)).await
        } else {
            Ok(None)
        };
        let handle = stored.unwrap_or_else(|cause| {
            explanation.push(format!("the original could not be stored: {cause}"));
            plan = Err(Reason::StorageFailed);
            None
        });
        let frame = Frame { handle: handle.as_deref(), budget, ..frame };
        let mut shaping =
            Shaping { transformer, attempts, original_bytes: size as i64, ..Shaping::default() };
        let mut text = match &plan {
            Ok(plan) => record_counts(render(plan, &original, &frame), &mut shaping),
            Err(_) if fits => whole(&original, request),
            Err(reason) if reason.is_paged() => first_page(&original, request, &frame),
            Err(_) => {
                // No transformer kept these lines; the host did.
                let fitted = fit(&original, &frame);
                record_counts(
                    Rendered {
                        critical_kept: 0,
                        critical_restored: fitted.critical_kept + fitted.critical_restored,
                        ..fitted
                    },
                    &mut shaping,
                )
            }
        };
        let shortened = plan.is_ok() || !(fits || plan.as_ref().is_err_and(|reason| reason.is_paged()));
        if shortened && let Some(paged) = &request.continuation {
            text = with_line(text, &continuation(paged));
        }
        let (decision, reason) = plan.err().map_or((Decision::Transformed, "shortened"), Reason::recorded);
        Shaped {
            text,
            shaping: Shaping { handle, decision: Some(decision), reason: Some(reason.into()), ..shaping },
            explanation,
        }
    }

    /// Also gives the size limit of the result, which is more than the budget if it has text to page.
    async fn ask_transformers(
        &self,
        original: &Arc<Original>,
        request: &ShapingRequest,
        frame: Frame<'_>,
    ) -> (Verdict, usize) {
        let excerpt = Arc::new(Excerpt::of(original.clone()));
        let sections: Vec<Section> = match request.transformer {
            Some(_) => Vec::new(),
            None => sections::find(
                excerpt.text(),
                request.printed_by.as_deref(),
                request.origin.exit_code,
                frame.budget,
            ),
        };
        let paged: usize = sections.iter().filter(|one| one.is_paged).map(|one| one.bytes).sum();
        // Someone who lowers the budget wants every command's output within it.
        let is_lowered = self.settings.budget_bytes < OutputSettings::default().budget_bytes;
        let page = if is_lowered { frame.budget } else { self.settings.page_bytes.min(request.max_bytes) };
        let limit = frame.budget.saturating_add(paged).min(page).max(frame.budget);
        let fits = original.is_whole() && original.bytes() <= limit as u64;
        let transform = self.transform(excerpt, &sections, request, frame, limit);
        if fits && paged as u64 == original.bytes() {
            return (transform.await, limit);
        }
        // The original is written to disk while the transformer runs.
        let early = original.clone();
        let disk = blocking(move || if fits { early.prepare_to_store() } else { drop(early.store()) });
        (tokio::join!(biased; disk, transform).1, limit)
    }

    /// Why no transformer is asked about this output.
    fn reason_to_skip(&self, original: &Original, request: &ShapingRequest, budget: usize) -> Option<Reason> {
        let is_small = (original.bytes() as usize) < self.settings.threshold_bytes.min(budget);
        if !self.settings.enabled {
            Some(Reason::Off)
        } else if request.verbatim {
            Some(Reason::Verbatim)
        } else if is_small && request.transformer.is_none() {
            Some(Reason::BelowThreshold)
        } else if request.is_message {
            Some(Reason::ProtectedError)
        } else if original.start().is_empty() {
            Some(Reason::NoSaving)
        } else {
            None
        }
    }
}

fn record_counts(rendered: Rendered, shaping: &mut Shaping) -> Redacted {
    shaping.critical_total = rendered.critical_total as i64;
    shaping.critical_kept = rendered.critical_kept as i64;
    shaping.critical_restored = rendered.critical_restored as i64;
    rendered.text
}

fn whole(original: &Original, request: &ShapingRequest) -> Redacted {
    let exit = request
        .origin
        .exit_code
        .filter(|_| request.reader == Reader::Tool)
        .map(|code| joined!["[exit ", code, "]"]);
    let notes = exit.into_iter().chain(request.continuation.as_ref().map(continuation));
    // A shell may pipe the text on to a program, and a verbatim text may be copied into an edit.
    let is_exact = request.verbatim || request.reader == Reader::Shell;
    let text = if is_exact { original.start().clone() } else { escape_if_forged(original.start()) };
    notes.fold(text, |text, note| with_line(text, &note))
}

/// The first page of a verbatim output. If the tool's own page is over the budget, it is cut further and the
/// line ranges in its continuation note are adjusted to match.
fn first_page(original: &Original, request: &ShapingRequest, frame: &Frame) -> Redacted {
    let Some(mut paged) = request.continuation else { return page(original, frame).0.text };
    let (rendered, lines) = page(original, &Frame { budget: frame.budget.saturating_sub(80), ..*frame });
    if lines == 0 {
        paged.returned.last = paged.returned.first;
    } else {
        paged.returned.last = paged.returned.first.saturating_add(lines - 1);
    }
    let first = paged.returned.last.saturating_add(1);
    let mut next = paged.returned;
    next.first = first;
    next.last = first.saturating_add(lines.saturating_sub(1)).min(paged.total_lines.unwrap_or(u32::MAX));
    paged.next = (next.first <= next.last).then_some(next);
    let whole_lines = original.start().split_inclusive('\n').take(lines as usize).map(str::len).sum();
    with_line(
        if lines == 0 { rendered.text } else { original.start().slice(0..whole_lines) },
        &continuation(&paged),
    )
}

fn continuation(paged: &Continuation) -> Redacted {
    let total = paged.total_lines.map(|total| joined![" of ", total]).unwrap_or_default();
    let next = paged.next.map(|next| joined!["; next: ", next.first, "-", next.last]).unwrap_or_default();
    joined!["[lines ", paged.returned.first, "-", paged.returned.last, total, next, "]"]
}

fn with_line(mut text: Redacted, note: &Redacted) -> Redacted {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    text.push(&joined![gap, note, "\n"]);
    text
}
