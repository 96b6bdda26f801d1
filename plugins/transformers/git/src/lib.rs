//! Shortens diffs, `git log` and `git status`.

mod diff;
mod history;
mod status;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{critical_within, fits, is_diff, programs, split, starts_with_any};

struct Git;

impl Transformer for Git {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        let first = sample.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        let from_git = programs(origin).first() == Some(&"git");
        let certain = is_diff(sample)
            || history::hash(first).is_some()
            || starts_with_any(first, &["On branch ", "HEAD detached "])
            || (from_git && (sample.contains("\ndiff --git ") || status::is_short(sample)));
        if certain { 255 } else { 0 }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let critical = critical_within(origin, &lines, budget / 16);
        let plan = if lines.iter().any(|line| line.starts_with("@@ -")) {
            diff::plan(&lines, origin, &critical, text.len() <= budget, budget)
        } else if history::hash(lines.first()?).is_some() {
            history::plan(&lines, &critical, text.len() <= budget, budget)
        } else {
            status::plan(&lines, text.len() <= budget, budget)
        };
        plan.filter(|plan| fits(plan, &lines, text.len()))
    }
}

cofferdam_sdk::transformer!(Git);

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(text: &str, budget: usize) -> Option<String> {
        assert_eq!(Git::rank(text, &Origin::default()), 255);
        let mut origin = Origin::default();
        let reports =
            text.lines().enumerate().filter(|(_, line)| line.contains("error: ") || line.contains("fatal: "));
        origin.critical_lines = reports.map(|(index, _)| index).collect();
        Git::plan(text, &origin, budget).map(|plan| transformer_lines::preview(&plan, text))
    }

    fn patch(path: &str, lines: usize) -> String {
        let body: String = (0..lines).map(|n| format!("+added line {n}\n")).collect();
        format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{body}")
    }

    #[test]
    fn a_diff_that_fits_is_left_alone() {
        assert_eq!(shorten(&patch("main.go", 300), 16_000), None);
    }

    #[test]
    fn only_the_lockfile_folds() {
        let shown = shorten(&(patch("go.sum", 300) + &patch("main.go", 50)), 16_000).unwrap();
        assert!(shown.contains("+300 -0") && shown.contains(patch("main.go", 50).trim_end()));
    }

    #[test]
    fn a_huge_file_does_not_crowd_out_a_small_one() {
        let shown = shorten(&(patch("big.c", 5000) + &patch("small.c", 5)), 4000).unwrap();
        assert!(shown.contains("+5000 -0") && shown.contains("@@ -0,0 +1,5 @@\n+added line 0"));
    }

    #[test]
    fn a_long_diff_is_a_list_of_files_and_then_whole_hunks() {
        let hunk = |n: usize| format!("@@ -{n},3 +{n},3 @@\n before {n}\n-old {n}\n+new {n}\n after {n}\n");
        let text = patch("a.c", 1) + &(0..400).map(hunk).collect::<String>() + &patch("b.c", 2);
        let shown = shorten(&text, 4000).unwrap();
        let (list, page) = shown.split_at(shown.find("diff --git").unwrap());
        assert_eq!(list, "Files in this diff: 2\na.c +401 -400, lines 1-2005\nb.c +2 -0, lines 2006-2011\n");
        assert!(page.len() > 3000 && text.starts_with(page) && text[page.len()..].starts_with("\n@@"));
    }

    #[test]
    fn a_long_history_keeps_every_subject() {
        let commit = |n: usize| {
            format!(
                "commit {n:040x}\nAuthor: A <a@example.org>\nDate:   Sun Mar 2 10:00:00 2025 +0000\n\n    Step {n}\n\n"
            )
        };
        assert_eq!(shorten(&(0..8).map(commit).collect::<String>(), 16_000), None);
        let shown = shorten(&(0..60).map(commit).collect::<String>(), 16_000).unwrap();
        assert!((0..60).all(|n| shown.contains(&format!("Step {n}"))));
    }

    #[test]
    fn an_error_line_in_an_old_message_or_after_a_folded_file_stays() {
        let commit = |n: usize| {
            let body = if n == 50 { "error: the disk is full" } else { "Nothing of note, at some length." };
            format!("commit {n:040x}\nAuthor: A <a@example.org>\n\n    Step {n}\n\n    {body}\n\n")
        };
        let shown = shorten(&(0..60).map(commit).collect::<String>(), 16_000).unwrap();
        assert!(shown.contains("error: the disk is full"));
        let shown = shorten(&(patch("go.sum", 300) + "fatal: bad object\n"), 16_000).unwrap();
        assert!(shown.contains("+300 -0") && shown.contains("fatal: bad object"));
    }

    #[test]
    fn a_long_status_is_grouped_by_folder() {
        let files: String = (0..90).map(|n| format!("\tmodified:   src/ui/f{n}.ts\n")).collect();
        let shown = shorten(&format!("On branch main\nChanges to be committed:\n{files}"), 16_000).unwrap();
        assert!(shown.contains("modified: src/ui/: f0.ts f1.ts") && shown.contains("f89.ts"));
    }

    #[test]
    fn a_diff_of_hundreds_of_files_names_each_with_its_counts() {
        let text: String = (0..300).map(|n| patch(&format!("src/widgets/part{n}.c"), 20)).collect();
        let shown = shorten(&text, 16_000).unwrap();
        assert!((0..300).all(|n| shown.contains(&format!("src/widgets/part{n}.c +20 -0"))));
    }
}
