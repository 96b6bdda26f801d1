//! A scripted model server on loopback, in each wire format.

mod events;
mod rules;
mod step;
mod vendor;

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use self::step::Kind;
pub use self::step::Step;
pub use self::vendor::{KEY, Vendor};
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

    pub fn path(self) -> &'static str {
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
    refusals: Mutex<Vec<String>>,
    streams: Mutex<Vec<String>>,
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
        Self::start(wire, None, answer)
    }

    /// A server with one provider's own rules and habits.
    pub fn of(vendor: Vendor, answer: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        Self::start(vendor.wire, Some(vendor), answer)
    }

    fn start(
        wire: Wire,
        vendor: Option<Vendor>,
        answer: impl FnMut(&Value) -> Step + Send + 'static,
    ) -> Self {
        let log = Arc::new(Log::default());
        let (shared, answer) = (Arc::clone(&log), Mutex::new(answer));
        let http = HttpServer::streaming(move |request, out| {
            // Ollama is asked for its window at each start, which is no request to the model.
            if matches!(request.path.as_str(), "/api/ps" | "/api/show") {
                return Response::new(404, "no such path").write_to(out);
            }
            let number = shared.record(request);
            let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let checked = rules::check(wire, &body)
                .and_then(|()| vendor.map_or(Ok(()), |vendor| vendor.check(request, &body)));
            let step = match checked {
                _ if request.path != vendor.map_or(wire.path(), |vendor| vendor.path) => {
                    Step::error(404, "no such path")
                }
                Err(fault) => {
                    shared.refusals.lock().unwrap().push(fault.clone());
                    Step::error(400, &fault)
                }
                Ok(()) => {
                    let mut answer = answer.lock().unwrap();
                    (*answer)(&body)
                }
            };
            let Kind::Reply = step.kind else { return send_failure(wire, vendor, &step, out) };
            let mut events = events::reply(wire, &step, number, request.body.len());
            if let Some(vendor) = vendor {
                vendor.restyle(&mut events);
            }
            let text = events::as_stream(wire, &events);
            shared.streams.lock().unwrap().push(text.clone());
            stream(&step, &text, out)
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

    pub fn url(&self, path: &str) -> String {
        self.http.url(path)
    }

    /// Why requests were refused, other than by the script.
    pub fn refusals(&self) -> Vec<String> {
        self.log.refusals.lock().unwrap().clone()
    }

    /// The body of each reply.
    pub fn streams(&self) -> Vec<String> {
        self.log.streams.lock().unwrap().clone()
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

fn send_failure(wire: Wire, vendor: Option<Vendor>, step: &Step, out: &mut TcpStream) -> io::Result<()> {
    let wrap = |error: Value| json!({"type": "error", "error": error});
    let (status, body) = match (&step.kind, vendor) {
        // Reading ends when the client closes the connection.
        (Kind::Hang | Kind::Reply, _) => return io::copy(out, &mut io::sink()).map(drop),
        (Kind::KeepAlive, _) => {
            out.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
            loop {
                out.write_all(b": still here\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\n")?;
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
        (Kind::Overflow, Some(vendor)) => (400, vendor.overflow()),
        (Kind::Overflow, None) => (400, wrap(events::overflow(wire))),
        (Kind::Error(status, message), Some(vendor)) => (*status, vendor.error(*status, message)),
        (Kind::Error(status, message), None) => {
            (*status, wrap(json!({"type": "api_error", "message": message})))
        }
    };
    let body = body.to_string();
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
