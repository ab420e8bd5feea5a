-- A deleted session has a newline and its id in the place of its name.
CREATE INDEX IF NOT EXISTS deleted_sessions ON sessions (name) WHERE name < ' ';

-- The table `search` only marked a deleted message, and kept its words. This one takes them out, and
-- for that it must be told what they were. It is by `messages.n`, and keeps no text or positions.
DROP TABLE IF EXISTS search;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
    words, content = '', columnsize = 0, detail = none, tokenize = 'ascii'
);
INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1);
CREATE VIRTUAL TABLE IF NOT EXISTS term_uses USING fts5vocab(terms, instance);

-- The messages in `terms`: a digest of the terms of each, and how many an erasure has taken out.
CREATE TABLE IF NOT EXISTS indexed_messages (
    message INTEGER PRIMARY KEY,
    digest  INTEGER NOT NULL,
    erased  INTEGER NOT NULL
) STRICT;

-- While this has a row, the messages after that one have yet to be indexed.
CREATE TABLE IF NOT EXISTS indexed_through (
    id      INTEGER PRIMARY KEY CHECK (id = 1),
    message INTEGER NOT NULL
) STRICT;
INSERT OR IGNORE INTO indexed_through SELECT 1, 0 WHERE EXISTS (SELECT 1 FROM messages);
