//! Finds known values inside Base64 text, such as a Kubernetes secret.
//!
//! A value has up to six *forms*: one for each of the three places where it can start in a group of three bytes,
//! in two alphabets. Searching for each would multiply the cost of a scan. So the text is cut into *pieces* of
//! eight bytes, and each is looked up once. Wherever a form stands, it covers one whole piece.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::marker::{Kind, Span};

const PIECE: usize = 8;
/// A value of this many bytes has forms of at least `2 * PIECE - 1` characters, which never occur by chance.
const MIN_VALUE: usize = 12;
/// With this many slots for each piece, few pieces of ordinary text pass the filter.
const SLOTS_PER_PIECE: usize = 32;

pub(super) struct Base64Forms {
    forms: Vec<String>,
    /// Each piece that can be the first whole one of a form, the index of the form, and its offset there. Sorted.
    pieces: Vec<(u64, usize, usize)>,
    /// Whether any of `pieces` has this [`slot`].
    filter: Vec<bool>,
}

impl Base64Forms {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        let mut forms = Vec::new();
        for value in values.into_iter().filter(|value| value.len() >= MIN_VALUE) {
            for before in 0..3_usize {
                let mut bytes = vec![0_u8; before];
                bytes.extend_from_slice(value.as_bytes());
                // The character at either end may also hold bits of the neighbouring byte.
                let own = (before * 8).div_ceil(6)..bytes.len() * 8 / 6;
                for encoded in [STANDARD_NO_PAD.encode(&bytes), URL_SAFE_NO_PAD.encode(&bytes)] {
                    forms.push(encoded[own.clone()].to_owned());
                }
            }
        }
        forms.dedup();
        let mut pieces = Vec::new();
        for (index, form) in forms.iter().enumerate() {
            let starts = (0..PIECE).filter_map(|offset| {
                let piece = form.as_bytes()[offset..].first_chunk::<PIECE>()?;
                Some((u64::from_le_bytes(*piece), index, offset))
            });
            pieces.extend(starts);
        }
        pieces.sort_unstable();
        let slots = (pieces.len() * SLOTS_PER_PIECE).next_power_of_two();
        let mut filter = vec![false; slots];
        for (piece, ..) in &pieces {
            filter[slot(*piece, slots)] = true;
        }
        Self { forms, pieces, filter }
    }

    /// Adds every occurrence of every form to `spans`.
    pub fn scan(&self, bytes: &[u8], spans: &mut Vec<Span>) {
        if self.forms.is_empty() {
            return;
        }
        for (number, piece) in bytes.as_chunks::<PIECE>().0.iter().enumerate() {
            let piece = u64::from_le_bytes(*piece);
            if !self.filter[slot(piece, self.filter.len())] {
                continue;
            }
            let first = self.pieces.partition_point(|entry| entry.0 < piece);
            for &(_, index, offset) in self.pieces[first..].iter().take_while(|entry| entry.0 == piece) {
                let form = self.forms[index].as_bytes();
                if let Some(start) = (number * PIECE).checked_sub(offset)
                    && bytes[start..].starts_with(form)
                {
                    spans.push(Span::new(start..start + form.len(), Kind::Secret));
                }
            }
        }
    }
}

/// A multiplicative hash below `slots`, which is a power of two.
fn slot(piece: u64, slots: usize) -> usize {
    (piece.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (slots - 1)
}
