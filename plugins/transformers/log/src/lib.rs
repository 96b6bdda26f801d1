//! Shortens logs: common entries are counted; rare ones, faults and outliers stay.

mod entry;

use std::ops::Range;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{
    Draft, clip, fits, groups, in_common, is_diff, outliers, programs, sorted_by, split, with_rare_words,
};

/// A template with at most this many entries is shown in full.
const RARE: usize = 3;
/// Up to this many lines are left alone if they fit.
const FEW: usize = 60;
/// Programs whose tables have a column of times.
const LISTERS: &[&str] = &["git", "ls", "stat", "ps", "tar", "find"];

struct Log;

impl Transformer for Log {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        let listing = programs(origin).first().is_some_and(|program| LISTERS.contains(program));
        if listing || is_diff(sample) || sample.starts_with("commit ") {
            return 0;
        }
        let lines = split(sample);
        let entries = entry::ranges(&lines);
        let stamped = entries.iter().filter(|entry| entry::is_stamped(lines[entry.start])).count();
        if stamped >= 5 && stamped * 2 >= entries.len() { 200 } else { 0 }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        if lines.len() <= FEW && text.len() <= budget {
            return None;
        }
        let entries = entry::ranges(&lines);
        let exact =
            groups(entries.iter().map(|range| (entry::template(&lines[range.clone()], usize::MAX), range)));
        // Looser templates and fewer faults are only for logs that do not fit otherwise.
        let loose = [(6, 10, true), (3, 3, true), (6, 10, false), (3, 3, false), (1, 1, false)].into_iter();
        let loose =
            loose.map(|(words, faults, keeps_rare)| (join(&lines, &exact, words, keeps_rare), faults));
        // Each group takes a line or more.
        let ways =
            std::iter::once((exact.clone(), 10)).chain(loose).filter(|(alike, _)| alike.len() * 10 < budget);
        let mut plans = ways.map(|(alike, faults)| fold(&lines, origin, &alike, faults));
        let plan = plans.find(|plan| fits(plan, &lines, budget))?;
        fits(&plan, &lines, text.len() * 9 / 10).then_some(plan)
    }
}

type Group<'a> = Vec<&'a Range<usize>>;

/// Joins the groups that start with the same `words`. With `keeps_rare`, an entry that occurs once stays alone.
fn join<'a>(lines: &[&str], exact: &[Group<'a>], words: usize, keeps_rare: bool) -> Vec<Group<'a>> {
    let key = |group: &Group| {
        let alone = (keeps_rare && group.len() == 1).then_some(group[0].start);
        (alone, entry::template(&lines[group[0].clone()], words))
    };
    let joined = groups(exact.iter().map(|group| (key(group), group))).into_iter().map(|alike| {
        let entries: Group = alike.into_iter().flatten().copied().collect();
        sorted_by(&entries, |range| range.start as f64)
    });
    joined.collect()
}

/// Counts each large group, and shows up to `faults` entries of a fault.
fn fold(lines: &[&str], origin: &Origin, alike: &[Group], faults: usize) -> Plan {
    let mut draft = Draft::new(lines).keeping_critical(origin);
    let mut common = Vec::new();
    for group in alike {
        let heads = || group.iter().map(|range| range.start);
        let summary =
            || format!("×{} {}", group.len(), clip(&in_common(heads().map(|head| lines[head])), 300));
        let (first, last) = (group[0], group[group.len() - 1]);
        let head = lines[first.start];
        if entry::is_fault(head) || first.len() > 1 {
            let (all, few) = if first.len() > 1 { (faults.min(RARE), 1) } else { (faults, faults.min(RARE)) };
            let shown = if group.len() <= all { all } else { few };
            for &range in group.iter().take(shown) {
                draft.pin(range.clone());
            }
            if group.len() > shown {
                draft.note(first.end - 1, summary());
                draft.show(last.start..last.start + 1);
            }
        } else if group.len() <= RARE.min(faults) {
            for &range in group {
                draft.show(range.clone());
            }
        } else {
            common.push(summary());
            for index in with_rare_words(lines, heads()) {
                draft.pin(index..index + 1);
            }
        }
        let numbers = group.iter().flat_map(|range| {
            entry::numbers(lines[range.start])
                .enumerate()
                .map(move |(place, value)| (place, (value, range.start)))
        });
        for index in groups(numbers).into_iter().flat_map(outliers) {
            draft.pin(index..index + 1);
        }
    }
    draft.pin(lines.len().saturating_sub(1)..lines.len());
    if !common.is_empty() {
        draft.note(lines.len(), format!("Repeated lines:\n{}", common.join("\n")));
    }
    draft.finish()
}

cofferdam_sdk::transformer!(Log);

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(line: impl Fn(usize) -> String) -> String {
        let text: String = (0..300).map(|n| line(n) + "\n").collect();
        assert!(Log::rank(&text, &Origin::default()) > 0);
        transformer_lines::preview(&Log::plan(&text, &Origin::default(), 16_000).unwrap(), &text)
    }

    #[test]
    fn an_access_log_keeps_the_bad_status_and_the_slow_request() {
        let shown = shorten(|n| {
            let (status, seconds) = (if n == 90 { 502 } else { 200 }, if n == 150 { 9.5 } else { 0.02 });
            format!(
                "10.0.0.{} - - [01/Mar/2025:10:00:00 +0000] \"GET /a/{n} HTTP/1.1\" {status} 51 {seconds}",
                n % 9
            )
        });
        assert!(shown.contains("/a/90 ") && shown.contains("/a/150 ") && shown.contains("×299"));
        assert!(shown.lines().count() < 8);
    }

    #[test]
    fn syslog_keeps_a_rare_line_that_is_no_error() {
        let shown = shorten(|n| match n {
            120 => "Mar  1 10:00:00 box kernel: eth0 link is down".into(),
            _ => format!("Mar  1 10:00:00 box cron[{n}]: session opened"),
        });
        assert!(shown.contains("link is down") && shown.contains("×299"));
    }

    #[test]
    fn a_count_gives_the_range_of_its_lines() {
        let shown = shorten(|n| format!("12:00:01 INFO the batch took {}.01 seconds", 10 - n % 6));
        assert!(shown.contains("×300 12:00:01 INFO the batch took 5.01..10.01 seconds"), "{shown}");
    }

    #[test]
    fn a_repeated_stack_trace_shows_once() {
        let shown = shorten(|n| format!("12:00:01 ERROR job {n}\n\tat app.Job.run(Job.java:8)"));
        assert!(shown.contains("×300") && shown.matches("Job.java:8").count() <= 2);
    }

    #[test]
    fn the_short_tail_of_a_log_is_left_alone() {
        let text: String = (0..50).map(|n| format!("12:00:01 INFO job {n} took {} ms\n", n * 3)).collect();
        assert_eq!(Log::plan(&text, &Origin::default(), 16_000), None);
    }

    #[test]
    fn a_loose_group_does_not_claim_the_words_of_its_first_line() {
        let shown = shorten(|n| {
            let name: String = n.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
            format!(
                "12:00:01 status {} lib{name} is one of the packages that were installed here",
                if n == 0 { "new" } else { "old" }
            )
        });
        assert!(shown.contains("×300 12:00:01 status {new|old} * is one"), "{shown}");
    }
}
