//! Collects a tool's or a command's output, of any length, in bounded memory.
//!
//! - A *spool* ([`Spool`]) receives the output as it arrives, and decodes, cleans and redacts it.
//! - The *original* ([`Original`]) is the finished text, before it is shortened for the model. Its start is
//!   in memory and the rest is on disk.
//! - An *excerpt* ([`Excerpt`]) is the part of an original that a transformer is asked about.
//! - A *handle* is the short id by which a stored original is read back.
//! - A *critical line* reports an error or sums up a run, so shortening must show it or count it.
//! - The *cap* is the limit on the stored size of one output.

mod cap;
mod clean;
mod excerpt;
mod original;
mod rows;
mod sketch;
mod storage;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use crate::critical::Critical;
use crate::secrets::{RedactStream, Redacted, Redactor};
use crate::store::NewArtifact;
use cap::Cap;
use clean::{Cleaner, Decoder};
pub use excerpt::Excerpt;
pub use original::Original;
use original::Recorder;
pub use rows::Rows;
use storage::Storage;

/// A large input is processed in chunks of this size, so that no stage holds a copy of all of it.
const STEP: usize = 64 * 1024;

/// The file on disk that an original is written to. Dropping it without `commit` must leave nothing behind.
pub trait Spill: Send {
    /// Adds text at the end.
    fn append(&mut self, text: &Redacted) -> io::Result<()>;
    /// Flushes the text to disk, which is most of the cost of `commit`.
    fn sync(&mut self) -> io::Result<()>;
    /// Makes the text durable, and gives its handle.
    fn commit(self: Box<Self>) -> io::Result<String>;
}

impl Spill for NewArtifact {
    fn append(&mut self, text: &Redacted) -> io::Result<()> {
        NewArtifact::append(self, text)
    }

    fn sync(&mut self) -> io::Result<()> {
        NewArtifact::sync(self)
    }

    fn commit(self: Box<Self>) -> io::Result<String> {
        NewArtifact::commit(*self).map_err(io::Error::other)
    }
}

type OpenSpill = Box<dyn FnOnce() -> io::Result<Box<dyn Spill>> + Send>;

/// What a [`Spool`] needs.
pub struct SpoolSetup {
    /// Redacts the text before anything else sees it.
    pub redactor: Arc<Redactor>,
    /// Identifies critical lines, which are kept even when they are past the cap.
    pub critical: Arc<Critical>,
    /// Only redact: keep colour codes and carriage returns.
    pub verbatim: bool,
    /// Past this many bytes, only a loss marker, the distinct critical lines and the tail are stored.
    pub cap_bytes: u64,
    /// Called at most once: when the text outgrows memory, or by [`Original::store`].
    pub spill: OpenSpill,
}

/// An output that is still arriving.
pub struct Spool {
    decoder: Decoder,
    cleaner: Option<Cleaner>,
    redaction: RedactStream,
    cap: Cap,
    recorder: Recorder,
    watcher: Option<Watcher>,
}

type Watcher = Box<dyn Fn(&str) + Send + Sync>;

impl Spool {
    /// An empty spool.
    pub fn new(setup: SpoolSetup) -> Spool {
        let SpoolSetup { redactor, critical, verbatim, cap_bytes, spill } = setup;
        Spool {
            decoder: Decoder::new(verbatim),
            cleaner: (!verbatim).then(Cleaner::default),
            redaction: RedactStream::new(redactor),
            cap: Cap::new(cap_bytes, Arc::clone(&critical)),
            recorder: Recorder::new(critical, Storage::Unopened(spill)),
            watcher: None,
        }
    }

    /// `watcher` gets the redacted text as it arrives.
    pub fn watched_by(self, watcher: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// Adds bytes. If the spill fails, [`Original::store`] reports it.
    pub fn push(&mut self, bytes: &[u8]) {
        for step in bytes.chunks(STEP) {
            let mut text = self.decoder.push(step, false);
            if let Some(cleaner) = &mut self.cleaner {
                text = cleaner.push(&text);
            }
            let redacted = self.redaction.push(&text);
            self.watcher.iter().for_each(|watcher| watcher(&redacted));
            self.recorder.push(self.cap.admit(redacted.borrowed()));
        }
    }

    /// Adds all of `input`, and ends the stream.
    pub fn read_all(mut self, mut input: impl io::Read) -> io::Result<Original> {
        let mut chunk = vec![0; STEP];
        while let count @ 1.. = input.read(&mut chunk)? {
            self.push(&chunk[..count]);
        }
        Ok(self.finish())
    }

    /// Ends the stream.
    pub fn finish(self) -> Original {
        let Spool { mut decoder, cleaner, mut redaction, mut cap, mut recorder, .. } = self;
        let mut text = decoder.push(&[], true);
        if let Some(mut cleaner) = cleaner {
            text = cleaner.push(&text);
        }
        let mut redacted = redaction.push(&text);
        redacted.push(&redaction.finish());
        recorder.push(cap.admit(redacted.borrowed()));
        let (ending, totals) = cap.finish();
        recorder.push(ending.borrowed());
        recorder.finish(totals)
    }
}
