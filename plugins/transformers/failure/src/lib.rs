//! Shortens a long log of a run that failed, such as a CI job's: it shows each kind of error with the lines
//! that explain it, and the end of the step that failed.

mod errors;
mod picks;
mod runner;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{FOOTER, is_diff, split};

use errors::{Kind, Log};
use picks::Picks;

/// What is shown, in order, each with the percentage of the budget that may be used by its end. What is left
/// goes to a second round.
const STAGES: [(Stage, usize); 7] = [
    (Stage::Ends(15), 20),
    (Stage::Headlines, 50),
    (Stage::Blocks, 72),
    (Stage::Hints, 78),
    (Stage::Repeats, 88),
    (Stage::Ends(80), 95),
    (Stage::Elsewhere, 98),
];
/// How many different errors of one kind are shown at most.
const MAX_REPEATS: usize = 30;

#[derive(Clone, Copy)]
enum Stage {
    /// Up to this many last lines of each step that failed.
    Ends(usize),
    /// The first error of each kind.
    Headlines,
    /// The lines around those.
    Blocks,
    /// Lines with a word such as "failed" that the host does not count as errors.
    Hints,
    /// The other errors of each kind.
    Repeats,
    /// Errors in the steps that did not fail.
    Elsewhere,
}

struct Failure;

impl Transformer for Failure {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        if is_diff(sample) {
            0
        } else if runner::is_runner_log(sample) {
            255
        } else if origin.exit_code.is_some_and(|code| code != 0) {
            205
        } else {
            1
        }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let is_runner_log = runner::is_runner_log(&text[..text.floor_char_boundary(8192)]);
        if text.len() <= budget {
            // A plan that keeps everything stops the others from taking a CI log for one tool's output.
            let mut whole = Plan::default();
            (0..lines.len()).for_each(|index| whole.keep(index));
            return is_runner_log.then_some(whole);
        }
        let log = Log::new(&lines, origin);
        let steps = runner::failed_steps(&log.texts);
        let (errors, elsewhere) = log.errors(&steps);
        if errors.is_empty() && !is_runner_log && origin.exit_code.unwrap_or(0) == 0 {
            return None;
        }
        let hints = log.hints(&steps);
        let mut picks = Picks::new(&log);
        let room = budget.checked_sub(2 * FOOTER)?;
        picks.limit = room / 20;
        if let Some(job) = log.texts.iter().position(|text| runner::names_job(text)) {
            picks.take(job);
        }
        for (stage, percent) in STAGES.into_iter().chain(STAGES.map(|(stage, _)| (stage, 100))) {
            picks.limit = room * percent / 100;
            match stage {
                Stage::Ends(count) => pick_ends(&log, &steps, count, &mut picks),
                Stage::Headlines => pick_headlines(&errors, &mut picks),
                Stage::Blocks => errors.iter().for_each(|kind| picks.take_block(kind.first())),
                Stage::Hints => pick_headlines(&hints, &mut picks),
                Stage::Repeats => pick_repeats(&errors, &mut picks),
                Stage::Elsewhere => pick_headlines(&elsewhere, &mut picks),
            }
        }
        if is_runner_log {
            // A failure can be told in words that no rule knows, so what is left goes to the end of its step.
            pick_ends(&log, &steps, 200, &mut picks);
        }
        Some(picks.finish(origin))
    }
}

/// Takes the command of each step, and its last lines. The steps take turns, the last one first.
fn pick_ends(log: &Log, steps: &[Range<usize>], count: usize, picks: &mut Picks) {
    let is_informative =
        |index: &usize| !log.is_noise(*index) && log.texts.get(index + 1) != Some(&log.texts[*index]);
    let mut ends: Vec<_> = steps.iter().rev().map(|step| step.clone().rev().filter(is_informative)).collect();
    for turn in 0..count {
        for (end, step) in ends.iter_mut().zip(steps.iter().rev()) {
            if let Some(index) = end.next() {
                picks.take(index);
            }
            if turn == 0 && runner::starts_step(log.texts[step.start]) {
                picks.take(step.start);
            }
        }
    }
}

fn pick_headlines(kinds: &[Kind], picks: &mut Picks) {
    for kind in kinds {
        if picks.take(kind.first()) && kind.count > 3 {
            picks.note(kind.first(), format!("×{} lines like this", kind.count));
        }
    }
}

fn pick_repeats(kinds: &[Kind], picks: &mut Picks) {
    for turn in 1..MAX_REPEATS {
        for &index in kinds.iter().filter_map(|kind| kind.different.get(turn)) {
            if picks.take(index) && turn < 10 {
                picks.take_block(index);
            }
        }
    }
}

cofferdam_sdk::transformer!(Failure);
