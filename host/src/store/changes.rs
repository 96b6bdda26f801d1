//! The file changes that `undo` and `redo` reverse. The contents are in the vault.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{CallRecord, Store, StoreError, Survive, calls, json, to_json, upkeep, words};
use crate::secrets::Redacted;
use crate::system::time::now;

/// A user id and a group id.
pub type Owner = (u32, u32);

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PathState {
    Absent,
    File {
        digest: String,
        mode: u32,
        owner: Option<Owner>,
        /// For git's index: a hash of what is staged. Git rewrites the file without changing that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        staged: Option<String>,
    },
    Folder {
        mode: u32,
        owner: Option<Owner>,
    },
    Link {
        target: Vec<u8>,
    },
}

impl PathState {
    pub fn digest(&self) -> Option<&str> {
        if let Self::File { digest, .. } = self { Some(digest) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// One change to a real path. A tool's is stored first, so a crash may have kept it from being made.
#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: PathState,
    pub after: PathState,
}

words! {
    /// What last happened to the files of a change set.
    SetState {
        Made = "made",
        Undone = "undone",
        Redone = "redone",
    }
}

words! {
    /// The part that a change plays in its set.
    Stage {
        /// The next reversal takes it back.
        Current = "current",
        /// A step of a reversal that has not finished.
        Planned = "planned",
        /// The last reversal left its path alone. It is current again after the next.
        Left = "left",
    }
}

/// A row of `change_sets`, with what names its turn.
#[derive(Debug)]
pub struct ChangeSet {
    pub key: i64,
    pub workspace: String,
    pub state: SetState,
    pub time: i64,
    /// When it was last changed or reversed, and when it last gained a change, in the order of its workspace.
    pub sequence: i64,
    pub made: i64,
    /// An undo or a redo of it began, and did not finish.
    pub is_interrupted: bool,
    pub session_key: i64,
    pub session: String,
    pub title: Redacted,
    pub turn: u32,
}

/// What one call adds to the change set of its episode.
#[derive(Debug, Default)]
pub struct NewChanges {
    pub changes: Vec<FileChange>,
    pub uncovered: Vec<String>,
    /// How much was added to the vault.
    pub kept_bytes: u64,
}

const NEXT_SEQUENCE: &str = "(SELECT coalesce(max(sequence), 0) + 1 FROM change_sets WHERE workspace = ?1)";
/// The set that the call `?2` adds to. Once a reversal of a set has begun, the rest of its episode makes a new one.
/// A reversal raises `sequence` above `made`. Looking for planned steps instead would read the whole set, and this
/// runs for each changed path.
const OPEN_SET: &str =
    "SELECT key FROM change_sets WHERE workspace = ?1 AND state = 'made' AND made = sequence
    AND episode = (SELECT episode FROM calls WHERE key = ?2) ORDER BY sequence DESC";

fn change(row: &Row) -> rusqlite::Result<FileChange> {
    let path = OsString::from_vec(row.get(0)?).into();
    Ok(FileChange { path, before: json(row, 1)?, after: json(row, 2)? })
}

fn insert_changes(db: &Connection, set: i64, changes: &[FileChange], stage: Stage) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO changes VALUES (NULL, ?1, ?2, ?3, ?4, ?5)")?;
    for FileChange { path, before, after } in changes {
        insert.execute(params![
            set,
            path.as_os_str().as_bytes(),
            to_json(before)?,
            to_json(after)?,
            stage.as_str()
        ])?;
    }
    Ok(())
}

fn move_to_top(db: &Connection, workspace: &str, set: i64) -> rusqlite::Result<()> {
    let sql = format!("UPDATE change_sets SET sequence = {NEXT_SEQUENCE}, time = ?3 WHERE key = ?2");
    db.prepare_cached(&sql)?.execute(params![workspace, set, now()]).map(drop)
}

fn add_changes(db: &Connection, workspace: &str, call: i64, new: &NewChanges) -> rusqlite::Result<()> {
    upkeep::add_bytes(db, new.kept_bytes)?;
    if new.changes.is_empty() && new.uncovered.is_empty() {
        return Ok(());
    }
    let create =
        "INSERT INTO change_sets SELECT NULL, key, ?1, episode, 'made', 0, 0, 0 FROM calls WHERE key = ?2";
    let set = match db
        .prepare_cached(OPEN_SET)?
        .query_row(params![workspace, call], |row| row.get(0))
        .optional()?
    {
        Some(set) => set,
        None => db.prepare_cached(create)?.insert(params![workspace, call])?,
    };
    move_to_top(db, workspace, set)?;
    db.prepare_cached("UPDATE change_sets SET made = sequence WHERE key = ?1")?.execute([set])?;
    for text in &new.uncovered {
        db.prepare_cached("INSERT OR IGNORE INTO uncovered VALUES (?1, ?2)")?.execute(params![set, text])?;
    }
    insert_changes(db, set, &new.changes, Stage::Current)
}

/// Gives the change sets of the workspace at `old` to the one at `new`, where they come before its own. Paths in
/// `old` become paths in `new`.
pub(super) fn move_change_sets(db: &Connection, old: &Path, new: &Path) -> rusqlite::Result<()> {
    let (old_key, new_key) = (old.to_string_lossy(), new.to_string_lossy());
    let (old_key, new_key): (&str, &str) = (&old_key, &new_key);
    let unwatch = "DELETE FROM watched_calls WHERE workspace = ?1 RETURNING call";
    let watched: Option<i64> = db.query_row(unwatch, [old_key], |row| row.get(0)).optional()?;
    if let Some(call) = watched {
        let uncovered = vec!["what an interrupted command changed before the workspace was moved".into()];
        add_changes(db, old_key, call, &NewChanges { uncovered, ..NewChanges::default() })?;
    }
    let sql =
        "SELECT c.key, path FROM changes c JOIN change_sets t ON t.key = change_set WHERE workspace = ?1";
    let paths: Vec<(i64, Vec<u8>)> = db
        .prepare(sql)?
        .query_map([old_key], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<rusqlite::Result<_>>()?;
    for (key, path) in paths {
        if let Ok(inside) = Path::new(OsStr::from_bytes(&path)).strip_prefix(old) {
            // `join` would add a `/` to the path of the workspace itself.
            let moved: PathBuf = new.iter().chain(inside).collect();
            db.prepare_cached("UPDATE changes SET path = ?2 WHERE key = ?1")?
                .execute(params![key, moved.as_os_str().as_bytes()])?;
        }
    }
    let shift = format!(
        "UPDATE change_sets SET sequence = sequence + {NEXT_SEQUENCE}, made = made + {NEXT_SEQUENCE} WHERE workspace = ?2"
    );
    db.execute(&shift, [old_key, new_key])?;
    db.execute("UPDATE change_sets SET workspace = ?2 WHERE workspace = ?1", [old_key, new_key]).map(drop)
}

impl Store {
    /// Durably records changes that a tool's call is about to make.
    pub fn record_changes(&self, workspace: &str, call: i64, new: &NewChanges) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| add_changes(db, workspace, call, new))
    }

    /// What the call's episode last put at a path.
    pub fn last_written(
        &self,
        workspace: &str,
        call: i64,
        path: &Path,
    ) -> Result<Option<PathState>, StoreError> {
        let sql = format!(
            "SELECT after FROM changes WHERE change_set = ({OPEN_SET}) AND path = ?3 ORDER BY key DESC"
        );
        let values = params![workspace, call, path.as_os_str().as_bytes()];
        self.read(|db| db.prepare_cached(&sql)?.query_row(values, |row| json(row, 0)).optional())
    }

    /// Durably notes that whatever differs from the workspace's snapshot from now on is this call's.
    pub fn begin_watch(&self, workspace: &str, call: i64, kept_bytes: u64) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            upkeep::add_bytes(db, kept_bytes)?;
            db.prepare_cached(
                "INSERT OR REPLACE INTO watched_calls SELECT ?1, ?2, coalesce(max(key), 0) FROM changes",
            )?
            .execute(params![workspace, call])
            .map(drop)
        })
    }

    /// Records what the watched call changed.
    pub fn end_watch(&self, workspace: &str, call: i64, new: &NewChanges) -> Result<(), StoreError> {
        // The snapshot is replaced next, and with it the only other record of how the files were.
        let survive = if new.changes.is_empty() { Survive::Kill } else { Survive::PowerCut };
        self.write(survive, |db| {
            // The snapshots also saw what the call's tool wrote itself, and in the right order.
            let journalled = format!(
                "DELETE FROM changes WHERE change_set = ({OPEN_SET}) AND path = ?3
                 AND key > (SELECT last_change FROM watched_calls WHERE workspace = ?1)"
            );
            for FileChange { path, .. } in &new.changes {
                db.prepare_cached(&journalled)?.execute(params![
                    workspace,
                    call,
                    path.as_os_str().as_bytes()
                ])?;
            }
            db.prepare_cached("DELETE FROM watched_calls WHERE workspace = ?1")?.execute([workspace])?;
            add_changes(db, workspace, call, new)
        })
    }

    pub fn watched_call(&self, workspace: &str) -> Result<Option<i64>, StoreError> {
        let sql = "SELECT call FROM watched_calls WHERE workspace = ?1";
        self.read(|db| db.prepare_cached(sql)?.query_row([workspace], |row| row.get(0)).optional())
    }

    /// The change sets of one workspace or of all, the latest first.
    pub fn change_sets(&self, workspace: Option<&str>) -> Result<Vec<ChangeSet>, StoreError> {
        let sql = "SELECT t.key, t.workspace, state, time, EXISTS (SELECT 1 FROM changes WHERE change_set = t.key AND stage = 'planned'),
                s.key, s.id, s.title, c.turn, sequence, made
            FROM change_sets t JOIN calls c ON c.key = t.call JOIN sessions s ON s.key = c.session
            WHERE t.workspace = coalesce(?1, t.workspace) ORDER BY t.workspace, sequence DESC";
        let set = |row: &Row| {
            let (
                key,
                workspace,
                state,
                time,
                is_interrupted,
                session_key,
                session,
                title,
                turn,
                sequence,
                made,
            ) = row.try_into()?;
            Ok(ChangeSet {
                key,
                workspace,
                state,
                time,
                is_interrupted,
                session_key,
                session,
                title,
                turn,
                sequence,
                made,
            })
        };
        self.read(|db| db.prepare(sql)?.query_map([workspace], set)?.collect())
    }

    /// Oldest first.
    pub fn changes(&self, set: i64, stage: Stage) -> Result<Vec<FileChange>, StoreError> {
        let sql = "SELECT path, before, after FROM changes WHERE change_set = ?1 AND stage = ?2 ORDER BY key";
        self.read(|db| db.prepare_cached(sql)?.query_map(params![set, stage.as_str()], change)?.collect())
    }

    pub fn uncovered(&self, set: i64) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT text FROM uncovered WHERE change_set = ?1";
        self.read(|db| db.prepare(sql)?.query_map([set], |row| row.get(0))?.collect())
    }

    pub fn ran_commands(&self, set: &ChangeSet) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM calls WHERE session = ?2 AND episode = (SELECT episode FROM change_sets WHERE key = ?1)
            AND status != 'refused' AND instr(char(10) || claims, char(10) || 'run')";
        self.read(|db| db.prepare(sql)?.exists([set.key, set.session_key]))
    }

    /// The calls of a set's episode, and the later ones of its session or workspace, that may have had
    /// effects outside the workspace. With `session`, only those of that session.
    pub fn irreversible_calls(
        &self,
        set: &ChangeSet,
        session: Option<i64>,
    ) -> Result<Vec<CallRecord>, StoreError> {
        let sql = format!(
            "SELECT {} FROM calls WHERE irreversible AND status != 'refused'
             AND session IN (SELECT key FROM sessions WHERE key = ?2 OR ?3 IS NULL AND workspace = ?4)
             AND (episode = (SELECT episode FROM change_sets WHERE key = ?1) OR key > (SELECT call FROM change_sets WHERE key = ?1))
             ORDER BY key",
            calls::COLUMNS
        );
        let values = params![set.key, set.session_key, session, set.workspace];
        self.read(|db| db.prepare(&sql)?.query_map(values, calls::call)?.collect())
    }

    /// Durably records the steps that will reverse a set.
    pub fn plan_reversal(
        &self,
        set: &ChangeSet,
        steps: &[FileChange],
        kept_bytes: u64,
    ) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            db.execute("DELETE FROM changes WHERE change_set = ?1 AND stage = 'planned'", [set.key])?;
            upkeep::add_bytes(db, kept_bytes)?;
            move_to_top(db, &set.workspace, set.key)?;
            insert_changes(db, set.key, steps, Stage::Planned)
        })
    }

    /// Makes the planned steps the set's changes, so that reversing it again reverses them. The changes of
    /// the paths that were `left` alone stay on record.
    pub fn finish_reversal(&self, set: i64, state: SetState, left: &[&Path]) -> Result<(), StoreError> {
        self.write(Survive::PowerCut, |db| {
            let mut leave = db.prepare("UPDATE changes SET stage = 'leaving' WHERE change_set = ?1 AND path = ?2 AND stage = 'current'")?;
            for path in left {
                leave.execute(params![set, path.as_os_str().as_bytes()])?;
            }
            db.execute("DELETE FROM changes WHERE change_set = ?1 AND stage = 'current'", [set])?;
            db.execute("UPDATE changes SET stage = iif(stage = 'leaving', 'left', 'current') WHERE change_set = ?1", [set])?;
            db.execute("UPDATE change_sets SET state = ?2 WHERE key = ?1", params![set, state.as_str()])
                .map(drop)
        })
    }

    pub fn forget_change_sets(&self, sets: &[i64]) -> Result<(), StoreError> {
        // One at a time, so that a nearly full disk has room for each step's log.
        for set in sets {
            self.write(Survive::Kill, |db| db.execute("DELETE FROM change_sets WHERE key = ?1", [set]))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Home;

    #[test]
    fn an_episode_adds_to_one_set_until_a_reversal_of_it_begins() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Home { root: folder.path().into(), cache: folder.path().into() }).unwrap();
        let stored = r#"{"turn": 1, "episode": 1, "id": "a", "tool": "write", "plugin": "files", "arguments": "{}",
            "claims": "", "touched": "", "refusals": "", "irreversible": false, "status": "running", "started": 0,
            "result": "", "original_bytes": 0, "critical_total": 0, "critical_kept": 0, "critical_restored": 0}"#;
        let mut record: CallRecord = serde_json::from_str(stored).unwrap();
        record.session = store.main_session("/w").unwrap().key;
        store.record_call(&mut record, Survive::Kill).unwrap();
        let after = PathState::Folder { mode: 0o755, owner: None };
        let changes = vec![FileChange { path: "/w/a".into(), before: PathState::Absent, after }];
        let new = NewChanges { changes, ..NewChanges::default() };
        let add = || {
            store.record_changes("/w", record.key.unwrap(), &new).unwrap();
            store.change_sets(Some("/w")).unwrap()
        };

        add();
        let sets = add();
        assert_eq!(sets.len(), 1);
        store.plan_reversal(&sets[0], &new.changes, 0).unwrap();
        assert_eq!(add().len(), 2);
        assert_eq!(add().len(), 2);
    }
}
