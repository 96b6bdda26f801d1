-- Times are milliseconds since the Unix epoch. All text is redacted.

CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    kind TEXT NOT NULL, -- main, chat, fork or job
    title TEXT NOT NULL,
    parent INTEGER REFERENCES sessions ON DELETE CASCADE,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL, -- the time of its latest message
    closed INTEGER,
    close_reason TEXT
);
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE UNIQUE INDEX one_main_session ON sessions (workspace) WHERE kind = 'main';

CREATE TABLE messages (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL, -- from 1
    turn INTEGER NOT NULL, -- from 1
    time INTEGER NOT NULL,
    body TEXT NOT NULL, -- JSON
    PRIMARY KEY (session, position)
);

-- One row for each tool call, `exec` and `compress`, with the decision about its output.
CREATE TABLE calls (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn INTEGER NOT NULL, -- 0 outside a model's turn
    episode INTEGER NOT NULL, -- shared by the calls that one `undo` takes back
    id TEXT NOT NULL, -- the model's name for the call
    tool TEXT NOT NULL,
    plugin TEXT NOT NULL,
    arguments TEXT NOT NULL,
    claims TEXT NOT NULL, -- one a line, with line breaks escaped; so are the next two
    touched TEXT NOT NULL,
    refusals TEXT NOT NULL,
    irreversible INTEGER NOT NULL, -- it could change something that `undo` cannot restore
    status TEXT NOT NULL, -- running, ok, failed, refused or cancelled
    started INTEGER NOT NULL,
    ended INTEGER,
    result TEXT NOT NULL, -- what the model saw
    handle TEXT,
    decision TEXT, -- transformed, skipped or fallback
    reason TEXT,
    transformer TEXT,
    original_bytes INTEGER NOT NULL,
    critical_total INTEGER NOT NULL,
    critical_kept INTEGER NOT NULL,
    critical_restored INTEGER NOT NULL,
    retrieved TEXT, -- the handle that this call read back
    original_tokens INTEGER, -- both are counted when a report first needs them
    visible_tokens INTEGER
);
CREATE INDEX calls_by_session ON calls (session);

-- Stored originals. The row outlives the file, so that a collected handle can say so.
CREATE TABLE artifacts (
    handle TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    used INTEGER NOT NULL,
    collected INTEGER
) WITHOUT ROWID;

CREATE TABLE artifact_workspaces (
    handle TEXT NOT NULL REFERENCES artifacts ON DELETE CASCADE,
    workspace TEXT NOT NULL,
    PRIMARY KEY (handle, workspace)
) WITHOUT ROWID;

-- What `undo` needs. Old contents are in the vault.
CREATE TABLE changes (
    key INTEGER PRIMARY KEY,
    call INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
    path BLOB NOT NULL,
    before TEXT NOT NULL, -- JSON
    after TEXT NOT NULL
);
CREATE INDEX changes_by_call ON changes (call);

CREATE TABLE plugin_state (
    plugin TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (plugin, name)
);
