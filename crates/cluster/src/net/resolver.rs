//! Turns a host name into addresses, for hyper and for `host:port`.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    task::{Context, Poll},
    vec,
};

use futures::{FutureExt, future::BoxFuture};
use hyper_util::client::legacy::connect::dns::Name;

#[cfg(target_os = "linux")]
use super::lookup::lookup;

/// [`lookup`] for hyper's connector.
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
        // The connector fills in the port.
        async move { lookup(name.as_str(), 0).await.map(Vec::into_iter) }.boxed()
    }
}

/// The addresses that `host:port` stands for. Use it in place of `ToSocketAddrs` on a text.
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

/// On macOS and Windows only the system knows the resolvers, such as a VPN's.
#[cfg(not(target_os = "linux"))]
async fn lookup(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    match tokio::net::lookup_host((host, port)).await {
        Ok(addresses) => Ok(addresses.collect()),
        Err(error) => Err(io::Error::new(
            ErrorKind::NotFound,
            format!("cannot look up {host}: {error}"),
        )),
    }
}
