//! Adds a line to the workspace's standing instructions.

use std::io::Write;
use std::path::PathBuf;

use super::MemoryError;
use crate::conversation::MAX_INSTRUCTIONS_BYTES;
use crate::host::Host;
use crate::system::{self, Text, real_path};

/// Appends a bullet to `AGENTS.md`, or to `CLAUDE.md` if only that exists, and gives the path.
pub fn remember(host: &Host, text: &str) -> Result<PathBuf, MemoryError> {
    let text = host.secrets.redact(text.trim());
    if text.is_empty() {
        return Err(MemoryError::NothingToRemember);
    }
    let workspace = &host.workspace;
    let [agents, claude] = ["AGENTS.md", "CLAUDE.md"].map(|name| workspace.root().join(name));
    let path = if !agents.exists() && claude.exists() { claude } else { agents };
    // A cloned repository may hold a link to anywhere.
    let real = real_path(&path).map_err(system::file_error("find", &path))?;
    let markdown = real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    if !markdown || !real.starts_with(workspace.root()) || workspace.protects(&real, true) {
        let problem = "is protected, or is a link to something other than a Markdown file of this workspace";
        return Err(MemoryError::Unusable { path, problem });
    }
    let append = || {
        let mut file = std::fs::File::options().create(true).append(true).open(&real)?;
        let old = Text::open(&real, MAX_INSTRUCTIONS_BYTES)?;
        // ASCII is the same in the legacy encodings. Other text would give such a file two encodings.
        let is_safe_to_add = text.is_ascii() && !old.content.contains('\0');
        let old = if is_safe_to_add { old } else { old.undamaged()? };
        let gap = if old.content.is_empty() || old.content.ends_with('\n') { "" } else { "\n" };
        let bullet = text.lines().collect::<Vec<_>>().join("\n  ");
        file.write_all(&old.encode(&format!("{gap}- {bullet}\n")))?;
        file.sync_all()
    };
    append().map_err(system::file_error("write", &path))?;
    Ok(path)
}
