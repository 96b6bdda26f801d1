//! Fuzzes the assembly of a model's reply from its event stream.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use crate::model::{Format, Reply, Stop, assemble};
use crate::secrets::Redactor;

/// Reads `data` as a response body in each wire format. A reply must be one that the turn loop can
/// act on, and must not depend on a byte order mark or on the kind of line end.
pub fn stream(data: &[u8]) {
    let body = super::bounded(data);
    let marked = ["\u{feff}".as_bytes(), body].concat();
    let crlf = body.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(b"\r\n".as_slice());
    for format in [Format::Anthropic, Format::Responses, Format::Chat] {
        let reply = assemble(format, body).ok();
        assert_eq!(assemble(format, &marked).ok(), reply, "a byte order mark changed the reply");
        if !body.contains(&b'\r') {
            assert_eq!(assemble(format, &crlf).ok(), reply, "CRLF changed the reply");
        }
        if let Some(reply) = &reply {
            check(reply);
        }
    }
}

fn check(reply: &Reply) {
    let (message, calls) = reply.clone().into_message(&Redactor::default());
    match reply.stop {
        Stop::Calls => assert!(!calls.is_empty(), "the reply waits for no call"),
        Stop::Done | Stop::Paused | Stop::Refused => assert!(calls.is_empty(), "a call would get no result"),
        Stop::TokenLimit | Stop::Overflow => {
            assert!(
                calls.iter().all(|call| call.is_cut_off() || is_json(&call.arguments.redacted)),
                "half a call would run"
            );
        }
    }

    assert_eq!(message.calls().count(), calls.len());
    let mut ids = HashSet::new();
    for (call, (id, _, arguments)) in calls.iter().zip(message.calls()) {
        assert!(!id.is_empty() && ids.insert(id), "the id `{id}` does not name one call");
        assert_eq!(call.id, id, "the transcript has the calls in another order");
        assert!(is_json(arguments) || call.arguments.value.is_err(), "redaction broke {arguments}");
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
