//! Requests to a node's daemon, over its socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::Value;

use super::Node;

/// Longer than a stream's silence between two keep-alives.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Request {
    line: String,
    headers: String,
    body: String,
}

impl Request {
    pub fn get(path: &str) -> Self {
        Self { line: format!("GET /v1/{path}"), headers: String::new(), body: String::new() }
    }

    pub fn post(path: &str, body: &Value) -> Self {
        let request = Self { line: format!("POST /v1/{path}"), ..Self::get("") };
        Self { body: body.to_string(), ..request }.header("Content-Type", "application/json")
    }

    pub fn delete(path: &str) -> Self {
        Self { line: format!("DELETE /v1/{path}"), ..Self::get("") }
    }

    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// The status and the body. An error leaves open whether the daemon acted.
    pub fn send(&self, node: &Node) -> io::Result<(u16, Value)> {
        let (status, body) = self.open(node)?;
        Ok((status, serde_json::from_reader(body)?))
    }

    /// The server-sent events, up to the end of the connection or to one that it cut short.
    pub fn events(&self, node: &Node) -> io::Result<impl Iterator<Item = Value> + use<>> {
        let lines = self.open(node)?.1.lines().map_while(Result::ok);
        let data = lines.filter_map(|line| line.strip_prefix("data: ").map(serde_json::from_str));
        Ok(data.map_while(Result::ok))
    }

    fn open(&self, node: &Node) -> io::Result<(u16, BufReader<UnixStream>)> {
        let Self { line, headers, body } = self;
        let length = body.len();
        // HTTP/1.0, so that a body is never in chunks.
        let text = format!(
            "{line} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
        );
        let mut connection = node.connect()?;
        connection.set_read_timeout(Some(READ_TIMEOUT))?;
        connection.write_all(text.as_bytes())?;
        let mut reply = BufReader::new(connection);
        let lines = (&mut reply).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
        Ok((status.ok_or(io::ErrorKind::UnexpectedEof)?, reply))
    }
}
