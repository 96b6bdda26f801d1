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

/// The words of a line that are compared, and the most values that a place can have and still be a category.
const MAX_WORDS: usize = 12;
const MAX_VALUES: usize = 5;

/// Of lines that are alike, those with a rare word where the others agree: up to three for each such word.
pub fn with_rare_words(lines: &[&str], alike: impl Iterator<Item = usize>) -> Vec<usize> {
    // For each place, its words with their counts and their first lines.
    let mut places: [Vec<(&str, usize, Vec<usize>)>; MAX_WORDS] = Default::default();
    for index in alike {
        let words = places.iter_mut().zip(lines[index].split_ascii_whitespace());
        for (values, word) in words.filter(|(values, _)| values.len() <= MAX_VALUES) {
            match values.iter_mut().find(|value| value.0 == word) {
                Some((_, count, firsts)) => {
                    *count += 1;
                    if *count <= 3 {
                        firsts.push(index);
                    }
                }
                None => values.push((word, 1, vec![index])),
            }
        }
    }
    let mut rare = Vec::new();
    for values in places.iter().filter(|values| values.len() <= MAX_VALUES) {
        let total: usize = values.iter().map(|value| value.1).sum();
        rare.extend(values.iter().filter(|value| value.1 <= total / 50).flat_map(|value| &value.2));
    }
    rare
}

/// Of lines that are alike, those with a far-out number or a rare word, in order.
pub fn odd_lines(lines: &[&str], alike: impl Iterator<Item = usize> + Clone) -> Vec<usize> {
    let mut odd = with_rare_words(lines, alike.clone());
    let mut places: [Vec<(f64, usize)>; MAX_WORDS] = Default::default();
    for index in alike {
        for (numbers, word) in places.iter_mut().zip(lines[index].split_ascii_whitespace()) {
            numbers.extend(
                word.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| (value, index)),
            );
        }
    }
    odd.extend(places.into_iter().flat_map(outliers));
    let mut odd = sorted_by(&odd, |&index| index as f64);
    odd.dedup();
    odd
}
