//! Adds a line to the workspace's standing instructions.

use std::io::Write;
use std::path::PathBuf;

use super::MemoryError;
use crate::agent::Host;
use crate::home;
use crate::resolve::real_path;

/// Appends a bullet to `AGENTS.md`, or to `CLAUDE.md` if only that exists, and gives the path.
pub fn remember(host: &Host, text: &str) -> Result<PathBuf, MemoryError> {
    let text = host.redactor().redact(text.trim());
    if text.is_empty() {
        return Err(MemoryError::NothingToRemember);
    }
    let workspace = host.workspace();
    let [agents, claude] = ["AGENTS.md", "CLAUDE.md"].map(|name| workspace.root().join(name));
    let path = if !agents.exists() && claude.exists() { claude } else { agents };
    // A cloned repository may hold a link to anywhere.
    let real = real_path(&path).map_err(home::at("find", &path))?;
    let markdown = real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    if !markdown || !real.starts_with(workspace.root()) || workspace.protects(&real, true) {
        let problem = "is protected, or is a link to something other than a Markdown file of this workspace";
        return Err(MemoryError::Unusable { path, problem });
    }
    let append = || {
        let mut file = std::fs::File::options().create(true).append(true).open(&real)?;
        let old = std::fs::read(&real)?;
        let newline = if old.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        let gap = if old.is_empty() || old.ends_with(b"\n") { "" } else { newline };
        let bullet = text.lines().collect::<Vec<_>>().join(&format!("{newline}  "));
        file.write_all(format!("{gap}- {bullet}{newline}").as_bytes())?;
        file.sync_all()
    };
    append().map_err(home::at("write", &path))?;
    Ok(path)
}
