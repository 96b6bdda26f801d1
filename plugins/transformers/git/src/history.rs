//! Writes a long `git log` as one line for each commit, with more for the newest.

use cofferdam_sdk::Plan;
use transformer_lines::{fits, said, squeeze};

/// A log of up to this many commits is left alone. A longer one shows bodies and files for this many.
const RECENT: usize = 15;

/// The hash on a line that opens a commit, and what follows it.
pub fn hash(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("commit ")?;
    let digits = rest.bytes().take_while(u8::is_ascii_hexdigit).count();
    (digits >= 7).then(|| (&rest[..digits.min(8)], &rest[digits..]))
}

/// Declines a short log that fits.
pub fn plan(lines: &[&str], critical: &[usize], fits_whole: bool, budget: usize) -> Option<Plan> {
    let commits: Vec<&[&str]> = lines.chunk_by(|_, next| hash(next).is_none()).collect();
    if fits_whole && commits.len() <= RECENT {
        return None;
    }
    let author = field(commits.first()?, "Author:");
    let one_author = commits.iter().all(|commit| field(commit, "Author:") == author);
    let write = |detailed: usize, shown: usize| {
        let by = if one_author { format!(" by {author}") } else { String::new() };
        let mut out =
            vec![format!("{} commits{by}; bodies and files for the first {detailed}", commits.len())];
        for (place, commit) in commits.iter().enumerate().take(shown) {
            describe(commit, !one_author, place < detailed, &mut out);
        }
        if shown < commits.len() {
            out.push(format!("and {} more commits", commits.len() - shown));
        }
        let mut plan = said(&out);
        critical.iter().for_each(|&index| plan.keep(index));
        plan
    };
    let all = commits.len();
    [(RECENT, all), (3, all), (3, 200), (3, 100), (0, 50), (0, 20), (0, 8)]
        .into_iter()
        .map(|(detailed, shown)| write(detailed.min(all), shown))
        .find(|plan| fits(plan, lines, budget))
}

fn field<'a>(commit: &[&'a str], name: &str) -> &'a str {
    commit.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim()
}

fn describe(commit: &[&str], with_author: bool, detailed: bool, out: &mut Vec<String>) {
    let (short, refs) = hash(commit[0]).unwrap_or_default();
    let mut message =
        commit.iter().filter_map(|line| line.strip_prefix("    ")).filter(|line| !line.is_empty());
    let name = field(commit, "Author:").split(" <").next().unwrap_or_default();
    let author = if with_author { format!(" {name}:") } else { String::new() };
    let subject = message.next().unwrap_or_default();
    out.push(format!("{short}{refs} {}{author} {subject}", day(field(commit, "Date:"))));
    if !detailed {
        // A note, or the output of a later command, is no part of a commit.
        let rest = commit.iter().skip_while(|line| !line.is_empty());
        let is_other_text =
            |line: &&&str| line.contains(' ') && !line.starts_with(' ') && !line.contains('\t');
        out.extend(rest.filter(is_other_text).map(|line| line.to_string()));
        return;
    }
    out.extend(message.map(|line| format!("  {line}")));
    let files: Vec<String> = commit
        .iter()
        .skip_while(|line| !line.is_empty())
        .filter(|line| !line.is_empty() && !line.starts_with("    ") && !line.contains(" changed, "))
        .map(|line| squeeze(line.trim_end_matches(['+', '-'])).replace(" | ", " "))
        .collect();
    if !files.is_empty() {
        out.push(format!("  {}", files.join(", ")));
    }
}

/// Drops the weekday and the time from git's default form of a date.
fn day(date: &str) -> String {
    match date.split_whitespace().collect::<Vec<_>>()[..] {
        [_, month, day, _, year, _] => format!("{month} {day} {year}"),
        _ => date.into(),
    }
}
