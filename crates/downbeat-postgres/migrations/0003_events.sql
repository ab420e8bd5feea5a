-- The last cursor. A transaction takes its cursors from here as its last step, and holds the row
-- until it has committed. So cursors are in commit order, which those of a sequence are not.
CREATE TABLE IF NOT EXISTS head (
    id     boolean PRIMARY KEY CHECK (id),
    cursor bigint NOT NULL
);
INSERT INTO head VALUES (true, 0) ON CONFLICT DO NOTHING;

CREATE TABLE IF NOT EXISTS events (
    cursor    bigint PRIMARY KEY,
    at        bigint NOT NULL,
    workspace text COLLATE "C" NOT NULL,
    root      text COLLATE "C" NOT NULL,
    session   text COLLATE "C" NOT NULL,
    turn      text COLLATE "C",
    -- Set if the event is a chunk of this message's text.
    message   text COLLATE "C",
    body      text NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_workspace ON events (workspace, cursor);
CREATE INDEX IF NOT EXISTS events_by_root ON events (root, workspace, cursor);
CREATE INDEX IF NOT EXISTS events_by_session ON events (session, workspace, cursor);
CREATE INDEX IF NOT EXISTS chunks ON events (message, session, workspace, cursor)
    WHERE message IS NOT NULL;
-- While a store has few sessions, the planner would look for one's events in the whole log.
ALTER TABLE events
    ALTER root SET (n_distinct = 1000),
    ALTER session SET (n_distinct = 1000),
    ALTER message SET (n_distinct = 1000);

CREATE TABLE IF NOT EXISTS outbox (
    cursor    bigint PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    workspace text COLLATE "C" NOT NULL
);
CREATE INDEX IF NOT EXISTS outbox_by_workspace ON outbox (workspace, cursor);
