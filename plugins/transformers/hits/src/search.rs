//! Reads the output of grep and ripgrep, and writes it file by file.

use std::collections::HashMap;

use cofferdam_sdk::Plan;
use transformer_lines::{clip, fits, groups, is_path, number, said, sorted_by, starts_with_any};

/// Past this many hits, those of a common form are sampled even when all would fit.
const MANY: usize = 200;
/// A form is common from this many hits on.
const COMMON: usize = 24;
const DEFINITIONS: &[&str] = &[
    "fn ",
    "pub ",
    "def ",
    "class ",
    "func ",
    "function ",
    "export ",
    "struct ",
    "type ",
    "interface ",
    "impl",
];

#[derive(Clone, Copy)]
struct Hit<'a> {
    path: &'a str,
    /// Empty when the search printed no numbers.
    line: &'a str,
    text: &'a str,
    /// False for a line of context.
    matched: bool,
    /// It follows a `--`, so it starts a block.
    is_apart: bool,
}

/// Hits, and the lines between them that are something else.
pub struct Found<'a> {
    hits: Vec<Hit<'a>>,
    others: Vec<&'a str>,
}

impl Found<'_> {
    fn has_context(&self) -> bool {
        self.hits.iter().any(|hit| !hit.matched)
    }

    /// The number of hits, without their context.
    pub fn matches(&self) -> usize {
        self.hits.iter().filter(|hit| hit.matched).count()
    }
}

/// Reads `12:text` or `12-text`.
fn numbered<'a>(path: &'a str, rest: &'a str) -> Option<Hit<'a>> {
    let (line, rest) = number(rest)?;
    Some(Hit {
        path,
        line,
        text: rest.strip_prefix([':', '-'])?,
        matched: rest.starts_with(':'),
        is_apart: false,
    })
}

fn matched(line: &str, bare: bool) -> Option<Hit<'_>> {
    let (path, rest) = line.split_once(':').filter(|(path, _)| is_path(path))?;
    let plain = || bare.then_some(Hit { path, line: "", text: rest, matched: true, is_apart: false });
    numbered(path, rest).filter(|hit| hit.matched).or_else(plain)
}

/// Reads a text that is mostly hits. `bare` allows hits without a line number.
pub fn parse<'a>(lines: &[&'a str], bare: bool) -> Option<Found<'a>> {
    let bare = bare && lines.iter().filter_map(|line| matched(line, false)).count() * 20 < lines.len();
    let matches: Vec<_> = lines.iter().map(|line| matched(line, bare)).collect();
    let mut found = Found { hits: Vec::new(), others: Vec::new() };
    let (mut heading, mut current) = (None, "");
    for (index, &line) in lines.iter().enumerate().filter(|(_, line)| !matches!(**line, "" | "--")) {
        let context = |path: &'a str| {
            let rest = line.strip_prefix(path)?.strip_prefix('-')?;
            if bare {
                Some(Hit { path, line: "", text: rest, matched: false, is_apart: false })
            } else {
                numbered(path, rest)
            }
        };
        // A dash may be part of a name, so context takes its path from a hit nearby.
        let ahead = || matches[index..].iter().take(30).flatten().find_map(|hit| context(hit.path));
        let hit = heading
            .and_then(|path| numbered(path, line))
            .or_else(|| context(current))
            .or(matches[index])
            .or_else(ahead);
        if let Some(hit) = hit {
            current = hit.path;
            found.hits.push(Hit { is_apart: index > 0 && lines[index - 1] == "--", ..hit });
        } else if is_path(line) && lines.get(index + 1).is_some_and(|next| numbered(line, next).is_some()) {
            heading = Some(line);
        } else {
            found.others.push(line);
        }
    }
    // Lines with context are read as code, so they keep their indent.
    if !found.has_context() {
        found.hits.iter_mut().for_each(|hit| hit.text = hit.text.trim());
    }
    (found.matches() >= 3 && found.others.len() * 4 <= found.hits.len()).then_some(found)
}

/// The text's punctuation and its first word, when that could be a keyword.
fn form(text: &str) -> String {
    let keyword = text
        .split_whitespace()
        .next()
        .filter(|word| word.chars().all(char::is_alphabetic))
        .unwrap_or_default();
    keyword.chars().chain(text.chars().filter(|c| !c.is_alphanumeric() && *c != '_')).collect()
}

fn row(hit: &Hit, width: usize) -> String {
    format!("{}{}{}", hit.line, if hit.matched { ':' } else { '-' }, clip(hit.text, width))
}

/// Shows every hit when they are not many and fit, or else every file with its most useful hits.
pub fn plan(found: &Found, budget: usize) -> Option<Plan> {
    let finish = |mut out: Vec<String>| {
        out.extend(crate::describe_others(&found.others));
        said(&out)
    };
    let files = groups(found.hits.iter().map(|hit| (hit.path, hit)));
    let many = found.matches() > MANY;
    if !many || found.has_context() {
        let mut out = Vec::new();
        for hits in &files {
            out.push(hits[0].path.to_string());
            for (place, hit) in hits.iter().enumerate() {
                if hit.is_apart && place > 0 {
                    out.push("--".into());
                }
                out.push(row(hit, 500));
            }
        }
        let plan = finish(out);
        if fits(&plan, &[], budget) {
            return Some(plan);
        }
    }
    let mut forms: HashMap<String, usize> = HashMap::new();
    for hit in found.hits.iter().filter(|hit| hit.matched) {
        *forms.entry(form(hit.text)).or_default() += 1;
    }
    let ranked: Vec<Vec<(usize, &Hit)>> = files.iter().map(|hits| best_first(hits, &forms, many)).collect();
    let write = |(quota, listed): (usize, usize)| {
        let mut out = vec![format!("{} hits in {} files", found.matches(), files.len())];
        for (hits, best) in files.iter().zip(&ranked).take(listed) {
            let shown = sorted_by(&best[..best.len().min(quota)], |(place, _)| *place as f64);
            let (path, count) = (hits[0].path, hits.iter().filter(|hit| hit.matched).count());
            out.push(match shown.len() {
                0 => format!("{path} ({count})"),
                all if all == count => path.into(),
                some => format!("{path} ({count} hits, {some} shown)"),
            });
            out.extend(shown.iter().map(|(_, hit)| row(hit, 160)));
        }
        if listed < files.len() {
            out.push(format!("and {} more files", files.len() - listed));
        }
        finish(out)
    };
    let quotas = [usize::MAX, 40, 20, 12, 8, 5, 3, 2, 1, 0].map(|quota| (quota, usize::MAX));
    quotas.into_iter().chain([(0, 200), (0, 80), (0, 20)]).map(write).find(|plan| fits(plan, &[], budget))
}

/// A file's hits with their positions in `hits`: definitions and rare forms first.
fn best_first<'a>(
    hits: &[&'a Hit<'a>],
    forms: &HashMap<String, usize>,
    sample: bool,
) -> Vec<(usize, &'a Hit<'a>)> {
    let matches = hits.iter().copied().enumerate().filter(|(_, hit)| hit.matched);
    let mut best = Vec::new();
    for same in groups(matches.map(|entry| (form(entry.1.text), entry))) {
        let count = forms.get(&form(same[0].1.text)).copied().unwrap_or_default();
        let shown = if sample && count >= COMMON { 2 } else { usize::MAX };
        best.extend(same.into_iter().take(shown).map(|entry| (count, entry)));
    }
    let best = sorted_by(&best, |(_, (place, _))| *place as f64);
    let is_definition = |hit: &Hit| starts_with_any(hit.text.trim_start(), DEFINITIONS);
    let best = sorted_by(
        &best,
        |&(count, (_, hit))| if is_definition(hit) { -1.0 / count as f64 } else { count as f64 },
    );
    best.into_iter().map(|(_, entry)| entry).collect()
}
