//! Scores turns from the scores that each term gives to passages.

use std::collections::BinaryHeap;

use super::key::Key;

/// The share that a turn gets of the scores of the turns one and two away.
const NEIGHBOURS: [f64; 2] = [0.4, 0.3];
/// The share that it gets of its session's score.
const SESSION: f64 = 0.4;
/// The share for a term that is in the turn, but not in its best passage.
const ELSEWHERE: f64 = 0.5;

/// One term in one passage.
pub struct Match {
    pub key: Key,
    /// Below 64.
    pub term: usize,
    /// BM25.
    pub score: f64,
}

/// A turn, by its best passage. The better one is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ranked {
    pub has_every_word: bool,
    /// A score is positive, so its bits sort as it does.
    score_bits: u64,
    pub key: Key,
}

impl Ranked {
    pub fn score(self) -> f64 {
        f64::from_bits(self.score_bits)
    }

    pub fn times(self, factor: f64) -> Self {
        Self { score_bits: (self.score() * factor).to_bits(), ..self }
    }
}

/// `words` has a bit for each term that a passage needs in order to hold every word.
pub fn rank(mut matches: Vec<Match>, terms: usize, words: u64) -> BinaryHeap<Ranked> {
    matches.sort_by_key(|found| found.key);
    let (mut ranked, mut turns, mut best) = (Vec::new(), Vec::new(), vec![0.0; terms]);
    for session in matches.chunk_by(|a, b| a.key.session() == b.key.session()) {
        turns.clear();
        turns.extend(
            session
                .chunk_by(|a, b| a.key.is_in_turn_of(b.key))
                .map(|turn| score_turn(turn, words, &mut best)),
        );
        let of_session = SESSION * sum_of_best(session, &mut best);
        for (index, turn) in turns.iter().enumerate() {
            let near =
                &turns[index.saturating_sub(NEIGHBOURS.len())..turns.len().min(index + NEIGHBOURS.len() + 1)];
            let from_neighbour = |other: &Ranked| {
                let distance = other.key.turn().abs_diff(turn.key.turn()) as usize;
                Some(NEIGHBOURS.get(distance.checked_sub(1)?)? * other.score())
            };
            let score = turn.score() + near.iter().filter_map(from_neighbour).sum::<f64>() + of_session;
            ranked.push(Ranked { score_bits: score.to_bits(), ..*turn });
        }
    }
    ranked.into()
}

/// BM25 gives a common word next to nothing, so a turn also scores more for the share of the words that it has.
fn score_turn(matches: &[Match], words: u64, best: &mut [f64]) -> Ranked {
    let passage = |matches: &[Match]| Ranked {
        has_every_word: matches.iter().fold(words, |missing, found| missing & !(1 << found.term)) == 0,
        score_bits: matches.iter().map(|found| found.score).sum::<f64>().to_bits(),
        key: matches[0].key,
    };
    let mut passages = matches.chunk_by(|a, b| a.key == b.key).map(passage);
    let first = passages.next().unwrap_or_else(|| passage(matches));
    let own = passages.fold(first, Ranked::max);
    let score = own.score() + ELSEWHERE * (sum_of_best(matches, best) - own.score());
    let held = matches.iter().fold(0, |held, found| held | 1 << found.term) & words;
    let share = f64::from(held.count_ones()) / f64::from(words.count_ones().max(1));
    Ranked { score_bits: (score * (1.0 + share)).to_bits(), ..own }
}

/// Each term counts once, where it scores best.
fn sum_of_best(matches: &[Match], best: &mut [f64]) -> f64 {
    best.fill(0.0);
    for found in matches {
        best[found.term] = found.score.max(best[found.term]);
    }
    best.iter().sum()
}
