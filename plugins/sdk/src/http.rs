//! HTTP requests to the hosts that a call claimed.

use crate::Result;
use crate::bindings::cofferdam::plugin::http as host;
pub use crate::bindings::cofferdam::plugin::http::{Header, Response};

/// Sends one request and reads the whole answer, whatever its status. It follows no redirect.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Response> {
    let header = |&(name, value): &(&str, &str)| Header { name: name.into(), value: value.into() };
    Ok(host::send(method, url, &headers.iter().map(header).collect::<Vec<_>>(), body)?)
}

/// Sends a GET request.
pub fn get(url: &str) -> Result<Response> {
    send("GET", url, &[], &[])
}

impl Response {
    /// The first value of a header, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))
            .map(|header| header.value.as_str())
    }

    /// The body as UTF-8, with U+FFFD for what is not.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}
