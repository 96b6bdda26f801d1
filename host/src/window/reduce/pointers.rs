//! Finds the runs of lines that the window shows already, and writes a pointer in place of each.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::Text;

/// A run must save this many bytes more than its pointer takes.
const MIN_GAIN: usize = 30;
/// How many positions are kept for a line that occurs often: the earliest ones and the latest ones.
const MAX_POSITIONS: usize = 8;

/// One line of an entry.
#[derive(Clone)]
pub(super) struct Line {
    /// With its line end.
    bytes: Range<usize>,
    /// A hash of its text without its number.
    key: u64,
    number: Option<usize>,
    /// It has too little text to start a run.
    is_trivial: bool,
}

/// Lines of an entry that a pointer stands for.
#[derive(Debug, Clone)]
pub(super) struct Pointer {
    pub lines: Range<usize>,
    /// The entry that shows them.
    pub target: usize,
    pub bytes: usize,
}

/// The lines that are in view.
#[derive(Clone, Default)]
pub(super) struct View {
    hasher: RandomState,
    /// For each entry, the key of each line; `None` for one that is not shown.
    keys: Vec<Vec<Option<u64>>>,
    positions: HashMap<u64, Vec<(usize, usize)>>,
}

impl View {
    pub fn hash(&self, text: &str) -> u64 {
        self.hasher.hash_one(text)
    }

    pub fn lines(&self, text: &str) -> Vec<Line> {
        let mut end = 0;
        let line = |line: &str| {
            end += line.len();
            let (number, words) = without_number(line.strip_suffix('\n').unwrap_or(line));
            Line {
                bytes: end - line.len()..end,
                key: self.hash(words),
                number,
                is_trivial: words.trim().len() < 3,
            }
        };
        text.split_inclusive('\n').map(line).collect()
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.positions.clear();
    }

    /// Adds the next entry, with those of its lines that no pointer stands for.
    pub fn add(&mut self, lines: &[Line], pointers: &[Pointer]) {
        let entry = self.keys.len();
        let mut keys: Vec<_> = lines.iter().map(|line| Some(line.key)).collect();
        for pointer in pointers {
            keys[pointer.lines.clone()].fill(None);
        }
        for (index, line) in
            lines.iter().enumerate().filter(|(index, line)| !line.is_trivial && keys[*index].is_some())
        {
            let positions = self.positions.entry(line.key).or_default();
            if positions.len() == MAX_POSITIONS {
                positions.remove(MAX_POSITIONS / 2);
            }
            positions.push((entry, index));
        }
        self.keys.push(keys);
    }

    /// The first line of each run stays, so that the reader can find the rest. So does the last line of the text,
    /// which often has a status. `cost` gives the size of a pointer to an entry.
    pub fn pointers(&self, lines: &[Line], cost: impl Fn(usize) -> usize) -> Vec<Pointer> {
        let lines = &lines[..lines.len().saturating_sub(1)];
        let (mut pointers, mut start) = (Vec::new(), 0);
        while let Some(first) = lines.get(start) {
            let length = |&(entry, line): &(usize, usize)| {
                let pairs = lines[start..].iter().zip(&self.keys[entry][line..]).enumerate();
                // A pointer names only its first and last line number.
                let is_same = |(offset, (own, key)): &(usize, (&Line, &Option<u64>))| {
                    Some(own.key) == **key && own.number == first.number.map(|number| number + offset)
                };
                (pairs.take_while(is_same).count(), entry)
            };
            let positions = self.positions.get(&first.key).into_iter().flatten();
            let (count, target) = positions.map(length).max().unwrap_or_default();
            let bytes = if count > 1 { lines[start + count - 1].bytes.end - first.bytes.end } else { 0 };
            if count > 1 && bytes >= cost(target) + MIN_GAIN {
                pointers.push(Pointer { lines: start + 1..start + count, target, bytes });
                start += count;
            } else {
                start += 1;
            }
        }
        pointers
    }
}

/// About the size of a pointer without the name of its target.
pub(super) const POINTER_BYTES: usize = 28;

/// The text with its pointers. `name` adds the name of an entry.
pub(super) fn write<T: Text>(
    text: &T,
    lines: &[Line],
    pointers: &[Pointer],
    name: impl Fn(usize, &mut T),
) -> T {
    let (mut sent, mut done) = (T::default(), 0);
    for pointer in pointers {
        let (first, last) = (&lines[pointer.lines.start], &lines[pointer.lines.end - 1]);
        sent.add_part(text, done..first.bytes.start);
        if let Some((first, last)) = first.number.zip(last.number) {
            sent.add_words("[lines ");
            sent.add_number(first);
            sent.add_words("-");
            sent.add_number(last);
            sent.add_words(" as in ");
        } else {
            sent.add_words("[+");
            sent.add_number(pointer.lines.len());
            sent.add_words(if pointer.lines.len() == 1 { " line as in " } else { " lines as in " });
        }
        name(pointer.target, &mut sent);
        sent.add_words(" above]\n");
        done = last.bytes.end;
    }
    sent.add_part(text, done..text.len());
    sent
}

/// Splits off the number that `cat -n`, `grep -n` or a tool put before a line.
fn without_number(line: &str) -> (Option<usize>, &str) {
    let digits = line.trim_start_matches(' ');
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = digits[..digits.len() - rest.len()].parse().ok().filter(|number| *number < 1 << 30);
    let is_date_or_time =
        |words: &&str| !rest.starts_with(['\t', '→']) && words.starts_with(|c: char| c.is_ascii_digit());
    match rest.strip_prefix(['\t', '→', ':', '-']).filter(|words| number.is_some() && !is_date_or_time(words))
    {
        Some(words) => (number, words),
        None => (None, line),
    }
}
