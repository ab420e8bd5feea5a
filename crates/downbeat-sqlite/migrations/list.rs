// Written by `cargo xtask migrate new`.
&[
    Script::new(1, "sessions", include_str!("0001_sessions.sql")),
    Script::new(2, "operations", include_str!("0002_operations.sql")),
    Script::new(3, "events", include_str!("0003_events.sql")),
    Script::new(4, "search", include_str!("0004_search.sql")),
    Script::new(5, "nodes", include_str!("0005_nodes.sql")),
    Script::new(6, "format_2", include_str!("0006_format_2.sql")),
    Script::new(7, "upkeep", include_str!("0007_upkeep.sql")),
]
