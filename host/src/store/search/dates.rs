//! Finds the days that a question names, in English or as ISO dates.

use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::Date;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// A date with no year may be in any of the last so many.
const YEARS: i16 = 20;

/// The days, and the question without the words that name them.
pub fn named(question: &str, today: Date) -> (Vec<RangeInclusive<Date>>, String) {
    let written: Vec<&str> = question.split_whitespace().collect();
    let plain = |word: &&str| word.trim_matches(|end: char| !end.is_alphanumeric()).to_lowercase();
    let words: Vec<String> = written.iter().map(plain).collect();
    let words: Vec<&str> = words.iter().map(|word| word.trim_end_matches("'s")).collect();
    let (mut days, mut rest, mut at) = (Vec::new(), Vec::new(), 0);
    while at < words.len() {
        let after_preposition =
            at > 0 && ["in", "of", "during", "last", "early", "late"].contains(&words[at - 1]);
        match relative(&words[at..], today).or_else(|| absolute(&words[at..], after_preposition, today)) {
            Some((found, length)) => {
                days.extend(found);
                at += length;
            }
            None => {
                rest.push(written[at]);
                at += 1;
            }
        }
    }
    (days, rest.join(" "))
}

/// The days, and how many words name them.
type Found = Option<(Vec<RangeInclusive<Date>>, usize)>;

fn relative(words: &[&str], today: Date) -> Found {
    let (most, least, length) = match words {
        ["today", ..] => (0, 0, 1),
        ["yesterday", ..] => (1, 1, 1),
        ["last", "night", ..] => (1, 0, 2),
        ["this", "week", ..] => (7, 0, 2),
        ["last", "week", ..] => (14, 2, 2),
        ["last", "month", ..] => (31 + today.day(), today.day(), 2),
        [count, "days", "ago", ..] => {
            count.parse::<i8>().ok().map(|count| (count.saturating_add(1), count.saturating_sub(1), 3))?
        }
        _ => return None,
    };
    Some((vec![today.saturating_sub(most.days())..=today.saturating_sub(least.days())], length))
}

fn absolute(words: &[&str], after_preposition: bool, today: Date) -> Found {
    if let Some(date) = words[0].parse::<Date>().ok().filter(|_| words[0].contains('-')) {
        return Some((vec![date..=date], 1));
    }
    let read = |at: usize, parse: fn(&str) -> Option<i16>| words.get(at).and_then(|word| parse(word));
    let (day, month, length) = match (read(0, day_of_month), read(0, month)) {
        (Some(day), _) if words.get(1) == Some(&"of") => (Some(day), read(2, month)?, 3),
        (Some(day), _) => (Some(day), read(1, month)?, 2),
        (_, Some(month)) => (read(1, day_of_month), month, 1 + usize::from(read(1, day_of_month).is_some())),
        _ => {
            let first = Date::new(read(0, year).filter(|_| after_preposition)?, 1, 1).ok()?;
            return Some((vec![first..=first.last_of_year()], 1));
        }
    };
    let year = read(length, year);
    // "May" and "March" are also words.
    if day.is_none() && year.is_none() && !after_preposition {
        return None;
    }
    let years = year.map_or(today.year() - YEARS..=today.year(), |year| year..=year);
    let days = years.filter_map(|year| {
        let first = Date::new(year, month as i8, day.unwrap_or(1) as i8).ok()?;
        Some(first..=if day.is_some() { first } else { first.last_of_month() })
    });
    Some((days.collect(), length + usize::from(year.is_some())))
}

fn month(word: &str) -> Option<i16> {
    (1..)
        .zip(MONTHS)
        .find(|(_, name)| word.len() >= 3 && name.starts_with(word) && (word.len() <= 4 || word == *name))
        .map(|(number, _)| number)
}

fn day_of_month(word: &str) -> Option<i16> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1990..2100).contains(year))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn each_spelling_names_its_days() {
        let (today, third) = (date(2026, 6, 10), date(2026, 5, 3));
        for (question, expected) in [
            ("port 2026-05-03", third..=third),
            ("port 3 May, 2026?", third..=third),
            ("port MAY 3rd", third..=third),
            ("port 3rd of May", third..=third),
            ("port Feb. 2024", date(2024, 2, 1)..=date(2024, 2, 29)),
            ("yesterday's port", date(2026, 6, 9)..=date(2026, 6, 9)),
            ("port last month", date(2026, 4, 30)..=date(2026, 5, 31)),
        ] {
            let (days, rest) = named(question, today);
            assert_eq!((days.last(), rest.as_str()), (Some(&expected), "port"), "{question}");
        }
        for question in ["it may fail", "port 2049", "3 retries", "dec the counter", "20260503"] {
            assert_eq!(named(question, today), (Vec::new(), question.into()));
        }
    }
}
