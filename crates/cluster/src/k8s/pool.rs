//! Sends each request on a connection that has room for it, and opens another if none has.
//!
//! hyper-util's pool is not used. It keeps to one HTTP/2 connection, and queues what exceeds the server's limit of
//! streams. Watches never free theirs, so every later request would hang.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, Uri};
use http_body_util::{BodyExt, combinators::BoxBody};
use hyper::body::{Bytes, Incoming};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::timeout;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use super::{
    connection::{Connection, ConnectionProbe},
    contact,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Few, because each idle HTTP/1 connection that has died unseen costs a timeout to find out.
const MAX_IDLE_CONNECTIONS: usize = 2;

pub(super) type Connector = BoxCloneSyncService<Uri, Connection, BoxError>;
pub(super) type ApiResponse = Response<BoxBody<Bytes, hyper::Error>>;

pub(super) struct Pool {
    connector: Connector,
    /// Each open request holds a clone of its connection's `Arc`, until the answer's body is dropped.
    connections: Mutex<Vec<Arc<Connection>>>,
    /// Held while a connection is being opened, so that the requests that come meanwhile share it.
    connecting: tokio::sync::Mutex<()>,
}

impl Pool {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            connections: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
        }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<ApiResponse, BoxError> {
        let result = self.send_on_any_connection(request).await;
        match &result {
            Ok(response) => contact::record_answer(response.status()),
            Err(_) => contact::record_failure(),
        }
        result
    }

    async fn send_on_any_connection(
        &self,
        mut request: Request<Body>,
    ) -> Result<ApiResponse, BoxError> {
        let url = request.uri().clone();
        let mut is_last_try = false;
        loop {
            let connection = match self.find_room() {
                Some(connection) => connection,
                None => {
                    is_last_try = true;
                    self.connect(&url).await?
                }
            };
            if let Some(probe) = request.extensions().get::<ConnectionProbe>() {
                probe.record(&connection);
            }
            let mut error = match connection.send(request).await {
                Ok(response) => return Ok(hold_until_dropped(response, connection)),
                Err(error) => error,
            };
            match error.take_message() {
                // The server had closed the connection while it was in the pool.
                Some(unsent) if !is_last_try => request = unsent,
                _ => return Err(error.into_error().into()),
            }
            *request.uri_mut() = url.clone();
            connection.retire();
        }
    }

    /// Prefers the oldest connection, so that the others become idle and are closed.
    fn find_room(&self) -> Option<Arc<Connection>> {
        let mut connections = self.connections.lock();
        connections.retain(|connection| connection.is_usable());
        let mut idle = 0;
        connections.retain(|connection| {
            if open_requests(connection) > 0 {
                return true;
            }
            idle += 1;
            idle <= MAX_IDLE_CONNECTIONS
        });
        connections
            .iter()
            .find(|connection| connection.has_room(open_requests(connection)))
            .cloned()
    }

    async fn connect(&self, url: &Uri) -> Result<Arc<Connection>, BoxError> {
        let turn = self.connecting.lock().await;
        if let Some(connection) = self.find_room() {
            return Ok(connection);
        }
        let is_http1 = self
            .connections
            .lock()
            .iter()
            .any(|other| !other.is_http2());
        if is_http1 {
            // Nobody else could use the new connection, so nobody need wait for it.
            drop(turn);
        }
        let opening = self.connector.clone().oneshot(url.clone());
        let Ok(opened) = timeout(CONNECT_TIMEOUT, opening).await else {
            return Err(format!("no connection within {CONNECT_TIMEOUT:?}").into());
        };
        let connection = Arc::new(opened?);
        contact::record_handshake();
        self.connections.lock().push(Arc::clone(&connection));
        Ok(connection)
    }
}

fn open_requests(pooled: &Arc<Connection>) -> usize {
    Arc::strong_count(pooled) - 1
}

fn hold_until_dropped(response: Response<Incoming>, connection: Arc<Connection>) -> ApiResponse {
    let hold = move |frame| {
        let _held = &connection;
        frame
    };
    response.map(|body| body.map_frame(hold).boxed())
}
