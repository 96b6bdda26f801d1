//! Counts and sizes as people read them.

/// `1 call` or `2 calls`.
pub fn quantity(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// In the units of the config's limits, where a KB is 1,024 bytes.
pub fn size(bytes: u64) -> String {
    [("GB", 1_u64 << 30), ("MB", 1 << 20), ("KB", 1 << 10)]
        .into_iter()
        .find(|&(_, unit)| bytes >= unit)
        .map_or_else(
            || format!("{bytes} B"),
            |(name, unit)| format!("{:.1} {name}", bytes as f64 / unit as f64),
        )
}
