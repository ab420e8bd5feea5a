-- Empty unless a program runs several hosts on one store.
CREATE TABLE IF NOT EXISTS nodes (
    n      INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
) STRICT;
