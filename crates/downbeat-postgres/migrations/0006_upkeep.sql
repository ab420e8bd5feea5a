-- A query's word matches any term that starts with it, which only a tsvector's index can find.
DROP INDEX IF EXISTS search_by_word;
CREATE INDEX IF NOT EXISTS search_by_prefix ON search USING gin (array_to_tsvector(words));

-- An earlier version indexed only whole words. A node that starts indexes those messages again.
ALTER TABLE search ADD COLUMN IF NOT EXISTS has_parts boolean NOT NULL DEFAULT false;
CREATE INDEX IF NOT EXISTS search_without_parts ON search (session, workspace, message)
    WHERE NOT has_parts;

-- A reader that joins a turn starts from here.
CREATE INDEX IF NOT EXISTS turn_starts ON events (turn, session, workspace, cursor)
    WHERE body = '{"type":"turn_started"}';
