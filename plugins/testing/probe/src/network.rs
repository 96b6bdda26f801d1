//! Steps that use `wasi:http` and `wasi:sockets`.

use cofferdam_sdk::{Error, Result};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, IncomingResponse, Method, OutgoingRequest, RequestOptions, Scheme};
use wasip2::io::streams::StreamError;
use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

use crate::{done, lossy};

pub fn step(step: &[&str]) -> Option<Result<String>> {
    Some(match *step {
        ["http", method, url] => send(method, url, None),
        ["http-impatient", url] => impatient().and_then(|options| send("GET", url, Some(options))),
        // Redaction does not know a reversed secret, so this shows what the guest itself was given.
        ["http-reversed", method, url] => send(method, url, None).map(|text| text.chars().rev().collect()),
        ["socket"] => create_tcp_socket(IpAddressFamily::Ipv4).map(done).map_err(|code| code.name().into()),
        _ => return None,
    })
}

fn impatient() -> Result<RequestOptions> {
    let (options, nanoseconds) = (RequestOptions::new(), Some(500_000_000));
    let set = options.set_first_byte_timeout(nanoseconds).and(options.set_between_bytes_timeout(nanoseconds));
    Ok(set.map(|()| options).map_err(|()| "the timeouts are not supported")?)
}

fn send(method: &str, url: &str, options: Option<RequestOptions>) -> Result<String> {
    let (scheme, rest) = url.split_once("://").ok_or("the URL has no scheme")?;
    let (authority, path) = rest.find('/').map_or((rest, "/"), |at| rest.split_at(at));
    let scheme = match scheme {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        other => Scheme::Other(other.into()),
    };
    let method = match method {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        other => Method::Other(other.into()),
    };
    let request = OutgoingRequest::new(Fields::new());
    request
        .set_method(&method)
        .and_then(|()| request.set_scheme(Some(&scheme)))
        .and_then(|()| request.set_authority(Some(authority)))
        .and_then(|()| request.set_path_with_query(Some(path)))
        .map_err(|()| "the method or the URL is invalid")?;
    let pending = outgoing_handler::handle(request, options).map_err(Error::new)?;
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or("no response came")?.map_err(Error::new)?;
    show(&response)
}

fn show(response: &IncomingResponse) -> Result<String> {
    let mut text = response.status().to_string();
    for (name, value) in response.headers().entries() {
        text += &format!(" [{name}: {}]", lossy(&value));
    }
    let body = response.consume().map_err(|()| "the body was already read")?;
    let stream = body.stream().map_err(|()| "the body was already read")?;
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(1 << 16) {
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(format!("{text} {}", lossy(&bytes))),
            Err(StreamError::LastOperationFailed(error)) => return Err(error.to_debug_string().into()),
        }
    }
}
