//! Counts tokens with the o200k tokenizer, which is loaded at first use.

use std::sync::{Once, OnceLock};

use tiktoken_rs::CoreBPE;

/// For estimates that need no tokenizer.
pub const BYTES_PER_TOKEN: u64 = 4;
/// The tokenizer is slow on a long unbroken run of characters and panics on a huge one, so text is counted in
/// pieces of at most this size.
const PIECE_BYTES: usize = 1024;

static TOKENIZER: OnceLock<&'static CoreBPE> = OnceLock::new();

fn tokenizer() -> &'static CoreBPE {
    TOKENIZER.get_or_init(tiktoken_rs::o200k_base_singleton)
}

/// Starts loading the tokenizer in the background.
pub fn warm() {
    static STARTED: Once = Once::new();
    // If the thread cannot start, the first count loads the tokenizer.
    STARTED.call_once(|| drop(std::thread::Builder::new().name("tokenizer".into()).spawn(tokenizer)));
}

/// Whether [`count`] would answer without waiting for the tokenizer to load.
pub fn ready() -> bool {
    TOKENIZER.get().is_some()
}

/// The number of tokens in a text, in linear time. It is never more than the number of bytes.
pub fn count(mut text: &str) -> u64 {
    let mut total = 0;
    while !text.is_empty() {
        let (piece, rest) = text.split_at(piece_end(text));
        total += tokenizer().count_ordinary(piece) as u64;
        text = rest;
    }
    total
}

/// Where the first piece ends. Prefers a token boundary, so that the pieces' counts add up exactly.
fn piece_end(text: &str) -> usize {
    if text.len() <= PIECE_BYTES {
        return text.len();
    }
    let parts = |before: u8, after: u8| match before {
        b'\n' => after.is_ascii_alphanumeric(),
        _ if after == b' ' => before.is_ascii_graphic(),
        _ => before.is_ascii_alphanumeric() && after.is_ascii_punctuation() && after != b'\'',
    };
    let last = text.as_bytes()[..=PIECE_BYTES].windows(2).rposition(|pair| parts(pair[0], pair[1]));
    last.map_or_else(|| text.floor_char_boundary(PIECE_BYTES), |index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_add_up_to_the_count_of_the_whole() {
        let words =
            ["it", "'s", " ", "  ", "\n", "\r\n", "é", "12345", "{\"", "/", "::", "<|endoftext|>", "Ab"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..10 {
            let text: String = (0..2000).map(|_| words[random.usize(..words.len())]).collect();
            assert_eq!(count(&text), tokenizer().count_ordinary(&text) as u64);
        }
    }

    #[test]
    fn long_unbroken_text_is_counted() {
        for unit in ["a", " ", "語"] {
            let text = unit.repeat(50_000);
            assert!((100..=text.len() as u64).contains(&count(&text)));
        }
    }
}
