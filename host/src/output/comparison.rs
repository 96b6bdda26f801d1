//! Shapes outputs with and without a transformer that the user is trying, and adds up the difference.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use super::render::SAID_PREFIX;
use super::render::look_alike::ESCAPE;
use super::{Shaper, ShapingRequest};
use crate::plugin::Plugin;
use crate::secrets::Redacted;
use crate::spool::Original;
use crate::store::{AttemptOutcome, Decision};
use crate::transcript::tokens;

/// How much is kept of a line for the report.
const LINE_BYTES: usize = 300;

pub struct Comparison {
    name: String,
    present: Vec<Arc<Plugin>>,
    /// The same with the candidate.
    proposed: Vec<Arc<Plugin>>,
    outputs: Vec<Compared>,
    /// By the hash of a line's pattern: how many lines have it, in the outputs that the candidate won.
    occurrences: HashMap<u64, u32>,
    hidden: HashMap<u64, HiddenLine>,
    said: Vec<Redacted>,
}

/// One output, as it is shaped now and as it would be.
#[derive(Debug, Serialize)]
pub struct Compared {
    /// A file's path, or a recorded call's command or tool.
    pub output: String,
    /// The model would see the candidate's plan.
    pub wins: bool,
    /// What came of asking it. Unset when it was not asked, for the `reason`.
    pub outcome: Option<AttemptOutcome>,
    pub cause: Option<Redacted>,
    pub reason: Option<String>,
    /// The transformer that shapes it now.
    pub present_transformer: Option<String>,
    pub present_tokens: i64,
    pub proposed_tokens: i64,
    pub hidden_lines: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub present_text: Option<Redacted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposed_text: Option<Redacted>,
}

/// A line that the model sees now and would not see with the candidate. It stands for all that differ from
/// it only in their numbers.
#[derive(Debug, Serialize)]
pub struct HiddenLine {
    pub text: Redacted,
    pub output: String,
    /// Unset for a line of the present transformer's own summary.
    pub line: Option<usize>,
    /// How many lines like it the outputs hold.
    pub occurrences: u32,
    /// The index of its output, to keep ties in order.
    #[serde(skip)]
    output_index: usize,
}

#[derive(Debug, Serialize)]
pub struct Findings {
    pub wins: usize,
    /// Against the present results. Negative when the model would read more.
    pub saved_tokens: i64,
    pub outputs: Vec<Compared>,
    /// Rarest first.
    pub hidden: Vec<HiddenLine>,
    /// The candidate's own words, one line for each pattern.
    pub said: Vec<Redacted>,
}

impl Comparison {
    /// `present` are the plugins in force. The candidate replaces the one of its name, or comes last.
    pub fn new(present: Vec<Arc<Plugin>>, candidate: Arc<Plugin>) -> Self {
        let (name, mut proposed) = (candidate.name.clone(), present.clone());
        match proposed.iter_mut().find(|plugin| plugin.name == name) {
            Some(installed) => *installed = candidate.clone(),
            None => proposed.push(candidate.clone()),
        }
        // An installed transformer is compared with doing without it.
        let present = present
            .into_iter()
            .filter(|plugin| plugin.name != name || plugin.digest != candidate.digest)
            .collect();
        let (outputs, occurrences, hidden, said) = Default::default();
        Self { name, present, proposed, outputs, occurrences, hidden, said }
    }

    /// Compares one output. With `keep_texts`, both results of a win stay in the findings.
    pub async fn add(
        &mut self,
        shaper: Shaper<'_>,
        label: String,
        original: Original,
        request: &ShapingRequest,
        keep_texts: bool,
    ) {
        let original = Arc::new(original);
        let present = Shaper { only: Some(&self.present), ..shaper }.shape(original.clone(), request).await;
        let proposed = Shaper { only: Some(&self.proposed), ..shaper }.shape(original.clone(), request).await;
        if request.cancel.is_cancelled() {
            return;
        }
        let attempt = proposed.shaping.attempts.into_iter().find(|attempt| attempt.plugin == self.name);
        let outcome = attempt.as_ref().map(|attempt| attempt.outcome);
        let wins = outcome == Some(AttemptOutcome::Used);
        let present_tokens = tokens::count(&present.text) as i64;
        let hidden_lines =
            if wins { self.add_lines(&label, &original, &present.text, &proposed.text) } else { 0 };
        self.outputs.push(Compared {
            output: label,
            wins,
            outcome,
            cause: attempt.and_then(|attempt| attempt.cause),
            reason: proposed.shaping.reason,
            present_transformer: present
                .shaping
                .transformer
                .filter(|_| present.shaping.decision == Some(Decision::Transformed)),
            present_tokens,
            proposed_tokens: if proposed.text == present.text {
                present_tokens
            } else {
                tokens::count(&proposed.text) as i64
            },
            hidden_lines,
            present_text: (keep_texts && wins).then_some(present.text),
            proposed_text: (keep_texts && wins).then_some(proposed.text),
        });
    }

    /// Notes the lines that only the candidate hides, and its own words. Gives the number of those lines.
    fn add_lines(
        &mut self,
        label: &str,
        original: &Original,
        present: &Redacted,
        proposed: &Redacted,
    ) -> usize {
        // A present transformer may repeat a line in its own words. The candidate gets no credit for that.
        let seen_now: HashSet<_> =
            present.lines().map(|line| unescaped(line.strip_prefix(SAID_PREFIX).unwrap_or(line))).collect();
        let seen_then: HashSet<_> =
            proposed.lines().filter(|line| !line.starts_with(SAID_PREFIX)).map(unescaped).collect();
        let (rows, mut count, mut originals) = (original.rows(), 0, HashSet::new());
        for row in 0..rows.count() {
            let line = rows.text(row).part(unescaped);
            let key = pattern(&line);
            originals.insert(line.as_str());
            *self.occurrences.entry(key).or_default() += 1;
            if line.contains(char::is_alphanumeric)
                && seen_now.contains(&*line)
                && !seen_then.contains(&*line)
            {
                count += 1;
                self.hidden.entry(key).or_insert_with(|| HiddenLine {
                    text: Redacted::from(line).head(LINE_BYTES),
                    output: label.into(),
                    line: Some(rows.number(row) as usize),
                    occurrences: 0,
                    output_index: self.outputs.len(),
                });
            }
        }
        // The present transformer may tell in its own words what the candidate cuts.
        for line in said_lines(present).filter(|line| !originals.contains(line.as_str())) {
            *self.occurrences.entry(pattern(&line)).or_default() += 1;
            let (key, output, output_index) = (pattern(&line), label.into(), self.outputs.len());
            self.hidden.entry(key).or_insert(HiddenLine {
                text: line.head(LINE_BYTES),
                output,
                line: None,
                occurrences: 0,
                output_index,
            });
            count += 1;
        }
        self.said.extend(said_lines(proposed).map(|line| line.head(LINE_BYTES)));
        count
    }

    pub fn finish(mut self) -> Findings {
        let counted = |(key, line)| HiddenLine { occurrences: self.occurrences[&key], ..line };
        let mut hidden: Vec<_> = self.hidden.into_iter().map(counted).collect();
        hidden.sort_by_key(|line| {
            (line.occurrences, line.line.is_none(), line.output_index, line.line, line.text.to_string())
        });
        let mut patterns = HashSet::new();
        self.said.retain(|line| patterns.insert(pattern(line)));
        Findings {
            wins: self.outputs.iter().filter(|output| output.wins).count(),
            saved_tokens: self
                .outputs
                .iter()
                .map(|output| output.present_tokens - output.proposed_tokens)
                .sum(),
            outputs: self.outputs,
            hidden,
            said: self.said,
        }
    }
}

fn unescaped(line: &str) -> &str {
    line.trim_start_matches(ESCAPE).trim()
}

fn said_lines(result: &Redacted) -> impl Iterator<Item = Redacted> {
    let said = result.borrowed().split_after(&['\n']).filter(|line| line.starts_with(SAID_PREFIX));
    said.map(|line| line.part(|line| line[SAID_PREFIX.len()..].trim()).into())
}

/// A hash of a line without its spaces, its digits and its hexadecimal ids.
fn pattern(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    for part in line.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_id = word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let rest = if is_id { &part[word.len()..] } else { part };
        rest.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).for_each(|c| c.hash(&mut hasher));
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn lines_are_of_one_kind_only_when_they_differ_in_numbers() {
        assert_eq!(pattern("+ db7 at 9f3ac01b took 12 ms"), pattern("+ db130 at 0a1b2c3d took 3 ms"));
        assert_ne!(pattern("+ db7"), pattern("- db7"));
        assert_ne!(pattern("+ db7"), pattern("+ prod7"));
    }
}
