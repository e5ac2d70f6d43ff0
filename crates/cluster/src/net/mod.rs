//! What lies below HTTP: host names, TCP connections, the choice of a proxy, and the check of a TLS server.
//! Every host name that this program looks up goes through here.

#[cfg(target_os = "linux")]
mod dns;
pub(crate) mod proxy;
mod resolver;
mod trust;
mod verifier;

use std::{
    error::Error,
    io::{self, ErrorKind},
};

use configurator_util::text::error_chain;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::net::TcpStream;
use tower::ServiceExt;

#[cfg(target_os = "linux")]
pub(crate) use self::resolver::resolve;
pub use self::trust::Trust;
pub(crate) use self::{resolver::Resolver, verifier::Verifier};

/// Sent with every request, those to the API server included.
pub(crate) const USER_AGENT: &str = concat!("configurator/", env!("CARGO_PKG_VERSION"));

/// Connects to the host and port of a URL of any scheme. Use it in place of `HttpConnector::new()`.
pub(crate) fn connector() -> HttpConnector<Resolver> {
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
        Err(error) => Err(root_cause(&error)),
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

/// The outer errors of hyper and reqwest only name a step. The innermost says what happened.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> io::Error {
    let cause = error_chain(error).last().unwrap_or(error);
    let kind = cause
        .downcast_ref::<io::Error>()
        .map_or(ErrorKind::Other, io::Error::kind);
    io::Error::new(kind, cause.to_string())
}
