//! A finished output (an original): its start in memory, a sketch of the rest (see `sketch`), and the means
//! to store it.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::cap::Totals;
use super::rows::{Index, Rows};
use super::sketch::{Sketch, Sketcher};
use super::storage::Storage;
use crate::critical::Critical;
use crate::secrets::{Redacted, RedactedStr};
use crate::system::locked;

/// How much of an output's start, and of its end, stays in memory. A transformer sees only this much.
pub(super) const IN_MEMORY_BYTES: usize = 4 * 1024 * 1024;
const TAIL_BYTES: usize = 512 * 1024;

/// Collects the redacted text that is to be stored.
pub(super) struct Recorder {
    critical: Arc<Critical>,
    storage: Storage,
    start: Redacted,
    rest: Option<Sketcher>,
}

impl Recorder {
    pub fn new(critical: Arc<Critical>, storage: Storage) -> Recorder {
        Recorder { critical, storage, start: Redacted::default(), rest: None }
    }

    pub fn push(&mut self, mut text: RedactedStr<'_>) {
        if self.rest.is_none() {
            let (fitting, over) = text.split_at(text.floor_char_boundary(IN_MEMORY_BYTES - self.start.len()));
            self.start.push(&fitting);
            if over.is_empty() {
                return;
            }
            self.storage.append(&self.start);
            let mut rest = Sketcher::new(Arc::clone(&self.critical), TAIL_BYTES);
            rest.push(self.start.borrowed().split_at(whole_lines_end(&self.start)).1);
            self.rest = Some(rest);
            text = over;
        }
        if let Some(rest) = &mut self.rest
            && !text.is_empty()
        {
            rest.push(text);
            self.storage.append(&text.into());
        }
    }

    pub fn finish(mut self, totals: Totals) -> Original {
        let overhang = match self.rest {
            Some(_) => self.start.split_off(whole_lines_end(&self.start)),
            None => Redacted::default(),
        };
        Original {
            start: self.start,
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
    start: Redacted,
    /// The start of the line that did not fit in memory.
    overhang: Redacted,
    rest: Option<Sketch>,
    totals: Totals,
    critical: Arc<Critical>,
    /// Built on first use, as most outputs are small and pass unexamined.
    index: OnceLock<Index>,
    storage: Mutex<Storage>,
}

impl Original {
    /// The whole text, or the whole lines of its first 4 MiB.
    pub fn start(&self) -> &Redacted {
        &self.start
    }

    /// Whether [`Self::start`] is all of the stored text.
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

    /// Writes and syncs the file ahead of [`Self::store`]. If `store` is never called, the file is removed.
    pub fn prepare_to_store(&self) {
        self.written().sync();
    }

    /// Stores the text and gives its handle. A second call gives the same result.
    pub fn store(&self) -> io::Result<String> {
        self.written().commit()
    }

    fn written(&self) -> MutexGuard<'_, Storage> {
        let mut storage = locked(&self.storage);
        if matches!(*storage, Storage::Unopened(_)) {
            storage.append(&self.start);
        }
        storage
    }

    pub fn lost_bytes(&self) -> u64 {
        self.totals.lost_bytes
    }

    pub fn rows(&self) -> Rows<'_> {
        let index = self.index.get_or_init(|| {
            Index::new(
                &self.start,
                &self.overhang,
                self.rest.as_ref(),
                self.totals.lost_critical,
                &self.critical,
            )
        });
        Rows::new(&self.start, index)
    }
}
