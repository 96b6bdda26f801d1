//! A finished output: its window in memory, a sketch of the rest, and the way to store it.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::cap::Totals;
use super::rows::{Index, Rows};
use super::sketch::{Sketch, Sketcher};
use super::storage::Storage;
use crate::output::critical::Critical;
use crate::redact::Redacted;

/// The most that a transformer is given.
pub(super) const WINDOW: usize = 4 * 1024 * 1024;
const SAMPLE_START: usize = 8 * 1024;
const SAMPLE_END: usize = 2 * 1024;

/// Collects the redacted text that is to be stored.
pub(super) struct Recorder {
    critical: Arc<Critical>,
    storage: Storage,
    start: String,
    rest: Option<Sketcher>,
}

impl Recorder {
    pub fn new(critical: Arc<Critical>, storage: Storage) -> Recorder {
        Recorder { critical, storage, start: String::new(), rest: None }
    }

    pub fn push(&mut self, mut text: &str) {
        if self.rest.is_none() {
            let (fitting, over) = text.split_at(text.floor_char_boundary(WINDOW - self.start.len()));
            self.start.push_str(fitting);
            if over.is_empty() {
                return;
            }
            self.storage.append(&Redacted::composed(self.start.clone()));
            let mut rest = Sketcher::new(Arc::clone(&self.critical));
            rest.push(&self.start[whole_lines_end(&self.start)..]);
            self.rest = Some(rest);
            text = over;
        }
        if let Some(rest) = &mut self.rest
            && !text.is_empty()
        {
            rest.push(text);
            self.storage.append(&Redacted::composed(text.to_owned()));
        }
    }

    pub fn finish(mut self, totals: Totals) -> Original {
        let overhang = match self.rest {
            Some(_) => self.start.split_off(whole_lines_end(&self.start)),
            None => String::new(),
        };
        Original {
            window: Redacted::composed(self.start),
            overhang,
            rest: self.rest.map(Sketcher::finish),
            totals,
            critical: self.critical,
            index: OnceLock::new(),
            storage: Mutex::new(self.storage),
        }
    }
}

fn whole_lines_end(text: &str) -> usize {
    text.rfind('\n').map_or(0, |at| at + 1)
}

/// The cleaned and redacted text of one output. Line numbers are those of the stored text.
pub struct Original {
    window: Redacted,
    /// The start of the line that the window had no room for.
    overhang: String,
    rest: Option<Sketch>,
    totals: Totals,
    critical: Arc<Critical>,
    /// Built on first use, as most outputs are small and pass unexamined.
    index: OnceLock<Index>,
    storage: Mutex<Storage>,
}

impl Original {
    /// The whole text, or the whole lines of its first 4 MiB.
    pub fn window(&self) -> &Redacted {
        &self.window
    }

    /// Whether the window is all of the stored text.
    pub fn is_whole(&self) -> bool {
        self.rest.is_none()
    }

    /// The size in bytes, with what was lost past the cap.
    pub fn bytes(&self) -> u64 {
        self.totals.bytes
    }

    /// The number of lines, with those lost past the cap.
    pub fn lines(&self) -> u64 {
        self.totals.lines
    }

    /// The first 8 KiB and the last 2 KiB, in whole lines where there are any, for ranking transformers.
    pub fn sample(&self) -> Redacted {
        if self.is_whole() && self.window.len() <= SAMPLE_START + SAMPLE_END {
            return self.window.clone();
        }
        let start = if self.window.is_empty() { self.overhang.as_str() } else { self.window.as_str() };
        let start = &start[..start.floor_char_boundary(SAMPLE_START)];
        let start = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
        let end = self.rest.as_ref().map_or(self.window.as_str(), |rest| rest.end.as_str());
        let end = &end[end.ceil_char_boundary(end.len().saturating_sub(SAMPLE_END))..];
        let end =
            end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end);
        Redacted::composed(format!("{start}\n{end}"))
    }

    /// Does the slow part of [`Self::store`], and leaves nothing behind if that is never called.
    pub fn prepare_to_store(&self) {
        self.written().sync();
    }

    /// Stores the text and gives its handle. A second call gives the same result.
    pub fn store(&self) -> io::Result<String> {
        self.written().commit()
    }

    fn written(&self) -> MutexGuard<'_, Storage> {
        let mut storage = self.storage.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(*storage, Storage::Unopened(_)) {
            storage.append(&self.window);
        }
        storage
    }

    pub(in crate::output) fn lost_bytes(&self) -> u64 {
        self.totals.lost_bytes
    }

    pub(in crate::output) fn rows(&self) -> Rows<'_> {
        let index = self.index.get_or_init(|| {
            Index::new(
                &self.window,
                &self.overhang,
                self.rest.as_ref(),
                self.totals.lost_critical,
                &self.critical,
            )
        });
        Rows::new(&self.window, index)
    }
}
