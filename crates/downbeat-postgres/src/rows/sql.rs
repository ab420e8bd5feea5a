//! Every statement that a job can run, in one place so that a test can check all their plans.
//!
//! The ids of a session and a workspace are unique beyond one tree, as are those of operations. Such
//! a row is first written with a plain `INSERT`, which fails if another tree was quicker.

use crate::locks::key;

macro_rules! statements {
    ($($name:ident = $sql:expr;)+) => {
        $(pub(super) const $name: &str = $sql;)+

        #[cfg(test)]
        pub(super) const ALL: &[(&str, &str)] = &[$((stringify!($name), $name)),+];
    };
}

/// The rows of `$table` that `$filter` picks, from beyond the row `$beyond` of those in `$among`.
macro_rules! page {
    (after $($rest:tt)+) => { page!(">", "-1", "", $($rest)+) };
    (before $($rest:tt)+) => { page!("<", "9223372036854775807", " DESC", $($rest)+) };
    (
        $side:literal, $end:literal, $order:literal,
        $table:literal, $among:literal, $filter:literal, $beyond:literal, $limit:literal
    ) => {
        concat!(
            "SELECT record FROM ", $table, " WHERE ", $among, $filter, " AND n ", $side,
            " CASE WHEN ", $beyond, "::text IS NULL THEN ", $end,
            " ELSE (SELECT n FROM ", $table, " WHERE ", $among, " AND id = ", $beyond, ") END",
            " ORDER BY n", $order, " LIMIT ", $limit
        )
    };
}

macro_rules! operations {
    ($rest:literal) => {
        concat!(
            "SELECT workspace, id, session, turn, kind, request, open, created_at, progress, payload
             FROM operations AS it WHERE ",
            $rest
        )
    };
}

/// A page of events, which ends with the one that takes it past `$bytes`.
macro_rules! events {
    ($filter:literal, $after:literal, $limit:literal, $bytes:literal) => {
        concat!(
            "SELECT cursor, at, workspace, root, session, turn, body, bytes > ", $bytes, "::bigint
             FROM (
                 SELECT *, sum(octet_length(body)) OVER (ORDER BY cursor ROWS UNBOUNDED PRECEDING)
                     AS bytes
                 FROM events WHERE ", $filter, " cursor > ", $after, " ORDER BY cursor LIMIT ", $limit,
            ") AS page WHERE bytes - octet_length(body) <= ", $bytes, " ORDER BY cursor"
        )
    };
}

macro_rules! outbox {
    ($filter:literal, $limit:literal) => {
        concat!(
            "SELECT cursor, at, workspace, root, session, turn, body
             FROM (SELECT cursor AS pending FROM outbox ",
            $filter,
            " ORDER BY cursor LIMIT ",
            $limit,
            ") AS it, LATERAL (SELECT * FROM events WHERE cursor = pending LIMIT 1) AS event
             ORDER BY pending"
        )
    };
}

macro_rules! add_session {
    () => {
        "INSERT INTO sessions (workspace, id, name, root, parent, node, folder, record)
         SELECT $1::text, $2::text, $3::text, $4::text, $5::text, $6::text, sha256($7), $8::text "
    };
}

macro_rules! add_operation {
    () => {
        "INSERT INTO operations
         (workspace, session, turn, id, kind, request, open, created_at, progress, payload, node)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
             (SELECT node FROM sessions WHERE workspace = $1 AND id = $2))"
    };
}

/// Deletes up to `$3` rows of one session, and gives a row for each.
macro_rules! erase {
    ($table:literal, $order:literal) => {
        concat!(
            "DELETE FROM ",
            $table,
            " WHERE ctid = ANY (ARRAY (SELECT ctid FROM ",
            $table,
            " WHERE workspace = $1 AND session = $2 ORDER BY ",
            $order,
            " LIMIT $3)) RETURNING 1"
        )
    };
}

statements! {
    SESSION = "SELECT record FROM sessions WHERE workspace = $1 AND id = $2";
    SESSION_NAMED = "SELECT record FROM sessions WHERE workspace = $1 AND name = $2";
    // Those with the prefix come first, and the caller drops the rest.
    SESSION_IDS = "SELECT id FROM sessions WHERE workspace = $1 AND id >= $2 ORDER BY id LIMIT $3";
    SESSIONS_AFTER = page!(after "sessions", "workspace = $1", "", "$2", "$3");
    SESSIONS_BEFORE = page!(before "sessions", "workspace = $1", "", "$2", "$3");
    ROOTS_IN = "SELECT record FROM sessions
        WHERE workspace = $1 AND folder = sha256($2) AND parent IS NULL ORDER BY n";
    CHILDREN = "SELECT record FROM sessions WHERE workspace = $1 AND parent = $2 ORDER BY n";
    ADD_SESSION =
        concat!(add_session!(), "FROM pg_advisory_xact_lock(", key!("'tree'", "$1::text", "$2::text"), ")");
    PUT_SESSION = concat!(add_session!(), "ON CONFLICT (id, workspace) DO UPDATE
        SET name = $3, root = $4, parent = $5, node = $6, folder = excluded.folder, record = $8");
    DELETE_SESSION = "DELETE FROM sessions WHERE workspace = $1 AND id = $2";
    DELETED_SESSIONS = "SELECT record FROM sessions WHERE name < ' '";
    ERASE_EVENTS = erase!("events", "cursor");
    ERASE_MESSAGES = erase!("messages", "n");
    ERASE_OPERATIONS = erase!("operations", "turn");
    ERASE_PROMPTS = erase!("prompts", "turn");
    ERASE_TURNS = erase!("turns", "n");

    TURN = "SELECT record FROM turns WHERE workspace = $1 AND session = $2 AND id = $3";
    TURNS_AFTER = page!(after "turns", "workspace = $1 AND session = $2", "", "$3", "$4");
    TURNS_BEFORE = page!(before "turns", "workspace = $1 AND session = $2", "", "$3", "$4");
    OPEN_CHILDREN = "SELECT record FROM turns
        WHERE workspace = $1 AND parent_session = $2 AND parent_turn = $3 AND open ORDER BY n";
    OPEN_TURNS = "SELECT record FROM turns WHERE open ORDER BY n";
    PUT_TURN = "INSERT INTO turns (workspace, session, id, parent_session, parent_turn, open, record)
        VALUES ($1, $2, $3, $4, $5, $6, $7)
        ON CONFLICT (id, session, workspace) DO UPDATE
        SET parent_session = $4, parent_turn = $5, open = $6, record = $7";

    PROMPT = "SELECT record FROM prompts WHERE workspace = $1 AND session = $2 AND turn = $3";
    PROMPT_CONTENT = "SELECT content FROM prompts
        WHERE workspace = $1 AND session = $2 AND turn = $3 AND content IS NOT NULL";
    QUEUE = "SELECT record FROM prompts
        WHERE workspace = $1 AND session = $2 AND waiting ORDER BY position, n";
    PUT_PROMPT = "INSERT INTO prompts (workspace, session, turn, waiting, position, record)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (session, workspace, turn) DO UPDATE
        SET waiting = $4, position = $5, record = $6";
    PUT_PROMPT_CONTENT =
        "UPDATE prompts SET content = $4 WHERE workspace = $1 AND session = $2 AND turn = $3";

    MESSAGE = "SELECT record FROM messages WHERE workspace = $1 AND session = $2 AND id = $3";
    MESSAGES_AFTER = page!(after "messages", "workspace = $1 AND session = $2", "", "$3", "$4");
    MESSAGES_BEFORE = page!(before "messages", "workspace = $1 AND session = $2", "", "$3", "$4");
    TURN_MESSAGES_AFTER =
        page!(after "messages", "workspace = $1 AND session = $2", " AND turn = $3", "$4", "$5");
    TURN_MESSAGES_BEFORE =
        page!(before "messages", "workspace = $1 AND session = $2", " AND turn = $3", "$4", "$5");
    OPEN_MESSAGES = "SELECT record FROM messages
        WHERE workspace = $1 AND session = $2 AND turn = $3 AND open ORDER BY n";
    PUT_MESSAGE = "INSERT INTO messages (workspace, session, id, turn, open, record)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (id, session, workspace) DO UPDATE SET open = $5, record = $6";

    SEARCH = "WITH found AS MATERIALIZED (
            SELECT workspace, session, message FROM search
            WHERE array_to_tsvector(words) @@ $2::text::tsquery
        )
        SELECT record FROM found, LATERAL (
            SELECT n, record FROM messages
            WHERE workspace = found.workspace AND session = found.session AND id = message LIMIT 1
        ) AS it
        WHERE workspace = $1 ORDER BY n DESC LIMIT $3";
    INDEX_MESSAGE = "INSERT INTO search (workspace, session, message, words, has_parts)
        VALUES ($1, $2, $3, $4, true)
        ON CONFLICT (message, session, workspace) DO UPDATE SET words = $4, has_parts = true";
    WITHOUT_PARTS = "SELECT workspace, session, message FROM search WHERE NOT has_parts LIMIT $1";
    ADD_PARTS = "UPDATE search SET words = coalesce($4, words), has_parts = true
        WHERE workspace = $1 AND session = $2 AND message = $3 AND NOT has_parts";

    INTERACTION = "SELECT record FROM interactions WHERE id = $1";
    INTERACTIONS = "SELECT record FROM interactions
        WHERE workspace = $1 AND session = $2 AND turn = $3 ORDER BY n";
    PENDING_IN_STORE = "SELECT record FROM interactions WHERE pending ORDER BY n";
    PENDING_IN_WORKSPACE =
        "SELECT record FROM interactions WHERE pending AND workspace = $1 ORDER BY n";
    PENDING_IN_TREE = "SELECT record FROM interactions AS it WHERE pending AND workspace = $1
        AND $2 = (SELECT root FROM sessions WHERE workspace = $1 AND id = it.session) ORDER BY n";
    PENDING_IN_SESSION = "SELECT record FROM interactions
        WHERE pending AND workspace = $1 AND session = $2 ORDER BY n";
    PUT_INTERACTION = "INSERT INTO interactions (workspace, session, turn, id, pending, record)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (id) DO UPDATE SET pending = $5, record = $6";

    OPERATION = operations!("workspace = $1 AND id = $2");
    OPERATIONS_ON = operations!(
        "workspace = $1 AND session = $2 AND turn = $3 AND kind = $4
         AND request IS NOT DISTINCT FROM $5 ORDER BY n"
    );
    OPEN_IN_STORE = operations!("open ORDER BY created_at, n");
    OPEN_IN_WORKSPACE = operations!("open AND workspace = $1 ORDER BY created_at, n");
    OPEN_IN_TREE = operations!(
        "open AND workspace = $1
         AND $2 = (SELECT root FROM sessions WHERE workspace = $1 AND id = it.session)
         ORDER BY created_at, n"
    );
    OPEN_IN_SESSION = operations!("open AND workspace = $1 AND session = $2 ORDER BY created_at, n");
    OPEN_ON_NODE = operations!("open AND node = $1 ORDER BY created_at, n");
    ADD_OPERATION = add_operation!();
    PUT_OPERATION = concat!(add_operation!(), " ON CONFLICT (id, workspace) DO UPDATE
        SET open = $7, created_at = $8, progress = $9, payload = $10");

    RUNTIME = "SELECT record FROM runtimes WHERE id = $1";
    RUNTIMES = "SELECT record FROM runtimes ORDER BY n";
    PUT_RUNTIME = "INSERT INTO runtimes (workspace, session, id, record) VALUES ($1, $2, $3, $4)
        ON CONFLICT (id) DO UPDATE SET record = $4";
    DELETE_RUNTIME = "DELETE FROM runtimes WHERE id = $1";

    COLLABORATION = "SELECT record FROM collaborations WHERE workspace = $1 AND target = $2";
    OWED_COLLABORATIONS = "SELECT record FROM collaborations
        WHERE workspace = $1 AND source = $2 AND owed ORDER BY n";
    PUT_COLLABORATION = "INSERT INTO collaborations (workspace, target, source, owed, record)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (target, workspace) DO UPDATE SET source = $3, owed = $4, record = $5";

    NODE = "SELECT record FROM nodes WHERE id = $1";
    NODES = "SELECT record FROM nodes ORDER BY n";
    PUT_NODE =
        "INSERT INTO nodes (id, record) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2";

    SCHEDULE = "SELECT record FROM schedules WHERE workspace = $1 AND name = $2";
    SCHEDULES_OF_WORKSPACE = "SELECT record FROM schedules WHERE workspace = $1 ORDER BY name";
    NEXT_SCHEDULES = "SELECT record FROM schedules WHERE node = $1 AND due IS NOT NULL ORDER BY due LIMIT $2";
    PUT_SCHEDULE = "INSERT INTO schedules (workspace, name, node, due, record)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (workspace, name) DO UPDATE SET node = $3, due = $4, record = $5";

    HEAD = "SELECT cursor FROM head WHERE id";
    EVENTS_IN_STORE = events!("", "$1", "$2", "$3");
    EVENTS_IN_WORKSPACE = events!("workspace = $1 AND", "$2", "$3", "$4");
    EVENTS_IN_TREE = events!("workspace = $1 AND root = $2 AND", "$3", "$4", "$5");
    EVENTS_IN_SESSION = events!("workspace = $1 AND session = $2 AND", "$3", "$4", "$5");
    CHUNKS = events!("workspace = $1 AND session = $2 AND message = $3 AND", "$4", "$5", "$6");
    TURN_START = r#"SELECT cursor FROM events WHERE workspace = $1 AND session = $2
        AND turn = $3 AND body = '{"type":"turn_started"}'
        ORDER BY cursor DESC LIMIT 1"#;
    LAST_EVENT_AT =
        "SELECT at FROM events WHERE workspace = $1 AND session = $2 ORDER BY cursor DESC LIMIT 1";
    APPEND = "WITH taken AS (
            UPDATE head SET cursor = cursor + cardinality($1::bigint[]) WHERE id
            RETURNING cursor - cardinality($1::bigint[]) AS before
        ), new AS (
            SELECT before + place AS cursor, it.* FROM taken,
                unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[],
                    $7::text[], $8::boolean[])
                WITH ORDINALITY AS it (at, workspace, root, session, turn, message, body, ends, place)
        ), logged AS (
            INSERT INTO events SELECT cursor, at, workspace, root, session, turn, message, body FROM new
        ), pending AS (
            INSERT INTO outbox SELECT cursor, workspace FROM new WHERE ends
        )
        SELECT before FROM taken";
    NOTIFY = "SELECT pg_notify('downbeat', cursor || ' ' || $1) FROM head WHERE id";
    DELETE_EVENTS = "DELETE FROM events WHERE workspace = $1 AND session = $2";

    OUTBOX = outbox!("", "$1");
    OUTBOX_OF_WORKSPACE = outbox!("WHERE workspace = $1", "$2");
    ACKNOWLEDGE = "DELETE FROM outbox WHERE cursor = $1";
}
