//! Plain HTTP on loopback.

use std::{
    fs,
    io::{self, Read, Write},
    mem,
    net::TcpStream,
    ops::Range,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    time::Duration,
};

/// Above the ports that `scripts/cluster` picks, and below those that the kernel hands out.
const PORTS: Range<u16> = 30_000..32_768;

/// A port for a program that cannot be told to pick its own. No other test gets it while this process lives.
pub fn free_port() -> u16 {
    // Do not probe by listening: a child that another test forks meanwhile would keep the port until its `exec`.
    let sockets = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|table| fs::read_to_string(table).unwrap_or_default())
        .concat();
    let is_in_use = |port: u16| sockets.contains(&format!(":{port:04X} "));
    // Each run starts elsewhere, away from any client that an interrupted run has left behind.
    let offset = std::process::id() as usize % PORTS.len();
    let mut ports = PORTS.cycle().skip(offset).take(PORTS.len());
    ports
        .find(|&port| !is_in_use(port) && try_reserve(port))
        .expect("no port is free")
}

/// Takes an abstract socket name, which has one owner among all processes and is freed when that one exits.
fn try_reserve(port: u16) -> bool {
    let name = SocketAddr::from_abstract_name(format!("configurator-test-port-{port}")).unwrap();
    UnixDatagram::bind_addr(&name).map(mem::forget).is_ok()
}

/// The status and the body.
pub fn get(port: u16, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(20)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let (head, body) = answer
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    let status = head.split(' ').nth(1).unwrap();
    Ok((status.parse().unwrap(), body.to_owned()))
}
