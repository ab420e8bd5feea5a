//! PostgreSQL databases and servers that last for one test.
//!
//! A [`Database`] is made on the server that `DOWNBEAT_TEST_POSTGRES` names, as a URL with no
//! database and a superuser. A test that stops or reconfigures its server starts a [`Server`].

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a test fails by panic")]

mod server;

use std::path::Path;
use std::process::Command;

pub use server::{Pooler, Server};

/// An empty database, which is dropped with this.
pub struct Database {
    server: String,
    name: String,
}

impl Default for Database {
    fn default() -> Self {
        let server = std::env::var("DOWNBEAT_TEST_POSTGRES")
            .expect("DOWNBEAT_TEST_POSTGRES is a URL such as postgres://postgres@127.0.0.1:5432");
        let name = format!("downbeat_test_{}", uuid::Uuid::new_v4().simple());
        psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
        Self { server, name }
    }
}

impl Database {
    /// Where it is.
    pub fn url(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    /// Runs `sql` there. See [`psql`].
    #[track_caller]
    pub fn psql(&self, sql: &str) -> String {
        psql(&self.url(), sql)
    }

    /// The store's schema and rows, as SQL that [`Database::restore`] takes.
    pub fn dump(&self) -> String {
        let mut pg_dump = Command::new("pg_dump");
        pg_dump.args(["--schema=downbeat", "--no-owner", "--no-privileges", &self.url()]);
        // Only some versions of `psql` know these two commands.
        let is_portable =
            |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
        output(&mut pg_dump).lines().filter(is_portable).map(|line| format!("{line}\n")).collect()
    }

    /// Runs the SQL file at `dump`, and panics at its first error.
    pub fn restore(&self, dump: &Path) {
        let mut psql = Command::new("psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file"]);
        output(psql.arg(dump).arg(self.url()));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        psql(&format!("{}/postgres", self.server), &sql);
    }
}

/// Runs `sql` with the store's schema in the search path. Returns its rows, one on each line.
#[track_caller]
pub fn psql(url: &str, sql: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", sql, url]);
    output(psql.env("PGOPTIONS", "-c search_path=downbeat"))
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL's programs are installed");
    assert!(output.status.success(), "{}{command:?}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}
