//! Mends incoming messages before rmcp parses them. It drops one that it cannot parse, and then the call would wait
//! for its whole time limit.

use std::io;
use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use regex::Regex;
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

use crate::system::json::mended;

const PARSE_ERROR: i32 = -32700;

/// A server's message. An answer that is beyond mending becomes an error for its request.
pub fn from_server(text: &str) -> String {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\W*(?:jsonrpc"\s*:\s*"2.0"\s*,\s*")?id"\s*:\s*(\d+)|"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"[^,]*)?\}\s*$"#).unwrap()
    });
    let text = mended(text);
    let Err(cause) = serde_json::from_str::<ServerJsonRpcMessage>(&text) else { return text };
    let (id, cause) = match serde_json::from_str::<Value>(&text) {
        Ok(message) if message["method"].is_string() => return text,
        Ok(message) => (
            message["id"].as_u64(),
            format!("it is not a JSON-RPC result or error: {:.300}", message.to_string()),
        ),
        Err(_) => (
            ID.captures(&text).and_then(|found| found.extract::<1>().1[0].parse().ok()),
            format!("it is not JSON: {cause}"),
        ),
    };
    id.map_or(text, |id| failure(id.into(), &format!("its answer cannot be read, as {cause}")))
}

pub fn failure(id: Value, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": PARSE_ERROR, "message": message } }).to_string()
}

/// A stream of lines, each passed through `mend`.
pub fn mending_lines(input: impl AsyncRead + Unpin, mend: fn(&str) -> String) -> impl AsyncRead + Unpin {
    StreamReader::new(FramedRead::new(input, Lines { mend, searched: 0, is_overlong: false }))
}

struct Lines {
    mend: fn(&str) -> String,
    searched: usize,
    /// The line is passed on as it comes, and rmcp refuses it by its size.
    is_overlong: bool,
}

impl Decoder for Lines {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let Some(end) = memchr::memchr(b'\n', &buffer[self.searched..]).map(|at| self.searched + at) else {
            self.is_overlong |= buffer.len() > DEFAULT_MAX_LINE_LENGTH;
            let part = (self.is_overlong && !buffer.is_empty()).then(|| buffer.split().freeze());
            self.searched = buffer.len();
            return Ok(part);
        };
        let line = buffer.split_to(end + 1);
        self.searched = 0;
        if std::mem::take(&mut self.is_overlong) {
            return Ok(Some(line.freeze()));
        }
        Ok(Some(((self.mend)(String::from_utf8_lossy(&line).trim_end()) + "\n").into()))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let line = self.decode(buffer)?;
        self.searched = 0;
        Ok(line.or_else(|| (!buffer.is_empty()).then(|| buffer.split().freeze())))
    }
}
