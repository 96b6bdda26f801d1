-- Makes an empty search index, whatever state the old one is in. `doctor` runs this too.

-- `DROP TABLE` has to open a virtual table, which fails when it is damaged. So its schema row is
-- removed by hand, which leaves its parts as ordinary tables.
PRAGMA writable_schema = ON;
DELETE FROM sqlite_schema WHERE name = 'recall' AND rootpage = 0;
PRAGMA writable_schema = RESET;
DROP TABLE IF EXISTS recall;
DROP TABLE IF EXISTS recall_data;
DROP TABLE IF EXISTS recall_idx;
DROP TABLE IF EXISTS recall_content;
DROP TABLE IF EXISTS recall_docsize;
DROP TABLE IF EXISTS recall_config;
DROP TABLE IF EXISTS passages;

-- A passage is a piece of a turn's words, or one of its calls. A digest is turn 0.
CREATE TABLE passages (
    key INTEGER PRIMARY KEY, -- its rowid in `recall`, made of its session, turn and part
    time INTEGER NOT NULL,
    first INTEGER NOT NULL, -- the positions of its turn's messages
    last INTEGER NOT NULL,
    call TEXT -- the id of its call
);
-- `parts` has each name in camel case, split.
CREATE VIRTUAL TABLE recall USING fts5 (text, parts, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'");
INSERT INTO recall (recall, rank) VALUES ('secure-delete', 1);

CREATE INDEX IF NOT EXISTS calls_by_turn ON calls (session, turn) WHERE turn > 0;
