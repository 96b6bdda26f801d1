//! `sessions attach`, and the hints that lead to it.

use std::path::Path;

use crate::frontend::terminal;
use crate::host::Host;
use crate::system::{quantity, real_path};

const MAX_HINTS: usize = 3;

pub fn run(host: &Host, folder: &Path, json: bool) -> anyhow::Result<()> {
    let old_root = real_path(&std::path::absolute(folder)?)?;
    let old = old_root.to_string_lossy();
    anyhow::ensure!(old != host.workspace.key(), "`{old}` is this workspace; name the folder's old path");
    let count = host.change_history()?.attach(&old_root)?;
    anyhow::ensure!(
        count > 0,
        "no session ran in `{old}`; `cofferdam sessions list --all` shows the workspaces"
    );
    if json {
        terminal::json(&serde_json::json!({"sessions": count, "from": old}));
    } else {
        terminal::line(&format!("attached {} of `{old}` to this workspace", quantity(count, "session")));
    }
    Ok(())
}

/// Names the histories that this workspace may have had under another name.
pub fn hint_if_renamed(host: &Host) -> anyhow::Result<()> {
    hint(host.store()?.gone_workspaces(Some(host.workspace.key()))?, "has sessions");
    Ok(())
}

/// `what` says what each of these workspaces has.
pub fn hint(gone: Vec<String>, what: &str) {
    for folder in gone.iter().take(MAX_HINTS) {
        let word = shlex::try_quote(folder).unwrap_or_default();
        terminal::note(&format!(
            "note: `{folder}` {what}, and is gone. If it was this project, run: cofferdam sessions attach {word}"
        ));
    }
}
