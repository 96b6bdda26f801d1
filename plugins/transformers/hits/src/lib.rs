//! Groups search hits by file, and lists of paths by folder.

mod paths;
mod search;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{clip, fits, groups, in_common, is_diff, programs, shape, split};

const SEARCHERS: &[&str] = &["grep", "egrep", "fgrep", "rg", "ag", "ack"];
/// Up to this many hits or paths are left alone if they fit.
const FEW: usize = 60;

struct Hits;

/// Whether the command searches files, and does not just filter another program's output.
fn is_search(origin: &Origin) -> bool {
    let programs = programs(origin);
    let first = programs.iter().find(|program| !["find", "fd", "git"].contains(*program));
    first.is_some_and(|program| SEARCHERS.contains(program))
        || origin
            .command
            .as_deref()
            .is_some_and(|line| line.contains("git grep") || line.contains("-exec grep"))
}

/// The lines that are neither hits nor paths, such as errors. Many of one form are counted.
fn describe_others(lines: &[&str]) -> Vec<String> {
    if lines.len() <= FEW {
        return lines.iter().map(|line| clip(line, 300)).collect();
    }
    let form = |line: &str| shape(line.rsplit(": ").next().unwrap_or_default());
    let describe = |same: Vec<&str>| match same[..] {
        [line] => clip(line, 300),
        _ => format!("×{} {}", same.len(), clip(&in_common(same.iter().copied()), 300)),
    };
    groups(lines.iter().map(|&line| (form(line), line))).into_iter().map(describe).collect()
}

impl Transformer for Hits {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        if is_diff(sample) {
            return 0;
        }
        let lines = split(sample);
        if paths::parse(&lines).is_some() {
            return 230;
        }
        match search::parse(&lines, is_search(origin)) {
            None => 0,
            Some(_) if is_search(origin) => 255,
            // Compilers and linters write `path:line:` too, and `build` knows them better.
            Some(_) => 110,
        }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let few = |count: usize| count <= FEW && text.len() <= budget;
        let plan = if let Some(listing) = paths::parse(&lines) {
            if few(listing.paths.len()) { None } else { paths::plan(&listing, budget) }
        } else {
            let found = search::parse(&lines, is_search(origin))?;
            if few(found.matches()) { None } else { search::plan(&found, budget) }
        };
        plan.filter(|plan| fits(plan, &lines, text.len()))
    }
}

cofferdam_sdk::transformer!(Hits);

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(count: usize, line: impl Fn(usize) -> String) -> Option<String> {
        let text: String = (0..count).map(|n| line(n) + "\n").collect();
        assert!(Hits::rank(&text, &Origin::default()) > 0);
        Hits::plan(&text, &Origin::default(), 16_000).map(|plan| transformer_lines::preview(&plan, &text))
    }

    #[test]
    fn a_few_dozen_hits_are_left_alone() {
        assert_eq!(shorten(40, |n| format!("src/net/socket.c:{n}:close(fd{n});")), None);
    }

    #[test]
    fn a_hundred_hits_with_context_lose_nothing() {
        let hit = |n: usize| format!("src/my-2-app.c-{n}-before {n}\nsrc/my-2-app.c:{n}:close({n});\n--");
        let shown = shorten(100, hit).unwrap();
        assert!(
            shown.starts_with("src/my-2-app.c\n0-before 0\n0:close(0);\n--\n1-")
                && shown.ends_with("99:close(99);")
        );
    }

    #[test]
    fn many_hits_under_headings_keep_every_file_and_the_odd_hit() {
        let file = |n: usize| {
            let hits: String = (1..50).map(|line| format!("{line}:    retry(job, {line});\n")).collect();
            format!("src/worker{n}.rs\n{hits}{}", if n == 7 { "50:fn retry(job: Job) {\n" } else { "" })
        };
        let shown = shorten(20, file).unwrap();
        assert!(shown.contains("src/worker19.rs (49 hits") && shown.contains("50:fn retry"));
    }

    #[test]
    fn a_folder_over_the_budget_is_counted_and_keeps_its_odd_file() {
        let images: String = (0..3000).map(|n| format!("photo{n}.png\n")).collect();
        let shown = shorten(1, |_| format!(".:\nimg\n\n./img:\n{images}credits.txt")).unwrap();
        assert!(shown.contains("./img/ (3001): credits.txt") && shown.contains("3000 *.png"));
    }

    #[test]
    fn times_are_not_hits() {
        assert_eq!(Hits::rank(&"12:00:01 started\n".repeat(200), &Origin::default()), 0);
    }
}
