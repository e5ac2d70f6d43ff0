//! Looks up host names in `/etc/hosts` and then by DNS, without the C library.
//!
//! The binary is static and may run in the app's image. There `getaddrinfo` would load whichever libraries that image's
//! `nsswitch.conf` names, built for another C library than ours, and could crash in them.

use std::{
    fs,
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use super::dns;

/// Gives at least one address, IPv4 first. Every failure is of the kind `NotFound`.
pub async fn lookup(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // Both files are read each time, since a pod's can change while it runs.
    let hosts = fs::read("/etc/hosts").unwrap_or_default();
    let mut addresses = without_dns(host, &String::from_utf8_lossy(&hosts));
    if addresses.is_empty() {
        let resolv_conf = fs::read("/etc/resolv.conf").unwrap_or_default();
        addresses = dns::lookup(host, &resolv_conf).await.map_err(|error| {
            io::Error::new(
                ErrorKind::NotFound,
                format!("cannot look up {host}: {error}"),
            )
        })?;
    }
    addresses.sort_by_key(IpAddr::is_ipv6);
    Ok(addresses
        .into_iter()
        .map(|address| SocketAddr::new(address, port))
        .collect())
}

fn without_dns(host: &str, hosts_file: &str) -> Vec<IpAddr> {
    if let Some(address) = short_ipv4(host) {
        return vec![address.into()];
    }
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let listed = in_hosts_file(&host, hosts_file);
    if listed.is_empty() && (host == "localhost" || host.ends_with(".localhost")) {
        return vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    }
    listed
}

fn in_hosts_file(host: &str, hosts_file: &str) -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    for line in hosts_file.lines() {
        let entry = line.split('#').next().unwrap_or_default();
        let mut words = entry.split_whitespace();
        if let Some(Ok(address)) = words.next().map(str::parse)
            && words.any(|name| name.trim_end_matches('.').eq_ignore_ascii_case(host))
        {
            addresses.push(address);
        }
    }
    addresses
}

/// Reads an address whose zeros are left out, such as `0` or `127.1`.
fn short_ipv4(host: &str) -> Option<Ipv4Addr> {
    let mut numbers = Vec::new();
    for part in host.split('.') {
        // To the C library a leading zero means octal, which nobody intends.
        if part.len() > 1 && part.starts_with('0') {
            return None;
        }
        numbers.push(part.parse::<u8>().ok()?);
    }
    match numbers[..] {
        [d] => Some(Ipv4Addr::new(0, 0, 0, d)),
        [a, d] => Some(Ipv4Addr::new(a, 0, 0, d)),
        [a, b, d] => Some(Ipv4Addr::new(a, b, 0, d)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_need_no_dns() {
        let hosts = "# 10.0.0.9 web\n10.0.0.1\tWeb alias # old\nnonsense web\nfd00::1 web\n";
        for (host, expected) in [
            ("web", "[10.0.0.1, fd00::1]"),
            ("ALIAS.", "[10.0.0.1]"),
            ("old", "[]"),
            ("localhost", "[127.0.0.1, ::1]"),
            ("app.localhost", "[127.0.0.1, ::1]"),
            ("127.1", "[127.0.0.1]"),
            ("0", "[0.0.0.0]"),
        ] {
            assert_eq!(format!("{:?}", without_dns(host, hosts)), expected);
        }
    }
}
