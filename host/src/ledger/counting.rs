//! Counts the tokens of stored text when a report first needs them, away from the path of a call.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;

use crate::store::{Store, StoreError, UncountedCall};
use crate::transcript::tokens;
use crate::transcript::tokens::BYTES_PER_TOKEN;

const CALLS_IN_A_COMMIT: usize = 1000;
/// An original of more than `SAMPLES` times `SAMPLE_BYTES` is sampled at even distances.
const SAMPLES: u64 = 64;
const SAMPLE_BYTES: u64 = 16 << 10;

/// Counts everything that is still uncounted. `gc` does this before it removes the originals.
pub fn count_pending(store: &Store) -> Result<(), StoreError> {
    count_in(store, None)
}

pub(super) fn count_in(store: &Store, session: Option<i64>) -> Result<(), StoreError> {
    let parts = store.uncounted_parts(session)?;
    if !parts.is_empty() {
        let counts: Vec<_> = parts.iter().map(|(key, text)| (*key, tokens::count(text) as i64)).collect();
        store.set_part_tokens(&counts)?;
    }
    let mut rates = HashMap::new();
    for keys in store.uncounted_calls(session)?.chunks(CALLS_IN_A_COMMIT) {
        let mut counts = Vec::new();
        for &key in keys {
            let Some(UncountedCall { result, handle, original_bytes }) = store.uncounted_call(key)? else {
                continue;
            };
            let (visible, visible_bytes) = (tokens::count(&result) as i64, result.len() as i64);
            let original = if original_bytes <= visible_bytes {
                visible
            } else {
                let rate = handle.and_then(|handle| {
                    *rates.entry(handle).or_insert_with_key(|handle: &String| tokens_per_byte(store, handle))
                });
                rate.map_or(visible.max(original_bytes / BYTES_PER_TOKEN as i64), |rate: f64| {
                    (rate * original_bytes as f64).round() as i64
                })
            };
            counts.push([key, original, visible]);
        }
        store.set_call_tokens(&counts)?;
    }
    Ok(())
}

/// `None` when the original cannot be read.
fn tokens_per_byte(store: &Store, handle: &str) -> Option<f64> {
    let file = store.open_artifact(handle, None).ok()?;
    let length = file.metadata().ok().map(|file| file.len()).filter(|length| *length > 0)?;
    let (samples, bytes) =
        if length <= SAMPLES * SAMPLE_BYTES { (1, length) } else { (SAMPLES, SAMPLE_BYTES) };
    let (mut sample, mut counted) = (vec![0; bytes as usize], 0);
    for index in 0..samples {
        file.read_exact_at(&mut sample, length / samples * index).ok()?;
        counted += tokens::count(&String::from_utf8_lossy(&sample));
    }
    Some(counted as f64 / (samples * bytes) as f64)
}
