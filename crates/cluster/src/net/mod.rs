//! Opens TCP connections. Every host name that this program looks up goes through here.

#[cfg(target_os = "linux")]
mod dns;
#[cfg(target_os = "linux")]
mod lookup;
mod resolver;
pub(crate) mod trust;
mod verifier;

use std::{
    error::Error,
    io::{self, ErrorKind},
};

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tower::ServiceExt;

pub(crate) use self::verifier::Verifier;
pub use self::{
    resolver::{Resolver, resolve},
    trust::Trust,
};

/// Sent with every request, those to the API server included.
pub const USER_AGENT: &str = concat!("configurator/", env!("CARGO_PKG_VERSION"));

/// A connection of any kind: TCP, TLS or a Unix socket.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Connects to the host and port of a URL of any scheme. Use it in place of `HttpConnector::new()`.
pub fn connector() -> HttpConnector<Resolver> {
    let mut connector = HttpConnector::new_with_resolver(Resolver);
    connector.enforce_http(false);
    // Nagle's algorithm would stall the first request on a TLS connection by about 45 ms.
    connector.set_nodelay(true);
    connector
}

/// Connects to `host:port`, trying each address of the host.
pub async fn connect(address: &str) -> io::Result<TcpStream> {
    let url = match format!("tcp://{address}").parse::<Uri>() {
        Ok(url) if url.port().is_some() => url,
        _ => {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "expected host:port",
            ));
        }
    };
    match connector().oneshot(url).await {
        Ok(stream) => Ok(stream.into_inner()),
        Err(error) => Err(io_cause(&error)),
    }
}

/// Whether a failure to connect means only that nothing is there, as when the server has not started yet.
pub fn is_unreachable(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::NetworkDown
            | ErrorKind::AddrNotAvailable
            | ErrorKind::TimedOut
            // A Unix socket's path, or a host name.
            | ErrorKind::NotFound
            // A Unix socket whose backlog is full.
            | ErrorKind::WouldBlock
    )
}

/// The connector's own error only names a step. The one that it wraps says what happened.
fn io_cause(error: &dyn Error) -> io::Error {
    match error
        .source()
        .and_then(|cause| cause.downcast_ref::<io::Error>())
    {
        Some(cause) => io::Error::new(cause.kind(), cause.to_string()),
        None => io::Error::new(ErrorKind::InvalidInput, error.to_string()),
    }
}
