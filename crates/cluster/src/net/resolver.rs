//! Turns a host name into addresses, for hyper, for reqwest and for `host:port`.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
    task::{Context, Poll},
    vec,
};

use configurator_util::url::Host;
use futures::{FutureExt, future::BoxFuture};
use hyper_util::client::legacy::connect::dns::Name;

#[cfg(target_os = "linux")]
use super::dns::lookup as system_lookup;

/// [`lookup`] for the connectors of hyper and reqwest, which fill in the port.
#[derive(Clone, Copy)]
pub struct Resolver;

impl tower::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        async move { lookup(name.as_str(), 0).await.map(Vec::into_iter) }.boxed()
    }
}

impl reqwest::dns::Resolve for Resolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        Box::pin(async move {
            let addresses = lookup(name.as_str(), 0).await?;
            Ok(Box::new(addresses.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

/// The addresses that `host:port` stands for. Use it in place of `ToSocketAddrs` on a text.
#[cfg(target_os = "linux")]
pub async fn resolve(address: &str) -> io::Result<Vec<SocketAddr>> {
    if let Ok(literal) = address.parse() {
        return Ok(vec![literal]);
    }
    if let Some((host, port)) = address.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        return lookup(host, port).await;
    }
    Err(io::Error::new(
        ErrorKind::InvalidInput,
        "expected host:port",
    ))
}

/// Gives at least one address, IPv4 first. Every failure is of the kind `NotFound`.
async fn lookup(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // An address may leave out its zeros, as `127.1` does.
    if let Ok(Host::Ipv4(address)) = Host::parse(host) {
        return Ok(vec![(address, port).into()]);
    }
    let mut addresses = Box::pin(system_lookup(host)).await.map_err(|error| {
        let message = format!("cannot look up {host}: {error}");
        io::Error::new(ErrorKind::NotFound, message)
    })?;
    addresses.sort_by_key(IpAddr::is_ipv6);
    let with_port = |address| SocketAddr::new(address, port);
    Ok(addresses.into_iter().map(with_port).collect())
}

/// On macOS and Windows only the system knows the resolvers, such as a VPN's.
#[cfg(not(target_os = "linux"))]
async fn system_lookup(host: &str) -> io::Result<Vec<IpAddr>> {
    let addresses = tokio::net::lookup_host((host, 0)).await?;
    Ok(addresses.map(|address| address.ip()).collect())
}
