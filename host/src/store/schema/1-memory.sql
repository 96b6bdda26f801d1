
-- The search index, which `doctor` can rebuild. A passage is a turn, or a digest as turn 0.
CREATE TABLE passages (
    key INTEGER PRIMARY KEY, -- its rowid in `recall`: its day times 2^32, plus a count
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    time INTEGER NOT NULL,
    first INTEGER NOT NULL, -- the positions of its messages
    last INTEGER NOT NULL,
    UNIQUE (session, turn)
);
CREATE VIRTUAL TABLE recall USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
INSERT INTO recall (recall, rank) VALUES ('secure-delete', 1);

-- How far the latest close of each session got, so that a killed one can go on.
CREATE TABLE closings (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL, -- of the last message that it covers
    remember INTEGER NOT NULL,
    digest TEXT NOT NULL, -- JSON; null until a distiller has given a valid draft
    path TEXT, -- chosen before the file is written
    error TEXT,
    finished INTEGER NOT NULL
);

-- Summaries of closed chats, for the main session of their workspace.
CREATE TABLE summaries (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL,
    delivered INTEGER
);
CREATE INDEX summaries_by_session ON summaries (delivered, session);

-- How much of each outside conversation was imported. The row outlives a deleted session.
CREATE TABLE imports (
    key INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    session INTEGER REFERENCES sessions ON DELETE SET NULL,
    messages INTEGER NOT NULL,
    fingerprint TEXT NOT NULL -- of those messages
);
CREATE INDEX imports_by_source ON imports (source);

CREATE TABLE jobs (
    key INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    name TEXT NOT NULL,
    served INTEGER NOT NULL, -- no scheduled time up to this one is still due
    UNIQUE (workspace, name)
);

CREATE TABLE job_runs (
    key INTEGER PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES jobs,
    record TEXT NOT NULL -- JSON
);
CREATE INDEX job_runs_by_job ON job_runs (job);
