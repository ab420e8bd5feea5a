-- In every table `record` is the whole row as JSON, and the other columns are copies for keys and
-- indexes. It is text because jsonb cannot hold U+0000. `n` is the order in which rows were first
-- written.

CREATE TABLE IF NOT EXISTS nodes (
    n      bigint GENERATED ALWAYS AS IDENTITY,
    id     text COLLATE "C" PRIMARY KEY,
    record text NOT NULL
);

CREATE TABLE IF NOT EXISTS sessions (
    n          bigint GENERATED ALWAYS AS IDENTITY,
    workspace  text COLLATE "C",
    id         text COLLATE "C",
    name       text COLLATE "C" NOT NULL,
    root       text COLLATE "C" NOT NULL,
    parent     text COLLATE "C",
    node       text COLLATE "C",
    -- A digest of the folder that it was started in, which may be longer than an index allows.
    folder     bytea NOT NULL,
    record     text NOT NULL,
    PRIMARY KEY (id, workspace),
    UNIQUE (name, workspace),
    FOREIGN KEY (parent, workspace) REFERENCES sessions
);
CREATE INDEX IF NOT EXISTS sessions_in_order ON sessions (workspace, n);
CREATE INDEX IF NOT EXISTS sessions_by_parent ON sessions (parent, workspace, n)
    WHERE parent IS NOT NULL;
CREATE INDEX IF NOT EXISTS roots_by_folder ON sessions (folder, workspace, n)
    WHERE parent IS NULL;

CREATE TABLE IF NOT EXISTS turns (
    n              bigint GENERATED ALWAYS AS IDENTITY,
    workspace      text COLLATE "C",
    session        text COLLATE "C",
    id             text COLLATE "C",
    parent_session text COLLATE "C",
    parent_turn    text COLLATE "C",
    open           boolean NOT NULL,
    record         text NOT NULL,
    PRIMARY KEY (id, session, workspace),
    FOREIGN KEY (session, workspace) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS turns_in_order ON turns (session, workspace, n);
CREATE UNIQUE INDEX IF NOT EXISTS open_turns ON turns (session, workspace) WHERE open;
CREATE INDEX IF NOT EXISTS open_child_turns ON turns (parent_turn, parent_session, workspace, n)
    WHERE open AND parent_turn IS NOT NULL;

-- A queued prompt has no turn yet, so it hangs from its session.
CREATE TABLE IF NOT EXISTS prompts (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    workspace text COLLATE "C",
    session   text COLLATE "C",
    turn      text COLLATE "C",
    waiting   boolean NOT NULL,
    position  bigint NOT NULL,
    record    text NOT NULL,
    -- What it says, as JSON. PostgreSQL does not rewrite a large value that has not changed.
    content   text,
    PRIMARY KEY (session, workspace, turn),
    FOREIGN KEY (session, workspace) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS waiting_prompts ON prompts (session, workspace, position, n)
    WHERE waiting;

CREATE TABLE IF NOT EXISTS messages (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    workspace text COLLATE "C",
    session   text COLLATE "C",
    id        text COLLATE "C",
    turn      text COLLATE "C" NOT NULL,
    open      boolean NOT NULL,
    record    text NOT NULL,
    PRIMARY KEY (id, session, workspace),
    FOREIGN KEY (turn, session, workspace) REFERENCES turns ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS messages_in_order ON messages (session, workspace, n);
CREATE INDEX IF NOT EXISTS messages_by_turn ON messages (turn, session, workspace, n);
CREATE INDEX IF NOT EXISTS open_messages ON messages (turn, session, workspace, n) WHERE open;

CREATE TABLE IF NOT EXISTS interactions (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    id        text COLLATE "C" PRIMARY KEY,
    workspace text COLLATE "C" NOT NULL,
    session   text COLLATE "C" NOT NULL,
    turn      text COLLATE "C" NOT NULL,
    pending   boolean NOT NULL,
    record    text NOT NULL,
    FOREIGN KEY (turn, session, workspace) REFERENCES turns ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS interactions_by_turn ON interactions (turn, session, workspace, n);
CREATE INDEX IF NOT EXISTS pending_interactions ON interactions (session, workspace, n)
    WHERE pending;

CREATE TABLE IF NOT EXISTS runtimes (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    id        text COLLATE "C" PRIMARY KEY,
    workspace text COLLATE "C" NOT NULL,
    session   text COLLATE "C" NOT NULL,
    record    text NOT NULL,
    FOREIGN KEY (session, workspace) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS runtimes_by_session ON runtimes (session, workspace);

-- A collaboration goes with the session that it made, and may outlive its source.
CREATE TABLE IF NOT EXISTS collaborations (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    workspace text COLLATE "C",
    target    text COLLATE "C",
    source    text COLLATE "C" NOT NULL,
    owed      boolean NOT NULL,
    record    text NOT NULL,
    PRIMARY KEY (target, workspace),
    FOREIGN KEY (target, workspace) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS owed_collaborations ON collaborations (source, workspace, n) WHERE owed;
