-- The changes that one `undo` or `redo` reverses: at first those of an episode, then those of its latest
-- undo or redo.
CREATE TABLE change_sets (
    key INTEGER PRIMARY KEY,
    call INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE, -- its first
    workspace TEXT NOT NULL,
    episode INTEGER NOT NULL,
    state TEXT NOT NULL, -- made, undone or redone
    sequence INTEGER NOT NULL, -- rises whenever a set gains a change or is reversed
    made INTEGER NOT NULL, -- the sequence at which it last gained a change
    time INTEGER NOT NULL
);
CREATE INDEX change_sets_by_workspace ON change_sets (workspace, sequence);
CREATE INDEX change_sets_by_call ON change_sets (call);
INSERT INTO change_sets (call, workspace, episode, state, sequence, made, time)
SELECT min(c.key), s.workspace, c.episode, 'made', max(changes.key), max(changes.key), max(c.started)
FROM changes JOIN calls c ON c.key = changes.call JOIN sessions s ON s.key = c.session
GROUP BY s.workspace, c.episode;

CREATE TABLE set_changes (
    key INTEGER PRIMARY KEY,
    change_set INTEGER NOT NULL REFERENCES change_sets ON DELETE CASCADE,
    path BLOB NOT NULL,
    before TEXT NOT NULL, -- JSON
    after TEXT NOT NULL,
    -- current; planned: a step of a reversal that has not finished; left: one that the last reversal passed over
    stage TEXT NOT NULL
);
INSERT INTO set_changes
SELECT changes.key, t.key, path, before, after, 'current'
FROM changes JOIN calls c ON c.key = changes.call JOIN sessions s ON s.key = c.session
    JOIN change_sets t ON t.workspace = s.workspace AND t.episode = c.episode;
DROP TABLE changes;
ALTER TABLE set_changes RENAME TO changes;
CREATE INDEX changes_by_set ON changes (change_set, path);

-- What a set's commands changed that cannot be taken back, in words.
CREATE TABLE uncovered (
    change_set INTEGER NOT NULL REFERENCES change_sets ON DELETE CASCADE,
    text TEXT NOT NULL,
    PRIMARY KEY (change_set, text)
) WITHOUT ROWID;

-- The call whose changes will be found by comparing the workspace with its snapshot.
CREATE TABLE watched_calls (
    workspace TEXT PRIMARY KEY,
    call INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
    last_change INTEGER NOT NULL -- the key of the latest change before it began
) WITHOUT ROWID;

-- Each file as a session last read or wrote it.
CREATE TABLE seen_files (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    path BLOB NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

-- One row: the bytes of outputs and undo history after the last collection, its time, and the bytes since.
CREATE TABLE upkeep (kept INTEGER NOT NULL, time INTEGER NOT NULL, added INTEGER NOT NULL);
INSERT INTO upkeep SELECT coalesce(sum(bytes), 0), unixepoch() * 1000, 0 FROM artifacts WHERE collected IS NULL;

CREATE INDEX calls_by_turn ON calls (session, turn) WHERE turn > 0;
