//! Writes one line that is true of each of many similar lines.

/// Words past this many are left out.
const MAX_WORDS: usize = 48;
/// Up to this many different words in one column are each named.
const MAX_CHOICES: usize = 4;

/// The words that the lines share. Where they differ it has a range such as `5..10ms`, a choice such as
/// `{GET|PUT}`, or `*`. It ends with `…` if some of the lines go on.
pub fn in_common<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let (mut columns, mut goes_on): (Option<Vec<Column>>, bool) = (None, false);
    for line in lines {
        let mut words = line.split_ascii_whitespace();
        let columns = columns.get_or_insert_with(|| words.clone().take(MAX_WORDS).map(Column::new).collect());
        let count = columns.iter_mut().zip(&mut words).map(|(column, word)| column.add(word)).count();
        goes_on |= count < columns.len() || words.next().is_some();
        columns.truncate(count);
    }
    let words = columns.iter().flatten().map(Column::write).chain(goes_on.then(|| "…".into()));
    words.collect::<Vec<_>>().join(" ")
}

/// The words at one position of the lines.
struct Column<'a> {
    /// The first few that differ.
    choices: Vec<&'a str>,
    /// The lowest and the highest, while all of them differ only in one number or time.
    range: Option<(Amount<'a>, Amount<'a>)>,
}

/// A word that holds a number or a time.
#[derive(Clone, Copy)]
struct Amount<'a> {
    before: &'a str,
    digits: &'a str,
    after: &'a str,
    /// `None` for a time or a date, which is ordered as text.
    value: Option<f64>,
}

impl<'a> Amount<'a> {
    fn of(word: &'a str) -> Option<Self> {
        let mut start = word.bytes().position(|byte| byte.is_ascii_digit())?;
        let end = word.bytes().rposition(|byte| byte.is_ascii_digit())? + 1;
        if word[..start].strip_suffix('-').is_some_and(|lead| !lead.ends_with(char::is_alphanumeric)) {
            start -= 1;
        }
        let digits = &word[start..end];
        let value = digits.parse().ok().filter(|_| !digits.contains(['e', 'E']));
        let is_time =
            digits.contains([':', '-']) && digits.bytes().all(|byte| b"0123456789-:.,T".contains(&byte));
        (value.is_some() || is_time).then_some(Self {
            before: &word[..start],
            digits,
            after: &word[end..],
            value,
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_comparable = match (self.value, other.value) {
            (None, None) => self.digits.len() == other.digits.len(),
            (own, others) => own.is_some() && others.is_some(),
        };
        is_comparable && self.before == other.before && self.after == other.after
    }

    fn is_below(&self, other: &Self) -> bool {
        if self.value.is_some() { self.value < other.value } else { self.digits < other.digits }
    }
}

impl<'a> Column<'a> {
    fn new(word: &'a str) -> Self {
        Self { choices: vec![word], range: Amount::of(word).map(|amount| (amount, amount)) }
    }

    fn add(&mut self, word: &'a str) {
        if self.choices.contains(&word) {
            return;
        }
        if self.choices.len() <= MAX_CHOICES {
            self.choices.push(word);
        }
        self.range = self.range.and_then(|(low, high)| {
            let new = Amount::of(word).filter(|new| new.is_like(&low))?;
            Some((if new.is_below(&low) { new } else { low }, if high.is_below(&new) { new } else { high }))
        });
    }

    fn write(&self) -> String {
        match (&self.choices[..], self.range) {
            ([word], _) => word.to_string(),
            (_, Some((low, high))) => format!("{}{}..{}{}", low.before, low.digits, high.digits, low.after),
            (words, _) if words.len() <= MAX_CHOICES => format!("{{{}}}", words.join("|")),
            _ => "*".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_becomes_a_range_a_choice_or_a_star() {
        let lines =
            ["09:59:58 GET took=10.01s t=-3 a", "10:00:00 PUT took=5s t=2 a b", "10:00:01 GET took=9s t=0 a"];
        assert_eq!(in_common(lines), "09:59:58..10:00:01 {GET|PUT} took=5..10.01s t=-3..2 a …");
        assert_eq!(in_common(["1s", "2s", "3s", "4s", "900ms"]), "*");
    }
}
