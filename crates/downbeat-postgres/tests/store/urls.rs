//! A URL that works in `psql` works here, or is refused with the cause.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use downbeat_conformance::TestStore;
use downbeat_conformance::terms::{ended, said, turn, workspace};
use downbeat_domain::Outcome;
use downbeat_postgres::check;
use scratch_postgres::{Database, Server, psql};

use crate::node::{Node, open};

#[track_caller]
fn works_as_in_psql(url: &str) {
    assert_eq!(psql(url, "SELECT 1"), "1");
    check(&url.parse().unwrap()).unwrap();
}

#[track_caller]
fn is_refused(url: &str, cause: &str) {
    let error = check(&url.parse().unwrap()).unwrap_err().message;
    assert!(error.contains(cause) && !error.contains(Server::PASSWORD), "{error}");
}

#[test]
#[ignore = "starts a database server"]
fn certificates_and_passwords_are_taken_as_psql_takes_them() {
    let server = Server::new();
    let (url, file) = (server.url(), |name| server.file(name).display().to_string());
    let verify_ca = |root| format!("{url}?sslmode=verify-ca&sslrootcert={}", file(root));

    works_as_in_psql(&verify_ca("root.crt").replace("127.0.0.1", "localhost"));
    is_refused(&verify_ca("stranger.crt"), "certificate");

    let saved = format!(
        "{}?passfile={}",
        url.replace(&format!(":{}", Server::PASSWORD), ""),
        file("pgpass")
    );
    is_refused(&saved, "PGPASSWORD");
    let lines = format!("other:*:*:*:wrong\n127.0.0.1:*:postgres:downbeat:{}\n", Server::PASSWORD);
    fs::write(server.file("pgpass"), lines).unwrap();
    for (mode, cause) in [(0o644, Some("chmod 600")), (0o600, None)] {
        fs::set_permissions(server.file("pgpass"), Permissions::from_mode(mode)).unwrap();
        cause.map_or_else(|| works_as_in_psql(&saved), |cause| is_refused(&saved, cause));
    }

    // With no extensions, `openssl x509` makes a certificate of version 1.
    server.run("openssl req -new -key data/server.key -subj /CN=old -out old.csr");
    server.run("openssl x509 -req -in old.csr -CA root.crt -CAkey root.key -out data/server.crt");
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        server.restart_with(&format!("ssl_max_protocol_version = '{protocol}'"));
        works_as_in_psql(&format!("{url}?sslmode=require"));
    }
    works_as_in_psql(&url);
    is_refused(&verify_ca("root.crt"), "X.509 v3");

    let rules = "hostssl all downbeat all scram-sha-256 clientcert=verify-ca\n\
                 hostnossl template1 downbeat all scram-sha-256\n";
    fs::write(server.file("data/pg_hba.conf"), rules).unwrap();
    server.restart_with(
        "ssl_ca_file = '../stranger.crt'\nssl_cert_file = '../root.crt'\nssl_key_file = '../root.key'",
    );
    is_refused(&url, "client certificate");
    let identity = format!("sslcert={}&sslkey={}", file("stranger.crt"), file("stranger.key"));
    check(&format!("{}&{identity}", verify_ca("root.crt")).parse().unwrap()).unwrap();
    works_as_in_psql(&format!("{}template1", url.trim_end_matches("postgres")));
}

#[test]
#[ignore = "starts a database server and PgBouncer"]
fn a_roles_timeout_is_lifted_and_a_transaction_pooler_is_refused() {
    let server = Server::new();
    let untimed = "CREATE FUNCTION public.untimed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    ASSERT current_setting('statement_timeout') = '0'; RETURN NEW;
                END $$;
                CREATE TRIGGER untimed BEFORE INSERT ON sessions FOR EACH ROW EXECUTE FUNCTION public.untimed();
                ALTER ROLE downbeat SET statement_timeout = '1min'";
    drop(open(&server.url(), "a").unwrap());
    psql(&server.url(), untimed);

    let error = open(&server.pooler("transaction").url, "a").unwrap_err();
    assert!(error.message.contains("pooler in transaction mode"), "{error}");
    let pooler = server.pooler("session");
    Node::open(&pooler.url, "b").create("s").unwrap();
}

#[test]
#[ignore = "needs a database server"]
fn messages_that_an_earlier_version_indexed_gain_their_parts() {
    let (database, turn) = (Database::default(), turn("s", "t"));
    let store = TestStore::new(Node::open(&database.url(), "a").0);
    store.create_running(&turn);
    store.accept(&turn, said(&turn, "answer", "parseConfigFile"));
    store.accept(&turn, ended(&turn, Outcome::Completed));
    database.psql("UPDATE search SET words = '{parseconfigfile}', has_parts = false");
    let hits = || store.read(&(), |read, ()| read.search(&workspace(), "config", 9)).len();
    assert_eq!(hits(), 0);

    drop(open(&database.url(), "b").unwrap());

    assert_eq!(hits(), 1);
}
