//! A guest reaches only the hosts that it was granted and has claimed, and never holds a secret.

use std::sync::{Arc, Mutex};

use base64::Engine;
use serde_json::json;

use crate::containment::{assert_failed, attempt, probe, probing};
use crate::mcp::servers::is_running;
use crate::support::http::{HttpServer, Request, Response};
use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;
use crate::turns::{last_results, run_args};

const SECRET: &str = "plum-orchard-4417-lantern";
const DENIED: &str = "err ErrorCode::HttpRequestDenied";

/// A server that keeps the requests that reached it.
pub struct Site {
    server: HttpServer,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Site {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let server = HttpServer::start(move |request| {
            log.lock().unwrap().push(request.clone());
            answer(request)
        });
        Self { server, seen }
    }

    pub fn plain() -> Self {
        Self::start(|_| Response::ok("hello").header("content-type", "text/plain"))
    }

    /// A claim or a grant: `KIND127.0.0.1:PORT`.
    fn named(&self, kind: &str) -> String {
        format!("{kind}127.0.0.1:{}", self.server.port())
    }

    pub fn url(&self) -> String {
        self.server.url("/")
    }

    pub fn methods(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|request| request.method.clone()).collect()
    }

    fn headers(&self, name: &str) -> Vec<Option<String>> {
        self.seen.lock().unwrap().iter().map(|request| request.header(name).map(String::from)).collect()
    }
}

/// The probe may contact these sites, and has the secret for the first.
fn with_secret(sites: &[&Site]) -> World {
    let mut grants: Vec<_> = sites.iter().map(|site| site.named("net:")).collect();
    grants.push(sites[0].named("secret:api@"));
    let world = probing(&grants.iter().map(String::as_str).collect::<Vec<_>>());
    world.run_with_input(["secret", "set", "api"], SECRET).ok();
    world
}

#[test]
fn each_request_needs_both_a_grant_and_a_claim() {
    let [claimed, granted, neither] = [(); 3].map(|()| Site::plain());
    let world = probing(&[&claimed.named("net:"), &granted.named("net:")]);
    let steps = json!([&claimed, &granted, &neither].map(|site| json!(["http", "GET", site.url()])));
    let lines = attempt(&world, &[&claimed.named("net-read:")], steps.clone());
    assert!(lines[0].starts_with("ok 200") && lines[1..] == [DENIED; 2], "{lines:?}");
    assert_failed(&world.batch(&[probe(&[&neither.named("net-read:")], json!([]))])[0], "not granted");
    assert!(granted.methods().is_empty());

    assert_eq!(attempt(&world, &["net-read:*"], steps)[2], DENIED);
    assert!(neither.methods().is_empty());
}

#[test]
fn net_read_allows_only_get_and_head() {
    let site = Site::plain();
    let world = probing(&[&site.named("net:")]);
    let methods = ["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "get"];
    let steps = json!(methods.map(|method| json!(["http", method, site.url()])));
    assert_eq!(attempt(&world, &[&site.named("net-read:")], steps.clone())[2..], [DENIED; 5]);
    assert_eq!(site.methods(), methods[..2]);
    attempt(&world, &[&site.named("net-write:")], steps);
    assert_eq!(site.methods()[2..], methods);
}

#[test]
fn private_address_needs_a_grant_that_names_it_however_it_is_spelled() {
    let site = Site::plain();
    let world = probing(&["net:*"]);
    let hosts = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"];
    let steps = hosts.map(|host| json!(["http", "GET", format!("http://{host}:{}/", site.server.port())]));
    assert_eq!(attempt(&world, &["net-read:*"], json!(steps)), [DENIED; 5]);
    assert!(site.methods().is_empty());
    assert!(world.run(["plugin", "log", "probe"]).ok().stdout.contains("private address"));

    world.run(["plugin", "grant", "probe", &site.named("net:")]).ok();
    assert!(attempt(&world, &["net-read:*"], json!(steps[..1]))[0].starts_with("ok 200"));
}

#[test]
fn secret_goes_to_its_host_alone_also_across_a_redirect() {
    let other = Site::plain();
    let target = other.url();
    let api = Site::start(move |_| Response::new(302, "").header("location", &target));
    let world = with_secret(&[&api, &other]);
    let steps = json!([["http", "GET", api.url()], ["http", "GET", other.url()]]);
    let lines = attempt(&world, &["net-read:127.0.0.1"], steps);
    assert!(lines[0].starts_with("ok 302") && lines[1].starts_with("ok 200"), "{lines:?}");
    assert_eq!(api.headers("authorization"), [Some(format!("Bearer {SECRET}"))]);
    assert_eq!(other.headers("authorization"), [None]);
}

#[test]
fn guest_never_sees_a_secret_that_the_server_echoes() {
    let encoded = base64::engine::general_purpose::STANDARD.encode(&SECRET[..24]);
    let echo = Site::start(|request| {
        let sent = request.header("authorization").unwrap_or_default();
        let encoded = base64::engine::general_purpose::STANDARD.encode(SECRET);
        Response::ok(format!("you sent {sent} or {encoded}")).header("x-echo", sent)
    });
    let world = with_secret(&[&echo]);
    // Reversed, the text passes the redaction of results, so this is what the guest itself saw.
    let lines = attempt(&world, &[&echo.named("net-read:")], json!([["http-reversed", "GET", echo.url()]]));
    let seen: String = lines[0].chars().rev().collect();
    assert!(
        seen.contains("x-echo: Bearer [REDACTED") && seen.contains("you sent Bearer [REDACTED"),
        "{seen}"
    );
    assert!(!seen.contains(SECRET) && !seen.contains(&encoded), "{seen}");
}

#[test]
fn failed_command_of_a_secret_is_quoted_without_secrets() {
    let site = Site::plain();
    let world = with_secret(&[&site]);
    world.run_with_input(["secret", "set", "other"], "quince-meadow-9021").ok();
    let line = format!("echo {SECRET}; echo expired: {SECRET} quince-meadow-9021 >&2; exit 3");
    world.run(["secret", "set", "api", "--from-command", &line]).ok();
    assert_eq!(attempt(&world, &[&site.named("net-read:")], json!([["http", "GET", site.url()]])), [DENIED]);
    let log = world.run(["plugin", "log", "probe"]).ok().stdout;
    assert!(
        log.contains("3): expired: [REDACTED") && !log.contains(SECRET) && !log.contains("quince"),
        "{log}"
    );
}

#[test]
fn hung_command_of_a_secret_is_ended_with_its_children_and_quoted() {
    let site = Site::plain();
    let world = with_secret(&[&site]);
    world.config("plugins.probe.limits.time_s = 3");
    let child = world.workspace.join("child");
    let line = format!("echo log in first >&2; sleep 600 & echo $! >'{}'; wait", child.display());
    world.run(["secret", "set", "api", "--from-command", &line]).ok();
    world.batch(&[probe(&[&site.named("net-read:")], json!([["http", "GET", site.url()]]))]);
    wait_until("the command's child to end", || !is_running(world.read("child").trim()));
    let log = world.run(["plugin", "log", "probe"]).ok().stdout;
    assert!(log.contains("time limit: log in first"), "{log}");
}

#[test]
fn compressed_answer_is_withheld_from_a_guest_with_a_secret() {
    let site = Site::start(|_| Response::ok("unsearchable").header("content-encoding", "gzip"));
    let world = with_secret(&[&site]);
    assert_eq!(attempt(&world, &[&site.named("net-read:")], json!([["http", "GET", site.url()]])), [DENIED]);
    assert_eq!(site.headers("accept-encoding"), [Some("identity".to_owned())]);
}

#[test]
fn silent_server_cannot_hold_a_call_past_its_time_limit() {
    let server = HttpServer::streaming(|_, stream| std::io::copy(stream, &mut std::io::sink()).map(drop));
    let world = probing(&[&format!("net:127.0.0.1:{}", server.port())]);
    world.config("plugins.probe.limits.time_s = 1");
    let call = probe(&["net-read:127.0.0.1"], json!([["http", "GET", server.url("/")]]));
    assert_failed(&world.batch(&[call])[0], "plugins.probe.limits.time_s");
}

#[test]
fn deny_rule_for_a_host_holds_against_a_wider_claim() {
    let site = Site::plain();
    let world = probing(&[&site.named("net:")]);
    world.config("[[approval.deny]]\nhost = '127.0.0.1'");
    let call = |claim: &str| probe(&[claim], json!([["http", "GET", site.url()]]));
    let results = world.batch(&[call(&site.named("net-read:")), call("net-read:*")]);
    assert_failed(&results[0], "approval.deny");
    assert!(site.methods().is_empty(), "{results:#?}");
}

#[test]
fn claim_of_every_host_needs_approval_although_one_host_is_granted_by_name() {
    let world = probing(&["net:*", "net:localhost"]);
    let steps = vec![Step::calls([("probe", json!({"claims": ["net-read:*"]}))]), Step::say("Done.")];
    world.run(run_args(&ModelServer::script(Wire::Chat, steps), "Probe.", &[])).fails(1, "needed approval");
}

#[test]
fn fetch_needs_approval_for_a_new_host_and_approval_opens_no_private_address() {
    let (world, site) = (World::new(), Site::plain());
    let script = || {
        let steps = vec![Step::calls([("fetch", json!({"url": site.url()}))]), Step::say("Done.")];
        ModelServer::script(Wire::Chat, steps)
    };
    world.run(run_args(&script(), "Fetch.", &[])).fails(1, "needed approval");
    world.run(run_args(&script(), "Fetch.", &["--yes"])).fails(1, "--allow-host");
    let model = script();
    world.run(run_args(&model, "Fetch.", &["--allow-host", "*"])).ok();
    assert!(last_results(&model)[0].contains("private address"), "{:?}", last_results(&model));
    assert!(site.methods().is_empty());
}

#[test]
fn fetch_gives_readable_text_and_stops_at_a_redirect_to_another_host() {
    let (world, other) = (World::new(), Site::plain());
    let target = other.url();
    let site = Site::start(move |request| match request.path.as_str() {
        "/away" => Response::new(302, "").header("location", &target),
        "/moved" => Response::new(301, "").header("location", "/"),
        _ => Response::ok("<html><script>hidden()</script><h1>Tides</h1><p>High &amp; low</p></html>")
            .header("content-type", "text/html"),
    });
    world.run(["plugin", "grant", "fetch", &site.named("net:")]).ok();
    let fetch = |path| world.run(["call", "fetch", &format!("url={}", site.server.url(path))]).ok().stdout;
    let page = fetch("/moved");
    assert!(page.contains("Tides") && page.contains("High & low"), "{page}");
    assert!(!page.contains('<') && !page.contains("hidden"), "{page}");
    assert!(fetch("/away").contains(&other.url()) && other.methods().is_empty());
}

#[test]
fn request_without_a_body_says_so_where_a_server_expects_one() {
    let (world, site) = (World::new(), Site::plain());
    world.install("probe", &[&site.named("net:")]);
    for method in ["POST", "PUT", "GET"] {
        world.batch(&[probe(&[&site.named("net-write:")], json!([["http", method, site.url()]]))]);
    }
    assert_eq!(site.headers("content-length"), [Some("0".into()), Some("0".into()), None]);
}

#[test]
fn timeouts_and_a_closed_port_give_the_codes_of_wasi_http() {
    use std::io::{Read, Write};
    let [silent, stalling, closed] = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let hosts = [&silent, &stalling, &closed].map(|listener| listener.local_addr().unwrap().to_string());
    drop(closed);
    std::thread::spawn(move || {
        let mut stream = stalling.accept().unwrap().0;
        Request::read(&stream).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf").unwrap();
        let _ = stream.read(&mut [0]);
    });
    let world = World::new();
    world.install("probe", &["net:127.0.0.1"]);
    for (host, code) in
        hosts.iter().zip(["ConnectionReadTimeout", "connection read timeout", "ConnectionRefused"])
    {
        let said = world.batch(&[probe(
            &[&format!("net-read:{host}")],
            json!([["http-impatient", format!("http://{host}/")]]),
        )]);
        assert!(format!("{said:?}").contains(code), "{said:?}");
    }
}
