//! A server of a test's own.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::output;

/// A server on a loopback port, with TLS and one user who needs a password.
pub struct Server {
    folder: TempDir,
    is_root: bool,
    port: u16,
}

impl Server {
    /// The password in [`Server::url`].
    pub const PASSWORD: &str = "correct-horse-battery";

    /// Makes one and starts it.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = fs::metadata(&folder).unwrap().uid() == 0;
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, is_root, port };
        fs::write(server.file("password"), Self::PASSWORD).unwrap();
        if is_root {
            output(Command::new("chown").args(["--recursive", "postgres"]).arg(server.file("")));
        }
        server.run(
            "initdb data -U downbeat --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N",
        );
        let certificate = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        for name in ["root", "stranger"] {
            server
                .run(&format!("{certificate} -subj /CN={name} -keyout {name}.key -out {name}.crt"));
        }
        server.run(&format!(
            "{certificate} -subj /CN=server -keyout data/server.key -out data/server.crt \
             -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1"
        ));
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = on\n"
        );
        fs::write(server.file("data/postgresql.auto.conf"), settings).unwrap();
        server.start();
        server
    }

    /// Its one database, with the password.
    pub fn url(&self) -> String {
        format!("postgres://downbeat:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// A file of its folder. `root.crt` signed its certificate, and `stranger.crt` did not.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts it again, and waits until it has recovered.
    pub fn start(&self) {
        self.run("pg_ctl start -D data -l log -w -t 300");
    }

    /// Starts it again with `setting` added, and with the files as they are now.
    pub fn restart_with(&self, setting: &str) {
        let file = self.file("data/postgresql.auto.conf");
        fs::write(&file, format!("{}{setting}\n", fs::read_to_string(&file).unwrap())).unwrap();
        self.run("pg_ctl restart -D data -l log -m fast -w -t 300");
    }

    /// Puts PgBouncer before it, with this `pool_mode`.
    pub fn pooler(&self, mode: &str) -> Pooler {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n\
             pool_mode = {mode}\n",
            self.port
        );
        fs::write(self.file("users"), format!("\"downbeat\" \"{}\"\n", Self::PASSWORD)).unwrap();
        fs::write(self.file(mode), settings).unwrap();
        let process = self.command(&format!("/usr/sbin/pgbouncer --quiet {mode}")).spawn();
        let url = self.url().replace(&format!(":{}/", self.port), &format!(":{port}/"));
        let mut pooler = Pooler { url, process: process.expect("PgBouncer is installed") };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(pooler.process.try_wait().unwrap().is_none(), "PgBouncer has exited");
            std::thread::yield_now();
        }
        pooler
    }

    /// Ends it with no checkpoint and no goodbye, as a crash would.
    pub fn crash(&self) {
        self.run(STOP);
    }

    /// Runs `line`, whose words hold no space, in its folder and as its user.
    #[track_caller]
    pub fn run(&self, line: &str) {
        output(&mut self.command(line));
    }

    /// PostgreSQL does not run as root, and Debian keeps its programs off the path.
    fn command(&self, line: &str) -> Command {
        let user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"];
        let user = user.into_iter().filter(|_| self.is_root);
        let mut words = user.chain(line.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        let versions = fs::read_dir(Path::new("/usr/lib/postgresql")).into_iter().flatten();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path =
            std::env::split_paths(&path).chain(versions.map(|it| it.unwrap().path().join("bin")));
        command
            .args(words)
            .current_dir(&self.folder)
            .env("PATH", std::env::join_paths(path).unwrap());
        command
    }
}

/// A PgBouncer on a loopback port, which ends with this.
pub struct Pooler {
    /// The server's database, through it.
    pub url: String,
    process: Child,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        // It may have exited already.
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

const STOP: &str = "pg_ctl stop -D data -m immediate -w -t 300";

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may be down already.
        drop(self.command(STOP).output());
    }
}
