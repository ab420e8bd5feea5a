//! Every statement that a job can run, in one place so that a test can check all their plans.

macro_rules! statements {
    ($($name:ident = $sql:expr;)+) => {
        $(pub(super) const $name: &str = $sql;)+

        #[cfg(test)]
        pub(super) const ALL: &[(&str, &str)] = &[$((stringify!($name), $name)),+];
    };
}

macro_rules! operations {
    ($rest:literal) => {
        concat!(
            "SELECT workspace, id, session, turn, kind, request, open, created_at, progress, payload
             FROM operations AS it ",
            $rest
        )
    };
}

macro_rules! events {
    ($from:literal, $rest:literal) => {
        concat!(
            "SELECT e.cursor AS cursor, e.at,
                 (SELECT name FROM names WHERE n = e.workspace),
                 (SELECT name FROM names WHERE n = e.session),
                 (SELECT name FROM names WHERE n = e.root),
                 (SELECT name FROM names WHERE n = e.turn),
                 (SELECT name FROM names WHERE n = e.message),
                 e.chunk, e.late, e.body
             FROM ",
            $from,
            " ",
            $rest
        )
    };
}

statements! {
    SESSION = "SELECT record FROM sessions WHERE workspace = ?1 AND id = ?2";
    SESSION_NAMED = "SELECT record FROM sessions WHERE workspace = ?1 AND name = ?2";
    // No UTF-8 text holds the byte 0xff, so it sorts after whatever may follow the prefix.
    SESSION_IDS = "SELECT id FROM sessions
        WHERE workspace = ?1 AND id >= ?2 AND id < ?2 || x'ff' ORDER BY id";
    SESSION_ROWID = "SELECT n FROM sessions WHERE workspace = ?1 AND id = ?2";
    SESSIONS_AFTER = "SELECT record FROM sessions WHERE workspace = ?1 AND n > ?2 ORDER BY n";
    SESSIONS_BEFORE = "SELECT record FROM sessions WHERE workspace = ?1 AND n < ?2 ORDER BY n DESC";
    ROOTS_IN = "SELECT record FROM sessions
        WHERE workspace = ?1 AND folder = ?2 AND parent IS NULL ORDER BY n";
    CHILDREN = "SELECT record FROM sessions WHERE workspace = ?1 AND parent = ?2 ORDER BY n";
    DELETED_SESSIONS = "SELECT record FROM sessions INDEXED BY deleted_sessions WHERE name < ' '";
    UPDATE_SESSION_RECORD = "UPDATE sessions SET record = ?7
        WHERE workspace = ?1 AND id = ?2 AND (name, root, parent, folder) IS (?3, ?4, ?5, ?6)";
    PUT_SESSION = "INSERT INTO sessions (workspace, id, name, root, parent, folder, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT (workspace, id) DO UPDATE
        SET name = ?3, root = ?4, parent = ?5, folder = ?6, record = ?7";
    DELETE_SESSION = "DELETE FROM sessions WHERE workspace = ?1 AND id = ?2";

    TURN = "SELECT record FROM turns WHERE workspace = ?1 AND session = ?2 AND id = ?3";
    TURN_ROWID = "SELECT n FROM turns WHERE workspace = ?1 AND session = ?2 AND id = ?3";
    TURNS_AFTER = "SELECT record FROM turns
        WHERE workspace = ?1 AND session = ?2 AND n > ?3 ORDER BY n";
    TURNS_BEFORE = "SELECT record FROM turns
        WHERE workspace = ?1 AND session = ?2 AND n < ?3 ORDER BY n DESC";
    OPEN_CHILDREN = "SELECT record FROM turns INDEXED BY open_child_turns
        WHERE workspace = ?1 AND parent_session = ?2 AND parent_turn = ?3 AND open ORDER BY n";
    OPEN_TURNS = "SELECT record FROM turns INDEXED BY open_turns WHERE open ORDER BY n";
    UPDATE_TURN_RECORD = "UPDATE turns SET record = ?7 WHERE workspace = ?1 AND session = ?2 AND id = ?3
        AND (parent_session, parent_turn, open) IS (?4, ?5, ?6)";
    PUT_TURN = "INSERT INTO turns (workspace, session, id, parent_session, parent_turn, open, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT (workspace, session, id) DO UPDATE
        SET parent_session = ?4, parent_turn = ?5, open = ?6, record = ?7";

    PROMPT = "SELECT record FROM prompts WHERE workspace = ?1 AND session = ?2 AND turn = ?3";
    PROMPT_ROWID = "SELECT n FROM prompts WHERE workspace = ?1 AND session = ?2 AND turn = ?3";
    PROMPT_CONTENT = "SELECT c.record FROM prompts JOIN prompt_contents AS c ON prompt = n
        WHERE workspace = ?1 AND session = ?2 AND turn = ?3";
    QUEUE = "SELECT record FROM prompts INDEXED BY waiting_prompts
        WHERE workspace = ?1 AND session = ?2 AND waiting ORDER BY position, n";
    PUT_PROMPT = "INSERT INTO prompts (workspace, session, turn, waiting, position, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT (workspace, session, turn) DO UPDATE
        SET waiting = ?4, position = ?5, record = ?6";
    PUT_PROMPT_CONTENT = "INSERT OR REPLACE INTO prompt_contents (prompt, record) VALUES (?1, ?2)";

    MESSAGE = "SELECT record FROM messages WHERE workspace = ?1 AND session = ?2 AND id = ?3";
    MESSAGE_ROWID = "SELECT n FROM messages WHERE workspace = ?1 AND session = ?2 AND id = ?3";
    MESSAGES_AFTER = "SELECT record FROM messages
        WHERE workspace = ?1 AND session = ?2 AND n > ?3 ORDER BY n";
    MESSAGES_BEFORE = "SELECT record FROM messages
        WHERE workspace = ?1 AND session = ?2 AND n < ?3 ORDER BY n DESC";
    TURN_MESSAGES_AFTER = "SELECT record FROM messages
        WHERE workspace = ?1 AND session = ?2 AND turn = ?3 AND n > ?4 ORDER BY n";
    TURN_MESSAGES_BEFORE = "SELECT record FROM messages
        WHERE workspace = ?1 AND session = ?2 AND turn = ?3 AND n < ?4 ORDER BY n DESC";
    OPEN_MESSAGES = "SELECT record FROM messages INDEXED BY open_messages
        WHERE workspace = ?1 AND session = ?2 AND turn = ?3 AND open ORDER BY n";
    PUT_MESSAGE = "INSERT INTO messages (workspace, session, id, turn, open, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT (workspace, session, id) DO UPDATE SET open = ?5, record = ?6";

    SEARCH = "SELECT record FROM terms CROSS JOIN messages ON n = terms.rowid
        WHERE terms MATCH ?2 AND workspace = ?1 ORDER BY terms.rowid DESC";
    ADD_TERMS = "INSERT INTO terms (rowid, words) VALUES (?1, ?2)";
    REMOVE_TERMS = "INSERT INTO terms (terms, rowid, words) VALUES ('delete', ?1, ?2)";
    INDEXED_DIGEST = "SELECT digest FROM indexed_messages WHERE message = ?1";
    INDEXED_ERASED = "SELECT erased FROM indexed_messages WHERE message = ?1";
    PUT_INDEXED = "INSERT INTO indexed_messages (message, digest, erased) VALUES (?1, ?2, 0)
        ON CONFLICT (message) DO UPDATE SET digest = ?2";
    COUNT_ERASED = "UPDATE indexed_messages SET erased = erased + ?2 WHERE message = ?1";
    DELETE_INDEXED = "DELETE FROM indexed_messages WHERE message = ?1";
    INDEXED_THROUGH = "SELECT message FROM indexed_through WHERE id = 1";
    SET_INDEXED_THROUGH = "UPDATE indexed_through SET message = ?1 WHERE id = 1";
    FINISH_INDEXING = "DELETE FROM indexed_through WHERE id = 1";
    CLOSED_MESSAGES_AFTER = "SELECT record, n FROM messages WHERE n > ?1 AND NOT open ORDER BY n";

    MESSAGE_AT = "SELECT record FROM messages WHERE n = ?1";
    MESSAGE_ROWIDS = "SELECT n FROM messages WHERE workspace = ?1 AND session = ?2 ORDER BY n";
    MESSAGE_BYTES = "SELECT octet_length(record) FROM messages WHERE n = ?1";
    ERASE_MESSAGE = "DELETE FROM messages WHERE n = ?1";
    EVENT_SIZES = "SELECT cursor, octet_length(body) FROM events WHERE session = ?1";
    ERASE_EVENT = "DELETE FROM events WHERE cursor = ?1";
    NAME_SIZES = "SELECT n, 0 FROM names WHERE within = ?1";
    ERASE_NAME = "DELETE FROM names WHERE n = ?1";
    INTERACTION_SIZES =
        "SELECT n, octet_length(record) FROM interactions WHERE workspace = ?1 AND session = ?2";
    ERASE_INTERACTION = "DELETE FROM interactions WHERE n = ?1";
    OPERATION_SIZES =
        "SELECT n, octet_length(payload) FROM operations WHERE workspace = ?1 AND session = ?2";
    ERASE_OPERATION = "DELETE FROM operations WHERE n = ?1";
    PROMPT_SIZES = "SELECT n, ifnull(octet_length(c.record), 0)
        FROM prompts LEFT JOIN prompt_contents AS c ON prompt = n
        WHERE workspace = ?1 AND session = ?2";
    ERASE_PROMPT = "DELETE FROM prompts WHERE n = ?1";
    TURN_SIZES = "SELECT n, octet_length(record) FROM turns WHERE workspace = ?1 AND session = ?2";
    ERASE_TURN = "DELETE FROM turns WHERE n = ?1";

    INTERACTION = "SELECT record FROM interactions WHERE id = ?1";
    INTERACTIONS = "SELECT record FROM interactions
        WHERE workspace = ?1 AND session = ?2 AND turn = ?3 ORDER BY n";
    PENDING_IN_STORE = "SELECT record FROM interactions INDEXED BY pending_interactions
        WHERE pending ORDER BY n";
    PENDING_IN_WORKSPACE = "SELECT record FROM interactions INDEXED BY pending_interactions
        WHERE pending AND workspace = ?1 ORDER BY n";
    PENDING_IN_TREE = "SELECT record FROM interactions AS it INDEXED BY pending_interactions
        WHERE pending AND workspace = ?1
        AND ?2 = (SELECT root FROM sessions WHERE workspace = ?1 AND id = it.session) ORDER BY n";
    PENDING_IN_SESSION = "SELECT record FROM interactions INDEXED BY pending_interactions
        WHERE pending AND workspace = ?1 AND session = ?2 ORDER BY n";
    PUT_INTERACTION = "INSERT INTO interactions (id, workspace, session, turn, pending, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT (id) DO UPDATE SET pending = ?5, record = ?6";

    OPERATION = operations!("WHERE workspace = ?1 AND id = ?2");
    OPERATIONS_ON = operations!(
        "WHERE workspace = ?1 AND session = ?2 AND turn = ?3 AND kind = ?4 AND request IS ?5
         ORDER BY n"
    );
    OPEN_IN_STORE = operations!("INDEXED BY open_operations WHERE open ORDER BY created_at, n");
    OPEN_IN_WORKSPACE = operations!(
        "INDEXED BY open_operations WHERE open AND workspace = ?1 ORDER BY created_at, n"
    );
    OPEN_IN_TREE = operations!(
        "INDEXED BY open_operations WHERE open AND workspace = ?1
         AND ?2 = (SELECT root FROM sessions WHERE workspace = ?1 AND id = it.session)
         ORDER BY created_at, n"
    );
    OPEN_IN_SESSION = operations!(
        "INDEXED BY open_operations WHERE open AND workspace = ?1 AND session = ?2
         ORDER BY created_at, n"
    );
    PUT_OPERATION = "INSERT INTO operations
        (workspace, id, session, turn, kind, request, open, created_at, progress, payload)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
        ON CONFLICT (workspace, id) DO UPDATE
        SET open = ?7, created_at = ?8, progress = ?9, payload = ?10";

    RUNTIME = "SELECT record FROM runtimes WHERE id = ?1";
    RUNTIMES = "SELECT record FROM runtimes ORDER BY n";
    UPDATE_RUNTIME_RECORD = "UPDATE runtimes SET record = ?4 WHERE id = ?1";
    PUT_RUNTIME = "INSERT INTO runtimes (id, workspace, session, record) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT (id) DO UPDATE SET record = ?4";
    DELETE_RUNTIME = "DELETE FROM runtimes WHERE id = ?1";

    COLLABORATION = "SELECT record FROM collaborations WHERE workspace = ?1 AND target = ?2";
    OWED_COLLABORATIONS = "SELECT record FROM collaborations INDEXED BY owed_collaborations
        WHERE workspace = ?1 AND source = ?2 AND owed ORDER BY n";
    PUT_COLLABORATION = "INSERT INTO collaborations (workspace, target, source, owed, record)
        VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT (workspace, target) DO UPDATE SET source = ?3, owed = ?4, record = ?5";

    NODE = "SELECT record FROM nodes WHERE id = ?1";
    NODES = "SELECT record FROM nodes ORDER BY n";
    PUT_NODE = "INSERT INTO nodes (id, record) VALUES (?1, ?2)
        ON CONFLICT (id) DO UPDATE SET record = ?2";

    SCHEDULE = "SELECT record FROM schedules WHERE workspace = ?1 AND name = ?2";
    SCHEDULES_OF_WORKSPACE = "SELECT record FROM schedules WHERE workspace = ?1 ORDER BY name";
    NEXT_SCHEDULES = "SELECT record FROM schedules WHERE node = ?1 AND due IS NOT NULL ORDER BY due";
    PUT_SCHEDULE = "INSERT INTO schedules (workspace, name, node, due, record)
        VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT (workspace, name) DO UPDATE SET node = ?3, due = ?4, record = ?5";

    NAME = "SELECT n FROM names WHERE within = ?1 AND name = ?2";
    ADD_NAME = "INSERT INTO names (within, name) VALUES (?1, ?2)";
    DELETE_NAMES = "DELETE FROM names WHERE within = ?1";

    HEAD = "SELECT max(ifnull((SELECT max(cursor) FROM events), 0),
                       ifnull((SELECT cursor FROM cursor_floor WHERE id = 1), 0))";
    RAISE_CURSOR_FLOOR = "INSERT OR REPLACE INTO cursor_floor (id, cursor) VALUES (1, ?1)";
    EVENTS_IN_STORE = events!("events AS e", "WHERE cursor > ?1 ORDER BY cursor");
    EVENTS_IN_WORKSPACE =
        events!("events AS e", "WHERE workspace = ?2 AND cursor > ?1 ORDER BY cursor");
    EVENTS_IN_TREE = concat!(
        events!("events AS e", "WHERE session = ?2 AND root IS NULL AND cursor > ?1 UNION ALL "),
        events!("events AS e", "WHERE root = ?2 AND cursor > ?1 ORDER BY cursor")
    );
    EVENTS_IN_SESSION =
        events!("events AS e", "WHERE session = ?2 AND cursor > ?1 ORDER BY cursor");
    LAST_EVENT_AT = "SELECT at FROM events WHERE session = ?1 ORDER BY cursor DESC";
    // From the end of the session's log, so that it passes over no event of an earlier turn.
    TURN_START = r#"SELECT cursor FROM events
        WHERE session = ?1 AND turn = ?2 AND chunk IS NULL AND body = '{"type":"turn_started"}'
        ORDER BY cursor DESC"#;
    CHUNKS = "SELECT body FROM events WHERE message = ?1 ORDER BY cursor";
    APPEND_EVENT = "INSERT INTO events (cursor, at, workspace, session, root, turn, body)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    APPEND_CHUNK = "INSERT INTO events
        (cursor, at, workspace, session, root, turn, message, chunk, late, body)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
    DELETE_EVENTS = "DELETE FROM events WHERE session = ?1";

    OUTBOX = events!("outbox AS o CROSS JOIN events AS e USING (cursor)", "ORDER BY o.cursor");
    OUTBOX_OF_WORKSPACE = events!(
        "outbox AS o CROSS JOIN events AS e USING (cursor)",
        "WHERE o.workspace = ?1 ORDER BY o.cursor"
    );
    ADD_TO_OUTBOX = "INSERT INTO outbox (cursor, workspace) VALUES (?1, ?2)";
    ACKNOWLEDGE = "DELETE FROM outbox WHERE cursor = ?1";
}
