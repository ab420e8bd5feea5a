//! The whole kit against a PostgreSQL server.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use downbeat_conformance::{DurableFixture, Fixture, Record};
use downbeat_domain::{Cursor, OperationId, Result};
use downbeat_ports::Store;
use downbeat_postgres::PostgresStore;
use scratch_postgres::Database;

#[derive(Default)]
struct OnPostgres {
    database: Database,
    metered_from: Mutex<String>,
}

impl OnPostgres {
    #[track_caller]
    fn change(&self, sql: &str) {
        assert_ne!(self.database.psql(&format!("{sql} RETURNING 1")), "", "{sql} changed no row");
    }
}

#[async_trait]
impl Fixture for OnPostgres {
    async fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(PostgresStore::open(self.database.url().parse()?, &"test".parse()?).await?))
    }

    async fn abort_operation_events(&self) {
        self.database.psql(
            "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN RAISE 'the test broke this insert'; END $$;
             CREATE TRIGGER fault BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION fault()",
        );
    }
}

#[async_trait]
impl DurableFixture for OnPostgres {
    async fn forget_operations_migration(&self) {
        self.change("DELETE FROM migrations WHERE name = 'operations'");
    }

    async fn add_unknown_migration(&self) {
        self.change("INSERT INTO migrations VALUES (9999, 'from_the_future')");
    }

    async fn dump(&self) -> String {
        self.database.psql(
            "SELECT query_to_xml(format('SELECT * FROM %I AS it ORDER BY it::text', tablename),
                 true, false, tablename)
             FROM pg_tables WHERE schemaname = 'downbeat' ORDER BY tablename",
        )
    }

    async fn corrupt_operation(&self, id: &OperationId, payload: &str) {
        self.change(&format!("UPDATE operations SET payload = $${payload}$$ WHERE id = '{id}'"));
    }

    async fn corrupt_event(&self, cursor: Cursor) {
        self.change(&format!("UPDATE events SET body = '{{not json' WHERE cursor = {cursor}"));
    }

    async fn corrupt(&self, record: Record, id: &str) {
        let table = match record {
            Record::Session => "sessions",
            Record::Turn => "turns",
            Record::Message => "messages",
            Record::Interaction => "interactions",
        };
        self.change(&format!("UPDATE {table} SET record = '{{not json' WHERE id = '{id}'"));
    }

    async fn start_meter(&self) {
        self.database.psql("CREATE EXTENSION IF NOT EXISTS pg_walinspect");
        *self.metered_from.lock().unwrap() =
            self.database.psql("SELECT pg_current_wal_flush_lsn()");
    }

    /// Other tests share the server's log, and their checkpoints make it hold whole pages.
    async fn stop_meter(&self) -> u64 {
        let sql = format!(
            "SELECT sum(record_length - fpi_length)
             FROM pg_get_wal_records_info('{}', pg_current_wal_flush_lsn()), pg_database
             WHERE datname = current_database() AND block_ref LIKE '%/' || oid || '/%'",
            self.metered_from.lock().unwrap()
        );
        self.database.psql(&sql).parse().unwrap()
    }
}

downbeat_conformance::conformance!(server OnPostgres::default());
downbeat_conformance::schedule_conformance!(server OnPostgres::default());
downbeat_conformance::upkeep_conformance!(server OnPostgres::default());
