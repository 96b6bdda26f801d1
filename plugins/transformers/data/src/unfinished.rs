//! Summarises the start of a JSON document that breaks off, such as one longer than the host passes on.

use cofferdam_sdk::Plan;
use serde_json::Value;

use crate::document;

/// Deeper documents are refused by the parser too.
const MAX_DEPTH: usize = 128;
/// Left for the warning, and for the last lines that the host adds.
const RESERVE: usize = 1000;

/// Declines a text that fits.
pub fn plan(text: &str, budget: usize) -> Option<Plan> {
    if text.len() <= budget {
        return None;
    }
    let closed = close(text)?;
    let value: Value = serde_json::from_str(&closed).ok()?;
    let mut plan = document::plan(&value, &closed, budget.saturating_sub(RESERVE))?;
    plan.say(format!("The JSON is unfinished after {} lines; this covers only those.", text.lines().count()));
    // Whatever stopped the document may have said why.
    let last = text.trim_end().lines().next_back().unwrap_or_default();
    plan.say(format!("It ends with: {}", &last[last.ceil_char_boundary(last.len().saturating_sub(200))..]));
    Some(plan)
}

/// Ends the text at the last of the shallowest commas in its final quarter, and closes what is open.
fn close(text: &str) -> Option<String> {
    let (mut quoted, mut escaped) = (false, false);
    let mut open: Vec<char> = Vec::new();
    let mut end: Option<(usize, Vec<char>)> = None;
    for (at, byte) in text.bytes().enumerate() {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        match byte {
            _ if quoted => {}
            b'{' | b'[' if open.len() == MAX_DEPTH => return None,
            b'{' => open.push('}'),
            b'[' => open.push(']'),
            b'}' | b']' => open.truncate(open.len().saturating_sub(1)),
            b',' if at >= text.len() / 4 * 3
                && end.as_ref().is_none_or(|best| open.len() <= best.1.len()) =>
            {
                end = Some((at, open.clone()));
            }
            _ => {}
        }
    }
    // What follows a finished document is something else, and must not be dropped unseen.
    let (at, closers) = end.filter(|_| !open.is_empty())?;
    let mut closed = text[..at].to_string();
    closed.extend(closers.iter().rev());
    Some(closed)
}
