-- A streamed chunk is often shorter than the ids around it, so events refer to ids by number.
-- A workspace is within 0, a session within its workspace, a turn or message within its session.
CREATE TABLE IF NOT EXISTS names (
    n      INTEGER PRIMARY KEY,
    within INTEGER NOT NULL,
    name   TEXT NOT NULL,
    UNIQUE (within, name)
) STRICT;

CREATE TABLE IF NOT EXISTS events (
    cursor    INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    workspace INTEGER NOT NULL,
    session   INTEGER NOT NULL,
    -- NULL if the session is its own root.
    root      INTEGER,
    turn      INTEGER,
    -- For a chunk these three are set and `body` is its text. Otherwise `body` is JSON.
    message   INTEGER,
    chunk     INTEGER,
    late      INTEGER,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS events_by_workspace ON events (workspace);
CREATE INDEX IF NOT EXISTS events_by_session ON events (session);
CREATE INDEX IF NOT EXISTS events_below_root ON events (root) WHERE root IS NOT NULL;
CREATE INDEX IF NOT EXISTS chunks ON events (message) WHERE message IS NOT NULL;

-- The head of the log when events were last deleted, so that no cursor is used twice.
-- AUTOINCREMENT would do the same, at the price of one more page in every commit.
CREATE TABLE IF NOT EXISTS cursor_floor (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    cursor INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS outbox (
    cursor    INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    workspace INTEGER NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS outbox_by_workspace ON outbox (workspace);
