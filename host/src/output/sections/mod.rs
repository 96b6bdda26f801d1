//! Divides an output among the commands that printed it, and tells which parts are text that was asked for.
//!
//! A shell marks no boundaries, so they are found from what each command is known to print. Neighbours that
//! cannot be told apart stay one section. A boundary never decides what an installed transformer may see.

mod commands;
mod line_forms;
#[cfg(test)]
mod tests;

use std::ops::Range;

use commands::{Kind, Part};

/// The lines that one command printed.
#[derive(Debug)]
pub(super) struct Section {
    /// Indexes into the lines of the text.
    pub lines: Range<usize>,
    pub bytes: usize,
    /// Not redacted yet.
    pub command: String,
    /// It is source, prose or the names in one folder, which are paged and never summarised.
    pub is_paged: bool,
    file_text: FileText,
}

/// How much of an output is the text of files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileText {
    None,
    /// It has data, hits or a diff, which may be summarised.
    Quoted,
    /// It has source or prose.
    AskedFor,
}

pub fn file_text(text: &str, line: &str, exit_code: Option<i32>, budget: usize) -> FileText {
    find(text, Some(line), exit_code, budget)
        .iter()
        .map(|section| section.file_text)
        .max()
        .unwrap_or(FileText::None)
}

/// The sections that have lines, in order. `line` is the shell line that printed the output.
pub(super) fn find(text: &str, line: Option<&str>, exit_code: Option<i32>, budget: usize) -> Vec<Section> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let parts = commands::parts(line.unwrap_or_default());
    let mut sections = Vec::new();
    let mut start = 0;
    for (end, Part { kind, command }) in ends(&parts, &lines).into_iter().zip(parts) {
        let own = &lines[start..end];
        let bytes = own.iter().map(|line| line.len()).sum();
        let is_paged = match kind {
            Kind::Echo(_) | Kind::Folder => true,
            Kind::Source => !line_forms::is_log_or_diff(own),
            // Settings are read to be edited. Only a large document is data.
            Kind::Json => bytes <= budget,
            Kind::AnyFile => line_forms::is_source_or_prose(own, 1),
            Kind::Other => exit_code.unwrap_or(0) == 0 && line_forms::is_source_or_prose(own, 2),
            _ => false,
        };
        let file_text = match kind {
            Kind::Echo(_) | Kind::Folder | Kind::Paths | Kind::Log | Kind::Status => FileText::None,
            _ if is_paged => FileText::AskedFor,
            Kind::Other => FileText::None,
            _ => FileText::Quoted,
        };
        if !own.is_empty() {
            sections.push(Section { lines: start..end, bytes, command, is_paged, file_text });
        }
        start = end;
    }
    sections
}

/// The line at which each part ends. Dynamic programming finds the division with the highest total
/// [`line_forms::likeness`].
fn ends(parts: &[Part], lines: &[&str]) -> Vec<usize> {
    let mut ends = vec![lines.len(); parts.len()];
    if parts.len() == 1 {
        return ends;
    }
    // For each part, the best score of the lines so far if the last of them is that part's or an earlier one's.
    let mut best = vec![0_i64; parts.len()];
    // For each line, a bit for each part that holds the line in that best division.
    let mut holders = Vec::with_capacity(lines.len());
    for line in lines {
        let (line, mut bits, mut earlier) = (line.trim_end_matches(['\r', '\n']), 0_u64, i64::MIN);
        for (place, part) in parts.iter().enumerate() {
            let own = best[place] + line_forms::likeness(&part.kind, line);
            if own > earlier {
                earlier = own;
                bits |= 1 << place;
            }
            best[place] = earlier;
        }
        holders.push(bits);
    }
    let mut place = parts.len() - 1;
    for (index, bits) in holders.iter().enumerate().rev() {
        while bits & (1 << place) == 0 {
            place -= 1;
            ends[place] = index + 1;
        }
    }
    ends[..place].fill(0);
    ends
}
