//! Collects the lines to show while their cost stays within a limit.

use std::collections::{BTreeMap, HashSet};

use cofferdam_sdk::{Origin, Plan};
use transformer_lines::{MARKER, clip};

use crate::errors::Log;

/// Of a longer line only the start is quoted. An error may be four times as long.
const MAX_LINE: usize = 500;
/// Where a line's prefix is longer than this, its text is quoted without the prefix.
const MAX_PREFIX: usize = 48;
/// About the size of the heading of some quoted lines.
const HEADING: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Shown unchanged, as a line of the output.
    Kept,
    /// Repeated in the transformer's own words, without its prefix and perhaps clipped.
    Quoted,
}

pub struct Picks<'a> {
    log: &'a Log<'a>,
    forms: BTreeMap<usize, Form>,
    notes: BTreeMap<usize, String>,
    /// The texts of the lines so far, and the prefixes that a heading will name.
    texts: HashSet<&'a str>,
    labels: HashSet<&'a str>,
    /// The host refuses a plan that keeps no critical line.
    has_critical: bool,
    used: usize,
    /// The most bytes that `used` may reach.
    pub limit: usize,
}

impl<'a> Picks<'a> {
    pub fn new(log: &'a Log<'a>) -> Self {
        Self {
            log,
            forms: BTreeMap::new(),
            notes: BTreeMap::new(),
            texts: HashSet::new(),
            labels: HashSet::new(),
            has_critical: false,
            used: MARKER,
            limit: 0,
        }
    }

    /// Shows the line if it fits. Gives whether it is shown.
    pub fn take(&mut self, index: usize) -> bool {
        if self.forms.contains_key(&index) {
            return true;
        }
        let (line, text, is_critical) =
            (self.log.lines[index], self.log.texts[index], self.log.is_critical(index));
        let is_plain = text.len() <= self.longest(index) && self.prefix(index).len() <= MAX_PREFIX;
        let is_first_error = is_critical && !self.has_critical && line.len() <= 4 * MAX_LINE;
        let form = if is_plain || is_first_error { Form::Kept } else { Form::Quoted };
        let beside = [index.wrapping_sub(1), index + 1]
            .iter()
            .filter(|line| self.forms.get(line) == Some(&form))
            .count();
        let (cost, gap) = match form {
            Form::Kept => (line.len() + 2, MARKER),
            Form::Quoted if self.labels.contains(self.label(index)) => (self.quote(index).len() + 3, HEADING),
            Form::Quoted => (self.quote(index).len() + self.label(index).len() + 5, HEADING),
        };
        // A line opens a new gap, moves the edge of one, or closes one.
        let used = self.used + cost + gap - beside * gap;
        if used > self.limit {
            return false;
        }
        self.used = used;
        self.forms.insert(index, form);
        self.texts.insert(text);
        if form == Form::Quoted {
            self.labels.insert(self.label(index));
        }
        self.has_critical |= is_critical && form == Form::Kept;
        true
    }

    /// Shows what explains a shown error, except the lines whose text is shown already.
    pub fn take_block(&mut self, error: usize) {
        if !self.forms.contains_key(&error) {
            return;
        }
        let mut block = self.log.block(error);
        if block.iter().all(|&index| self.texts.contains(self.log.texts[index])) {
            return;
        }
        // A short line that repeats, such as `expected:`, gives the others their meaning.
        block
            .retain(|&index| self.log.texts[index].len() < 60 || !self.texts.contains(self.log.texts[index]));
        for index in block {
            self.take(index);
        }
    }

    /// Says the text after a shown line, once.
    pub fn note(&mut self, index: usize, text: String) {
        if !self.notes.contains_key(&index) && self.used + text.len() + 3 <= self.limit {
            self.used += text.len() + 3;
            self.notes.insert(index, text);
        }
    }

    pub fn finish(mut self, origin: &Origin) -> Plan {
        // The host puts back a critical line that is only quoted, so it would appear twice. Keep it instead.
        for (&index, form) in self.forms.iter_mut().filter(|(_, form)| **form == Form::Quoted) {
            let (line, text) = (self.log.lines[index], self.log.texts[index]);
            let used = self.used + (line.len() - text.len()) + 2 * (MARKER + HEADING);
            if self.log.is_critical(index) && text.len() <= 4 * MAX_LINE && used <= self.limit {
                self.used = used;
                *form = Form::Kept;
            }
        }
        let mut plan = Plan::default();
        let mut label = "";
        for (&index, &form) in &self.forms {
            if form == Form::Kept {
                plan.keep(index);
            } else {
                if self.label(index) != label {
                    label = self.label(index);
                    plan.say(format!("{}line {}:", label.replace('\t', ", "), origin.line_number(index)));
                } else if self.forms.range(index.saturating_sub(2)..index).next().is_none() {
                    plan.say(format!("line {}:", origin.line_number(index)));
                }
                plan.say(self.quote(index));
            }
            if let Some(note) = self.notes.remove(&index) {
                plan.say(note);
            }
        }
        plan
    }

    fn longest(&self, index: usize) -> usize {
        if self.log.is_critical(index) { 4 * MAX_LINE } else { MAX_LINE }
    }

    fn quote(&self, index: usize) -> String {
        clip(self.log.texts[index], self.longest(index))
    }

    fn prefix(&self, index: usize) -> &'a str {
        let line = self.log.lines[index].trim_end();
        &line[..line.len().saturating_sub(self.log.texts[index].len())]
    }

    /// The names in a line's prefix, which come before its time.
    fn label(&self, index: usize) -> &'a str {
        let prefix = self.prefix(index);
        prefix.rfind(['\t', '|', ']']).map_or("", |end| &prefix[..=end])
    }
}
