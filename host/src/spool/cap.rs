//! Enforces the cap on the stored size of one output, and writes a marker that says what was lost.

use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use super::sketch::Sketcher;
use crate::critical::Critical;
use crate::secrets::{Redacted, RedactedStr, joined};

/// How far past the cap a line may run, so that an ordinary one is not split.
const GRACE: u64 = 4096;
/// How much of the end is stored of an output that is over the cap.
const TAIL_BYTES: usize = 64 * 1024;

/// The size of the whole output, and how much of it was dropped past the cap.
#[derive(Default)]
pub(super) struct Totals {
    pub bytes: u64,
    pub lines: u64,
    pub lost_bytes: u64,
    pub lost_critical: u64,
}

pub(super) struct Cap {
    limit: u64,
    critical: Arc<Critical>,
    totals: Totals,
    /// The text so far ends within a line.
    is_in_line: bool,
    /// The admitted text (the part within the cap) ends within a line.
    admitted_in_line: bool,
    excess: Option<Sketcher>,
}

impl Cap {
    pub fn new(limit: u64, critical: Arc<Critical>) -> Cap {
        Cap {
            limit,
            critical,
            totals: Totals::default(),
            is_in_line: false,
            admitted_in_line: false,
            excess: None,
        }
    }

    /// The start of `text` that is to be stored.
    pub fn admit<'a>(&mut self, text: RedactedStr<'a>) -> RedactedStr<'a> {
        let end = if self.excess.is_some() { Some(0) } else { self.end_within(&text) };
        let (admitted, excess) = text.split_at(end.unwrap_or(text.len()));
        if end.is_some() {
            self.excess
                .get_or_insert_with(|| Sketcher::new(Arc::clone(&self.critical), TAIL_BYTES))
                .push(excess);
        }
        if !admitted.is_empty() {
            self.admitted_in_line = !admitted.ends_with('\n');
        }
        if !text.is_empty() {
            self.is_in_line = !text.ends_with('\n');
        }
        self.totals.bytes += text.len() as u64;
        self.totals.lines += memchr_iter(b'\n', text.as_bytes()).count() as u64;
        admitted
    }

    /// Returns the totals, and the text to store after the admitted part: normally a loss marker, the
    /// distinct critical lines and the tail.
    pub fn finish(self) -> (Redacted, Totals) {
        let mut totals = self.totals;
        totals.lines += u64::from(self.is_in_line);
        let Some(excess) = self.excess.map(Sketcher::finish) else { return (Redacted::default(), totals) };
        if excess.bytes == excess.end.len() as u64 {
            return (excess.end, totals);
        }
        let tail = if excess.tail().is_empty() { excess.end.borrowed() } else { excess.tail() };
        totals.lost_bytes = excess.bytes - tail.len() as u64;
        totals.lost_critical = excess.unlisted;
        let mut ending = joined![if self.admitted_in_line { "\n" } else { "" }];
        ending.push(&joined![
            "[lost: ",
            excess.lines_before_tail(),
            " lines, ",
            totals.lost_bytes,
            " bytes, "
        ]);
        ending.push(&joined!["past the storage cap of ", self.limit, " bytes; "]);
        ending.push(&joined!["their ", excess.distinct.len(), " distinct error lines and the end follow]\n"]);
        for line in &excess.distinct {
            ending.push(&line.text.borrowed().part(|text| text.trim_end_matches('\n')));
            ending.push(&if line.is_whole { "\n" } else { "[rest of line lost]\n" });
        }
        ending.push(&tail);
        (ending, totals)
    }

    /// Where storing stops, if it stops in `text`.
    fn end_within(&self, text: &str) -> Option<usize> {
        let offset =
            |position: u64| position.saturating_sub(self.totals.bytes).min(text.len() as u64) as usize;
        let (soft, hard) = (offset(self.limit), offset(self.limit.saturating_add(GRACE)));
        match memchr(b'\n', &text.as_bytes()[soft..hard]) {
            Some(newline) => Some(soft + newline + 1),
            None => (hard < text.len()).then(|| text.floor_char_boundary(hard)),
        }
    }
}
