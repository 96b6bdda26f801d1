//! `http`: a whole request in one call, with failures in words.

use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error, RequestOptions};

use super::super::bindings::cofferdam::plugin::http::{Header, Host, Response};
use super::{Failure, Http, Sender, collect, whole_body};
use crate::sandbox::State;

impl Host for State {
    async fn send(
        &mut self,
        method: String,
        url: String,
        headers: Vec<Header>,
        body: Vec<u8>,
    ) -> wasmtime::Result<Result<Response, String>> {
        let sender = self.http.get_or_insert_with(|| Http::new(&self.call, &self.stop)).sender.clone();
        Ok(send(&sender, &method, &url, headers, body).await)
    }
}

async fn send(
    sender: &Sender,
    method: &str,
    url: &str,
    headers: Vec<Header>,
    body: Vec<u8>,
) -> Result<Response, String> {
    let url = url::Url::parse(url).map_err(|cause| format!("the URL is not valid: {cause}"))?;
    let host = url.host_str().unwrap_or_default();
    let mut request = http::Request::builder().method(method.to_ascii_uppercase().as_str()).uri(url.as_str());
    for Header { name, value } in headers {
        // These are about the connection, which is the host's.
        if !DEFAULT_FORBIDDEN_HEADERS.iter().any(|own| own.as_str().eq_ignore_ascii_case(&name)) {
            request = request.header(name, value);
        }
    }
    let request =
        request.body(whole_body(body)).map_err(|cause| format!("the request is not valid: {cause}"))?;
    let failed = |code| format!("the request to `{host}` failed: {}", explain(code));
    let (head, body) = match sender.send(request, RequestOptions::default()).await {
        Ok(response) => response.into_parts(),
        Err(Failure::Refused(refusal)) => return Err(refusal.to_string()),
        Err(Failure::Failed(code)) => return Err(failed(code)),
    };
    let most_mb = sender.call.limits.output_mb;
    let body = collect(body, (most_mb << 20) as usize).await.map_err(failed)?;
    let body = body.ok_or_else(|| {
        format!("the answer of `{host}` is over {most_mb} MB (`limits.output_mb` in config.toml)")
    })?;
    let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| Header {
        name: name.to_string(),
        value: String::from_utf8_lossy(value.as_bytes()).into_owned(),
    };
    Ok(Response { status: head.status.as_u16(), headers: head.headers.iter().map(header).collect(), body })
}

fn explain(code: Error) -> String {
    match code {
        Error::InternalError(Some(cause)) => cause,
        Error::DnsError { .. } => "the name was not found".into(),
        Error::HttpRequestUriInvalid => "only http and https URLs work".into(),
        Error::ConnectionRefused => "the connection was refused".into(),
        Error::ConnectionTerminated | Error::HttpResponseIncomplete => "the connection closed early".into(),
        other => other.to_string(),
    }
}
