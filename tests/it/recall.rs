//! Recall through the real binary: what is indexed, how it is ranked, and who may see it.

use serde_json::{Value, json};

use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::*;

/// Imports one turn for each session name, time and question. An empty time is now.
pub fn import_turns(world: &World, turns: &[(&str, &str, &str)]) {
    let mut lines = String::new();
    for (session, time, question) in turns {
        for (role, content) in [("user", *question), ("assistant", "Noted.")] {
            lines += &json!({"session": session, "time": time, "role": role, "content": content}).to_string();
            lines += "\n";
        }
    }
    world.run_with_input(["sessions", "import"], lines.as_bytes()).ok();
}

/// Runs a task against a scripted model, and gives the requests that the model got.
pub fn run_task(world: &World, args: &[&str], steps: Vec<Step>) -> Vec<Value> {
    let server = ModelServer::script(Wire::Chat, steps);
    let flags = server.args();
    world.run(["run"].into_iter().chain(args.iter().copied()).chain(flags.iter().map(String::as_str))).ok();
    server.requests()
}

pub fn hits(world: &World, args: &[&str]) -> Vec<Value> {
    let found = world.run(["--json", "recall"].iter().chain(args)).ok().json();
    found.as_array().expect("a list of hits").clone()
}

pub fn titles(world: &World, args: &[&str]) -> Vec<String> {
    hits(world, args).iter().map(|hit| hit["title"].as_str().unwrap().to_owned()).collect()
}

pub fn count(world: &World, rows: &str) -> i64 {
    world.db().query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn queries_are_plain_stemmed_words_in_any_script() {
    let world = World::new();
    import_turns(
        &world,
        &[
            ("english", "", "We deployed on Friday"),
            ("rust", "", "Call foo::bar first"),
            ("dashes", "", "Set the max-age header"),
            ("russian", "", "Перезапусти серверы вечером"),
            ("chinese", "", "我们决定使用数据库迁移"),
        ],
    );
    for (query, title) in [
        ("deploying", "english"),
        ("unheard friday", "english"),
        ("\"friday", "english"),
        ("NEAR(friday* AND ^", "english"),
        ("foo::bar", "rust"),
        ("max-age", "dashes"),
        ("сервера", "russian"),
        ("数据库", "chinese"),
    ] {
        assert_eq!(titles(&world, &[query]), [title], "{query}");
    }
    assert_eq!(hits(&world, &["数据库"])[0]["snippet"], "我们决定使用«数据库»迁移 Noted.");
    assert!(hits(&world, &["*:\""]).is_empty());
}

#[test]
fn hits_are_five_by_default_and_twenty_at_most() {
    let world = World::new();
    import_turns(&world, &[("many", "", "walrus"); 30]);
    assert_eq!(hits(&world, &["walrus"]).len(), 5);
    assert_eq!(hits(&world, &["walrus", "--limit", "99"]).len(), 20);
}

#[test]
fn filters_apply_before_the_limit() {
    let world = World::new();
    import_turns(&world, &[("loud", "", "walrus walrus walrus"); 25]);
    import_turns(&world, &[("quiet", "2020-01-01", "one walrus among a good many other words")]);
    assert_eq!(titles(&world, &["walrus", "--exclude", "loud"]), ["quiet"]);
    assert_eq!(titles(&world, &["walrus", "--session", "quiet"]), ["quiet"]);
    assert!(hits(&world, &["walrus", "--exclude", "loud", "--since", "2021-01-01"]).is_empty());
}

#[test]
fn relevance_comes_first_then_recency_and_weak_hits_are_dropped() {
    let world = World::new();
    import_turns(&world, &[("filler", "", "common words"); 20]);
    import_turns(
        &world,
        &[
            ("new", "", "narwhal tooth"),
            ("old", "2020-01-01", "narwhal tooth"),
            ("best", "2019-01-01", "narwhal tusk"),
        ],
    );
    assert_eq!(titles(&world, &["narwhal tusk common", "--limit", "20"]), ["best", "new", "old"]);
}

#[test]
fn other_workspaces_are_searched_only_with_all() {
    let world = World::new();
    import_turns(&world, &[("here", "", "walrus")]);
    let elsewhere = ["-C", world.outside.to_str().unwrap(), "walrus"];
    assert!(hits(&world, &elsewhere).is_empty());
    assert_eq!(titles(&world, &[elsewhere.as_slice(), &["--all"]].concat()), ["here"]);
}

#[test]
fn turn_is_indexed_once_with_its_tools_and_the_start_of_each_result() {
    let world = World::new();
    world.write("ledger.txt", format!("aardvark\n{}zebra\n", "filler\n".repeat(100)));
    let steps = vec![Step::calls([("read", json!({"path": "ledger.txt"}))]), Step::say("It lists mammals.")];
    run_task(&world, &["Inspect it", "--title", "first"], steps);
    run_task(&world, &["Thanks", "--session", "first"], vec![Step::say("Welcome.")]);
    for word in ["inspect", "read", "ledger", "aardvark", "mammals"] {
        assert_eq!(titles(&world, &[word]), ["first"], "{word}");
    }
    assert!(hits(&world, &["zebra"]).is_empty());
    assert_eq!(count(&world, "passages"), 3);
}

#[test]
fn tool_finds_lists_and_reads_the_past_only_when_asked() {
    let world = World::new();
    import_turns(&world, &[("ports", "", "The gateway listens on 8443")]);
    let first = run_task(&world, &["The gateway is mine", "--title", "now"], vec![Step::say("Fine.")]);
    assert!(!first[0].to_string().contains("8443"));
    let calls =
        [json!({"query": "gateway"}), json!({"session": "ports"}), json!({"session": "ports", "turn": 1})];
    let steps = vec![Step::calls(calls.map(|arguments| ("recall", arguments))), Step::say("Found.")];
    let seen = results(&run_task(&world, &["Which port?", "--session", "now"], steps)[1]);
    assert_eq!(seen.len(), 3);
    assert!(seen.iter().all(|text| text.contains("8443") && !text.contains("mine")), "{seen:?}");
    assert!(seen[2].contains("assistant: Noted."));
}

#[test]
fn colour_codes_hide_no_word() {
    let world = World::new();
    import_turns(&world, &[("red", "", "a \x1b[1;31m\x1b[Kwal\x1b(B\x1b[mrus")]);
    let found = hits(&world, &["walrus"]);
    assert!(found[0]["snippet"].as_str().unwrap().contains("walrus"), "{found:?}");
}

#[test]
fn broken_index_fails_no_turn_and_doctor_rebuilds_it() {
    for damage in ["DROP TABLE recall", "DROP TABLE recall_data"] {
        let world = World::new();
        import_turns(&world, &[("before", "", "walrus")]);
        world.db().execute_batch(damage).unwrap();
        run_task(&world, &["narwhal", "--title", "after"], vec![Step::say("Fine.")]);
        world.run(["recall", "walrus"]).fails(1, "doctor");
        world.run(["sessions", "delete", "before"]).fails(1, "doctor");
        let line = json!({"session": "new", "role": "user", "content": "seal"}).to_string();
        world.run_with_input(["sessions", "import"], line).fails(1, "doctor");
        assert!(world.run(["doctor"]).stdout.contains("passes SQLite's integrity check"), "{damage}");
        assert_eq!(titles(&world, &["walrus"]), ["before"]);
        assert_eq!(titles(&world, &["narwhal"]), ["after"]);
    }
}

#[test]
fn each_hit_has_its_own_snippet_in_order_of_score() {
    let world = World::new();
    let text = "common and several other words that make this turn longer";
    let mut turns =
        ["a", "b", "c", "d", "e", "f", "g", "h"].map(|title| (title, "2020-01-01", text)).to_vec();
    turns.extend([
        ("second", "2020-01-02", "rare common rare common second"),
        ("third", "2020-01-03", "rare common comes third here"),
        ("first", "2020-01-04", "rare common rare common rare common first"),
    ]);
    import_turns(&world, &turns);
    for word in ["rare", "common"] {
        let found = hits(&world, &[word, "--limit", "3"]);
        assert_eq!(found.len(), 3, "{found:?}");
        for (hit, title) in found.iter().zip(["first", "second", "third"]) {
            assert!(hit["title"] == title && hit["snippet"].as_str().unwrap().contains(title), "{found:?}");
        }
    }
    world.run(["recall", "rare", "--limit", "0"]).fails(2, "--limit");
}

#[test]
fn a_late_error_is_found_with_its_request_and_its_handle_and_so_is_a_changed_file() {
    let world = World::new();
    world.write(
        "build.sh",
        "seq 5000; echo 'error: walrus lost its tusk'; mkdir src; touch src/ledger_sync.rs; exit 1",
    );
    let steps = vec![Step::calls([("shell", json!({"command": "sh build.sh"}))]), Step::say("It is broken.")];
    run_task(&world, &["Build it", "--yes"], steps);

    let hit = &hits(&world, &["walrus tusk"])[0];
    assert!(hit["snippet"].as_str().unwrap().contains("«walrus» lost its «tusk»"), "{hit}");
    assert_eq!([&hit["before"], &hit["after"]], ["Build it → shell sh build.sh", "Build it It is broken."]);
    let handle = hit["handle"].as_str().unwrap();
    assert!(world.run(["show", handle, "--grep", "2500"]).ok().stdout.contains("2500"));
    assert!(world.call("recall", json!({"query": "walrus"})).1.contains(handle));
    assert_eq!(hits(&world, &["ledger sync"])[0]["snippet"], "changed src src/«ledger»_«sync».rs");
}

#[test]
fn names_match_by_their_parts_and_text_in_any_unicode_form() {
    let world = World::new();
    let turns = [
        ("snake", "ledger_sync"),
        ("camel", "LedgerSync"),
        ("hangul", "\u{1112}\u{1161}\u{11ab}\u{1100}\u{1173}\u{11af}"),
        ("wide", "ＰＯＲＴ ﬁle"),
    ];
    let long = "a,".repeat(1497) + "needleword,b";
    let more = [
        ("vowels", "مَرْحَبًا"),
        ("marks", "हिन्दी ⚠\u{fe0f}warning"),
        ("letters", "दिन हाथ नदी"),
        ("long", &long),
    ];
    import_turns(
        &world,
        &turns.iter().chain(&more).map(|(title, text)| (*title, "", *text)).collect::<Vec<_>>(),
    );
    for (query, expected) in [
        ("ledger sync", &["camel", "snake"][..]),
        ("LedgerSync", &["camel", "snake"]),
        ("ledger_sync", &["camel", "snake"]),
        ("ledgersync", &["camel"]),
        ("한글", &["hangul"]),
        ("port", &["wide"]),
        ("مرحبا", &["vowels"]),
        ("हिन्दी", &["marks"]),
        ("warning", &["marks"]),
        ("needleword", &["long"]),
        ("ｆｉｌｅ", &["wide"]),
    ] {
        let mut found = titles(&world, &[query]);
        found.sort();
        assert_eq!(found, expected, "{query}");
    }
    assert_eq!(hits(&world, &["sync", "--session", "camel"])[0]["snippet"], "Ledger«Sync» Noted.");
}

#[test]
fn every_word_a_neighbour_and_a_named_day_each_lift_a_turn() {
    let world = World::new();
    import_turns(&world, &[("filler", "2020-01-01", "the port"); 8]);
    import_turns(&world, &[("other", "2020-01-01", "nothing"); 20]);
    import_turns(
        &world,
        &[
            ("every", "2020-01-01", "walrus and port among a good many other long and idle words"),
            ("talk", "2020-01-01", "narwhal"),
            ("talk", "2020-01-01", "walrus walrus"),
            ("march", "2020-03-09", "walrus walrus"),
            ("june", "2020-06-09", "walrus walrus"),
        ],
    );
    assert_eq!(titles(&world, &["walrus port"])[0], "every");
    assert_eq!(titles(&world, &["walrus narwhal"])[..2], ["talk", "talk"]);
    assert_eq!(titles(&world, &["walrus on 8 March 2020"])[0], "march");
    assert_eq!(titles(&world, &["what did we do on 9 June 2020?"]), ["june"]);
    let hit = &hits(&world, &["narwhal"])[0];
    assert_eq!([&hit["before"], &hit["after"]], [&Value::Null, &json!("walrus walrus Noted.")]);

    let tool = |arguments| world.call("recall", arguments).1;
    assert_eq!(tool(json!({"query": "walrus", "limit": 2})).matches("\nsession ").count(), 1);
    let recent = tool(json!({"query": "walrus", "since": "2020-06-01"}));
    assert!(recent.contains("june") && !recent.contains("march"), "{recent}");
    assert!(tool(json!({"query": "walrus", "since": "soon"})).contains("`since`"));
}

#[test]
fn after_a_rename_the_user_is_told_how_to_attach_the_history() {
    let world = World::new();
    world.sh("mkdir 'old name'");
    for session in [["--title", "ports"], ["--session", "main"]] {
        run_task(&world, &[&["-C", "old name", "walrus"], &session[..]].concat(), vec![Step::say("Fine.")]);
    }
    world.sh("mv 'old name' new");
    let run = |args: &[&str]| world.run(["-C", "new"].iter().chain(args));
    run(&["exec", "--", "true"]).ok();
    let old = world.workspace.join("old name");
    let hint = format!("cofferdam sessions attach '{}'", old.display());
    assert!(run(&["recall", "walrus"]).ok().stderr.contains(&hint));
    assert!(run(&["sessions", "list"]).ok().stderr.contains(&hint));
    assert!(!run(&["recall", "narwhal"]).ok().stderr.contains(&hint));

    run(&["sessions", "attach", "elsewhere"]).fails(1, "no session ran in");
    assert!(run(&["sessions", "attach", old.to_str().unwrap()]).ok().stdout.contains("2 sessions"));
    assert_eq!(hits(&world, &["-C", "new", "walrus"]).len(), 2);
    assert!(run(&["sessions", "show", "main"]).ok().stdout.contains("walrus"));
}

#[test]
fn worktrees_share_their_history_and_a_folder_that_only_claims_to_be_one_does_not() {
    let world = World::new();
    world.sh("git init -q . && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a");
    world.sh("git worktree add -q ../outside/linked && mkdir ../outside/fake && cp ../outside/linked/.git ../outside/fake");
    import_turns(&world, &[("here", "", "walrus")]);
    assert_eq!(titles(&world, &["-C", "../outside/linked", "walrus"]), ["here"]);
    assert!(hits(&world, &["-C", "../outside/fake", "walrus"]).is_empty());
}

#[test]
fn many_summaries_reach_a_small_window_over_several_turns() {
    let world = World::new();
    let chats: Vec<_> = (0..60)
        .map(|n| (format!("chat {n}"), format!("Topic {n}: {}", "several long words ".repeat(12))))
        .collect();
    import_turns(
        &world,
        &chats.iter().map(|(title, text)| (title.as_str(), "2020-01-01", text.as_str())).collect::<Vec<_>>(),
    );
    world.run(["sessions", "close-idle"]).ok();
    let turn = |window| {
        run_task(&world, &["hi", "--session", "main", "--context-window", window], vec![Step::say("Hello.")])
    };
    assert!(turn("4096")[0].to_string().contains("more chats were closed"));
    assert_eq!(turn("200000")[0].to_string().matches("]] was closed").count(), 60);
}
