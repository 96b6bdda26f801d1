//! Pointers and batches, on single cases and over random conversations.

use super::*;

fn file(name: usize, lines: Range<usize>, is_numbered: bool) -> String {
    let line = |n: usize| {
        format!(
            "{}    value_{name}_{n} = compute({n}, {name})\n",
            if is_numbered { format!("{:6}\t", n + 1) } else { String::new() }
        )
    };
    lines.map(line).collect()
}

fn output(command: &str, text: String, kind: OutputKind) -> Output<String> {
    let call = Call { label: command.into(), text: command.into() };
    Output { unshaped_bytes: text.len(), text, call, kind, is_failed: false, handle: None }
}

/// Adds one step, and gives its output's entry and whether a batch followed.
fn step(reducer: &mut Reducer<String>, output: Output<String>, is_cache_expired: bool) -> (usize, bool) {
    reducer.add_call(&output.call);
    let entry = reducer.add_output(output);
    (entry, reducer.end_request(is_cache_expired, |index, _| Some(format!("{index:08x}"))).is_some())
}

fn shown(reducer: &Reducer<String>, index: usize) -> String {
    match (&reducer.entries[index], reducer.sent(index)) {
        (_, Sent::WithPointers(text) | Sent::PutAway { stub: text, .. }) => text.clone(),
        (HistoryEntry::Output(tracked), Sent::Whole) => tracked.output.text.clone(),
        _ => String::new(),
    }
}

fn reducer() -> Reducer<String> {
    Reducer::new(CachePrices::default(), "show ")
}

#[test]
fn repeated_lines_match_with_or_without_numbers_and_a_change_is_shown() {
    let mut reducer = reducer();
    step(&mut reducer, output("cat src/cart.py", file(1, 0..40, false), OutputKind::File), false);
    let changed = file(1, 9..30, true).replace("compute(20,", "estimate(20,");
    let (entry, _) = step(&mut reducer, output("nl cart.py", changed.clone(), OutputKind::File), false);
    let lines: Vec<_> = changed.lines().collect();
    let (first, second) = ("[lines 11-20 as in cat cart.py above]", "[lines 23-29 as in cat cart.py above]");
    assert_eq!(
        shown(&reducer, entry).lines().collect::<Vec<_>>(),
        [lines[0], first, lines[11], lines[12], second, lines[20]]
    );
}

#[test]
fn a_call_that_is_repeated_straight_after_a_pointer_gets_the_text() {
    let mut reducer = reducer();
    let [_, second, third] = [(); 3]
        .map(|()| step(&mut reducer, output("cat a.py", file(1, 0..40, false), OutputKind::File), false).0);
    assert!(
        shown(&reducer, second).starts_with(POINTER_START) && shown(&reducer, third) == file(1, 0..40, false)
    );
}

#[test]
fn a_file_stays_while_calls_name_it_and_its_stub_has_its_names() {
    let mut reducer = reducer();
    let (entry, _) = step(&mut reducer, output("cat a.py", file(1, 0..400, false), OutputKind::File), false);
    for command in ["edit a.py"; 10].into_iter().chain(["ls"; 6]) {
        assert!(matches!(reducer.sent(entry), Sent::Whole));
        step(&mut reducer, output(command, "ok".into(), OutputKind::Other), false);
    }
    assert!(
        shown(&reducer, entry)
            .starts_with("[Output removed to save room: show 00000001]\nIt named: value_1_0 value_1_1 ")
    );
}

#[test]
fn a_batch_that_would_not_pay_waits_until_the_cache_has_expired() {
    let mut reducer = reducer();
    step(&mut reducer, output("make", file(1, 0..20, false), OutputKind::Command), false);
    for name in 2..8 {
        assert!(!step(&mut reducer, output("ask", file(name, 0..200, false), OutputKind::Other), false).1);
    }
    assert!(step(&mut reducer, output("ls", "a".into(), OutputKind::Command), true).1);
}

#[test]
fn pointers_have_their_targets_and_only_a_batch_changes_what_was_sent() {
    let (mut random, mut batches, mut pointers) = (fastrand::Rng::with_seed(23), 0, 0);
    for _ in 0..40 {
        let (mut reducer, mut other, mut before) = (reducer(), reducer(), Vec::new());
        for _ in 0..40 {
            let (name, start) = (random.usize(..5), random.usize(..60));
            let text = file(name, start..start + random.usize(1..120), random.bool());
            let kind = [OutputKind::Command, OutputKind::File, OutputKind::Other][random.usize(..3)];
            let (new, is_expired) =
                (output(&format!("read {name}.py {}", start % 2), text, kind), random.u8(..20) == 0);
            let (_, is_batch) = step(&mut reducer, new.clone(), is_expired);
            step(&mut other, new, is_expired);
            let now: Vec<_> = (0..reducer.entries.len()).map(|index| shown(&reducer, index)).collect();
            assert!(is_batch || now.starts_with(&before));
            assert!((0..now.len()).all(|index| shown(&other, index) == now[index]), "two processes differ");
            for (index, entry) in reducer.entries.iter().enumerate() {
                let HistoryEntry::Output(tracked) = entry else { continue };
                for pointer in &tracked.pointers {
                    let words = |line: &str| line.rsplit('\t').next().unwrap().to_owned();
                    let hidden: Vec<_> = tracked
                        .output
                        .text
                        .lines()
                        .map(words)
                        .skip(pointer.lines.start)
                        .take(pointer.lines.len())
                        .collect();
                    let in_view: Vec<_> = now[pointer.target].lines().map(words).collect();
                    assert!(
                        pointer.target < index && in_view.windows(hidden.len()).any(|lines| lines == hidden)
                    );
                    pointers += 1;
                }
            }
            before = now;
            batches += usize::from(is_batch);
        }
    }
    assert!(batches > 40 && pointers > 1000, "{batches} batches, {pointers} pointers");
}
