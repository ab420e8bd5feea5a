//! Requests to a world's own daemon over TCP, with every header in the test's hands.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{PATIENCE, Running, World};

/// A daemon that listens on loopback.
pub struct Api {
    pub address: String,
    pub token: String,
    pub daemon: Running,
}

pub struct Reply {
    pub status: u16,
    /// The header lines, in lower case.
    pub headers: String,
    body: BufReader<TcpStream>,
}

impl Api {
    pub fn serve(world: &World) -> Self {
        let mut daemon = world.start("serve --listen 127.0.0.1:0");
        let address = daemon.until_it_prints("\n").trim().rsplit('/').next().unwrap().to_owned();
        let token = std::fs::read_to_string(world.home.join("token")).unwrap().trim().to_owned();
        assert_eq!(world.daemon(), daemon.pid());
        Self { address, token, daemon }
    }

    /// Sends `request`, such as `GET /v1/sessions`, with the token and `headers`.
    pub fn call(&self, request: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        Reply::read(self.send(request, &[headers, &[&self.authorization()]].concat(), body))
    }

    /// Sends `request` with only `headers`, and the right `Host` unless they hold another.
    pub fn send(&self, request: &str, headers: &[&str], body: impl AsRef<[u8]>) -> TcpStream {
        let body = body.as_ref();
        // HTTP/1.0, so that a body is never in chunks.
        let mut head = format!("{request} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        let mut connection = TcpStream::connect(&self.address).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(&[head.as_bytes(), b"\r\n", body].concat()).unwrap();
        connection
    }

    pub fn authorization(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }
}

impl Reply {
    pub fn read(connection: TcpStream) -> Self {
        let mut body = BufReader::new(connection);
        let mut lines = (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let headers = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        Self { status, headers, body }
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    /// The body of a reply that must have `status`.
    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        let (found, text) = (self.status, self.text());
        assert_eq!(found, status, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The server-sent events, until the connection ends. Each has its cursor as its id.
    pub fn events(self) -> impl Iterator<Item = Value> {
        let mut lines = self.body.lines().map_while(Result::ok);
        std::iter::from_fn(move || {
            let id = lines.find_map(|line| line.strip_prefix("id: ").map(str::to_owned))?;
            let event: Value = serde_json::from_str(lines.next()?.strip_prefix("data: ")?).ok()?;
            assert_eq!(event["cursor"].to_string(), id);
            Some(event)
        })
    }
}
