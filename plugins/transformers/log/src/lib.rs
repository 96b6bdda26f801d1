//! Shortens logs: common entries are counted; rare ones, faults and outliers stay.

mod entry;

use std::ops::Range;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{Draft, clip, fits, groups, is_code, outliers, programs, split};

/// A template with at most this many entries is shown in full.
const RARE: usize = 3;

struct Log;

impl Transformer for Log {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        let listing = programs(origin).first().is_some_and(|program| ["git", "ls", "stat"].contains(program));
        if listing || is_code(sample, origin) || sample.starts_with("commit ") {
            return 0;
        }
        let lines = split(sample);
        let entries = entry::ranges(&lines);
        let stamped = entries.iter().filter(|entry| entry::is_stamped(lines[entry.start])).count();
        if stamped >= 5 && stamped * 2 >= entries.len() { 200 } else { 0 }
    }

    fn plan(text: &str, _: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let entries = entry::ranges(&lines);
        // Looser templates and fewer faults are only for logs that do not fit otherwise.
        let plan = [(usize::MAX, 10), (6, 10), (3, 3), (1, 1)]
            .into_iter()
            .map(|(words, faults)| fold(&lines, &entries, words, faults))
            .find(|plan| fits(plan, &lines, budget))?;
        fits(&plan, &lines, text.len() * 9 / 10).then_some(plan)
    }
}

/// Groups by the first `words` of each template, and shows up to `faults` entries of a fault.
fn fold(lines: &[&str], entries: &[Range<usize>], words: usize, faults: usize) -> Plan {
    let mut draft = Draft::new(lines);
    let mut common = Vec::new();
    for group in groups(entries.iter().map(|range| (entry::template(&lines[range.clone()], words), range))) {
        let (first, last) = (group[0], group[group.len() - 1]);
        let head = lines[first.start];
        if entry::is_fault(head) || first.len() > 1 {
            let (all, few) = if first.len() > 1 { (faults.min(RARE), 1) } else { (faults, faults.min(RARE)) };
            let shown = if group.len() <= all { all } else { few };
            for &range in group.iter().take(shown) {
                draft.pin(range.clone());
            }
            if group.len() > shown {
                draft.note(
                    first.end - 1,
                    format!("×{} like this, the last at line {}", group.len(), last.start + 1),
                );
                draft.show(last.start..last.start + 1);
            }
        } else if group.len() <= RARE.min(faults) {
            for &range in &group {
                draft.show(range.clone());
            }
        } else {
            common.push(format!("×{} {}", group.len(), clip(head, 300)));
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
        draft.note(lines.len(), format!("Repeated lines, by their first:\n{}", common.join("\n")));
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
    fn a_repeated_stack_trace_shows_once() {
        let shown = shorten(|n| format!("12:00:01 ERROR job {n}\n\tat app.Job.run(Job.java:8)"));
        assert!(shown.contains("×300") && shown.matches("Job.java:8").count() <= 2);
    }
}
