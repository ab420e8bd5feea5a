-- Which words each message holds. They arrive split and lowercased, so no locale has a say.
CREATE TABLE IF NOT EXISTS search (
    workspace text COLLATE "C",
    session   text COLLATE "C",
    message   text COLLATE "C",
    words     text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (message, session, workspace),
    FOREIGN KEY (message, session, workspace) REFERENCES messages ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS search_by_word ON search USING gin (words);
