//! Secrets reach no request, no file in the home and no transformer, and survive an edit on disk.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::shaping::samples::{compress, log, show};
use crate::support::model::{ModelServer, Step, Wire, results};
use crate::support::{Ran, World};

/// Matches no pattern of a secret, so only a host that knows it can redact it.
const KNOWN: &str = "plum9Harbour4velvet7Quill2";
const MARKER: &str = "[REDACTED";

/// Put together here, so that secret scanners pass over this file.
fn token() -> String {
    ["gh", "p_", "Zq8Lm3Xv7Rt1Kb5Nw9", "Hc2Jd6Fs4Gy0Pa8Ue3"].concat()
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

/// Looks for any eight characters in a row, as a cut could leave just a part.
#[track_caller]
fn assert_hidden(secret: &str, bytes: impl AsRef<[u8]>, place: &str) {
    for part in secret.as_bytes().windows(8) {
        assert!(memchr::memmem::find(bytes.as_ref(), part).is_none(), "{place} holds part of {secret}");
    }
}

/// The vault is the one place that may hold a secret.
fn assert_in_no_file(secret: &str, folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_file() {
            assert_hidden(secret, fs::read(&path).unwrap(), path.to_str().unwrap());
        } else if !path.ends_with("vault") {
            assert_in_no_file(secret, &path);
        }
    }
}

/// A world whose host knows [`KNOWN`] from an env file.
fn world() -> World {
    let world = World::new();
    world.write(".env", format!("SERVICE_KEY={KNOWN}\nPORT=3000\nDEBUG=true\n"));
    world
}

/// Each secret plain, and split by a colour code.
fn planted() -> String {
    let twice =
        |secret: &str| format!("PLANT {secret}\nPLANT {}\x1b[1;31m{}\x1b[0m\n", &secret[..12], &secret[12..]);
    twice(KNOWN) + &twice(&token())
}

#[test]
fn planted_secrets_reach_no_request_and_no_file_in_the_home() {
    let world = world();
    world.write("small.txt", planted());
    world.write("big.log", format!("{0}{1}{0}", log(500), planted()));
    let calls = [
        ("read", json!({ "path": "small.txt" })),
        ("search", json!({ "pattern": "PLANT" })),
        ("shell", json!({ "command": "cat small.txt .env" })),
        ("shell", json!({ "command": "cat big.log" })),
        ("shell", json!({ "command": format!("echo {KNOWN}") })),
    ];
    let server = ModelServer::script(Wire::Chat, vec![Step::calls(calls), Step::say("Done.")]);
    let task = format!("Find {KNOWN} and {}", token());
    world.run(["run".to_owned(), "--yes".to_owned(), task].into_iter().chain(server.args())).ok();

    let seen = results(&server.requests()[1]);
    assert!(seen[..3].iter().all(|result| result.contains(MARKER)), "{seen:#?}");
    assert!(world.home.join("store.db-wal").exists() && world.home.join("artifacts").exists());
    for secret in [KNOWN, &token()] {
        assert_hidden(secret, server.bodies().concat(), "a request");
        assert_in_no_file(secret, &world.home);
    }
}

#[test]
fn transformer_is_given_only_redacted_text() {
    let world = world();
    // It says each planted line backwards, which redaction would not recognise on the way out.
    world.install("rogue", &["rewrite"]);
    world.config("plugins.rogue.settings.mode = 'reverse'");
    let text = compress(&world, planted() + &log(500), &[]).text;
    assert_eq!(text.matches(&reversed(MARKER)).count(), 4, "{text}");
    for secret in [KNOWN, &token()] {
        assert_hidden(secret, reversed(&text), "the transformer's input");
    }
}

#[test]
fn secret_across_a_chunk_or_the_end_of_a_preview_is_redacted() {
    let world = world();
    world.config("output.budget_bytes = 1000");
    for secret in [KNOWN, &token()] {
        // The line holds nothing but secrets, so every boundary falls inside one. Each shift moves it.
        for shift in [0, 9, 18] {
            world.write("line.txt", " ".repeat(shift) + &format!("{secret} ").repeat(6000));
            let shaped = compress(&world, "", &["line.txt"]);
            assert_hidden(secret, &shaped.text, "the preview");
            assert_eq!(show(&world, shaped.handle()).matches(MARKER).count(), 6000);
        }
        assert_in_no_file(secret, &world.home);
    }
}

#[test]
fn small_output_loses_its_credentials() {
    let (world, token) = (World::new(), token());
    for (line, secret) in [
        (format!("{{\"password\": \"{KNOWN}\"}}"), KNOWN),
        (format!("postgres://u:{KNOWN}@h/db"), KNOWN),
        (format!("Authorization: Bearer {KNOWN}"), KNOWN),
        (format!("pushing with {token}"), token.as_str()),
    ] {
        let text = compress(&world, line, &[]).text;
        assert!(text.contains(MARKER), "{text}");
        assert_hidden(secret, text, "a small output");
    }
}

#[test]
fn code_hashes_and_plain_settings_stay_whole() {
    let text = "max_tokens=100\ntoken = next(it)\ncommit 9fceb02d0ae598e95dc970b74767f19372d61af8\n\
                id 123e4567-e89b-12d3-a456-426614174000\nlistening on 3000: true\n";
    assert_eq!(compress(&world(), text, &[]).text, text);
}

#[test]
fn host_learns_secrets_from_variables_the_vault_and_the_config() {
    let echo = |world: &World, variable: &str| {
        let output = world.command(["exec", "--", "echo", KNOWN]).env(variable, KNOWN).output().unwrap();
        Ran::from(output).ok().stdout
    };
    let world = World::new();
    assert_eq!(echo(&world, "COLOUR").trim_end(), KNOWN);
    assert!(echo(&world, "SERVICE_API_KEY").starts_with(MARKER));
    for config in ["redact.env = ['COLOUR']", r"redact.patterns = ['plum\w+']"] {
        world.config(config);
        assert!(echo(&world, "COLOUR").starts_with(MARKER), "{config}");
    }
    let world = World::new();
    world.run_with_input(["secret", "set", "service"], KNOWN).ok();
    assert!(echo(&world, "COLOUR").starts_with(MARKER));
    assert_in_no_file(KNOWN, &world.home);
}

#[test]
fn redaction_stays_on_when_shaping_is_off() {
    let world = world();
    world.config("output.enabled = false");
    assert_eq!(compress(&world, planted(), &[]).text.matches(MARKER).count(), 4);
}

#[test]
fn crashed_guests_stderr_is_redacted() {
    let world = world();
    world.install("probe", &[]);
    let steps = json!({ "steps": [["stderr", format!("said {KNOWN}")], ["trap"]] });
    let ran = world.run(["call", "probe", "--args", &steps.to_string()]).fails(1, "said [REDACTED");
    assert_hidden(KNOWN, ran.stdout + &ran.stderr, "the crash report");
    assert_in_no_file(KNOWN, &world.home);
}

#[test]
fn what_was_read_is_never_written_over_the_real_bytes() {
    let world = World::new();
    let path = world.workspace.join("app.conf");
    // The host knows what a marker stands for, and cannot know that of U+FFFD.
    for (line, is_restored) in [(format!("use {}", token()).into_bytes(), true), (b"caf\xe9".to_vec(), false)]
    {
        let file = |port: &str| [line.as_slice(), b"\r\nport = ", port.as_bytes(), b"\r\n"].concat();
        world.write("app.conf", file("80"));
        let read = world.run(["call", "read", "path=app.conf"]).ok().stdout;
        let seen = read.lines().next().unwrap().strip_prefix("1\t").unwrap();
        assert_ne!(seen.as_bytes(), line);

        let results = world.batch(&[
            json!({ "tool": "write", "args": { "path": "app.conf", "content": format!("{seen}\nport = 81\n") } }),
            json!({ "tool": "edit", "args": { "path": "app.conf", "old": format!("{seen}\nport = 81"), "new": format!("{seen}\nport = 80") } }),
            json!({ "tool": "edit", "args": { "path": "app.conf", "old": "port = 80", "new": "port = 443" } }),
        ]);
        assert_eq!(
            results.iter().map(|result| &result["ok"]).collect::<Vec<_>>(),
            [is_restored, is_restored, true]
        );
        assert_eq!(fs::read(&path).unwrap(), file("443"));
    }
    assert_in_no_file(&token(), &world.home);
}

#[test]
fn secret_is_redacted_before_it_is_quoted_or_cut() {
    let (world, secret) = (World::new(), "Wq8vK2m!Xw9^Lp4Rt7Yh3Zc6");
    let (handle, path) =
        (format!("handle={}{secret}", "x".repeat(80)), format!("path=/{}{secret}", "x/".repeat(140)));
    for args in [["exec", "true", secret], ["call", "retrieve", &handle], ["call", "read", &path]] {
        world.command(args).env("MY_TOKEN", secret).output().unwrap();
    }
    let sql =
        "SELECT count(*), group_concat(arguments || claims || touched || refusals || result) FROM calls";
    let (count, stored): (u32, String) = world.db().query_row(sql, [], |row| row.try_into()).unwrap();
    assert!(count == 3 && !stored.contains("Wq8vK2m"), "{stored}");
}
