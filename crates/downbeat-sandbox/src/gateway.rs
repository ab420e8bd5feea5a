//! The one port through which a sandbox reaches what its owner lets it.
//!
//! To a request for another host it is an HTTP proxy. Any other request goes to one Unix socket.
//! Either way it reads one head, and then only copies bytes.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::{HostPattern, with_short_path};

const HEAD_BYTES: usize = 64 << 10;
const HEADERS: usize = 128;
/// More connections wait until one of these has ended.
const CONNECTIONS: usize = 256;
/// How long a head, a connection to a host, or the end of a refused request may take.
const PATIENCE: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Takes a sentence for the user.
pub(crate) type Notify = Box<dyn Fn(String) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Gateway {
    pub hosts: Vec<HostPattern>,
    pub socket: Option<PathBuf>,
    pub on_refusal: Option<Notify>,
}

/// Where a request goes, with the bytes to send there first.
enum Route {
    Tunnel(String, u16, Vec<u8>),
    Forward(String, u16, Vec<u8>),
    Socket(Vec<u8>),
}

impl Gateway {
    pub async fn serve(self: Arc<Self>, listener: std::net::TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                    Ok((client, _)) => drop(connections.spawn(Arc::clone(&self).handle(client))),
                    Err(error) => {
                        tracing::warn!(%error, "a sandbox's gateway cannot accept");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(ended) = connections.join_next() => if let Ok(Err(error)) = ended {
                    tracing::debug!(%error, "a connection from a sandbox broke off");
                },
            }
        }
    }

    async fn handle(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let route = timeout(PATIENCE, read_route(&mut client)).await??;
        let is_tunnel = matches!(route, Some(Route::Tunnel(..)));
        let (host, port, first) = match route {
            Some(Route::Tunnel(host, port, first) | Route::Forward(host, port, first)) => {
                (host, port, first)
            }
            Some(Route::Socket(first)) => {
                return match self.connect_socket().await {
                    Ok(server) => join(client, server, &first).await,
                    Err(error) => {
                        refuse(client, "503 Service Unavailable", &error.to_string()).await
                    }
                };
            }
            None => return refuse(client, "400 Bad Request", "This is an HTTP proxy.").await,
        };
        if !self.hosts.iter().any(|pattern| pattern.allows(&host, port)) {
            let text = format!(
                "The sandbox refused a connection to {host}:{port}. \
                 To allow it, add the host to `allow_hosts` under [sandbox]."
            );
            self.on_refusal.iter().for_each(|notify| notify(text.clone()));
            return refuse(client, "403 Forbidden", &text).await;
        }
        let connected = timeout(PATIENCE, TcpStream::connect((host.as_str(), port))).await;
        match connected.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(server) => {
                server.set_nodelay(true)?;
                if is_tunnel {
                    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
                }
                join(client, server, &first).await
            }
            Err(error) => refuse(client, "502 Bad Gateway", &format!("{host}: {error}")).await,
        }
    }

    async fn connect_socket(&self) -> io::Result<UnixStream> {
        let path = self.socket.clone().ok_or(io::ErrorKind::NotFound)?;
        let connect =
            move || with_short_path(&path, |it| std::os::unix::net::UnixStream::connect(it));
        let socket = tokio::task::spawn_blocking(connect).await??;
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}

/// Reads a request's head. `None` means that it is not HTTP, or is too large.
async fn read_route(client: &mut TcpStream) -> io::Result<Option<Route>> {
    let mut bytes = Vec::with_capacity(4 << 10);
    while bytes.len() < HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes) {
            Ok(httparse::Status::Complete(length)) => return Ok(route(&request, &bytes, length)),
            Ok(httparse::Status::Partial) => {}
            Err(_) => break,
        }
    }
    Ok(None)
}

/// `bytes` are all that was read, and the head is the first `length` of them.
fn route(request: &httparse::Request<'_, '_>, bytes: &[u8], length: usize) -> Option<Route> {
    let (method, target, rest) = (request.method?, request.path?, bytes.get(length..)?);
    if method == "CONNECT" {
        let (host, port) = HostPattern::target(target, 443)?;
        return Some(Route::Tunnel(host, port, rest.to_vec()));
    }
    if target.starts_with('/') {
        return Some(Route::Socket(bytes.to_vec()));
    }
    let url = target.strip_prefix("http://")?;
    let (authority, path) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    let (host, port) = HostPattern::target(authority, 80)?;
    let path = path.strip_prefix('/').unwrap_or(path);
    // The client's next request may be for another host, so it must come on a new connection.
    let version = request.version?;
    let start =
        format!("{method} /{path} HTTP/1.{version}\r\nHost: {authority}\r\nConnection: close\r\n");
    let mut first = start.into_bytes();
    for header in request.headers.iter() {
        let name = header.name.to_ascii_lowercase();
        if !(name == "host" || name == "connection" || name.starts_with("proxy-")) {
            first.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    first.extend([b"\r\n", rest].concat());
    Some(Route::Forward(host, port, first))
}

async fn join(
    mut client: TcpStream,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
    first: &[u8],
) -> io::Result<()> {
    server.write_all(first).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn refuse(mut client: TcpStream, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{text}\n"
    );
    client.write_all(reply.as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a body unread would reset the connection, and the reply could be lost.
    timeout(PATIENCE, tokio::io::copy(&mut client, &mut tokio::io::sink())).await?.map(drop)
}
