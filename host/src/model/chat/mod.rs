//! The Chat Completions format, with the deviations of the servers that copy it.

mod body;
mod events;

pub(super) use body::body;
pub(super) use events::Events;

/// The names under which servers stream plain reasoning. It goes back under the same one.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Stands for a field's name when reasoning came as a part of the content, as Mistral's does.
const IN_CONTENT: &str = "content";
