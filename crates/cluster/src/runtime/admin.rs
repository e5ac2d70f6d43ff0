//! The admin server: plain HTTP for metrics and probes.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::{
    encoding::text::encode,
    registry::{Metric, Registry},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};
use tracing::{debug, info};

use crate::net;

const MAX_CONNECTIONS: usize = 64;
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(10);
/// A failed `accept`, as when file descriptors run out, would fail again at once.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Starts an address that is the path of a Unix socket.
pub const UNIX_PREFIX: &str = "unix:";
pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub type Page = Response<String>;

/// Gives the page for a path, or `None` for a 404.
pub trait Routes: Fn(&str) -> Option<Page> + Send + Sync + 'static {}

impl<F: Fn(&str) -> Option<Page> + Send + Sync + 'static> Routes for F {}

/// Listens on `address`, and serves `routes` in the background. `:9090` means every interface.
pub async fn serve(address: &str, routes: impl Routes) -> io::Result<()> {
    let failed = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    };
    #[cfg(unix)]
    if let Some(path) = address.strip_prefix(UNIX_PREFIX) {
        let listener = bind_unix(path).map_err(failed)?;
        info!("listening on {address}");
        tokio::spawn(accept_connections(listener, Arc::new(routes)));
        return Ok(());
    }
    let listener = bind(address).await.map_err(failed)?;
    info!("listening on {}", listener.local_addr()?);
    tokio::spawn(accept_connections(listener, Arc::new(routes)));
    Ok(())
}

/// Takes the place of a socket that an earlier run has left.
#[cfg(unix)]
fn bind_unix(path: &str) -> io::Result<tokio::net::UnixListener> {
    use std::{fs, os::unix::fs::FileTypeExt};

    if fs::symlink_metadata(path).is_ok_and(|old| old.file_type().is_socket()) {
        fs::remove_file(path)?;
    }
    tokio::net::UnixListener::bind(path)
}

async fn bind(address: &str) -> io::Result<TcpListener> {
    let Some(port) = address.strip_prefix(':') else {
        return TcpListener::bind(&*net::resolve(address).await?).await;
    };
    match TcpListener::bind(format!("[::]:{port}")).await {
        Ok(dual_stack) => Ok(dual_stack),
        // The host may have no IPv6.
        Err(_) => TcpListener::bind(format!("0.0.0.0:{port}")).await,
    }
}

trait Listener {
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    fn next_stream(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

impl Listener for TcpListener {
    type Stream = tokio::net::TcpStream;

    async fn next_stream(&self) -> io::Result<Self::Stream> {
        Ok(self.accept().await?.0)
    }
}

#[cfg(unix)]
impl Listener for tokio::net::UnixListener {
    type Stream = tokio::net::UnixStream;

    async fn next_stream(&self) -> io::Result<Self::Stream> {
        Ok(self.accept().await?.0)
    }
}

async fn accept_connections(listener: impl Listener, routes: Arc<dyn Routes>) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
        match listener.next_stream().await {
            Ok(stream) => {
                let routes = Arc::clone(&routes);
                tokio::spawn(async move {
                    let _permit = permit;
                    answer_one_request(stream, routes).await;
                });
            }
            Err(error) => {
                debug!("cannot accept a connection: {error}");
                sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}

async fn answer_one_request(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Arc<dyn Routes>) {
    let service = service_fn(move |request: Request<Incoming>| {
        let page = match routes(request.uri().path()) {
            Some(page) => page,
            None => text(StatusCode::NOT_FOUND, "not found"),
        };
        std::future::ready(Ok::<_, Infallible>(page))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    if let Ok(Err(error)) = timeout(MAX_CONNECTION_AGE, connection).await {
        debug!("a request failed: {error}");
    }
}

/// A page with one line of text.
pub fn text(status: StatusCode, line: &str) -> Page {
    page(status, PLAIN_TEXT, format!("{line}\n"))
}

/// The page of a probe: 200, or 503 with the fault.
pub fn probe(fault: Option<String>) -> Page {
    match fault {
        None => text(StatusCode::OK, "ok"),
        Some(fault) => text(StatusCode::SERVICE_UNAVAILABLE, &fault),
    }
}

/// Makes a metric, and has `registry` show it.
pub fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// The page for `/metrics`.
pub fn metrics(registry: &Registry) -> Page {
    let mut body = String::new();
    match encode(&mut body, registry) {
        Ok(()) => page(StatusCode::OK, OPEN_METRICS, body),
        Err(_) => text(
            StatusCode::INTERNAL_SERVER_ERROR,
            "cannot encode the metrics",
        ),
    }
}

pub fn page(status: StatusCode, content_type: &'static str, body: String) -> Page {
    let mut page = Response::new(body);
    *page.status_mut() = status;
    page.headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    page
}
