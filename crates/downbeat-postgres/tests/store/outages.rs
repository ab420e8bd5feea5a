//! Cut connections, and a database that crashes.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use downbeat_conformance::eventually;
use downbeat_conformance::terms::refusal;
use downbeat_domain::ErrorCode;
use scratch_postgres::{Database, Server, psql};

use crate::node::{Node, create, open};

const NODE_LOCKS: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

fn cut_connections(database: &Database) {
    database.psql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'downbeat'",
    );
}

#[test]
#[ignore = "needs a database server"]
fn a_node_whose_connections_are_cut_carries_on_and_takes_its_lock_again() {
    let database = Database::default();
    let (a, b) = (Node::open(&database.url(), "a"), Node::open(&database.url(), "b"));
    a.create("before").unwrap();
    assert_eq!(a.sessions(), ["before"]);

    cut_connections(&database);

    assert_eq!(a.sessions(), ["before"]);
    a.create("after").unwrap();
    b.hears_of(2);
    eventually(|| database.psql(NODE_LOCKS) == "2");
    assert_eq!(refusal(open(&database.url(), "a")), ErrorCode::StoreLocked);
}

#[test]
#[ignore = "needs a database server"]
fn a_write_is_run_again_only_if_its_commit_was_never_sent() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let database = Database::default();
    let node = Node::open(&database.url(), "a");
    let unsure = node.hold("unsure", |tx| {
        RUNS.fetch_add(1, SeqCst);
        create(tx, "unsure")
    });
    cut_connections(&database);
    assert_eq!(refusal(unsure.finish()), ErrorCode::StoreUnavailable);
    assert_eq!(RUNS.load(SeqCst), 1);

    let url = database.url();
    let cut_midway = node.write("again", move |tx| {
        if RUNS.fetch_add(1, SeqCst) == 1 {
            let open = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                WHERE datname = current_database() AND state = 'idle in transaction'";
            assert_eq!(psql(&url, open), "t");
        }
        create(tx, "again")
    });
    assert_eq!((cut_midway, RUNS.load(SeqCst)), (Ok(()), 3));
    assert_eq!(node.sessions(), ["again"]);
}

#[test]
#[ignore = "starts a database server"]
fn a_crash_of_the_database_loses_nothing_that_was_acknowledged() {
    let server = Server::new();
    // The store must not inherit this.
    psql(&server.url(), "ALTER DATABASE postgres SET synchronous_commit = off");
    let (a, b) = (Node::open(&server.url(), "a"), Node::open(&server.url(), "b"));
    let (made, goal) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));

    let acknowledged: Vec<String> = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut acknowledged, mut failures) = (Vec::new(), 0);
            while made.load(SeqCst) < goal.load(SeqCst) {
                let name = format!("s{}", acknowledged.len() + failures);
                match a.create(&name) {
                    Ok(()) => acknowledged.push(name),
                    Err(error) if failures == 30 => panic!("{error}"),
                    Err(_) => failures += 1,
                }
                made.store(acknowledged.len(), SeqCst);
            }
            acknowledged
        });
        eventually(|| made.load(SeqCst) >= 50);
        server.crash();
        server.start();
        goal.store(made.load(SeqCst) + 50, SeqCst);
        writer.join().unwrap()
    });

    let stored = b.sessions();
    assert!(acknowledged.iter().all(|name| stored.contains(name)));
    assert_eq!(b.read(|it| it.rows().head()).0, stored.len() as u64);
    b.hears_of(stored.len() as u64);
}
