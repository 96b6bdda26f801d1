//! A scripted model server on loopback, in each wire format.

mod events;
mod rules;
mod step;

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use self::step::Kind;
pub use self::step::Step;
use super::HANG_TIMEOUT;
use super::http::{HttpServer, Request, Response};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    Responses,
    Chat,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Responses, Self::Chat];

    /// The value for `--model`.
    pub fn model(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic/scripted",
            Self::Responses => "openai/scripted",
            Self::Chat => "compatible/scripted",
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/v1/messages",
            Self::Responses => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
        }
    }
}

/// A request's messages; for Responses, its input items. Only Chat has the system prompt here.
pub fn messages(request: &Value) -> &[Value] {
    list(request.get("messages").unwrap_or(&request["input"]))
}

/// The text of every tool result in a request, in order.
pub fn results(request: &Value) -> Vec<String> {
    let text = |entry: &Value| {
        rules::result_id(entry)?;
        entry["output"].as_str().or(entry["content"].as_str()).map(str::to_owned)
    };
    messages(request).iter().flat_map(entries).filter_map(text).collect()
}

/// A message and all that it holds: the places where some format puts a call or a result.
fn entries(message: &Value) -> impl Iterator<Item = &Value> {
    std::iter::once(message).chain(list(&message["content"])).chain(list(&message["tool_calls"]))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<Request>>,
    grown: Condvar,
}

impl Log {
    /// Returns the request's number, from 1.
    fn record(&self, request: &Request) -> usize {
        let mut requests = self.requests.lock().unwrap();
        requests.push(request.clone());
        self.grown.notify_all();
        requests.len()
    }
}

/// Records every request. One that a real provider would refuse gets a 400 and uses no step.
pub struct ModelServer {
    wire: Wire,
    http: HttpServer,
    log: Arc<Log>,
}

impl ModelServer {
    /// Answers with each step in turn, and then with a 400.
    pub fn script(wire: Wire, steps: Vec<Step>) -> Self {
        let mut steps = steps.into_iter();
        Self::answering(wire, move |_| {
            steps.next().unwrap_or_else(|| Step::error(400, "the script has ended"))
        })
    }

    /// `answer` may block: the request is recorded before it is called.
    pub fn answering(wire: Wire, answer: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        let log = Arc::new(Log::default());
        let (shared, answer) = (Arc::clone(&log), Mutex::new(answer));
        let http = HttpServer::streaming(move |request, out| {
            let number = shared.record(request);
            let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let step = match rules::check(wire, &body) {
                _ if request.path != wire.path() => Step::error(404, "no such path"),
                Err(fault) => Step::error(400, &fault),
                Ok(()) => {
                    let mut answer = answer.lock().unwrap();
                    (*answer)(&body)
                }
            };
            send(wire, &step, number, request, out)
        });
        Self { wire, http, log }
    }

    /// The flags that point `run` or `chat` at this server.
    pub fn args(&self) -> Vec<String> {
        vec!["--model".to_owned(), self.wire.model().to_owned(), "--base-url".to_owned(), self.base_url()]
    }

    pub fn base_url(&self) -> String {
        self.http.url("/v1")
    }

    /// The requests so far, with their headers.
    pub fn http_requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.http_requests().iter().map(Request::text).collect()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.bodies().iter().map(|body| serde_json::from_str(body).expect("a JSON request")).collect()
    }

    pub fn wait_for_requests(&self, count: usize) {
        let requests = self.log.requests.lock().unwrap();
        let waited =
            self.log.grown.wait_timeout_while(requests, HANG_TIMEOUT, |requests| requests.len() < count);
        let received = waited.unwrap().0.len();
        assert!(received >= count, "the model server got {received} of {count} requests");
    }
}

fn send(wire: Wire, step: &Step, number: usize, request: &Request, out: &mut TcpStream) -> io::Result<()> {
    let (status, error) = match &step.kind {
        Kind::Reply => return stream(step, &events::reply(wire, step, number, request.body.len()), out),
        // Reading ends when the client closes the connection.
        Kind::Hang => return io::copy(out, &mut io::sink()).map(drop),
        Kind::Overflow => (400, events::overflow(wire)),
        Kind::Error(status, message) => (*status, json!({"type": "api_error", "message": message})),
    };
    let body = json!({"type": "error", "error": error}).to_string();
    let mut response = Response::new(status, body).header("content-type", "application/json");
    if let Some(wait) = step.retry_after_ms {
        response = response.header("retry-after-ms", &wait.to_string());
    }
    response.write_to(out)
}

fn stream(step: &Step, events: &str, out: &mut TcpStream) -> io::Result<()> {
    out.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")?;
    out.write_all(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n")?;
    let end = if step.dies_halfway { events.len() / 2 } else { events.len() };
    for chunk in events.as_bytes()[..end].chunks(if step.split_bytes { 1 } else { 4096 }) {
        let size = format!("{:x}\r\n", chunk.len());
        out.write_all(&[size.as_bytes(), chunk, b"\r\n".as_slice()].concat())?;
    }
    if step.dies_halfway { Ok(()) } else { out.write_all(b"0\r\n\r\n") }
}
