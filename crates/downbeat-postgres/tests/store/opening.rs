//! Connecting, migrating and telling the time.

use std::thread;

use downbeat_conformance::eventually;
use downbeat_conformance::terms::refusal;
use downbeat_domain::ErrorCode;
use downbeat_ports::Clock;
use downbeat_ports::adapter::MigrationState;
use downbeat_postgres::check;
use scratch_postgres::{Database, Server, psql};

use crate::node::{Node, open};

fn states(url: &str) -> Vec<MigrationState> {
    let migrations = check(&url.parse().unwrap()).unwrap().migrations;
    let mut states: Vec<_> = migrations.iter().map(|it| it.state).collect();
    states.dedup();
    states
}

#[test]
#[ignore = "needs a database server"]
fn nodes_that_start_together_all_find_the_schema_made() {
    let database = Database::default();
    let url = &database.url();
    assert_eq!(states(url), [MigrationState::Pending]);

    thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            scope.spawn(move || Node::open(url, name).create(name).unwrap());
        }
    });

    assert_eq!(states(url), [MigrationState::Applied]);
    assert_eq!(Node::open(url, "a").sessions().len(), 6);
}

#[test]
#[ignore = "needs a database server"]
fn every_migration_can_run_again_and_loses_nothing() {
    let database = Database::default();
    Node::open(&database.url(), "a").create("kept").unwrap();
    database.psql("DELETE FROM migrations");

    let node = Node::open(&database.url(), "a");

    assert_eq!(states(&database.url()), [MigrationState::Applied]);
    assert_eq!((node.sessions(), node.0.signals().head().0), (vec!["kept".to_owned()], 1));
}

#[test]
#[ignore = "needs a database server"]
fn another_programs_schema_is_left_alone() {
    let database = Database::default();
    database.psql("CREATE SCHEMA downbeat; CREATE TABLE sessions (mine int)");
    assert_eq!(refusal(open(&database.url(), "a")), ErrorCode::StoreDamaged);
    assert_eq!(database.psql("SELECT count(*) FROM pg_tables WHERE schemaname = 'downbeat'"), "1");
}

#[test]
#[ignore = "needs a database server"]
fn the_clock_follows_the_databases_and_not_this_machines() {
    let database = Database::default();
    let set = |seconds: i64| {
        database.psql(&format!(
            "CREATE OR REPLACE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz
             LANGUAGE sql RETURN to_timestamp({seconds})"
        ))
    };
    database.psql("ALTER FUNCTION clock_timestamp RENAME TO true_timestamp");
    set(2_000_000);
    let store = open(&database.url(), "a").unwrap();
    let is_near =
        |seconds: i64| (0..3600).contains(&(store.clock().now().millis() / 1000 - seconds));
    assert!(is_near(2_000_000));

    for seconds in [3_000_000, 1_000_000] {
        set(seconds);
        eventually(|| is_near(seconds));
    }
}

#[test]
#[ignore = "starts a database server"]
fn the_mode_decides_what_is_encrypted_and_whom_a_node_trusts() {
    let server = Server::new();
    let roots = |name| format!("sslrootcert={}", server.file(name).display());
    let is_encrypted = |name: &str, query: &str| {
        let _store = open(&format!("{}?application_name={name}&{query}", server.url()), name)?;
        let sql = format!(
            "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
             WHERE application_name = '{name}'"
        );
        downbeat_domain::Result::Ok(psql(&server.url(), &sql) == "t")
    };

    assert_eq!(is_encrypted("a", "sslmode=disable"), Ok(false));
    assert_eq!(is_encrypted("b", ""), Ok(true));
    assert_eq!(is_encrypted("c", &format!("sslmode=verify-full&{}", roots("root.crt"))), Ok(true));
    let other_name = server.url().replace("127.0.0.1", "localhost");
    for refused in [
        format!("{}?sslmode=verify-full", server.url()),
        format!("{}?sslmode=require&{}", server.url(), roots("stranger.crt")),
        format!("{other_name}?sslmode=verify-full&{}", roots("root.crt")),
    ] {
        let error = open(&refused, "d").unwrap_err();
        assert!(error.message.contains("certificate"), "{error}");
    }
    assert_eq!(refusal(is_encrypted("e", &roots("missing.crt"))), ErrorCode::InvalidArgument);
}

#[test]
#[ignore = "starts a database server"]
fn a_refusal_names_the_database_and_the_cause_but_not_the_password() {
    let server = Server::new();
    let url = server.url();
    psql(&url, "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    assert!(!format!("{:?}", open(&url, "a").unwrap()).contains(Server::PASSWORD));
    let refused = |url: &str, cause: &str| {
        let error = open(url, "a").unwrap_err().message;
        assert!(error.contains("downbeat@127.0.0.1") && error.contains(cause), "{error}");
        assert!(!error.contains(Server::PASSWORD), "{error}");
    };

    refused(&url.replace('@', "-typo@"), "password authentication failed");
    refused(&format!("{url}-typo"), "does not exist");
    refused(&format!("{}latin", url.trim_end_matches("postgres")), "create the database as UTF8");
    server.crash();
    refused(&url, "refused");
}

#[test]
#[ignore = "starts a database server"]
fn a_user_who_owns_only_the_schema_needs_no_more() {
    let server = Server::new();
    let user = format!("CREATE USER plain PASSWORD '{}'", Server::PASSWORD);
    psql(&server.url(), &format!("{user}; CREATE SCHEMA downbeat AUTHORIZATION plain"));

    let node = Node::open(&server.url().replace("downbeat:", "plain:"), "a");

    node.create("s").unwrap();
    assert_eq!(node.sessions(), ["s"]);
}
