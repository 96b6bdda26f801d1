//! Which hosts commands and `fetch` reach.

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{assert_says, session, session_with};
use crate::support::http::{HttpServer, Request, Response};
use crate::support::*;
use crate::turns::shell;

/// A server that answers `hello`, and the requests that it got.
pub fn recording() -> (HttpServer, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let server = HttpServer::streaming(move |request, out| {
        seen.lock().unwrap().push(request.clone());
        if request.method == "CONNECT" {
            out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            seen.lock().unwrap().push(Request::read(out)?);
        }
        Response::ok("hello").write_to(out)
    });
    (server, requests)
}

fn worlds() -> impl Iterator<Item = World> {
    World::with_and_without_namespaces().filter(|_| available("curl"))
}

#[test]
fn users_local_service_is_closed_until_its_port_is_allowed() {
    for world in worlds() {
        let (server, requests) = recording();
        let (url, allowed) = (server.url("/"), format!("127.0.0.1:{}", server.port()));
        let calls = || {
            let lines =
                ["", "--noproxy ''", "--noproxy '' -p"].map(|flags| format!("curl -fsS {flags} {url}"));
            lines.iter().map(|line| shell(line)).chain([("fetch", json!({"url": url}))]).collect::<Vec<_>>()
        };
        let (ran, results) = session(&world, &["--yes"], calls());
        ran.fails(1, &format!("--allow-host {allowed}"));
        results.iter().for_each(|result| assert_says(result, &format!("--allow-host {allowed}")));
        session(&world, &["--yes", "--allow-host", "*", "--allow-host", "127.0.0.1:1"], calls());
        assert!(requests.lock().unwrap().is_empty());

        for host in [&allowed, "127.0.0.1", "localhost"] {
            let (ran, results) = session(&world, &["--mode", "auto", "--allow-host", host], calls());
            results.iter().for_each(|result| assert_says(result, "hello"));
            ran.ok();
        }
    }
}

#[test]
fn allowed_hosts_are_reached_through_the_users_own_proxy() {
    for world in worlds() {
        let (proxy, requests) = recording();
        let address = format!("http://me:open-sesame@127.0.0.1:{}", proxy.port());
        world.config("commands.hosts = ['*.shop.invalid']\n[[approval.deny]]\nhost = 'admin.shop.invalid'");
        let calls = vec![
            shell("curl -fsS -H 'Host: other.invalid' http://a.shop.invalid/plain"),
            shell("curl -fsS -p http://b.shop.invalid/tunnel"),
            ("fetch", json!({"url": "http://c.shop.invalid/page"})),
            shell("curl -fsS http://other.invalid/ https://other.invalid/; env | grep -c sesame"),
            ("fetch", json!({"url": "http://other.invalid/"})),
            shell("curl -fsS http://admin.shop.invalid/"),
        ];
        let (ran, results) =
            session_with(&world, &["--yes"], &[("http_proxy", &address), ("https_proxy", &address)], calls);
        results[..3].iter().for_each(|result| assert_says(result, "hello"));
        assert_says(&results[3], "\n0\n");
        results[3..5].iter().for_each(|result| assert_says(result, "--allow-host other.invalid`"));
        assert_says(&results[5], "approval.deny");
        ran.fails(1, "--allow-host other.invalid`");

        let requests = requests.lock().unwrap();
        let paths: Vec<_> = requests.iter().map(|request| request.path.as_str()).collect();
        assert_eq!(
            paths,
            ["http://a.shop.invalid/plain", "b.shop.invalid:80", "/tunnel", "http://c.shop.invalid/page"]
        );
        assert_eq!(requests[0].header("host"), Some("a.shop.invalid"));
        let logins: Vec<_> =
            requests.iter().map(|request| request.header("proxy-authorization").is_some()).collect();
        assert_eq!(logins, [true, true, false, true]);
    }
}

#[test]
fn host_with_a_scheme_is_refused_with_the_way_to_write_it() {
    let world = World::new();
    world.run(["run", "x", "--allow-host", "https://example.com/simple"]).fails(2, "no scheme or path");
    world.config("commands.hosts = ['https://example.com']");
    world.run(["call", "shell", "command=true"]).fails(1, "commands.hosts");
}
