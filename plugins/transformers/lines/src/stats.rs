//! Finds what repeats and what stands out.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::sorted_by;

/// Gathers the values that share a key. Groups come in the order of their first member.
pub fn groups<K: Hash + Eq, V>(items: impl IntoIterator<Item = (K, V)>) -> Vec<Vec<V>> {
    let mut places = FxHashMap::default();
    let mut groups: Vec<Vec<V>> = Vec::new();
    for (key, value) in items {
        let place = *places.entry(key).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(value);
    }
    groups
}

/// The labels of the values far outside the usual range: the three highest and lowest at most.
pub fn outliers(values: Vec<(f64, usize)>) -> Vec<usize> {
    if values.len() < 10 {
        return Vec::new();
    }
    let values = sorted_by(&values, |value| value.0);
    let tail = values.len().div_ceil(20);
    let (low, high) = (values[tail].0, values[values.len() - 1 - tail].0);
    let margin = 3.0 * (high - low).max(values[values.len() / 2].0.abs() / 2.0);
    let above = values.iter().rev().take(3).filter(|value| value.0 > high + margin);
    let below = values.iter().take(3).filter(|value| value.0 < low - margin);
    above.chain(below).map(|value| value.1).collect()
}

/// Of lines that are alike, those with a far-out number, or a rare word where the others agree.
pub fn odd_lines(lines: &[&str], alike: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut words = Vec::new();
    for index in alike {
        words.extend(
            lines[index].split_whitespace().take(12).enumerate().map(|(place, word)| (place, (word, index))),
        );
    }
    let mut odd = Vec::new();
    for column in groups(words) {
        let numbers =
            column.iter().filter_map(|&(word, index)| word.parse::<f64>().ok().map(|value| (value, index)));
        odd.extend(outliers(numbers.filter(|number| number.0.is_finite()).collect()));
        let rare = column.len() / 50;
        let values = groups(column);
        if values.len() <= 5 {
            odd.extend(
                values.iter().filter(|same| same.len() <= rare).flat_map(|same| same.iter().copied().take(3)),
            );
        }
    }
    let mut odd = sorted_by(&odd, |&index| index as f64);
    odd.dedup();
    odd
}
