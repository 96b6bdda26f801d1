//! The history of a workspace whose folder was renamed, moved or removed.

use std::path::Path;

use crate::store::changes::move_change_sets;
use crate::store::{Store, StoreError, Survive};

impl Store {
    /// The workspaces with a history whose folders are gone, the latest first. With `before`, only those that
    /// were last used before that workspace's first message, as is so after a rename.
    pub fn gone_workspaces(&self, before: Option<&str>) -> Result<Vec<String>, StoreError> {
        let sql = "WITH spoken AS (SELECT * FROM sessions WHERE EXISTS (SELECT 1 FROM messages WHERE session = sessions.key))
            SELECT workspace FROM spoken GROUP BY workspace
            HAVING coalesce(max(updated) <= (SELECT min(updated) FROM spoken WHERE workspace = ?1), true)
            ORDER BY max(updated) DESC";
        let mut all: Vec<String> =
            self.read(|db| db.prepare(sql)?.query_map([before], |row| row.get(0))?.collect())?;
        all.retain(|folder| !Path::new(folder).exists());
        Ok(all)
    }

    /// Gives the sessions, stored outputs, job records and change sets of one workspace to another, and returns
    /// the number of sessions. Of two main sessions, the one that has messages stays so, or else that of
    /// `new_root`; the other becomes a chat.
    pub fn move_workspace(&self, old_root: &Path, new_root: &Path) -> Result<usize, StoreError> {
        let (old, new) = (old_root.to_string_lossy(), new_root.to_string_lossy());
        let (old, new): (&str, &str) = (&old, &new);
        let demote = "UPDATE sessions SET kind = 'chat', title = 'earlier main' WHERE key = (
            SELECT key FROM sessions WHERE kind = 'main' AND workspace IN (?1, ?2)
            ORDER BY EXISTS (SELECT 1 FROM messages WHERE session = sessions.key) DESC, workspace = ?2 DESC LIMIT 1 OFFSET 1)";
        self.write(Survive::PowerCut, |db| {
            move_change_sets(db, old_root, new_root)?;
            db.execute(demote, [old, new])?;
            for table in ["artifact_workspaces", "jobs"] {
                db.execute(
                    &format!("UPDATE OR IGNORE {table} SET workspace = ?2 WHERE workspace = ?1"),
                    [old, new],
                )?;
            }
            db.execute("UPDATE sessions SET workspace = ?2 WHERE workspace = ?1", [old, new])
        })
    }
}
