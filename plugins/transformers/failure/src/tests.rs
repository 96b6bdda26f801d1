//! Made-up logs in the forms of several runners. The host's own tests cover prefixes and critical lines.

use super::*;

fn shorten(text: &str) -> String {
    let mut origin = Origin::default();
    origin.exit_code = Some(1);
    let is_critical =
        |line: &str| ["Error", "error", "not ok", "Traceback"].iter().any(|word| line.contains(word));
    origin.critical_lines =
        text.lines().enumerate().filter(|(_, line)| is_critical(line)).map(|(n, _)| n).collect();
    let plan = Failure::plan(text, &origin, 6000).unwrap();
    assert!(transformer_lines::fits(&plan, &split(text), 6000));
    transformer_lines::preview(&plan, text)
}

fn filler(what: &str) -> String {
    (0..500).map(|n| format!("{what} goes on with item {n}\n")).collect()
}

#[test]
fn the_end_of_the_failed_step_is_shown_and_not_the_end_of_the_log() {
    let failed =
        format!("##[group]Run make docs\n{}3 pages are stale\n##[error]exit code 2\n", filler("make"));
    let shown = shorten(&format!("{}{failed}##[group]Run upload\n{}", filler("set-up"), filler("upload")));
    assert!(
        shown.starts_with("##[group]Run make docs\n") && shown.ends_with("stale\n##[error]exit code 2"),
        "{shown}"
    );
}

#[test]
fn an_early_error_keeps_its_block() {
    let block = "Traceback (most recent call last):\n  File \"a.py\", line 3\n    go()\nKeyError: 7\n";
    assert!(shorten(&format!("{}{block}{}", filler("a"), filler("b"))).contains(block));
}

#[test]
fn many_failures_with_one_cause_show_the_cause_and_the_count() {
    let failure =
        |n| format!("not ok {n} - route {n}\n  Error: listen EPERM 0.0.0.0:{n}\n    at serve (app.js:4)\n");
    let mut failures: Vec<String> = (0..1055).map(failure).collect();
    failures[500] = "not ok 500 - sums\n  TypeError: total is no function\n".into();
    let shown = shorten(&(failures.concat() + "# fail 1055\n"));
    assert!(shown.contains("listen EPERM 0.0.0.0:0\n×1054 lines like this"), "{shown}");
    assert!(shown.contains("total is no function") && shown.ends_with("# fail 1055"));
}
