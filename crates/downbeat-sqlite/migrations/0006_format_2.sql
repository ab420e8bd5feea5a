-- Records now have fields and kinds of operation that format 1 lacks, and a version that would
-- drop them must refuse this store, as it does one with any unknown migration.

CREATE TABLE IF NOT EXISTS schedules (
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    -- Empty if it has no node.
    node      TEXT NOT NULL,
    due       INTEGER,
    record    TEXT NOT NULL,
    PRIMARY KEY (workspace, name)
) STRICT;
CREATE INDEX IF NOT EXISTS due_schedules ON schedules (node, due) WHERE due IS NOT NULL;
