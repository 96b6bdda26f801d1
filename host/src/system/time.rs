//! Times, as milliseconds since the Unix epoch: the clock, and reading and writing them as text.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

pub const DAY_MS: i64 = 86_400_000;
/// The smallest number read as seconds since the epoch (a time in 1973). A smaller number is more likely a
/// year, a date such as `20260131` or a spreadsheet's count of days.
const MIN_SECONDS: f64 = 1e8;
/// Numbers from here up are read as milliseconds. As seconds this would be past the year 5000; as
/// milliseconds it is in 1973.
const MIN_MILLISECONDS: f64 = 1e11;

/// The present time.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A time in RFC 3339, to the second.
pub fn rfc3339(time: i64) -> String {
    Timestamp::from_second(time.div_euclid(1000)).unwrap_or_default().to_string()
}

/// Reads RFC 3339, a local date with or without a time, or seconds or milliseconds since the epoch.
pub fn parse(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let text =
        text.strip_suffix("UTC").map_or_else(|| text.to_owned(), |rest| format!("{}Z", rest.trim_end()));
    let count = text.parse::<f64>().ok().filter(|count| *count >= MIN_SECONDS);
    let time = match count {
        Some(count) if count < MIN_MILLISECONDS => Timestamp::from_millisecond((count * 1000.0) as i64),
        Some(count) => Timestamp::from_millisecond(count as i64),
        None => text
            .parse::<Timestamp>()
            .or_else(|_| text.parse::<DateTime>().and_then(|local| TimeZone::system().to_timestamp(local))),
    };
    time.map(Timestamp::as_millisecond)
        .map_err(|_| format!("`{text:.60}` is not a time; write 2026-01-31 or 2026-01-31T09:30:00Z"))
}

/// Like [`parse`], and also reads an age: `12h`, `7d` or `2w`.
pub fn parse_since(text: &str) -> Result<i64, String> {
    let age = [('h', DAY_MS / 24), ('d', DAY_MS), ('w', DAY_MS * 7)].into_iter().find_map(|(unit, ms)| {
        let count: u32 = text.trim().to_ascii_lowercase().strip_suffix(unit)?.parse().ok()?;
        Some(i64::from(count) * ms)
    });
    age.map_or_else(|| parse(text), |age| Ok(now() - age))
}

/// The user's calendar date at a time.
pub fn local_date(time: i64) -> Date {
    TimeZone::system().to_datetime(Timestamp::from_millisecond(time).unwrap_or_default()).date()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_one_instant_reads_alike() {
        for text in [
            "2023-11-14T22:13:20Z",
            "2023-11-15 00:13:20+02:00",
            "2023-11-14 22:13:20 UTC",
            "1700000000",
            "1700000000.0",
            "1700000000000",
        ] {
            assert_eq!(parse(text), Ok(1_700_000_000_000), "{text}");
        }
    }

    #[test]
    fn date_alone_is_local() {
        assert_eq!(local_date(parse("2026-01-31").unwrap()).to_string(), "2026-01-31");
    }

    #[test]
    fn unclear_times_are_refused() {
        for text in ["2026", "01/02/2026", "2026-02-30", "soon", "45000.39583", "10000000000000000000"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
