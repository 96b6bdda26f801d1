//! Each kind of output that real commands print keeps what it was run for.

use serde_json::json;

use super::samples::{compress, lines, log, show};
use crate::support::World;

fn source(functions: usize) -> String {
    lines(functions, |n| {
        format!("def step{n}(cart):\n    if not cart:\n        raise ValueError('error: {n}')\n")
    })
}

fn shell(world: &World, line: &str) -> String {
    world.call("shell", json!({ "command": line })).1
}

#[test]
fn text_before_a_carriage_return_and_utf_16_are_shown() {
    let world = World::new();
    world.write("crlf.csv", "1,pear,4\r\n2,plum,7\r\n");
    assert_eq!(shell(&world, "awk -F, '{print $3, $2}' crlf.csv"), "4\n pear\n7\n plum\n[exit 0]\n");
    assert_eq!(compress(&world, "a,1\ra,2\r\x1b[31ma,3\x1b[0m\r", &[]).text, "a,1\na,2\na,3");
    let text = format!("{0}error: the disk is full\n{0}", log(400)).replace('\n', "\r\n");
    let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shaped = compress(&world, bytes, &[]);
    assert!(shaped.text.contains("error: the disk is full") && show(&world, shaped.handle()) == text);
}

#[test]
fn source_passes_whole_within_a_page_and_is_paged_past_it() {
    let world = World::new();
    let (short, long) = (source(300), source(2000));
    for command in ["cat a.py b.py", "sed -n 2200,2700p core.py", "cd . && cat -n f | head -9000", "./print"]
    {
        let shaped = compress(&world, &short, &["--command", command]);
        assert_eq!((shaped.verdict(), &shaped.text), (("skipped", "asked_for"), &short), "{command}");
        let shaped = compress(&world, &long, &["--command", command]);
        let (page, rest) = shaped.text.split_once("[cut ").unwrap();
        let next = format!("--lines {}-", page.lines().count() + 1);
        assert!(page.len() > 40_000 && long.starts_with(page) && rest.contains(&next), "{command}: {rest}");
    }
}

#[test]
fn one_folder_keeps_every_name() {
    let world = World::new();
    let names = lines(1500, |n| format!("test_case_{n}.py"));
    assert_eq!(compress(&world, &names, &["--command", "ls -F tests/"]).text, names);
    let found = compress(&world, lines(900, |n| format!("tests/case_{n}.py")), &["--command", "find tests"]);
    assert!((1..=900).all(|n| found.text.contains(&format!("case_{n}.py"))));
}

#[test]
fn raw_pages_an_output_that_would_be_summarised() {
    let world = World::new();
    world.write("app.log", log(3000));
    let (_, shown) = world.call("shell", json!({ "command": "cat app.log", "raw": true }));
    let (page, rest) = shown.split_once("[cut ").unwrap();
    assert!(
        page.len() > 40_000 && log(3000).starts_with(page) && rest.contains("retrieve handle="),
        "{rest}"
    );
    assert!(shell(&world, "cat app.log | head -2000").len() < 2000);
}

#[test]
fn each_command_of_a_chain_is_shaped_as_its_own() {
    let world = World::new();
    let commit = "git -c user.name=A -c user.email=a@example.org commit -q --allow-empty";
    world.sh(&format!("git init -q . && for n in $(seq 60); do {commit} -m \"Step $n\"; done"));
    world.write("cart.py", source(100));
    world.write("app.log", log(3000));
    let shown = shell(&world, "git log && git status && cat app.log cart.py");
    assert!(shown.contains("~ 60 commits") && shown.contains("Untracked files:\n"), "{shown}");
    assert!(shown.contains("~ ×3000 ") && shown.contains(&source(100)), "{shown}");
    assert!(shown.contains("~ summary by plugin git, log;") && shown.len() < 12_000, "{shown}");
}

#[test]
fn failure_after_more_source_than_fits_stays_in_view() {
    let run = format!("=== test session starts ===\n{}E   assert 1 == 2\n=== 1 failed ===\n", log(2000));
    let flags = ["--command", "cat cart.py && pytest", "--exit-code", "1"];
    let shown = compress(&World::new(), source(2000) + &run, &flags).text;
    assert!(shown.starts_with(&source(400)) && shown.contains("E   assert 1 == 2\n=== 1 failed"));
    assert!(shown.len() <= 48_000);
}

#[test]
fn failed_step_of_a_ci_log_is_shown_whatever_its_prefix() {
    let world = World::new();
    let step = |name: &str| {
        format!("##[group]Run {name}\n{}", lines(600, |n| format!("  const item{n} = fetch({n});")))
    };
    let block = ["--- FAIL: TestSum (0.00s)", "    sum_test.go:41: got 3, want 4"];
    let failed = format!(
        "{}\n{}##[error]exit code 1\n",
        block.join("\n"),
        lines(900, |n| format!("ok  \tshop/p{n}\t0.1s"))
    );
    let job = [step("set-up"), step("go test"), failed, step("upload")].concat();
    for prefix in [
        "",
        "2025-03-01T10:00:00.1234567Z ",
        "test (linux, 1.24)\tRun the tests\t2025-03-01T10:00:00.1234567Z ",
    ] {
        let text: String = job.lines().map(|line| format!("{prefix}{line}\n")).collect();
        let shaped = compress(&world, text, &["--command", "gh run view --log"]);
        assert_eq!(shaped.transformer.as_deref(), Some("failure"));
        assert!(block.iter().all(|line| shaped.text.contains(line)), "{}", shaped.text);
        assert!(
            !shaped.text.contains("Run upload") && !shaped.text.contains("Run set-up"),
            "{}",
            shaped.text
        );
    }
}

#[test]
fn transformer_sees_the_end_of_a_huge_log() {
    let end = "Formatting differs in:\n * src/cart.rs\nRun the formatter.\n";
    let text = format!(
        "{}error: the check failed\n{end}{}",
        log(120_000),
        lines(2000, |n| format!("Compiling c{n}"))
    );
    let shown = compress(&World::new(), text, &["--exit-code", "1"]).text;
    assert!(shown.contains(end), "{shown}");
}

#[test]
fn summary_of_a_table_is_true_of_its_rows() {
    let world = World::new();
    let rows =
        lines(400, |n| format!("shop {n},{}", if n == 77 { "n/a".into() } else { (100 + n).to_string() }));
    let shown = compress(&world, format!("name,sales\n{rows}all shops,120023\n"), &[]).text;
    assert!(
        shown.contains("sales: 101 to 500, median 301; also n/a") && shown.contains("all shops,120023"),
        "{shown}"
    );

    let record = |n: usize| {
        let fields = (0..80).map(|field| (format!("f{field}"), json!(field)));
        let rare = (n == 150).then(|| ("deprecated".to_owned(), json!(true)));
        serde_json::Value::Object(fields.chain(rare).collect()).to_string()
    };
    assert!(compress(&world, lines(200, record), &[]).text.contains("deprecated"));
}

#[test]
fn errors_in_plain_words_are_shown_without_a_transformer() {
    let world = World::new();
    world.config("output.disabled = ['failure', 'build', 'log', 'text', 'hits']");
    let errors = ["./a.go:5:2: undefined: foo", "E: Unable to locate package x", "sh: 1: frob: not found"];
    let text: String = errors.iter().map(|error| format!("{}{error}\n", log(400))).collect();
    let shaped = compress(&world, text + &log(400), &[]);
    assert!(shaped.decision != "transformed" && errors.iter().all(|error| shaped.text.contains(error)));
}
