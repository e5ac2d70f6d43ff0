//! One connection to the API server, over HTTP/2 or HTTP/1.

use std::{
    future::poll_fn,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Request, Response, Uri, header::HOST};
use hyper::{
    body::Incoming,
    client::conn::{TrySendError, http1, http2},
    rt::{Read, Write},
};
use hyper_util::{
    client::legacy::connect,
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tower::BoxError;

const PING_INTERVAL: Duration = Duration::from_secs(25);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// HTTP/1 has no pings, so a connection that has been idle for longer may have died unseen.
const MAX_HTTP1_IDLE_TIME: Duration = Duration::from_secs(90);
/// What the server may send ahead of our reading, which we must then hold.
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
/// So large that watches which are not being read never hold up the others.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
/// hyper gives no signal when the server's settings have arrived.
const SETTINGS_POLL_INTERVAL: Duration = Duration::from_millis(1);

type SendResult = Result<Response<Incoming>, TrySendError<Request<Body>>>;

pub(super) struct Connection {
    sender: Mutex<Sender>,
    is_retired: AtomicBool,
}

/// Put into a request's extensions, it learns which connection the request went on. kube's client does not tell.
#[derive(Clone, Default)]
pub(super) struct ConnectionProbe(Arc<Mutex<Weak<Connection>>>);

impl ConnectionProbe {
    pub fn record(&self, connection: &Arc<Connection>) {
        *self.0.lock() = Arc::downgrade(connection);
    }

    /// The connection of the last request, if it is still open.
    pub fn connection(&self) -> Option<Arc<Connection>> {
        self.0.lock().upgrade()
    }
}

enum Sender {
    Http1 {
        sender: http1::SendRequest<Body>,
        used_at: Instant,
    },
    Http2 {
        sender: http2::SendRequest<Body>,
        /// The server's limit, which it may change at any time.
        max_streams: Arc<AtomicUsize>,
    },
}

impl Connection {
    /// Starts the protocol that TLS has agreed on.
    pub async fn handshake<S>(stream: S) -> Result<Self, BoxError>
    where
        S: Read + Write + connect::Connection + Unpin + Send + 'static,
    {
        let sender = if stream.connected().is_negotiated_h2() {
            start_http2(stream).await?
        } else {
            let (sender, driver) = http1::handshake(stream).await?;
            tokio::spawn(driver);
            let used_at = Instant::now();
            Sender::Http1 { sender, used_at }
        };
        Ok(Self {
            sender: Mutex::new(sender),
            is_retired: AtomicBool::new(false),
        })
    }

    /// Keeps new requests off the connection. It is closed when those that are open have ended.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub fn is_http2(&self) -> bool {
        matches!(*self.sender.lock(), Sender::Http2 { .. })
    }

    pub fn is_usable(&self) -> bool {
        if self.is_retired.load(Ordering::Relaxed) {
            return false;
        }
        match &*self.sender.lock() {
            Sender::Http1 { sender, used_at } => {
                !sender.is_closed() && used_at.elapsed() < MAX_HTTP1_IDLE_TIME
            }
            Sender::Http2 { sender, .. } => !sender.is_closed(),
        }
    }

    /// Whether one more request would be sent at once.
    pub fn has_room(&self, open_requests: usize) -> bool {
        match &*self.sender.lock() {
            Sender::Http1 { sender, .. } => open_requests == 0 && sender.is_ready(),
            Sender::Http2 { max_streams, .. } => {
                open_requests < max_streams.load(Ordering::Relaxed)
            }
        }
    }

    /// If nothing was sent, the error gives the request back.
    pub fn send(&self, mut request: Request<Body>) -> BoxFuture<'static, SendResult> {
        match &mut *self.sender.lock() {
            Sender::Http1 { sender, used_at } => {
                *used_at = Instant::now();
                move_host_to_header(&mut request);
                sender.try_send_request(request).boxed()
            }
            Sender::Http2 { sender, .. } => sender.try_send_request(request).boxed(),
        }
    }
}

/// Ends when the server has said how many streams it allows.
async fn start_http2<S>(stream: S) -> Result<Sender, BoxError>
where
    S: Read + Write + Unpin + Send + 'static,
{
    let (sender, mut driver) = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .initial_max_send_streams(0)
        .handshake(stream)
        .await?;
    while driver.current_max_send_streams() == 0 {
        tokio::select! {
            ended = &mut driver => {
                ended?;
                return Err("the server closed the connection".into());
            }
            () = sleep(SETTINGS_POLL_INTERVAL) => {}
        }
    }

    let max_streams = Arc::new(AtomicUsize::new(driver.current_max_send_streams()));
    let latest_limit = Arc::clone(&max_streams);
    tokio::spawn(poll_fn(move |context| {
        latest_limit.store(driver.current_max_send_streams(), Ordering::Relaxed);
        driver.poll_unpin(context)
    }));
    Ok(Sender::Http2 {
        sender,
        max_streams,
    })
}

/// HTTP/1 has only the path in a request's first line.
fn move_host_to_header(request: &mut Request<Body>) {
    let url = request.uri().clone();
    let host = url.host().unwrap_or_default();
    let address = match url.port() {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    };
    if let Ok(address) = HeaderValue::try_from(address) {
        request.headers_mut().insert(HOST, address);
    }
    if let Some(path) = url.path_and_query() {
        *request.uri_mut() = Uri::from(path.clone());
    }
}
