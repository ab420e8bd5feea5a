-- `progress` and `payload` are JSON. The other columns say enough to quarantine an operation whose
-- JSON is damaged.
CREATE TABLE IF NOT EXISTS operations (
    n          bigint GENERATED ALWAYS AS IDENTITY,
    workspace  text COLLATE "C",
    id         text COLLATE "C",
    session    text COLLATE "C" NOT NULL,
    turn       text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    request    text COLLATE "C",
    open       boolean NOT NULL,
    created_at bigint NOT NULL,
    progress   text NOT NULL,
    payload    text NOT NULL,
    -- The session's, so that a worker reads only its own.
    node       text COLLATE "C",
    PRIMARY KEY (id, workspace),
    FOREIGN KEY (session, workspace) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS operations_by_subject ON operations (session, workspace, turn, kind, n);
CREATE INDEX IF NOT EXISTS open_operations ON operations (session, workspace, created_at, n)
    WHERE open;
CREATE INDEX IF NOT EXISTS open_operations_by_node ON operations (node, created_at, n) WHERE open;
