//! What the targets in `fuzz/` run. Each function takes any bytes, and panics when a promise is broken.

mod manifest;
mod paths;
mod plan;
mod redact;
mod stream;

pub use self::manifest::manifest;
pub use self::paths::paths;
pub use self::plan::plan;
pub use self::redact::redact;
pub use self::stream::stream;

/// Input is cut here, below the sizes at which the host stops holding a line whole.
const MAX_BYTES: usize = 16 << 10;

fn bounded(data: &[u8]) -> &[u8] {
    &data[..data.len().min(MAX_BYTES)]
}
