//! The life of an operation in the store, on a real SQLite file.

downbeat_conformance::store_operations!(durable downbeat_tests::SqliteFile::default());
