-- `progress` and `payload` are JSON. The other columns say enough to quarantine an operation whose
-- JSON is damaged.
CREATE TABLE IF NOT EXISTS operations (
    n          INTEGER PRIMARY KEY,
    workspace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    session    TEXT NOT NULL,
    turn       TEXT NOT NULL,
    kind       TEXT NOT NULL,
    request    TEXT,
    open       INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    progress   TEXT NOT NULL,
    payload    TEXT NOT NULL,
    UNIQUE (workspace, id),
    FOREIGN KEY (workspace, session) REFERENCES sessions (workspace, id) ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS operations_by_subject
    ON operations (workspace, session, turn, kind, request);
CREATE INDEX IF NOT EXISTS open_operations ON operations (workspace, session) WHERE open;
