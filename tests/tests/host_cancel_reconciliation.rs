//! What the host records when a runtime cannot confirm a cancel, on a real SQLite file.

downbeat_conformance::host_cancel_reconciliation!(durable downbeat_tests::SqliteFile::default());
