//! Groups a long `git status` by state and folder.

use cofferdam_sdk::Plan;
use transformer_lines::{by_folder, fits, groups, said};

/// A status of up to this many files is left alone if it fits.
const FEW: usize = 60;

/// Whether the text is in the form of `git status --short`.
pub fn is_short(sample: &str) -> bool {
    sample.lines().take(10).filter_map(short_entry).count() >= 9
}

fn short_entry(line: &str) -> Option<(&str, &str)> {
    let (state, path) = line.split_at_checked(2)?;
    let known = state != "  " && state.chars().all(|c| " MTADRCU?!".contains(c));
    path.strip_prefix(' ').filter(|_| known).map(|path| (state, path))
}

/// A file's state and path, in the long or the short form.
fn entry(line: &str) -> Option<(&str, &str)> {
    let Some(rest) = line.strip_prefix('\t') else { return short_entry(line) };
    Some(rest.find(": ").map_or(("", rest), |colon| (&rest[..=colon], rest[colon + 1..].trim_start())))
}

/// Declines a short status that fits.
pub fn plan(lines: &[&str], fits_whole: bool, budget: usize) -> Option<Plan> {
    if fits_whole && lines.iter().copied().filter_map(entry).count() <= FEW {
        return None;
    }
    let write = |limit: usize| {
        let mut out = Vec::new();
        for block in lines.chunk_by(|a, b| entry(a).is_some() && entry(b).is_some()) {
            if entry(block[0]).is_none() && !block[0].is_empty() && !block[0].starts_with("  (use ") {
                out.push(block[0].to_string());
            }
            for same in groups(block.iter().copied().filter_map(entry).map(|entry| (entry.0, entry))) {
                let state = same[0].0;
                let (moves, paths): (Vec<&str>, Vec<&str>) =
                    same.iter().map(|entry| entry.1).partition(|path| path.contains(" -> "));
                out.extend(moves.iter().map(|paths| format!("{state} {paths}")));
                out.extend(by_folder(paths, limit).iter().map(|folder| format!("{state} {folder}")));
            }
        }
        said(&out)
    };
    [usize::MAX, 100, 20, 3].into_iter().map(write).find(|plan| fits(plan, lines, budget))
}
