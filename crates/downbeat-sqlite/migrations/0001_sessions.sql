-- In every table `record` is the whole row as JSON, and the other columns are copies for keys and
-- indexes. `n` is the order in which rows were first written; every index ends with it.

CREATE TABLE IF NOT EXISTS sessions (
    n         INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    id        TEXT NOT NULL,
    name      TEXT NOT NULL,
    root      TEXT NOT NULL,
    parent    TEXT,
    folder    TEXT NOT NULL,
    record    TEXT NOT NULL,
    UNIQUE (workspace, id),
    UNIQUE (workspace, name),
    FOREIGN KEY (workspace, parent) REFERENCES sessions (workspace, id)
) STRICT;
CREATE INDEX IF NOT EXISTS sessions_in_order ON sessions (workspace);
CREATE INDEX IF NOT EXISTS sessions_by_parent ON sessions (workspace, parent)
    WHERE parent IS NOT NULL;
CREATE INDEX IF NOT EXISTS roots_by_folder ON sessions (workspace, folder) WHERE parent IS NULL;

CREATE TABLE IF NOT EXISTS turns (
    n              INTEGER PRIMARY KEY,
    workspace      TEXT NOT NULL,
    session        TEXT NOT NULL,
    id             TEXT NOT NULL,
    parent_session TEXT,
    parent_turn    TEXT,
    open           INTEGER NOT NULL,
    record         TEXT NOT NULL,
    UNIQUE (workspace, session, id),
    FOREIGN KEY (workspace, session) REFERENCES sessions (workspace, id) ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS turns_in_order ON turns (workspace, session);
CREATE UNIQUE INDEX IF NOT EXISTS open_turns ON turns (workspace, session) WHERE open;
CREATE INDEX IF NOT EXISTS open_child_turns ON turns (workspace, parent_session, parent_turn)
    WHERE open AND parent_session IS NOT NULL;

-- A queued prompt has no turn yet, so it hangs from its session.
CREATE TABLE IF NOT EXISTS prompts (
    n         INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    session   TEXT NOT NULL,
    turn      TEXT NOT NULL,
    waiting   INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    record    TEXT NOT NULL,
    UNIQUE (workspace, session, turn),
    FOREIGN KEY (workspace, session) REFERENCES sessions (workspace, id) ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS waiting_prompts ON prompts (workspace, session, position) WHERE waiting;

-- Apart from `prompts`, so that moving a prompt in its queue does not rewrite its attachments.
CREATE TABLE IF NOT EXISTS prompt_contents (
    prompt INTEGER PRIMARY KEY REFERENCES prompts ON DELETE CASCADE,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS messages (
    n         INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    session   TEXT NOT NULL,
    id        TEXT NOT NULL,
    turn      TEXT NOT NULL,
    open      INTEGER NOT NULL,
    record    TEXT NOT NULL,
    UNIQUE (workspace, session, id),
    FOREIGN KEY (workspace, session, turn) REFERENCES turns (workspace, session, id)
        ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS messages_in_order ON messages (workspace, session);
CREATE INDEX IF NOT EXISTS messages_by_turn ON messages (workspace, session, turn);
CREATE INDEX IF NOT EXISTS open_messages ON messages (workspace, session, turn) WHERE open;

CREATE TABLE IF NOT EXISTS interactions (
    n         INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    session   TEXT NOT NULL,
    turn      TEXT NOT NULL,
    pending   INTEGER NOT NULL,
    record    TEXT NOT NULL,
    FOREIGN KEY (workspace, session, turn) REFERENCES turns (workspace, session, id)
        ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS interactions_by_turn ON interactions (workspace, session, turn);
CREATE INDEX IF NOT EXISTS pending_interactions ON interactions (workspace, session) WHERE pending;

CREATE TABLE IF NOT EXISTS runtimes (
    n         INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    session   TEXT NOT NULL,
    record    TEXT NOT NULL,
    FOREIGN KEY (workspace, session) REFERENCES sessions (workspace, id) ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS runtimes_by_session ON runtimes (workspace, session);

-- A collaboration goes with the session that it made, and may outlive its source.
CREATE TABLE IF NOT EXISTS collaborations (
    n         INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    target    TEXT NOT NULL,
    source    TEXT NOT NULL,
    owed      INTEGER NOT NULL,
    record    TEXT NOT NULL,
    UNIQUE (workspace, target),
    FOREIGN KEY (workspace, target) REFERENCES sessions (workspace, id) ON DELETE CASCADE
) STRICT;
CREATE INDEX IF NOT EXISTS owed_collaborations ON collaborations (workspace, source) WHERE owed;
