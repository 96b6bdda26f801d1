//! Short outputs in the forms of several tools.

use super::*;

fn shorten(text: &str) -> String {
    assert!(Build::rank(text, &Origin::default()) > 0);
    transformer_lines::preview(&Build::plan(text, &Origin::default(), 16_000).unwrap(), text)
}

fn repeat(line: impl Fn(usize) -> String) -> String {
    (1..=40).map(line).collect()
}

#[test]
fn go_test_keeps_the_failure_and_counts_passes() {
    let passes = repeat(|n| format!("=== RUN   TestSum{n}\n--- PASS: TestSum{n} (0.00s)\n"));
    let failure = "    sum_test.go:41: got 3, want 4\n--- FAIL: TestCarry (0.00s)\n";
    let shown = shorten(&format!("{passes}{failure}{passes}FAIL\tcalc\t0.01s\n"));
    assert!(
        shown.contains(failure) && shown.starts_with("80 passed, 1 failed") && !shown.contains("TestSum")
    );
}

#[test]
fn javac_keeps_an_error_whole_and_lists_a_repeated_warning_once() {
    let warnings =
        repeat(|n| format!("Cart.java:{n}: warning: [rawtypes] found raw type: List\nList a;\n^\n"));
    let error = "Till.java:9: error: cannot find symbol\nopen();\n^\n  symbol:   method open()\n";
    let shown = shorten(&format!("{warnings}{error}1 error\n").replace('\n', "\r\n"));
    assert!(shown.contains(error) && shown.contains("×40: Cart.java:1 "));
    assert_eq!(shown.matches("rawtypes").count(), 1);
}

#[test]
fn eslint_places_name_their_file() {
    let files = repeat(|n| format!("/app/page{n}.js\n  {n}:1  error  Missing semicolon  semi\n\n"));
    let shown = shorten(&format!("{files}✖ 40 problems\n"));
    assert!(shown.contains("/app/page17.js:17") && shown.contains("40 problems"));
}

#[test]
fn mocha_keeps_its_failure_without_runtime_frames() {
    let passes = repeat(|n| format!("  suite {n}\n    ✔ adds\n"));
    let failure = "  1) rounds:\n     AssertionError: 1 == 2\n      at test/a.js:4:9\n";
    let shown =
        shorten(&format!("{passes}  40 passing\n{failure}      at run (node:internal/timers:4:2)\nend\n"));
    assert!(shown.contains(failure) && !shown.contains("suite") && !shown.contains("timers"));
}

#[test]
fn unknown_lines_survive_an_install() {
    let noise = repeat(|n| format!("Unpacking libpart{n} (1.{n}) ...\n"));
    let shown = shorten(&format!("{noise}A restart is needed\n{noise}E: Sub-process returned 1\n"));
    assert_eq!(shown, "A restart is needed\nE: Sub-process returned 1");
}

#[test]
fn a_pytest_failure_keeps_its_place_statement_and_output() {
    let passes = repeat(|n| format!("t.py::test_{n} PASSED [ {n}%]\n"));
    let failure = "=== FAILURES ===\n___ test_tax ___\n\n    def test_tax():\n>       assert tax(1) == 2\n\
                   E       assert 1 == 2\n\nt.py:7: AssertionError\n--- Captured stdout call ---\nrate 0\n";
    let shown = shorten(&format!("{passes}{failure}=== 1 failed, 40 passed ===\n"));
    assert!(
        shown.contains("test_tax t.py:7: AssertionError assert tax(1) == 2\nE       assert 1 == 2")
            && shown.contains("rate 0")
    );
}

#[test]
fn a_passing_mocha_run_is_its_summary() {
    let suite =
        |n: usize| format!("  res.send(body: {n})\n    .get(name)\nlistening\n      ✔ sends (5ms)\n\n");
    let shown = shorten(&format!("{}  40 passing (2s)\n", repeat(suite)));
    assert!(
        shown.ends_with("40 passing (2s)") && !shown.contains("res.") && !shown.contains(".get"),
        "{shown}"
    );
}

#[test]
fn errors_with_one_message_keep_what_tells_them_apart() {
    let javac = repeat(|n| {
        format!(
            "Till.java:{n}: error: cannot find symbol\n        return rate{n} * total;\n               ^\n  symbol:   variable rate{n}\n  location: class Till\n"
        )
    });
    assert!(shorten(&javac).contains("Till.java:17: error: cannot find symbol (variable rate17)"));
    let rustc = repeat(|n| {
        let found = if n == 30 { "bool" } else { "i32" };
        format!(
            "error[E0308]: mismatched types\n --> a.rs:{n}:3\n  |\n  | f(x)\n  |   ^ expected `u8`, found `{found}`\n\n"
        )
    });
    assert!(
        shorten(&rustc).contains("a.rs:30: error[E0308]: mismatched types (expected `u8`, found `bool`)")
    );
}

#[test]
fn tap_keeps_the_details_of_a_failure_only() {
    let passes = repeat(|n| format!("# Subtest: adds\nok {n} - adds\n  ---\n  duration_ms: 0.1\n  ...\n"));
    let failure = "not ok 41 - rounds\n  ---\n  actual: 3\n  ...\n# pass 40\n# fail 1";
    assert_eq!(shorten(&format!("{passes}{failure}\n")), failure);
}
