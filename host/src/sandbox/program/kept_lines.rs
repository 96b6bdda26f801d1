//! Turns the lines that a filter printed into a plan, by finding them in the original, in order.

use std::collections::HashMap;

use crate::sandbox::Proposal;
use crate::sandbox::imports::bindings::cofferdam::plugin::types::LineRange;

/// A printed line that is not found after the previous match counts as the program's own words.
pub fn plan(original: &str, printed: &str) -> Vec<Proposal> {
    let (original, printed): (Vec<_>, Vec<_>) = (original.lines().collect(), printed.lines().collect());
    let mut pieces = Vec::new();
    for (line, place) in printed.iter().zip(places(&original, &printed)) {
        match (place.map(|index| index as u32 + 1), pieces.last_mut()) {
            (Some(number), Some(Proposal::Keep(range))) if range.last + 1 == number => range.last = number,
            (Some(number), _) => pieces.push(Proposal::Keep(LineRange { first: number, last: number })),
            (None, _) => pieces.push(Proposal::Say((*line).into())),
        }
    }
    pieces
}

/// The index in `original` of each printed line. They ascend.
fn places(original: &[&str], printed: &[&str]) -> Vec<Option<usize>> {
    let mut indexes: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in original.iter().enumerate() {
        indexes.entry(line).or_default().push(index);
    }
    let find = |line: &str, from: usize| {
        let found = indexes.get(line)?;
        found.get(found.partition_point(|index| *index < from)).copied()
    };
    let known: Vec<_> = (0..printed.len()).filter(|&at| indexes.contains_key(printed[at])).collect();
    let (mut places, mut from) = (vec![None; printed.len()], 0);
    for (position, &at) in known.iter().enumerate() {
        let next = known.get(position + 1).map(|&next| printed[next]).filter(|next| *next != printed[at]);
        // A blank line or a brace of the program's own must not match far ahead, past the lines that follow it.
        let skips_next = |place: usize| {
            next.is_some_and(|next| find(next, from).is_some() && find(next, place + 1).is_none())
        };
        places[at] = find(printed[at], from).filter(|place| !skips_next(*place));
        from = places[at].map_or(from, |place| place + 1);
    }
    // Of several equal lines, the one right before the next kept line is the likely one.
    for pair in known.windows(2).rev() {
        if let (Some(_), Some(next)) = (places[pair[0]], places[pair[1]])
            && original[next - 1] == printed[pair[0]]
        {
            places[pair[0]] = Some(next - 1);
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_selection_of_lines_is_kept_in_order_with_no_own_words() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..2000 {
            let original: Vec<_> =
                (0..random.usize(..30)).map(|_| ["a", "b", "", "}", "c"][random.usize(..5)]).collect();
            let printed: Vec<_> = original.iter().copied().filter(|_| random.bool()).collect();
            let places: Vec<_> = places(&original, &printed).into_iter().map(Option::unwrap).collect();
            assert!(places.is_sorted_by(|a, b| a < b));
            assert_eq!(places.iter().map(|&index| original[index]).collect::<Vec<_>>(), printed);
        }
    }

    #[test]
    fn own_and_reordered_lines_are_not_places() {
        assert_eq!(places(&["a", "b", "c", ""], &["3 lines", "", "a", "c"]), [None, None, Some(0), Some(2)]);
        assert_eq!(places(&["a", "b"], &["b", "a"]), [None, Some(0)]);
        assert_eq!(places(&["}", "a", "}", "b"], &["}", "b"]), [Some(2), Some(3)]);
    }
}
