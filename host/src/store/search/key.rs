//! A passage's key. It holds the session, the turn and the part, so ranking needs no lookup for each match.

use std::ops::RangeInclusive;

const PART_BITS: u32 = 16;
const TURN_BITS: u32 = 22;
pub const MAX_TURN: u32 = (1 << TURN_BITS) - 1;
/// A turn's words have the parts below this one, and its calls as many from here on.
pub const FIRST_CALL: usize = 1 << (PART_BITS - 1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub i64);

impl Key {
    pub fn new(session: i64, turn: u32, part: usize) -> Self {
        Self((session << TURN_BITS | i64::from(turn)) << PART_BITS | part as i64)
    }

    /// The keys of these turns of a session.
    pub fn span(session: i64, turns: RangeInclusive<u32>) -> [i64; 2] {
        [Self::new(session, *turns.start(), 0).0, Self::new(session, *turns.end(), 2 * FIRST_CALL - 1).0]
    }

    pub fn session(self) -> i64 {
        self.0 >> (PART_BITS + TURN_BITS)
    }

    pub fn turn(self) -> u32 {
        (self.0 >> PART_BITS) as u32 & MAX_TURN
    }

    pub fn is_call(self) -> bool {
        self.0 & FIRST_CALL as i64 != 0
    }

    pub fn is_in_turn_of(self, other: Self) -> bool {
        self.0 >> PART_BITS == other.0 >> PART_BITS
    }
}
