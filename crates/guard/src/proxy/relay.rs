//! One connection through the proxy: read where it wants to go, ask, then copy bytes both ways.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use super::{Shared, is_local};
use crate::Peer;

const LONGEST_HEAD: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(30);

struct Request {
    host: String,
    port: u16,
    /// The request line as a proxy wants it.
    line: String,
    /// The request line as a server wants it; `None` for a tunnel.
    origin_line: Option<String>,
    headers: Vec<u8>,
}

pub(super) fn serve(mut client: &TcpStream, shared: &Shared) -> io::Result<()> {
    client.set_nonblocking(false)?;
    client.set_nodelay(true)?;
    client.set_read_timeout(Some(PATIENCE))?;
    let mut from_client = BufReader::new(client);
    let Some(request) = Request::read(&mut from_client) else {
        return refuse(client, "400 Bad Request", "this is an HTTP proxy, and that was no proxy request");
    };
    client.set_read_timeout(None)?;
    let Request { host, port, .. } = &request;
    let local = host == "localhost" || host.parse().is_ok_and(is_local);
    if !local && !shared.ask(Peer::Host(host.clone(), *port)) {
        return refuse(client, "403 Forbidden", &format!("{host} is not an allowed host"));
    }
    let upstream = shared.upstreams.choose(host, request.origin_line.is_none()).filter(|_| !local);
    let (next_host, next_port) = upstream.map_or((host, *port), |upstream| (&upstream.host, upstream.port));
    let mut server = match shared.addresses(next_host, next_port).and_then(connect) {
        Ok(server) => server,
        Err(error) => return refuse(client, "502 Bad Gateway", &format!("cannot reach {next_host}: {error}")),
    };
    match (upstream, &request.origin_line) {
        (Some(upstream), _) => server.write_all(&request.head(&request.line, &upstream.authorization))?,
        (None, Some(line)) => server.write_all(&request.head(line, ""))?,
        (None, None) => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
    }
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || copy_then_close(&server, client))?;
        copy_then_close(from_client, &server);
        Ok(())
    })
}

/// Closing both directions also ends the opposite copy.
fn copy_then_close(mut from: impl Read, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Both);
}

fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name has no address");
    let mut addresses = addresses.into_iter().peekable();
    while let Some(address) = addresses.next() {
        // An address that swallows packets must not keep the next one waiting.
        let patience = if addresses.peek().is_some() { Duration::from_secs(3) } else { PATIENCE };
        match TcpStream::connect_timeout(&address, patience) {
            Ok(server) => return server.set_nodelay(true).map(|()| server),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn refuse(mut client: &TcpStream, status: &str, reason: &str) -> io::Result<()> {
    let body = format!("bailiwick: {reason}\n");
    client.write_all(
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )
}

impl Request {
    fn read(client: &mut impl BufRead) -> Option<Self> {
        let mut head = client.take(LONGEST_HEAD);
        let mut line = String::new();
        head.read_line(&mut line).ok()?;
        let [method, target, version] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let (authority, default_port, origin_line) = if method == "CONNECT" {
            (target, 443, None)
        } else {
            let rest = target.strip_prefix("http://")?;
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            (authority, 80, Some(format!("{method} /{} {version}\r\n", path.strip_prefix('/').unwrap_or(path))))
        };
        let (host, port) = split_authority(authority, default_port)?;
        let mut headers = Vec::new();
        loop {
            let mut header = Vec::new();
            head.read_until(b'\n', &mut header).ok().filter(|&length| length > 0)?;
            let lower = header.trim_ascii().to_ascii_lowercase();
            if lower.is_empty() {
                return Some(Self { host, port, line, origin_line, headers });
            }
            if !lower.starts_with(b"proxy-") && !lower.starts_with(b"connection:") {
                headers.extend(header);
            }
        }
    }

    /// A plain request closes its connection, since the next one on it might be for another host.
    fn head(&self, line: &str, authorization: &str) -> Vec<u8> {
        let end: &[u8] = if self.origin_line.is_some() { b"Connection: close\r\n\r\n" } else { b"\r\n" };
        [line.as_bytes(), &self.headers, authorization.as_bytes(), end].concat()
    }
}

/// Splits `host`, `host:port` or `[address]:port`. The host holds nothing that could disguise it in a question.
pub(super) fn split_authority(authority: &str, default_port: u16) -> Option<(String, u16)> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, default_port),
    };
    let host = host.trim_start_matches('[').trim_end_matches([']', '.']).to_ascii_lowercase();
    let plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte));
    (plain && (1..=253).contains(&host.len())).then_some((host, port))
}
