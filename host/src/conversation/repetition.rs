//! Detects a model that is stuck in a loop: it makes steps that it has made before, and gets the same results.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;

use crate::access::ShellLine;
use crate::store::{CallRecord, Status};
use crate::transcript::ToolCall;

/// How often one step occurs with no new step in between.
const WARN_AT: u32 = 3;
const STOP_AT: u32 = 5;

pub(super) const WARNING: &str = "You are repeating the same calls and getting the same results. \
    Do something different, or give your answer. If you keep repeating them, you will be stopped.";

/// What differs between two runs that did the same: durations, times of day and memory addresses.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d+(\.\d+)? ?(ms|s|secs?|seconds?)\b|\d\d:\d\d:\d\d([.,]\d+)?|duration_ms:? [\d.]+|0x[0-9a-f]{8,}")
        .expect("the pattern is valid")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Fine,
    Warn,
    Stop,
}

/// The steps of one turn, each as a hash of its calls and results.
#[derive(Default)]
pub(super) struct Repetition {
    seen: HashSet<u64>,
    /// How often each has occurred since the last new step, or the last wait.
    counts: HashMap<u64, u32>,
    /// The steps in which an `edit` or a `write` failed. A wait does not reset their counts.
    failed_changes: HashSet<u64>,
}

/// A hash of a call's tool and arguments. It ignores the call's id, white space and the order of keys.
pub(super) fn fingerprint(call: &ToolCall) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.name.hash(&mut hasher);
    match &call.arguments.value {
        // The hash of a JSON object does not depend on the order of its keys.
        Ok(value) => value.hash(&mut hasher),
        Err(_) => call.arguments.redacted.hash(&mut hasher),
    }
    hasher.finish()
}

/// Whether a call lets time pass, as a poll does.
pub(super) fn waits(call: &ToolCall) -> bool {
    let Ok(arguments) = &call.arguments.value else { return false };
    let sleeps = |line| {
        ShellLine::split(line).commands.iter().any(|words| words.iter().take(2).any(|word| word == "sleep"))
    };
    match call.name.as_str() {
        "shell" => arguments["command"].as_str().is_some_and(sleeps),
        "process" => arguments["wait_s"].as_f64().is_some_and(|seconds| seconds > 0.0),
        _ => false,
    }
}

impl Repetition {
    /// Takes the calls of one step, each as its [`fingerprint`] and its record.
    pub fn observe<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (u64, &'a CallRecord)>,
        is_poll: bool,
    ) -> Verdict {
        let (mut hasher, mut has_waited, mut has_failed_change) = (DefaultHasher::new(), false, false);
        for (call, record) in calls {
            let handle = record.shaping.handle.as_deref();
            let result =
                handle.map_or_else(|| record.result.to_string(), |handle| record.result.replace(handle, ""));
            (call, INCIDENTAL.replace_all(&result, "")).hash(&mut hasher);
            // A call that was refused let no time pass.
            has_waited |= is_poll && record.status != Status::Refused;
            has_failed_change |=
                record.status != Status::Ok && matches!(record.tool.as_str(), "edit" | "write");
        }
        if has_failed_change {
            self.failed_changes.insert(hasher.finish());
        }
        self.step(hasher.finish(), has_waited)
    }

    fn step(&mut self, step: u64, has_waited: bool) -> Verdict {
        if self.seen.insert(step) {
            self.counts.clear();
        } else if has_waited {
            self.counts.retain(|step, _| self.failed_changes.contains(step));
        }
        let highest = self.counts.values().copied().max().unwrap_or(0);
        match *self.counts.entry(step).and_modify(|count| *count += 1).or_insert(1) {
            STOP_AT.. => Verdict::Stop,
            WARN_AT if highest < WARN_AT => Verdict::Warn,
            _ => Verdict::Fine,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Stop, Warn};
    use super::*;

    /// At which steps, counted from 1, the first warning and the stop come. Step 0 waits.
    fn verdicts(steps: impl IntoIterator<Item = u64>) -> [Option<usize>; 2] {
        let mut repetition = Repetition::default();
        let all: Vec<_> = steps.into_iter().map(|step| repetition.step(step, step == 0)).collect();
        [Warn, Stop].map(|wanted| all.iter().position(|verdict| *verdict == wanted).map(|index| index + 1))
    }

    #[test]
    fn loop_of_any_length_is_warned_in_its_third_round_and_stopped_in_its_fifth() {
        for length in 1..12 {
            assert_eq!(verdicts((1..=length as u64).cycle().take(99)), [Some(3 * length), Some(5 * length)]);
        }
    }

    #[test]
    fn same_test_run_between_different_edits_is_fine() {
        assert_eq!(verdicts((2..50).flat_map(|edit| [1, edit])), [None, None]);
    }

    #[test]
    fn poll_that_waits_goes_on() {
        assert_eq!(verdicts([0; 50]), [None, None]);
        assert_eq!(verdicts([0, 1].repeat(50)), [None, None]);
    }
}
