//! The last resort for any text: folds lines that repeat.

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{
    Draft, fits, groups, in_common, is_diff, is_redrawn, is_trouble, last_drawn, odd_lines, shape, split,
};

/// Fewer repeats than this cost less than their marker and count.
const REPEATS: usize = 5;

struct Text;

impl Transformer for Text {
    fn rank(sample: &str, _: &Origin) -> u8 {
        if is_diff(sample) { 0 } else { 2 }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let exact = fold_runs(&lines, &lines, true);
        if fits(&exact, &lines, budget.min(text.len())) {
            return Some(exact);
        }
        // Lines that differ in their numbers say different things, so they fold only when they must.
        if text.len() <= budget {
            return None;
        }
        let shapes: Vec<String> = lines.iter().map(|line| shape(line)).collect();
        let similar = fold_runs(&lines, &shapes, false);
        if fits(&similar, &lines, budget) {
            return Some(similar);
        }
        let scattered = fold_scattered(&lines, &shapes, origin);
        fits(&scattered, &lines, budget).then_some(scattered)
    }
}

/// Keeps the ends of each run of lines with equal keys, and its odd lines unless the keys are `exact`.
fn fold_runs<K: PartialEq>(lines: &[&str], keys: &[K], exact: bool) -> Plan {
    let mut draft = Draft::new(lines);
    draft.pin(0..lines.len());
    let mut start = 0;
    for run in keys.chunk_by(|a, b| a == b) {
        if run.len() >= REPEATS {
            let inner = start + 1..start + run.len() - 1;
            let odd = if exact { Vec::new() } else { odd_lines(lines, inner.clone()) };
            let folded = inner.clone().filter(|index| odd.binary_search(index).is_err());
            let likeness =
                if exact { "the same".into() } else { in_common(folded.map(|index| lines[index])) };
            draft.note(start, format!("{} more lines: {likeness}", inner.len() - odd.len()));
            draft.cut(inner);
            for index in odd {
                draft.pin(index..index + 1);
            }
        }
        start += run.len();
    }
    // Of a progress display, the last state is enough.
    let mut start = 0;
    for run in lines.chunk_by(|line, next| is_redrawn(line, next)) {
        if run.len() >= REPEATS {
            draft.cut(start..start + run.len() - 1);
        }
        start += run.len();
    }
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.len() > 500) {
        if let Some(last) = last_drawn(line) {
            draft.cut(index..index + 1);
            draft.note(index, last);
        }
    }
    draft.cut_repeated_blocks();
    draft.finish()
}

/// Keeps the first line of each common shape, wherever the others are.
fn fold_scattered(lines: &[&str], shapes: &[String], origin: &Origin) -> Plan {
    let mut draft = Draft::new(lines).keeping_critical(origin);
    for group in groups(shapes.iter().zip(0_usize..)) {
        let first = group[0];
        let shown = if group.len() < REPEATS { group.len() } else { 1 };
        for &index in &group[..shown] {
            if is_trouble(lines[index]) {
                draft.pin(index..index + 1);
            } else {
                draft.show(index..index + 1);
            }
        }
        if shown < group.len() && !shapes[first].is_empty() {
            draft.note(
                first,
                format!("×{} {}", group.len(), in_common(group.iter().map(|&index| lines[index]))),
            );
            for index in odd_lines(lines, group.iter().copied()) {
                draft.pin(index..index + 1);
            }
        }
    }
    draft.pin(lines.len().saturating_sub(3)..lines.len());
    draft.finish()
}

cofferdam_sdk::transformer!(Text);

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(text: &str, budget: usize) -> Option<String> {
        Text::plan(text, &Origin::default(), budget).map(|plan| transformer_lines::preview(&plan, text))
    }

    #[test]
    fn equal_lines_are_counted() {
        let shown = shorten(&"waiting for the lock\n".repeat(200), 16_000).unwrap();
        assert!(shown.contains("198 more lines: the same"));
    }

    #[test]
    fn a_progress_display_shows_its_last_state() {
        let text: String = (0..=100).map(|n| format!("Receiving objects: {n:3}% ({n}/100)\n")).collect();
        assert_eq!(shorten(&text, 16_000).unwrap(), "Receiving objects: 100% (100/100)");
        assert_eq!(shorten(&text.replace('\n', ""), 16_000).unwrap(), "Receiving objects: 100% (100/100)");
    }

    #[test]
    fn numbered_lines_fold_only_over_the_budget() {
        let text: String = (0..300).map(|n| format!("sensor {n} reads {}\n", n * 7)).collect();
        assert_eq!(shorten(&text, 16_000), None);
        assert!(shorten(&text, 1000).unwrap().contains("sensor 299"));
    }

    #[test]
    fn a_row_that_differs_only_in_a_number_is_kept() {
        let row = |n: u32| {
            format!("web-{n} {}/1 Running {}\n", u8::from(n != 90), if n == 200 { 75 } else { n % 7 })
        };
        let shown = shorten(&(0..300).map(row).collect::<String>(), 1000).unwrap();
        assert!(shown.contains("web-90 0/1") && shown.contains("web-200 1/1 Running 75"));
    }
}
