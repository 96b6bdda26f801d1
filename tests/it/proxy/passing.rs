//! What the proxy leaves as it is, and what it refuses.

use std::io::Read;
use std::sync::mpsc;

use super::*;
use crate::support::model::{Wire, results};

#[test]
fn only_the_output_changes_in_each_format_and_it_can_be_read_back() {
    let (world, provider) = (World::new(), Provider::new());
    let proxy = Proxy::start(&world, &provider.http);
    for wire in Wire::ALL {
        let mut agent = Agent::new(wire, "Fix the test.");
        proxy.send(agent.run("ls", "src\n"));
        assert_eq!(provider.last().text(), agent.body());

        proxy.send(agent.run("cargo test", &test_run()));
        let shaped = &results(&provider.last_json())[1];
        assert!(shaped.contains("150 == 151") && shaped.len() < test_run().len() / 5, "{shaped}");
        let expected = agent.body().replace(&json!(test_run()).to_string(), &json!(shaped).to_string());
        assert_eq!(provider.last().text(), expected);
        assert_eq!(provider.last().header("x-api-key"), Some(KEY));
        assert!(world.run(["show", &handle_in(shaped)]).ok().stdout.contains("case_0300 ... ok"));
    }
}

#[test]
fn a_reply_streams_before_it_has_ended() {
    const FIRST: &str = "event: ping\ndata: {\"type\":  \"ping\"}\n\n";
    let (go_on, told) = mpsc::channel::<()>();
    let told = Mutex::new(told);
    let upstream = HttpServer::streaming(move |_, out| {
        write!(out, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nrequest-id: r1\r\n\r\n{FIRST}")?;
        let _ = told.lock().unwrap().recv();
        out.write_all(b"data: not JSON \xff\n\n")
    });
    let world = World::new();
    let (proxy, body) = (Proxy::start(&world, &upstream), Agent::new(Wire::Anthropic, "Hello.").body());
    let mut stream =
        proxy.open("POST /v1/messages", &format!("connection: close\r\ncontent-length: {}\r\n", body.len()));
    stream.write_all(body.as_bytes()).unwrap();

    let (mut seen, mut byte) = (Vec::new(), [0]);
    while !seen.ends_with(FIRST.as_bytes()) {
        stream.read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
    assert!(String::from_utf8_lossy(&seen).contains("request-id: r1"));
    drop(go_on);
    stream.read_to_end(&mut seen).unwrap();
    assert!(seen.windows(12).any(|bytes| bytes == b"not JSON \xff\n\n"));
}

#[test]
fn other_paths_odd_bodies_errors_and_redirects_pass_as_they_are() {
    let (world, elsewhere) = (World::new(), Provider::new());
    let location = elsewhere.http.url("/v1/messages");
    let provider = Provider::answering(move |request| match request.path.as_str() {
        "/v1/responses" => Response::new(307, "").header("location", &location),
        _ => Response::new(429, "slow down").header("retry-after", "7"),
    });
    let proxy = Proxy::start(&world, &provider.http);
    for (path, body) in [
        ("/v1/messages/count_tokens?beta=true", r#"{"messages": []}"#),
        ("/v1/messages", r#"{"messages": [1, null, {"content": 2}, {"role": "user", "content": [[]]}]}"#),
        ("/v1/messages", r#"{"model": "m", "messages": []}"#),
        ("/v1/chat/completions", "{\"messages\": ["),
    ] {
        let reply = proxy.post(path, body);
        assert_eq!((reply.status, reply.body.as_slice()), (429, &b"slow down"[..]));
        assert!(reply.headers.contains(&("retry-after".into(), "7".into())));
        assert_eq!((provider.last().path, provider.last().text()), (path.into(), body.into()));
    }
    assert_eq!(proxy.post("/v1/responses", r#"{"input": "Hello."}"#).status, 307);
    // A request that names another server still goes to the upstream.
    assert_eq!(proxy.post(&elsewhere.http.url("/v1/models"), "").status, 429);
    assert!(elsewhere.received.lock().unwrap().is_empty());
}

#[test]
fn a_huge_request_a_web_page_and_a_websocket_are_refused() {
    let (world, provider) = (World::new(), Provider::new());
    let proxy = Proxy::start(&world, &provider.http);
    for (headers, status, saying) in [
        ("content-length: 67108865\r\n", 413, "over 64 MiB"),
        ("origin: https://example.com\r\n", 403, "only programs on this machine"),
        ("host: example.com\r\n", 403, "only programs on this machine"),
        ("connection: upgrade\r\nupgrade: websocket\r\n", 426, "use HTTP"),
    ] {
        let reply = response(&proxy.open("POST /v1/messages", headers));
        assert_eq!(reply.status, status, "{headers}");
        assert!(String::from_utf8_lossy(&reply.body).contains(saying), "{headers}");
    }
    assert!(provider.received.lock().unwrap().is_empty());
}

#[test]
fn what_is_shaped_or_stored_is_redacted_and_the_text_of_a_file_never_is() {
    const TOKEN: &str = "ghp_Zq81LmT0vYw3Rk7NcD5xHb2Ge9PuA4sJ6WoX";
    let (world, provider) = (World::new(), Provider::new());
    let proxy = Proxy::start(&world, &provider.http);
    let file = |seed| format!("GITHUB_TOKEN = \"{TOKEN}\"\n{}", source(seed).repeat(4));
    let mut agent = Agent::new(Wire::Anthropic, &format!("Use {TOKEN}."));
    agent.read("settings.py", &file(100)).run("cat deploy.py", &file(101));
    agent.run("cargo test", &test_run().replace("150 == 151", &format!("{TOKEN} was refused")));
    proxy.send(&agent);
    let sent = results(&provider.last_json());
    assert!(sent[2].contains("[REDACTED:") && !sent[2].contains(TOKEN), "{}", sent[2]);

    for step in 0..40 {
        proxy.send(agent.run(&format!("cat part{step}.rs"), &source(step)));
    }
    let sent = results(&provider.last_json());
    assert!(sent[3].len() < 400, "{}", sent[3]);
    assert_eq!(sent[..2], [file(100), file(101)]);
    proxy.stop();
    let files = crate::undo::snapshot(&world.home);
    assert!(files.keys().any(|path| path.parent().unwrap().ends_with("artifacts")), "no output was stored");
    for (path, (_, bytes)) in files {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(TOKEN) && !text.contains(KEY), "{path:?}");
    }
}

#[test]
fn the_output_goes_whole_if_it_cannot_be_stored() {
    let (world, provider) = (World::new(), Provider::new());
    std::fs::create_dir_all(world.home.join("store.db")).unwrap();
    let (proxy, mut agent) = (Proxy::start(&world, &provider.http), Agent::new(Wire::Chat, "Fix the test."));
    agent.run("cargo test", &test_run());
    for step in 0..20 {
        proxy.send(agent.run(&format!("cat part{step}.rs"), &source(step)));
        assert_eq!(provider.last().text(), agent.body());
    }
    assert!(proxy.stop().stderr.contains("is not in the ledger"));
}
