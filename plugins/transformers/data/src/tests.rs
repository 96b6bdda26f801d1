//! Small tables and documents in each format.

use serde_json::json;

use super::*;

fn shorten(text: &str) -> Option<String> {
    assert!(Data::rank(text, &Origin::default()) > 0);
    Data::plan(text, &Origin::default(), 16_000).map(|plan| transformer_lines::preview(&plan, text))
}

#[test]
fn a_small_document_is_left_alone() {
    assert_eq!(shorten(&format!("{:#}", json!({ "ports": (0..50).collect::<Vec<u32>>() }))), None);
}

#[test]
fn a_log_in_brackets_is_not_json() {
    assert_eq!(Data::rank(&"[2025-03-01 10:00:00] started\n".repeat(99), &Origin::default()), 0);
}

#[test]
fn one_huge_line_keeps_its_odd_row() {
    let phase = |n: u32| if n == 777 { "Pending" } else { "Running" };
    let pod = |n: u32| json!({ "metadata": { "name": format!("web-{n}") }, "status": { "phase": phase(n) } });
    let shown = shorten(&json!({ "items": (0..5000).map(pod).collect::<Vec<_>>() }).to_string()).unwrap();
    assert!(shown.contains("items: 5000 rows") && shown.contains("web-777|Pending"));
}

#[test]
fn findings_inside_rows_are_shown() {
    let messages =
        |n: u32| if n == 400 { json!([{ "message": "x is not defined", "line": 3 }]) } else { json!([]) };
    let files: Vec<_> =
        (0..900).map(|n| json!({ "file": format!("f{n}.js"), "messages": messages(n) })).collect();
    let shown = shorten(&json!(files).to_string()).unwrap();
    assert!(shown.contains("in=f400.js message=x is not defined"));
}

#[test]
fn a_field_named_key_does_not_replace_the_keys_of_an_object() {
    let entry = |n: u32| (format!("name{n}"), json!({ "key": format!("k{n}"), "text": "x".repeat(400) }));
    let shown = shorten(&serde_json::Value::Object((0..60).map(entry).collect()).to_string()).unwrap();
    assert!(shown.contains("key|.key\nname0|k0\n"), "{shown}");
}

#[test]
fn csv_with_a_bom_crlf_and_blank_rows_keeps_the_right_lines() {
    let row = |n: u32| match n {
        100 => "100,\"disk\r\nfailure\",20\r\n\r\n".into(),
        200 => "200,fine,9000\r\n".into(),
        _ => format!("{n},fine,{}\r\n", 20 + n % 7),
    };
    let shown = shorten(&format!("\u{feff}id,note,ms\r\n{}", (0..400).map(row).collect::<String>())).unwrap();
    assert!(shown.starts_with("id,note,ms") && shown.contains("100,\"disk\nfailure\",20"));
    assert!(shown.contains("200,fine,9000") && !shown.contains("150,fine"));
}

#[test]
fn json_lines_keep_errors_and_lines_that_are_not_json() {
    let line = |n: u32| format!("{}\n", json!({ "job": n, "level": if n == 70 { "error" } else { "info" } }));
    let shown = shorten(&((0..300).map(line).collect::<String>() + "stopped by signal\n")).unwrap();
    assert!(
        shown.contains("\"job\":70") && shown.contains("stopped by signal") && shown.contains("300 rows")
    );
}

#[test]
fn a_document_that_breaks_off_is_summarised_and_said_to_be_unfinished() {
    let job = |n: u32| json!({ "name": format!("job \"{n}\", [x"), "state": if n == 70 { "lost" } else { "done" } });
    let text = format!("{:#}", json!({ "jobs": (0..2000).map(job).collect::<Vec<_>>() }));
    let shown = shorten(&text[..text.len() / 2]).unwrap();
    assert!(shown.contains("[x|lost") && shown.contains("unfinished"), "{shown}");
}
