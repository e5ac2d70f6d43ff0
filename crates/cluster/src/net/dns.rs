//! Looks up host names in `/etc/hosts` and then by DNS, without the C library.
//!
//! The binary is static and may run in the app's image. There `getaddrinfo` would load whichever libraries that image's
//! `nsswitch.conf` names, built for another C library than ours, and could crash in them.
//!
//! hickory asks one server for one full name at a time, in glibc's order. Left to itself it races the servers, so that
//! a public one's "no such name" can beat the cluster's answer, and it gives up at the first that refuses.

use std::{
    env, fs, future, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use hickory_resolver::{
    Hosts, TokioResolver,
    config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig},
    net::{NetError, runtime::TokioRuntimeProvider},
    proto::{
        ProtoError,
        op::Query,
        rr::{Name, RecordType},
    },
};
use resolv_conf::Config;
use tokio::{net::UdpSocket, time::sleep};

/// The C library's bounds on the options.
const MAX_ATTEMPTS: u32 = 5;
const MAX_TIMEOUT_SECONDS: u32 = 30;
/// Most answers come sooner, and then no probe is sent.
const PROBE_DELAY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum DnsError {
    #[error("there is no such name")]
    NoSuchName,
    #[error("it is not a valid name")]
    InvalidName(#[from] ProtoError),
    #[error("/etc/resolv.conf names no name server")]
    NoServers,
    #[error("the name server {server} failed: {error}")]
    Server { server: IpAddr, error: NetError },
}

/// Gives at least one address. Both files are read each time, since a pod's can change while it runs.
pub async fn lookup(host: &str) -> Result<Vec<IpAddr>, DnsError> {
    let name = Name::from_ascii(host)?;
    let listed = in_hosts_file(&name, &read_text("/etc/hosts"));
    if !listed.is_empty() {
        return Ok(listed);
    }
    if name.is_localhost() {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }

    let config = read_resolv_conf();
    let candidates = candidates(&name, &config);
    let mut result = search(&candidates, &config).await;
    for _ in 1..config.attempts.min(MAX_ATTEMPTS) {
        if let Err(DnsError::Server { .. }) = result {
            result = search(&candidates, &config).await;
        }
    }
    result
}

/// A file that cannot be read counts as empty, as it does for the C library.
fn read_text(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn in_hosts_file(name: &Name, text: &str) -> Vec<IpAddr> {
    let mut hosts = Hosts::default();
    // Reading a text cannot fail.
    let _ = hosts.read_hosts_conf(text.as_bytes());
    let mut addresses = Vec::new();
    for record_type in [RecordType::A, RecordType::AAAA] {
        if let Some(found) = hosts.lookup_static_host(&Query::query(name.clone(), record_type)) {
            let records = found.answers().iter();
            addresses.extend(records.filter_map(|record| record.data.ip_addr()));
        }
    }
    addresses
}

/// A line that is not understood is skipped, and two variables override the file.
fn read_resolv_conf() -> Config {
    let mut text = read_text("/etc/resolv.conf");
    for (variable, keyword) in [("LOCALDOMAIN", "search"), ("RES_OPTIONS", "options")] {
        if let Ok(value) = env::var(variable) {
            text += &format!("\n{keyword} {}", value.replace('\n', " "));
        }
    }
    Config::parse_with_errors(text.as_bytes()).0
}

/// The full names to try, in order.
fn candidates(name: &Name, config: &Config) -> Vec<Name> {
    if name.is_fqdn() {
        return vec![name.clone()];
    }
    let mut domains: Vec<String> = config.get_last_search_or_domain().cloned().collect();
    if domains.is_empty() {
        domains.extend(config.get_system_domain());
    }
    let dots = u32::from(name.num_labels()).saturating_sub(1);
    let own_place = if dots >= config.ndots {
        0
    } else {
        domains.len()
    };
    domains.insert(own_place, String::new());

    let mut names = Vec::new();
    for domain in domains {
        if let Ok(domain) = Name::from_ascii(domain.trim_matches('.'))
            && let Ok(full_name) = name.clone().append_domain(&domain)
            && !names.contains(&full_name)
        {
            names.push(full_name);
        }
    }
    names
}

/// A name that no server settles does not end the search, since one domain may be broken and the next one good.
async fn search(candidates: &[Name], config: &Config) -> Result<Vec<IpAddr>, DnsError> {
    let mut failure = DnsError::NoSuchName;
    for name in candidates {
        match ask_each_server(name, config).await {
            Ok(addresses) if addresses.is_empty() => {}
            Ok(addresses) => return Ok(addresses),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Gives the first clear answer.
async fn ask_each_server(name: &Name, config: &Config) -> Result<Vec<IpAddr>, DnsError> {
    let mut result = Err(DnsError::NoServers);
    for server in config.nameservers.iter().map(IpAddr::from) {
        match ask(server, name, config).await {
            Ok(Some(addresses)) => return Ok(addresses),
            Ok(None) => result = Ok(Vec::new()),
            Err(error) => result = Err(DnsError::Server { server, error }),
        }
    }
    result
}

/// The answer is empty if the server knows that the name has no address. It is `None` if the server says nothing
/// either way, as one does that will not recurse.
async fn ask(
    server: IpAddr,
    name: &Name,
    config: &Config,
) -> Result<Option<Vec<IpAddr>>, NetError> {
    let server = match server {
        // This means the own host, whose answer would not come from the address that hickory expects.
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        server => server,
    };
    let resolver = resolver_for(server, config)?;
    let answer = tokio::select! {
        answer = resolver.lookup_ip(name.clone()) => answer,
        Err(error) = probe(server), if !config.use_vc => Err(error.into()),
    };
    match answer {
        Ok(addresses) => Ok(Some(addresses.iter().collect())),
        Err(error) if error.is_no_records_found() => {
            let is_settled = error.is_nx_domain() || error.into_soa().is_some();
            Ok(is_settled.then(Vec::new))
        }
        Err(error) => Err(error),
    }
}

fn resolver_for(server: IpAddr, config: &Config) -> Result<TokioResolver, NetError> {
    let server = if config.use_vc {
        NameServerConfig::tcp(server)
    } else {
        NameServerConfig::udp_and_tcp(server)
    };
    let only_that_server = ResolverConfig::from_parts(None, Vec::new(), vec![server]);
    let mut builder =
        TokioResolver::builder_with_config(only_that_server, TokioRuntimeProvider::default());
    let options = builder.options_mut();
    options.timeout = Duration::from_secs(config.timeout.clamp(1, MAX_TIMEOUT_SECONDS).into());
    options.attempts = 0;
    options.edns0 = config.edns0;
    options.cache_size = 0;
    options.use_hosts_file = ResolveHosts::Never;
    options.ip_strategy = if config.no_aaaa {
        LookupIpStrategy::Ipv4Only
    } else {
        LookupIpStrategy::Ipv4AndIpv6
    };
    builder.build()
}

/// Fails if nothing listens at the server's port, and otherwise never ends. Only a connected socket learns that, and
/// hickory's are not, so it would wait out its timeout for each name.
async fn probe(server: IpAddr) -> io::Result<()> {
    sleep(PROBE_DELAY).await;
    let any_address: IpAddr = match server {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any_address, 0)).await?;
    socket.connect((server, 53)).await?;
    socket.send(&[]).await?;
    socket.recv(&mut [0]).await?;
    future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_list_comes_first_for_a_name_with_few_dots() {
        let config = Config::parse("search shop.svc svc. .\noptions ndots:2").unwrap();
        let tried = |host| {
            let names = candidates(&Name::from_ascii(host).unwrap(), &config);
            names.iter().map(Name::to_ascii).collect::<Vec<_>>()
        };
        assert_eq!(tried("a.b"), ["a.b.shop.svc.", "a.b.svc.", "a.b."]);
        assert_eq!(tried("a.b.c"), ["a.b.c.", "a.b.c.shop.svc.", "a.b.c.svc."]);
        assert_eq!(tried("a."), ["a."]);
    }

    #[test]
    fn the_hosts_file_is_read_as_people_write_it() {
        let hosts = "# 10.0.0.9 web\n10.0.0.1\tWeb my_alias # old\r\nnonsense web\nfd00::1 web\n";
        for (host, expected) in [
            ("web", "[10.0.0.1, fd00::1]"),
            ("MY_ALIAS.", "[10.0.0.1]"),
            ("old", "[]"),
        ] {
            let found = in_hosts_file(&Name::from_ascii(host).unwrap(), hosts);
            assert_eq!(format!("{found:?}"), expected);
        }
    }
}
