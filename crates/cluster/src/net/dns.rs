//! Asks the name servers of `resolv.conf` for a name's addresses.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use resolv_conf::Config;
use ring::rand::SystemRandom;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE, rdata::RData};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout,
};

const PORT: u16 = 53;
/// Without EDNS a server sends at most 512 bytes. This leaves room for one that does not keep to that.
const MAX_UDP_BYTES: usize = 4096;
/// The C library's bounds on the options.
const MAX_ATTEMPTS: u32 = 5;
const MAX_TIMEOUT_SECONDS: u32 = 30;

#[derive(Debug, thiserror::Error)]
pub enum DnsError {
    #[error("there is no such name")]
    NoSuchName,
    #[error("it is not a valid name")]
    InvalidName(#[from] simple_dns::SimpleDnsError),
    #[error("the name server {server} answered {code:?}")]
    Refused { server: IpAddr, code: RCODE },
    #[error("the name server {server} does not answer ({error})")]
    NoAnswer { server: IpAddr, error: io::Error },
}

/// Gives at least one address.
pub async fn lookup(host: &str, resolv_conf: &[u8]) -> Result<Vec<IpAddr>, DnsError> {
    // A line that is not understood is skipped, as the C library does.
    let (config, _) = Config::parse_with_errors(resolv_conf);
    let mut failure = DnsError::NoSuchName;
    for name in candidates(host, &config) {
        match addresses(&name, &config).await {
            Ok(addresses) if addresses.is_empty() => {}
            Ok(addresses) => return Ok(addresses),
            // Each further candidate would wait as long.
            Err(error @ DnsError::NoAnswer { .. }) => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// The full names to try, in order.
fn candidates(host: &str, config: &Config) -> Vec<String> {
    if let Some(absolute) = host.strip_suffix('.') {
        return vec![absolute.to_owned()];
    }
    let mut names: Vec<String> = config
        .get_last_search_or_domain()
        .map(|domain| domain.trim_matches('.'))
        .filter(|domain| !domain.is_empty())
        .map(|domain| format!("{host}.{domain}"))
        .collect();
    if host.matches('.').count() >= config.ndots as usize {
        names.insert(0, host.to_owned());
    } else {
        names.push(host.to_owned());
    }
    names
}

/// Those of both families. One family's are enough, since some servers mishandle the other.
async fn addresses(name: &str, config: &Config) -> Result<Vec<IpAddr>, DnsError> {
    let ipv4 = ask_each_server(name, TYPE::A, config);
    if config.no_aaaa {
        return ipv4.await;
    }
    let ipv6 = ask_each_server(name, TYPE::AAAA, config);
    match tokio::join!(ipv4, ipv6) {
        (Ok(ipv4), Ok(ipv6)) => Ok([ipv4, ipv6].concat()),
        // A missing name must lead on to the next candidate, whatever became of the question for IPv6.
        (Ok(ipv4), Err(_)) => Ok(ipv4),
        (Err(_), Ok(ipv6)) if !ipv6.is_empty() => Ok(ipv6),
        (Err(error), _) => Err(error),
    }
}

/// Gives the first clear answer, which is empty if the name has no such record.
async fn ask_each_server(
    name: &str,
    record: TYPE,
    config: &Config,
) -> Result<Vec<IpAddr>, DnsError> {
    let mut servers: Vec<IpAddr> = config.nameservers.iter().map(IpAddr::from).collect();
    if servers.is_empty() {
        servers.push(Ipv4Addr::LOCALHOST.into());
    }
    let limit = Duration::from_secs(config.timeout.clamp(1, MAX_TIMEOUT_SECONDS).into());
    let query = Query::new(name, record)?;

    let mut failure = DnsError::NoSuchName;
    for _ in 0..config.attempts.clamp(1, MAX_ATTEMPTS) {
        for &server in &servers {
            let exchange = query.send(SocketAddr::new(server, PORT), config.use_vc);
            let response = timeout(limit, exchange)
                .await
                .unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()));
            match response {
                Ok(Response {
                    code: RCODE::NoError | RCODE::NameError,
                    addresses,
                    ..
                }) => {
                    return Ok(addresses);
                }
                Ok(Response { code, .. }) => failure = DnsError::Refused { server, code },
                // One server that is down must not hide that another has answered.
                Err(_) if matches!(failure, DnsError::Refused { .. }) => {}
                Err(error) => failure = DnsError::NoAnswer { server, error },
            }
        }
    }
    Err(failure)
}

struct Query {
    id: u16,
    bytes: Vec<u8>,
}

struct Response {
    code: RCODE,
    is_truncated: bool,
    addresses: Vec<IpAddr>,
}

impl Query {
    fn new(name: &str, record: TYPE) -> Result<Self, DnsError> {
        let id = unguessable_id();
        let mut packet = Packet::new_query(id);
        packet.set_flags(PacketFlag::RECURSION_DESIRED);
        let question = Question::new(Name::new(name)?, record.into(), CLASS::IN.into(), false);
        packet.questions.push(question);
        let bytes = packet.build_bytes_vec()?;
        Ok(Self { id, bytes })
    }

    async fn send(&self, server: SocketAddr, only_tcp: bool) -> io::Result<Response> {
        if !only_tcp {
            let response = self.send_over_udp(server).await?;
            if !response.is_truncated {
                return Ok(response);
            }
        }
        self.send_over_tcp(server).await
    }

    async fn send_over_udp(&self, server: SocketAddr) -> io::Result<Response> {
        let any_address: IpAddr = match server {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((any_address, 0)).await?;
        // From here on, the kernel drops what others send, and reports a port that is closed.
        socket.connect(server).await?;
        socket.send(&self.bytes).await?;
        let mut buffer = vec![0; MAX_UDP_BYTES];
        loop {
            let length = socket.recv(&mut buffer).await?;
            if let Some(response) = self.parse_response(&buffer[..length]) {
                return Ok(response);
            }
        }
    }

    async fn send_over_tcp(&self, server: SocketAddr) -> io::Result<Response> {
        let mut stream = TcpStream::connect(server).await?;
        let length = u16::try_from(self.bytes.len()).map_err(io::Error::other)?;
        let message = [&length.to_be_bytes(), &self.bytes[..]].concat();
        stream.write_all(&message).await?;
        let mut buffer = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut buffer).await?;
        self.parse_response(&buffer)
            .ok_or_else(|| ErrorKind::InvalidData.into())
    }

    /// Gives `None` for anything but a response to this query.
    fn parse_response(&self, bytes: &[u8]) -> Option<Response> {
        let packet = Packet::parse(bytes).ok()?;
        if packet.id() != self.id || !packet.has_flags(PacketFlag::RESPONSE) {
            return None;
        }
        // The server has followed any CNAME, and lists the addresses after it.
        let mut addresses = Vec::new();
        for answer in &packet.answers {
            match &answer.rdata {
                RData::A(record) => addresses.push(Ipv4Addr::from(record.address).into()),
                RData::AAAA(record) => addresses.push(Ipv6Addr::from(record.address).into()),
                _ => {}
            }
        }
        Some(Response {
            code: packet.rcode(),
            is_truncated: packet.has_flags(PacketFlag::TRUNCATION),
            addresses,
        })
    }
}

fn unguessable_id() -> u16 {
    match ring::rand::generate(&SystemRandom::new()) {
        Ok(random) => u16::from_be_bytes(random.expose()),
        Err(_) => fastrand::u16(..),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_list_comes_first_for_a_name_with_few_dots() {
        let config = Config::parse("search shop.svc svc. .\noptions ndots:2").unwrap();
        assert_eq!(
            candidates("a.b", &config),
            ["a.b.shop.svc", "a.b.svc", "a.b"]
        );
        assert_eq!(
            candidates("a.b.c", &config),
            ["a.b.c", "a.b.c.shop.svc", "a.b.c.svc"]
        );
        assert_eq!(candidates("a.", &config), ["a"]);
    }
}
