//! Decides whether a failed request is sent again, and after how long.

use std::time::Duration;

use http::HeaderMap;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use super::ModelError;

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The wait stops growing at 8 seconds.
const MAX_DOUBLINGS: u32 = 4;
/// A server that asks for longer than this is reported at once.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// A reply that ends for an unknown reason is paid for in full, and may well end so again.
const MAX_EARLY_END_RETRIES: u32 = 2;

/// How long to wait after `error`, when `retries` retries came before it. `None` means give up.
pub(super) fn wait(error: &ModelError, retries: u32) -> Option<Duration> {
    match error {
        ModelError::Server { transient: true, retry_after: Some(wait), .. } => {
            (*wait <= MAX_RETRY_AFTER).then_some(*wait)
        }
        ModelError::EndedEarly(_) if retries >= MAX_EARLY_END_RETRIES => None,
        ModelError::Server { transient: true, .. }
        | ModelError::EndedEarly(_)
        | ModelError::Connection { .. }
        | ModelError::Idle(_)
        | ModelError::Interrupted
        | ModelError::Malformed(_) => {
            let full = FIRST_WAIT * 2u32.pow(retries.min(MAX_DOUBLINGS));
            Some(full.mul_f64(1.0 - fastrand::f64() / 4.0))
        }
        _ => None,
    }
}

/// Applies what the response's headers say about retrying.
pub(super) fn advised(mut error: ModelError, headers: &HeaderMap) -> ModelError {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    if let ModelError::Server { transient, retry_after, .. } = &mut error {
        *transient = header("x-should-retry").and_then(|text| text.parse().ok()).unwrap_or(*transient);
        let in_headers = header("retry-after-ms").and_then(|text| span(text, 1000.0)).or_else(|| {
            let text = header("retry-after")?;
            span(text, 1.0).or_else(|| until(text))
        });
        *retry_after = in_headers.or(*retry_after);
    }
    error
}

/// The wait in a message such as "Please try again in 1m28.4s."
pub(super) fn wait_in_words(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let rest =
        ["again in ", "retry in ", "retry after "].iter().find_map(|lead| message.split(lead).nth(1))?;
    let words: Vec<_> = rest.split(' ').take(2).map(|word| word.trim_end_matches(['.', ',', '"'])).collect();
    let parse = |text: &str| Duration::try_from(text.parse::<SignedDuration>().ok()?).ok();
    parse(words[0]).or_else(|| parse(&words.join(" ")))
}

fn span(number: &str, per_second: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? / per_second).ok()
}

fn until(date: &str) -> Option<Duration> {
    let then = DateTimeParser::new().parse_timestamp(date).ok()?;
    u64::try_from(then.as_second() - Timestamp::now().as_second()).ok().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;
    use serde_json::json;

    use super::*;

    fn after(status: u16, code: &str, pairs: &[(&'static str, &'static str)]) -> Option<Duration> {
        let mut headers = HeaderMap::new();
        for &(name, value) in pairs {
            headers.insert(name, HeaderValue::from_static(value));
        }
        wait(&advised(ModelError::reported(Some(status), &json!({"code": code})), &headers), 0)
    }

    #[test]
    fn server_sets_the_wait() {
        assert_eq!(after(429, "", &[("retry-after", "3")]), Some(Duration::from_secs(3)));
        let both = [("retry-after", "3"), ("retry-after-ms", "250")];
        assert_eq!(after(529, "", &both), Some(Duration::from_millis(250)));
        assert!(after(429, "", &[("retry-after", "NaN")]).is_some_and(|wait| wait <= FIRST_WAIT));
        assert_eq!(after(429, "", &[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]), None);
    }

    #[test]
    fn wait_can_be_given_in_words() {
        for (words, millis) in [
            ("try again in 28.4s. Visit", 28_400),
            ("again in 1m2s", 62_000),
            ("Retry after 3 seconds.", 3000),
            ("retry in 250ms", 250),
        ] {
            let error = ModelError::reported(None, &json!({"code": "rate_limit_exceeded", "message": words}));
            assert_eq!(wait(&error, 0), Some(Duration::from_millis(millis)), "{words}");
        }
        assert_eq!(wait(&ModelError::reported(None, &json!({"code": "cyber_policy"})), 0), None);
    }

    #[test]
    fn only_failures_that_may_pass_are_retried() {
        assert_eq!(after(400, "", &[]), None);
        assert_eq!(after(429, "insufficient_quota", &[]), None);
        assert_eq!(after(500, "", &[("x-should-retry", "false")]), None);
        assert!(after(400, "", &[("x-should-retry", "true")]).is_some());
    }

    #[test]
    fn backoff_stops_growing() {
        let wait = wait(&ModelError::Interrupted, u32::MAX).unwrap();
        assert!((Duration::from_secs(6)..=Duration::from_secs(8)).contains(&wait));
    }
}
