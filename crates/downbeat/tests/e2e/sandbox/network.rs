//! `allow_hosts`, against servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};

use super::{names, shell, trying, under, world_with};

/// Answers every request with `hello`, for as long as the tests run. Returns its port.
fn server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello").ok();
        }
    });
    port
}

const TOOLS: &str = r#"
get() { python3 -c "import urllib.request as r; assert r.urlopen('http://127.0.0.1:$1/').read() == b'hello'"; }
tunnel() { python3 -c "
import http.client, os
c = http.client.HTTPConnection(os.environ.get('HTTPS_PROXY', 'http://127.0.0.1:$1')[7:])
if 'HTTPS_PROXY' in os.environ: c.set_tunnel('127.0.0.1', $1)
c.request('GET', '/'); assert c.getresponse().read() == b'hello'"; }
py() { python3 -c "from socket import *; $1"; }
"#;

fn only_the_allowed_hosts_are_reached_and_a_refusal_is_recorded(mechanism: &str) {
    let (allowed, other) = (server(), server());
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let udp = datagrams.local_addr().unwrap().port();
    datagrams.set_nonblocking(true).unwrap();
    let world = world_with(&format!("{mechanism}\nallow_hosts = ['127.0.0.1:{allowed}']"));
    let reached = [("get", "get $allowed"), ("tunnel", "tunnel $allowed")];
    let refused = [
        ("get another", "get $other"),
        ("tunnel to another", "tunnel $other"),
        ("go round the proxy", "py \"create_connection(('127.0.0.1', $other))\""),
        ("fast open", "py \"socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', $other))\""),
    ];
    let script = format!(
        "allowed={allowed} other={other}{TOOLS}{}{}\
         py \"socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))\" 2>/dev/null; true",
        trying(&reached),
        trying(&refused)
    );

    assert_eq!(world.ok(&shell("--worktree --sandbox workspace", &script)).stdout, names(&reached));
    let shown = world.ok("show s").stdout;
    assert_eq!(shown.matches(&format!("refused a connection to 127.0.0.1:{other}")).count(), 1);
    assert!(datagrams.recv(&mut [0]).is_err(), "a datagram got out");
    if mechanism.contains("'landlock'") {
        // Landlock would let the proxy's port be reached on any host.
        let device = "py \"print(socket().getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))\"";
        world.ok(&shell("", &format!("{TOOLS}{device}"))).prints("lo\\x00");
    }

    // With no list the network is open, from the next prompt on.
    world.set_settings(&format!("[sandbox]\n{mechanism}"));
    assert_eq!(world.ok(&shell("", &script)).stdout, names(&reached) + &names(&refused));
    assert!(datagrams.recv(&mut [0]).is_ok());
}

under!([bubblewrap = BUBBLEWRAP, landlock = OLD_LANDLOCK]:
    only_the_allowed_hosts_are_reached_and_a_refusal_is_recorded);
