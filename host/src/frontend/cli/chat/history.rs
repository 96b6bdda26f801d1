//! The line editor's history, kept in the home and redacted like everything else there.

use std::collections::HashSet;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use reedline::{
    FileBackedHistory, HISTORY_SIZE, History, HistoryItem, HistoryItemId, HistorySessionId, SearchQuery,
};

use crate::host::Host;
use crate::store::StoredMessage;
use crate::system::{self, FileError, Home};
use crate::transcript::Role;

/// A longer entry is not kept, as the whole file is read after each line.
const MAX_ENTRY: usize = 16 << 10;

fn path(home: &Home) -> PathBuf {
    home.root.join("history")
}

/// Removes the prompts of a deleted session.
pub fn forget_prompts(home: &Home, messages: &[StoredMessage]) -> Result<(), FileError> {
    let Some(history) = system::read_own_file(&path(home))? else { return Ok(()) };
    let typed = messages.iter().filter(|stored| stored.message.role == Role::User);
    // The line editor writes each entry on one line.
    let prompts: HashSet<_> =
        typed.map(|stored| stored.message.text().trim().replace('\n', "<\\n>")).collect();
    let rest: String =
        history.split_inclusive('\n').filter(|entry| !prompts.contains(entry.trim())).collect();
    if rest == history { Ok(()) } else { system::write_atomically(&path(home), rest.as_bytes()) }
}

pub struct RedactedHistory {
    file: FileBackedHistory,
    host: Arc<Host>,
}

impl RedactedHistory {
    pub fn open(host: Arc<Host>) -> anyhow::Result<Self> {
        let path = path(&host.home);
        system::private_folder(&host.home.root)?;
        // Create the file first, because the line editor would make it readable by everyone.
        std::fs::File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&path)
            .map_err(system::file_error("open", &path))?;
        let file = FileBackedHistory::with_file(HISTORY_SIZE, path.clone())
            .map_err(|cause| anyhow::anyhow!("cannot read `{}`: {cause}", path.display()))?;
        Ok(Self { file, host })
    }
}

impl History for RedactedHistory {
    fn save(&mut self, mut item: HistoryItem) -> reedline::Result<HistoryItem> {
        if item.command_line.len() > MAX_ENTRY {
            return Ok(item);
        }
        item.command_line = self.host.secrets.redact(&item.command_line).into_string();
        self.file.save(item)
    }

    fn load(&self, id: HistoryItemId) -> reedline::Result<HistoryItem> {
        self.file.load(id)
    }

    fn count(&self, query: SearchQuery) -> reedline::Result<i64> {
        self.file.count(query)
    }

    fn search(&self, query: SearchQuery) -> reedline::Result<Vec<HistoryItem>> {
        self.file.search(query)
    }

    fn update(
        &mut self,
        id: HistoryItemId,
        updater: &dyn Fn(HistoryItem) -> HistoryItem,
    ) -> reedline::Result<()> {
        self.file.update(id, updater)
    }

    fn clear(&mut self) -> reedline::Result<()> {
        self.file.clear()
    }

    fn delete(&mut self, id: HistoryItemId) -> reedline::Result<()> {
        self.file.delete(id)
    }

    fn sync(&mut self) -> std::io::Result<()> {
        self.file.sync()
    }

    fn session(&self) -> Option<HistorySessionId> {
        self.file.session()
    }
}
