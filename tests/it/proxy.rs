//! `proxy`, between a hand-made agent and a provider that records what reaches it.

mod agent;
mod passing;
mod reducing;
mod reports;
mod wrapping;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use self::agent::Agent;
use crate::support::http::{HttpServer, Request, Response};
use crate::support::*;

const KEY: &str = "sk-ant-api03-Zq81LmT0vYw3Rk7NcD5xHb2Ge9PuA4sJ";

/// Keeps each request that it gets.
struct Provider {
    http: HttpServer,
    received: Arc<Mutex<Vec<Request>>>,
}

impl Provider {
    fn new() -> Self {
        let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 7});
        let reply = json!({"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage});
        Self::answering(move |_| Response::ok(reply.to_string()).header("content-type", "application/json"))
    }

    fn answering(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let received: Arc<Mutex<Vec<Request>>> = Arc::default();
        let own = received.clone();
        let http = HttpServer::start(move |request| {
            own.lock().unwrap().push(request.clone());
            answer(request)
        });
        Self { http, received }
    }

    fn last(&self) -> Request {
        self.received.lock().unwrap().last().expect("a request").clone()
    }

    fn last_json(&self) -> Value {
        serde_json::from_slice(&self.last().body).unwrap()
    }
}

struct Proxy {
    child: Option<Child>,
    /// `127.0.0.1:PORT`
    address: String,
}

impl Proxy {
    fn start(world: &World, upstream: &HttpServer) -> Self {
        let mut command = world.command(["proxy", "--upstream", &upstream.url("")]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child: Some(child), address: line.strip_prefix("http://").unwrap().into() }
    }

    /// Sends the start of a request: its first line, and `headers` with a line end after each.
    fn open(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(HANG_TIMEOUT)).unwrap();
        let host =
            if headers.contains("host:") { String::new() } else { format!("host: {}\r\n", self.address) };
        write!(stream, "{line} HTTP/1.1\r\n{host}{headers}\r\n").unwrap();
        stream
    }

    fn post(&self, path: &str, body: &str) -> Response {
        let mut stream = self.open(
            &format!("POST {path}"),
            &format!("x-api-key: {KEY}\r\ncontent-length: {}\r\n", body.len()),
        );
        stream.write_all(body.as_bytes()).unwrap();
        response(&stream)
    }

    fn send(&self, agent: &Agent) {
        let reply = self.post(agent.wire.path(), &agent.body());
        assert_eq!(reply.status, 200, "{}", String::from_utf8_lossy(&reply.body));
    }

    /// Returns when all is recorded.
    fn stop(mut self) -> Ran {
        let child = self.child.take().unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        Ran::from(child.wait_with_output().unwrap()).ok()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}

/// A response is framed like a request, with the status in place of the path.
fn response(stream: &TcpStream) -> Response {
    let Request { path, headers, body, .. } = Request::read(stream).unwrap();
    Response { status: path.parse().unwrap(), headers, body }
}

/// The output of a test run, in which test 150 fails.
fn test_run() -> String {
    let line = |n| format!("test suite::case_{n:04} ... {}\n", if n == 150 { "FAILED" } else { "ok" });
    let tests: String = (0..400).map(line).collect();
    format!(
        "running 400 tests\n{tests}\nfailures:\n\n---- suite::case_0150 stdout ----\nassertion failed: 150 == 151\n\n\
         test result: FAILED. 399 passed; 1 failed\n"
    )
}

/// About 3 KB that no other `seed` repeats.
fn source(seed: usize) -> String {
    (0..60).map(|line| format!("    let value_{seed}_{line} = compute({seed}, {line}) + offset;\n")).collect()
}

fn handle_in(text: &str) -> String {
    let (_, rest) = text.split_once("cofferdam show ").unwrap_or_else(|| panic!("no handle in {text}"));
    rest.chars().take_while(char::is_ascii_hexdigit).collect()
}
