
-- One row for each model request that was answered.
CREATE TABLE requests (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    purpose TEXT NOT NULL, -- turn, summary or plugin
    step INTEGER NOT NULL, -- from 1, among the session's requests of this purpose
    number INTEGER NOT NULL, -- from 1, among all the session's requests
    turn INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    model TEXT NOT NULL,
    changed TEXT, -- the first part that differs from the step before; NULL when it only adds
    input INTEGER NOT NULL, -- the provider's counts; the three kinds of input do not overlap
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (session, purpose, step),
    UNIQUE (session, number)
);

-- A tool schema, a system prompt or a block of a message, once for the whole run of steps that sent it.
CREATE TABLE request_parts (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    purpose TEXT NOT NULL,
    position INTEGER NOT NULL, -- from 0
    first_step INTEGER NOT NULL,
    last_step INTEGER, -- NULL while the latest step still sends it
    source TEXT NOT NULL, -- system, schemas, user, assistant, thinking or tool_output
    label TEXT NOT NULL,
    digest INTEGER NOT NULL,
    call TEXT, -- ENDED:ID of the call whose recorded result this is; its key would not survive an import
    tokens INTEGER,
    uncounted TEXT -- the text, only until `tokens` is set
);
CREATE INDEX request_parts_by_session ON request_parts (session);
CREATE INDEX request_parts_still_sent ON request_parts (session, purpose, position) WHERE last_step IS NULL;

CREATE TABLE compactions (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    time INTEGER NOT NULL,
    tokens_before INTEGER NOT NULL,
    tokens_after INTEGER NOT NULL
);
CREATE INDEX compactions_by_session ON compactions (session);

-- What the latest compaction left. It is sent in place of the messages up to `position`.
CREATE TABLE compacted_windows (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body TEXT NOT NULL -- JSON
);

-- The artifacts that hold what compactions took out of a session's window.
CREATE TABLE compacted_outputs (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    handle TEXT NOT NULL,
    PRIMARY KEY (session, handle)
) WITHOUT ROWID;
