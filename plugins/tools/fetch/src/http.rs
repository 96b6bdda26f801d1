//! One GET request over `wasi:http`.

use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, IncomingResponse, OutgoingRequest, Scheme, http_error_code};
use wasip2::io::streams::StreamError;

use crate::address::authority;
use crate::failure::explain;

pub const MAX_BYTES: usize = 8 << 20;

const HEADERS: [(&str, &str); 3] = [
    ("user-agent", concat!("cofferdam/", env!("CARGO_PKG_VERSION"))),
    ("accept", "text/markdown, text/html;q=0.9, */*;q=0.8"),
    ("accept-encoding", "identity"),
];

pub struct Response(IncomingResponse);

impl Response {
    pub fn get(url: &Url) -> Result<Self, String> {
        let headers = HEADERS.map(|(name, value)| (name.to_owned(), value.as_bytes().to_vec()));
        let request = OutgoingRequest::new(Fields::from_list(&headers).map_err(|_| "a header was refused")?);
        let scheme = if url.scheme() == "http" { Scheme::Http } else { Scheme::Https };
        request
            .set_scheme(Some(&scheme))
            .and_then(|()| request.set_authority(Some(authority(url))))
            .and_then(|()| {
                request.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery]))
            })
            .map_err(|()| "the URL has characters that HTTP does not allow; percent-encode them")?;
        let pending = outgoing_handler::handle(request, None).map_err(explain)?;
        pending.subscribe().block();
        let response = pending.get().and_then(Result::ok).ok_or("no response came")?;
        response.map(Self).map_err(explain)
    }

    pub fn status(&self) -> u16 {
        self.0.status()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let values = self.0.headers().get(name);
        values.first().map(|value| String::from_utf8_lossy(value).into_owned())
    }

    /// The body, and whether it was cut at [`MAX_BYTES`].
    pub fn body(&self) -> Result<(Vec<u8>, bool), String> {
        let body = self.0.consume().map_err(|()| "the body was already read")?;
        let stream = body.stream().map_err(|()| "the body was already read")?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_BYTES {
            match stream.blocking_read(1 << 16) {
                Ok(chunk) => bytes.extend_from_slice(&chunk),
                Err(StreamError::Closed) => return Ok((bytes, false)),
                Err(StreamError::LastOperationFailed(error)) => {
                    return Err(http_error_code(&error).map_or_else(|| error.to_debug_string(), explain));
                }
            }
        }
        bytes.truncate(MAX_BYTES);
        Ok((bytes, true))
    }
}
