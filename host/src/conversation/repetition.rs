//! Detects a model that is stuck in a loop: it repeats the same calls and gets the same results.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::secrets::Redacted;
use crate::transcript::ToolCall;

const WARN_AT_REPEATS: u32 = 2;
const STOP_AT_REPEATS: u32 = 4;

pub(super) const WARNING: &str = "You are repeating the same call and getting the same result. \
    Do something different, or give your answer. If you keep repeating it, you will be stopped.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Fine,
    Warn,
    Stop,
}

#[derive(Default)]
pub(super) struct Repetition {
    /// Hashes of the last two steps. Two are kept because a model can also alternate between two calls.
    recent: [Option<u64>; 2],
    repeats: u32,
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

impl Repetition {
    /// Takes the calls of one step, each as its [`fingerprint`] and its result.
    pub fn observe<'a>(&mut self, calls: impl IntoIterator<Item = (u64, &'a Redacted)>) -> Verdict {
        let mut hasher = DefaultHasher::new();
        calls.into_iter().for_each(|call| call.hash(&mut hasher));
        self.step(hasher.finish())
    }

    fn step(&mut self, step: u64) -> Verdict {
        self.repeats = if self.recent.contains(&Some(step)) { self.repeats + 1 } else { 0 };
        self.recent = [self.recent[1], Some(step)];
        match self.repeats {
            STOP_AT_REPEATS.. => Verdict::Stop,
            WARN_AT_REPEATS => Verdict::Warn,
            _ => Verdict::Fine,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Fine, Stop, Warn};
    use super::*;

    fn verdicts(steps: &[u64]) -> Vec<Verdict> {
        let mut repetition = Repetition::default();
        steps.iter().map(|step| repetition.step(*step)).collect()
    }

    #[test]
    fn swinging_between_two_calls_is_warned_and_then_stopped() {
        assert_eq!(verdicts(&[1, 2, 1, 2, 1, 2]), [Fine, Fine, Fine, Warn, Fine, Stop]);
    }

    #[test]
    fn same_test_run_between_different_edits_is_fine() {
        assert_eq!(verdicts(&[1, 2, 1, 3, 1, 4, 1, 5, 1]), [Fine; 9]);
    }
}
