//! Makes a conversation cheaper to send again and again. cofferdam's own loop, the proxy and `compression replay`
//! all use this. What is sent depends only on the conversation so far and on the prices, so any process that
//! adds the same entries sends the same text.
//!
//! - A *pointer* stands for a run of lines that an earlier entry still shows.
//! - A *batch* puts old outputs away. Each leaves a *stub*, with the handle that reads it back and the names
//!   that first occurred in it. Between batches, what was sent never changes.

mod batches;
mod pointers;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub use batches::CachePrices;
use pointers::{Line, POINTER_BYTES, Pointer, View};
pub use text::Text;

/// How a pointer to a whole earlier result starts.
pub const POINTER_START: &str = "[Unchanged: the same text as the result of ";
/// An error up to this size is worth reading again.
const SHORT_ERROR_BYTES: usize = 500;
/// How a stub starts.
pub const STUB_START: &str = "[Output removed to save room: ";
/// A stub's names take a tenth of the output's size at most, or this many bytes.
const MIN_NAME_BYTES: usize = 100;

/// Decides how soon an output is old.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// What a command or a search printed.
    Command,
    File,
    /// It may hold instructions or a report.
    Other,
}

/// A tool call.
#[derive(Clone, Default)]
pub struct Call<T> {
    /// The tool or the command, with the start of its arguments, on one line.
    pub label: T,
    /// The tool's name and the text of its arguments.
    pub text: String,
}

/// A tool's result, as it is sent when nothing is reduced.
#[derive(Clone)]
pub struct Output<T> {
    pub text: T,
    pub call: Call<T>,
    pub kind: OutputKind,
    pub is_failed: bool,
    /// The handle of its stored original, if it was shaped.
    pub handle: Option<String>,
    /// Its size before it was shaped.
    pub unshaped_bytes: usize,
}

/// What the requests so far cost in bytes of uncached input, as they came and as they were sent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bill {
    pub before: f64,
    pub after: f64,
}

/// How an output is sent.
pub enum Sent<'a, T> {
    Whole,
    WithPointers(&'a T),
    PutAway { stub: &'a T, handle: &'a str },
}

#[derive(Clone)]
enum HistoryEntry<T> {
    /// Words and thinking, which never change.
    Fixed(usize),
    Call {
        label: T,
        bytes: usize,
        lines: Vec<Line>,
    },
    Output(Box<TrackedOutput<T>>),
}

#[derive(Clone)]
struct TrackedOutput<T> {
    output: Output<T>,
    step: usize,
    lines: Vec<Line>,
    /// Hashes of its text, of its call, and of the files that the call names.
    hash: u64,
    call: u64,
    files: Vec<u64>,
    names: Vec<Range<usize>>,
    stub_bytes: usize,
    /// False once it is put away, or could not be stored.
    is_removable: bool,
    pointers: Vec<Pointer>,
    /// The text with its pointers, or the stub.
    reduced: Option<T>,
    /// Set once it is put away.
    stored_as: Option<String>,
}

/// A conversation so far. Each `add_` method appends one *entry*, and gives its index.
#[derive(Clone)]
pub struct Reducer<T> {
    prices: CachePrices,
    /// The words before a handle in a stub.
    read_back: &'static str,
    entries: Vec<HistoryEntry<T>>,
    view: View,
    /// For the hash of a text, the output that shows it whole.
    whole_outputs: HashMap<u64, usize>,
    /// For the hash of a call, the step of its latest output if that had pointers.
    pointed_runs: HashMap<u64, usize>,
    /// The requests so far.
    steps: usize,
    known_names: HashSet<u64>,
    /// For the hash of a call or of a file's name, the latest step with it.
    latest_runs: HashMap<u64, usize>,
    latest_mentions: HashMap<u64, usize>,
    /// How many entries the last request had.
    sent_entries: usize,
    bill: Bill,
}

impl<T: Text> HistoryEntry<T> {
    fn sent_bytes(&self) -> usize {
        match self {
            Self::Fixed(bytes) | Self::Call { bytes, .. } => *bytes,
            Self::Output(tracked) => tracked.reduced.as_ref().unwrap_or(&tracked.output.text).len(),
        }
    }

    fn unreduced_bytes(&self) -> usize {
        if let Self::Output(tracked) = self { tracked.output.unshaped_bytes } else { self.sent_bytes() }
    }

    /// The first word of its call, and the first file that the call names.
    fn add_name(&self, text: &mut T) {
        let label = match self {
            Self::Fixed(_) => return,
            Self::Call { label, .. } => {
                text.add_words("your call ");
                label
            }
            Self::Output(tracked) => &tracked.output.call.label,
        };
        let first = label.find(' ').unwrap_or(label.len());
        let file = text::file_names(label).find(|name| name.start > first);
        text.add_part(label, 0..if file.is_some() { first } else { label.floor_char_boundary(24) });
        if let Some(file) = file {
            text.add_words(" ");
            text.add_part(label, file);
        }
    }
}

impl<T: Text> Reducer<T> {
    pub fn new(prices: CachePrices, read_back: &'static str) -> Self {
        Self {
            prices,
            read_back,
            entries: Vec::new(),
            view: View::default(),
            whole_outputs: HashMap::new(),
            pointed_runs: HashMap::new(),
            steps: 0,
            known_names: HashSet::new(),
            latest_runs: HashMap::new(),
            latest_mentions: HashMap::new(),
            sent_entries: 0,
            bill: Bill::default(),
        }
    }

    pub fn add_fixed(&mut self, bytes: usize) -> usize {
        self.add(HistoryEntry::Fixed(bytes))
    }

    pub fn add_call(&mut self, Call { label, text }: &Call<T>) -> usize {
        self.known_names.extend(text::code_names(text).map(|name| self.view.hash(&text[name])));
        self.latest_mentions
            .extend(text::file_names(text).map(|name| (self.view.hash(&text[name]), self.steps)));
        self.add(HistoryEntry::Call { label: label.clone(), bytes: text.len(), lines: self.view.lines(text) })
    }

    pub fn add_output(&mut self, mut output: Output<T>) -> usize {
        let (text, call) = (&output.text, std::mem::take(&mut output.call.text));
        let mut room = (text.len() / 10).max(MIN_NAME_BYTES);
        let mut names = Vec::new();
        for name in text::code_names(text) {
            if name.len() < room && self.known_names.insert(self.view.hash(&text[name.clone()])) {
                room -= name.len() + 1;
                names.push(name);
            }
        }
        let mut tracked = TrackedOutput {
            step: self.steps,
            lines: self.view.lines(text),
            hash: self.view.hash(text),
            call: self.view.hash(&call),
            files: text::file_names(&call).map(|name| self.view.hash(&call[name])).collect(),
            names,
            stub_bytes: 0,
            is_removable: true,
            pointers: Vec::new(),
            reduced: None,
            stored_as: None,
            output,
        };
        // A document often holds instructions, which apply although no call names it again.
        if tracked.output.kind == OutputKind::File
            && text::file_names(&call).any(|name| call[name].ends_with(".md"))
        {
            tracked.output.kind = OutputKind::Other;
        }
        tracked.stub_bytes = self.stub(&tracked, "00000000").len();
        self.latest_runs.insert(tracked.call, self.steps);
        self.add(HistoryEntry::Output(tracked.into()))
    }

    /// Call this where a request ends. If it makes a batch, it gives the first entry that changed. `keep` stores
    /// an output and gives its handle; an output that it refuses stays.
    pub fn end_request(
        &mut self,
        is_cache_expired: bool,
        mut keep: impl FnMut(usize, &Output<T>) -> Option<String>,
    ) -> Option<usize> {
        let mut first_changed = None;
        for index in self.batch(is_cache_expired) {
            let HistoryEntry::Output(tracked) = &self.entries[index] else { continue };
            let stub = keep(index, &tracked.output).map(|handle| (self.stub(tracked, &handle), handle));
            let HistoryEntry::Output(tracked) = &mut self.entries[index] else { continue };
            tracked.is_removable = false;
            if let Some((stub, handle)) = stub {
                tracked.reduced = Some(stub);
                tracked.stored_as = Some(handle);
                tracked.lines = Vec::new();
                tracked.pointers = Vec::new();
                tracked.output.text = T::default();
                first_changed = Some(index);
            }
        }
        if first_changed.is_some() {
            // No pointer may outlive its target, so all are made again.
            self.view.clear();
            self.whole_outputs.clear();
            self.pointed_runs.clear();
            (0..self.entries.len()).for_each(|index| self.place(index, first_changed <= Some(index)));
        }
        let cached = if is_cache_expired { 0 } else { self.sent_entries };
        self.bill.before += self.cost(cached, HistoryEntry::unreduced_bytes);
        self.bill.after +=
            self.cost(cached.min(first_changed.unwrap_or(usize::MAX)), HistoryEntry::sent_bytes);
        self.sent_entries = self.entries.len();
        self.steps += 1;
        first_changed
    }

    pub fn sent(&self, index: usize) -> Sent<'_, T> {
        let HistoryEntry::Output(tracked) = &self.entries[index] else { return Sent::Whole };
        match (&tracked.reduced, &tracked.stored_as) {
            (Some(stub), Some(handle)) => Sent::PutAway { stub, handle },
            (Some(text), None) => Sent::WithPointers(text),
            (None, _) => Sent::Whole,
        }
    }

    pub fn bill(&self) -> Bill {
        self.bill
    }

    fn cost(&self, cached: usize, bytes: fn(&HistoryEntry<T>) -> usize) -> f64 {
        let sum = |entries: &[HistoryEntry<T>]| entries.iter().map(bytes).sum::<usize>() as f64;
        sum(&self.entries[..cached]) * self.prices.read + sum(&self.entries[cached..]) * self.prices.write
    }

    fn add(&mut self, entry: HistoryEntry<T>) -> usize {
        self.entries.push(entry);
        self.place(self.entries.len() - 1, true);
        self.entries.len() - 1
    }

    /// Adds an entry's lines to the view, which must hold exactly the entries before it. With `may_change`, its
    /// pointers are computed again first.
    fn place(&mut self, index: usize, may_change: bool) {
        let (earlier, [entry, ..]) = self.entries.split_at_mut(index) else { return };
        let tracked = match entry {
            HistoryEntry::Fixed(_) => return self.view.add(&[], &[]),
            HistoryEntry::Call { lines, .. } => return self.view.add(lines, &[]),
            HistoryEntry::Output(tracked) if tracked.stored_as.is_some() => return self.view.add(&[], &[]),
            HistoryEntry::Output(tracked) => tracked,
        };
        // A model that makes the same call straight after a pointer wants the text itself.
        let is_asked_again =
            tracked.step > 0 && self.pointed_runs.get(&tracked.call) == Some(&(tracked.step - 1));
        if may_change {
            tracked.pointers.clear();
            tracked.reduced = None;
            let whole = self.whole_outputs.get(&tracked.hash).filter(|_| !tracked.output.is_failed);
            if !is_asked_again {
                tracked.make_pointers(earlier, &self.view, whole.copied());
            }
        }
        if tracked.pointers.is_empty() {
            self.whole_outputs.entry(tracked.hash).or_insert(index);
        } else {
            self.pointed_runs.insert(tracked.call, tracked.step);
        }
        self.view.add(&tracked.lines, &tracked.pointers);
    }

    fn stub(&self, tracked: &TrackedOutput<T>, handle: &str) -> T {
        let mut stub = T::default();
        stub.add_words(STUB_START);
        stub.add_words(self.read_back);
        stub.add_handle(handle);
        stub.add_words("]");
        for (place, name) in tracked.names.iter().enumerate() {
            stub.add_words(if place == 0 { "\nIt named: " } else { " " });
            stub.add_part(&tracked.output.text, name.clone());
        }
        stub
    }
}

impl<T: Text> TrackedOutput<T> {
    /// `whole` is an earlier output with the same text.
    fn make_pointers(&mut self, earlier: &[HistoryEntry<T>], view: &View, whole: Option<usize>) {
        let text = &self.output.text;
        if let Some((target, HistoryEntry::Output(same))) = whole.map(|target| (target, &earlier[target])) {
            let (mut pointer, label) = (T::default(), &same.output.call.label);
            pointer.add_words(POINTER_START);
            pointer.add_part(label, 0..label.len());
            pointer.add_words(" above.]");
            if pointer.len() * 2 <= text.len() {
                self.pointers = vec![Pointer { lines: 0..self.lines.len(), target, bytes: text.len() }];
                self.reduced = Some(pointer);
                return;
            }
        }
        if self.output.is_failed && text.len() <= SHORT_ERROR_BYTES {
            return;
        }
        let cost = |target: usize| {
            let mut name = T::default();
            earlier[target].add_name(&mut name);
            POINTER_BYTES + name.len()
        };
        self.pointers = view.pointers(&self.lines, cost);
        let name = |target: usize, text: &mut T| earlier[target].add_name(text);
        self.reduced =
            (!self.pointers.is_empty()).then(|| pointers::write(text, &self.lines, &self.pointers, name));
    }
}
