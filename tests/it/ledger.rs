//! `compression`: its figures against those worked out from the requests that a server received.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::model::{ModelServer, Step, Wire, messages};
use crate::support::*;
use crate::turns::{last_results, read, run_args, shell};

/// Uncached input, cache read, cache write and output of each step.
const USAGE: [[u64; 4]; 4] = [[1000, 0, 200, 20], [300, 1200, 100, 30], [1600, 100, 0, 40], [50, 1700, 0, 5]];

/// Compares the JSON and the CSV export cell by cell, and prints the number of records.
const COMPARE: &str = r#"
import csv, json, sys
document = json.load(open(sys.argv[1], encoding="utf-8"))
rows = list(csv.DictReader(open(sys.argv[2], newline="", encoding="utf-8")))
records = [(kind, document[kind]) for kind in ("metadata", "summary")]
for kind in ("model_request", "interaction", "tool_output", "retrieval", "model_reuse"):
    assert document[kind + "s"], kind
    records += [(kind, record) for record in document[kind + "s"]]
assert len(records) == len(rows)
for (kind, record), row in zip(records, rows):
    assert row.pop("record_type") == kind and set(record) <= set(row)
    for name, cell in row.items():
        value = record.get(name)
        if isinstance(value, str):
            assert not cell.startswith(tuple("=+-@")), cell
            assert name == "exported_at" or cell in (value, "'" + value), (kind, name)
        else:
            assert (json.loads(cell) if cell else None) == value, (kind, name)
print(len(rows))
"#;

fn tokens(text: &str) -> i64 {
    tiktoken_rs::o200k_base_singleton().count_ordinary(text) as i64
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn log(lines: usize) -> String {
    (0..lines)
        .map(|line| format!("2024-01-01 12:00:00 INFO request {line} served from the cache\n"))
        .collect()
}

fn report(world: &World, words: &[&str]) -> Value {
    world.run(["compression", "--json"].iter().chain(words)).ok().json()
}

/// Runs four steps: a long log, a read with a retrieval from that log, an unknown tool, the answer.
fn session(world: &World, wire: Wire) -> ModelServer {
    world.write("app.log", log(500));
    world.write("a.txt", "alpha\n");
    let shaped =
        world.run(["compress", "--json", &world.workspace.join("app.log").to_string_lossy()]).ok().json();
    let steps = [
        Step::calls([shell("cat app.log")]).thinking("The log may tell."),
        Step::calls([read("a.txt"), ("retrieve", json!({"handle": shaped["handle"], "lines": "100-110"}))]),
        Step::calls([("=HYPERLINK(1)", json!({}))]).saying("Trying, \"this\"."),
        Step::say("done"),
    ];
    let steps = steps.into_iter().zip(USAGE).map(|(step, [a, b, c, d])| step.usage(a, b, c, d));
    let server = ModelServer::script(wire, steps.collect());
    world.run(run_args(&server, "check the log", &["--yes", "--title", "job"])).ok();
    server
}

/// The tokens of one Anthropic request, by source.
fn sources(request: &Value) -> BTreeMap<&'static str, i64> {
    let mut sums = BTreeMap::from([("system", tokens(text(&request["system"][0]["text"])))]);
    for tool in request["tools"].as_array().unwrap() {
        let whole =
            format!("{}\n{}\n{}", text(&tool["name"]), text(&tool["description"]), tool["input_schema"]);
        *sums.entry("schemas").or_default() += tokens(&whole);
    }
    for message in messages(request) {
        for block in message["content"].as_array().unwrap() {
            let (source, count) = match text(&block["type"]) {
                "tool_result" => ("tool_output", tokens(text(&block["content"]))),
                "thinking" => ("thinking", tokens(text(&block["thinking"]))),
                // The wire format renames a tool whose name it cannot carry.
                "tool_use" if text(&block["name"]).contains("HYPERLINK") => {
                    ("assistant", tokens("=HYPERLINK(1) {}"))
                }
                "tool_use" => ("assistant", tokens(&format!("{} {}", text(&block["name"]), block["input"]))),
                _ if message["role"] == "user" => ("user", tokens(text(&block["text"]))),
                _ => ("assistant", tokens(text(&block["text"]))),
            };
            *sums.entry(source).or_default() += count;
        }
    }
    sums
}

fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn figures_equal_those_worked_out_from_the_requests() {
    let world = World::new();
    world.config("[prices.\"anthropic/scripted\"]\ninput = 3.0\noutput = 15.0\ncache_read = 0.3");
    let server = session(&world, Wire::Anthropic);
    let sent: Vec<_> = server.requests().iter().map(sources).collect();
    let sizes: Vec<i64> = sent.iter().map(|request| request.values().sum()).collect();
    let (seen, original, total) = (last_results(&server), log(500), sizes.iter().sum::<i64>());
    let (cut, retrieved) = (tokens(&original) - tokens(&seen[0]), tokens(&seen[2]));
    let (once, reused) = (cut - retrieved, 3 * cut - 2 * retrieved);

    let stats = report(&world, &["stats"]);
    let expected = json!({
        "transformed": 1, "fallback": 0, "retrievals": 1, "requests": 4, "reuses": 2,
        "retrieved_bytes": seen[2].len(), "saved_bytes": original.len() - seen[0].len() - seen[2].len(),
        "saved_tokens_once": once, "saved_tokens_with_reuses": reused,
        "request_tokens_after": total, "request_tokens_before": total + reused,
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&stats[name], value, "{name}");
    }
    assert_close(&stats["whole_request_saving"], reused as f64 / (total + reused) as f64);
    assert_close(&stats["new_input_saving"], once as f64 / (2950 + 300 + once) as f64);
    assert_close(&stats["cost"], ((2950.0 + 300.0) * 3.0 + 3000.0 * 0.3 + 95.0 * 15.0) / 1e6);

    let requests = report(&world, &["requests"]);
    for (index, saved) in [0, cut, once, once].into_iter().enumerate() {
        assert!(
            requests[index]["tokens"] == sizes[index] && requests[index]["saved_tokens"] == saved,
            "{requests}"
        );
    }
    let second = report(&world, &["request", "2"]);
    let new = second["parts"].as_array().unwrap().iter().filter(|part| part["new"] == true);
    assert_eq!(new.map(|part| part["tokens"].as_i64().unwrap()).sum::<i64>(), sizes[1] - sizes[0]);
    let call = &report(&world, &["tool", "call_1_0"])[0];
    assert!(
        call["original_bytes"] == original.len()
            && call["visible_bytes"] == seen[0].len()
            && call["sends"] == 3
    );

    let profile = report(&world, &["profile"]);
    let from = |source: &str| sent.iter().filter_map(|request| request.get(source)).sum::<i64>();
    assert!(profile["turns"] == 1 && profile["model_calls"] == 4 && profile["tool_calls"] == 4, "{profile}");
    for source in profile["sources"].as_array().unwrap() {
        assert_eq!(source["tokens"], from(text(&source["name"])), "{source}");
    }
    let protected = from("system") + from("schemas") + from("user");
    let live = sent[3]["assistant"] + sent[3]["thinking"] + sent[3]["tool_output"];
    for (zone, expected) in [live, total - protected - live, protected].into_iter().enumerate() {
        assert_eq!(profile["zones"][zone]["tokens"], expected);
    }
    assert_eq!(profile["original_tool_output_tokens"], from("tool_output") + reused);
    assert_eq!(profile["provider_locked_tokens"], from("thinking"));
    assert!(profile["cache_busts"][0]["request"] == 3 && profile["cache_busts"][1].is_null(), "{profile}");
}

#[test]
fn cached_input_is_counted_alike_for_every_provider() {
    for wire in Wire::ALL {
        let world = World::new();
        session(&world, wire);
        let stats = report(&world, &[]);
        let billed = ["input", "cache_read", "cache_write", "output"]
            .map(|kind| stats[format!("{kind}_tokens")].as_u64());
        assert_eq!(billed, [2950, 3000, 300, 95].map(Some), "{wire:?}");
        let table = world.run(["compression"]).ok().stdout;
        assert!(
            table.contains("2,950")
                && !table.contains("~2,950")
                && table.contains('~')
                && table.contains('█'),
            "{table}"
        );
    }
}

#[test]
fn cache_bust_names_the_first_part_that_changed() {
    let world = World::new();
    let server = ModelServer::answering(Wire::Chat, |_| Step::say("done"));
    let again = || world.run(run_args(&server, "again", &["--session", "job"])).ok();
    world.run(run_args(&server, "hi", &["--title", "job"])).ok();
    again();
    world.write("AGENTS.md", "Be brief.");
    again();
    world.install("probe", &[]);
    again();
    let profile = report(&world, &["report"]);
    for (bust, cause) in ["nothing", "(system)", "(schemas): probe"].into_iter().enumerate() {
        assert!(text(&profile["cache_busts"][bust]["changed"]).contains(cause), "{profile}");
    }
}

#[test]
fn csv_and_json_agree_when_python_reads_them() {
    if !available("python3") {
        return;
    }
    let world = World::new();
    session(&world, Wire::Chat);
    let by_suffix = world.outside.join("ledger.CSV");
    world.run(["compression", "export", "--output", &by_suffix.to_string_lossy()]).ok();
    let by_default = report(&world, &["export"]);
    let python = Command::new("python3")
        .args(["-c", COMPARE, text(&by_default["path"])])
        .arg(&by_suffix)
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&python.stdout),
        "13\n",
        "{}",
        String::from_utf8_lossy(&python.stderr)
    );
}

#[test]
fn reading_back_all_that_was_cut_saves_nothing() {
    let world = World::new();
    let shaped = world.run_with_input(["compress", "--json"], log(150).as_bytes()).ok().json();
    let before = report(&world, &["stats"]);
    assert!(world.run(["compression", "profile"]).ok().stdout.contains("0 model calls, 1 tool call, "));
    assert!(before["saved_bytes"].as_i64() > Some(0) && before["requests"] == 0, "{before}");
    world.batch(&[json!({"tool": "retrieve", "args": {"handle": shaped["handle"], "lines": "1-150"}})]);
    let after = report(&world, &["stats"]);
    for figure in ["saved_bytes", "saved_tokens_once"] {
        assert!(after[figure].as_i64().unwrap() <= 0, "{after}");
    }
}

#[test]
fn skipped_output_is_found_behind_sixty_newer_events() {
    let world = World::new();
    world.run_with_input(["compress"], "short\n".as_bytes()).ok();
    let shaped = world.run_with_input(["compress", "--json"], log(150).as_bytes()).ok().json();
    world.batch(&vec![json!({"tool": "retrieve", "args": {"handle": shaped["handle"], "lines": "1-1"}}); 60]);
    let skipped = report(&world, &["skipped"]);
    assert!(skipped[0]["original_bytes"] == 6 && skipped[1].is_null(), "{skipped}");
    let rows = |words: &[&str]| report(&world, words).as_array().unwrap().len();
    assert_eq!(
        [rows(&["events"]), rows(&["events", "--limit", "3"]), rows(&["events", "--all"])],
        [10, 3, 62]
    );
}

#[test]
fn errors_that_the_host_put_back_do_not_count_as_kept() {
    let world = World::new();
    world.run_with_input(["compress"], log(150).as_bytes()).ok();
    world
        .db()
        .execute("UPDATE calls SET critical_total = 4, critical_kept = 1, critical_restored = 3", [])
        .unwrap();
    let stats = report(&world, &["stats"]);
    assert!(stats["critical_retention"] == 0.25 && stats["critical_restored"] == 3, "{stats}");
}

#[test]
fn reports_work_before_anything_is_recorded_and_name_what_is_missing() {
    let world = World::new();
    assert_eq!(report(&world, &["stats"])["outputs"], 0);
    assert_eq!(world.run(["compression", "requests"]).ok().stdout, "none\n");
    world.run(["compression", "request", "7"]).fails(1, "no request 7");
    world.run(["compression", "tool", "c1"]).fails(1, "no call `c1`");
}
