//! Makes one HTTP request to something that is not the API server. Deadlines are the caller's to set.

mod private_cert;
mod request;
mod tls;
mod verifier;

use std::{error::Error, io, pin::pin};

use configurator_util::text::causes;
use http::{
    Request, Response, StatusCode, Uri,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
};
use http_body_util::BodyExt;
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::{
    client::{legacy::connect::proxy::Tunnel, proxy::matcher::Intercept},
    rt::TokioIo,
};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt};

use self::{
    request::{Endpoint, InvalidRequest},
    tls::TlsError,
};
pub use self::{
    request::{is_same_origin, parse_http_url, parse_url, resolve_url, without_credentials},
    tls::Trust,
};
use crate::{net, net::Stream};

/// Of a longer response the rest is not read.
const MAX_BODY_BYTES: usize = 1024 * 1024;

/// No message holds any part of the URL but its host, since the rest may be a credential.
#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error(transparent)]
    InvalidRequest(#[from] InvalidRequest),
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("cannot connect through the proxy: {}", causes(.0.as_ref()))]
    Proxy(BoxError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("{}", causes(.0))]
    Exchange(#[from] hyper::Error),
}

impl From<http::Error> for WebError {
    fn from(error: http::Error) -> Self {
        Self::InvalidRequest(error.into())
    }
}

/// Sends `request`, through a tunnel if there is a `proxy`, and gives the response's status and body.
pub async fn fetch(
    request: Request<String>,
    trust: Trust<'_>,
    proxy: Option<&Intercept>,
) -> Result<(StatusCode, String), WebError> {
    let response = fetch_bytes(request, trust, proxy, MAX_BODY_BYTES).await?;
    Ok(as_text(&response))
}

/// Like [`fetch`], with the headers and the body as they came. It stops reading once it has `max_bytes`.
pub async fn fetch_bytes(
    request: Request<String>,
    trust: Trust<'_>,
    proxy: Option<&Intercept>,
    max_bytes: usize,
) -> Result<Response<Vec<u8>>, WebError> {
    let connection = match proxy {
        Some(proxy) => Connection::open_through(proxy, request.uri(), trust).await?,
        None => Connection::open(request.uri(), trust).await?,
    };
    connection.exchange(request, max_bytes).await
}

fn as_text(response: &Response<Vec<u8>>) -> (StatusCode, String) {
    let text = String::from_utf8_lossy(response.body());
    (response.status(), text.into_owned())
}

/// A connection on which nothing has been sent yet. Opening it is a step of its own, so that a caller can tell a
/// request that never left from one that may have had an effect.
pub struct Connection(Box<dyn Stream>);

impl Connection {
    pub async fn open(url: &Uri, trust: Trust<'_>) -> Result<Self, WebError> {
        let endpoint = Endpoint::of(url)?;
        let stream = net::connect(&endpoint.address())
            .await
            .map_err(WebError::Connect)?;
        Self::secure(stream, &endpoint, trust).await
    }

    async fn open_through(
        proxy: &Intercept,
        url: &Uri,
        trust: Trust<'_>,
    ) -> Result<Self, WebError> {
        let endpoint = Endpoint::of(url)?;
        let mut tunnel = Tunnel::new(proxy.uri().clone(), net::connector());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        // The tunnel would take a URL without a port to mean 443, whatever its scheme.
        let destination = endpoint.address().parse().map_err(http::Error::from)?;
        let stream = tunnel
            .oneshot(destination)
            .await
            .map_err(|error| WebError::Proxy(error.into()))?;
        Self::secure(stream.into_inner(), &endpoint, trust).await
    }

    async fn secure(
        stream: TcpStream,
        endpoint: &Endpoint<'_>,
        trust: Trust<'_>,
    ) -> Result<Self, WebError> {
        if endpoint.is_https {
            let stream = tls::handshake(stream, endpoint.host, trust).await?;
            Ok(Self(Box::new(stream)))
        } else {
            Ok(Self(Box::new(stream)))
        }
    }

    /// Gives the response's status and body.
    pub async fn send(self, request: Request<String>) -> Result<(StatusCode, String), WebError> {
        Ok(as_text(&self.exchange(request, MAX_BODY_BYTES).await?))
    }

    async fn exchange(
        self,
        request: Request<String>,
        max_bytes: usize,
    ) -> Result<Response<Vec<u8>>, WebError> {
        let request = request::for_the_wire(request)?;
        let (mut sender, driver) = http1::Builder::new()
            // Small servers often look for `Content-Length` as curl spells it.
            .title_case_headers(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .handshake(TokioIo::new(self.0))
            .await?;
        let mut exchange = pin!(async {
            let response = sender.send_request(request).await?;
            Ok(read_body(response, max_bytes).await?)
        });
        // The driver is not spawned, so that the connection closes when the caller gives up.
        tokio::select! {
            result = &mut exchange => result,
            // However the connection ended, the exchange learns of it.
            _ = driver => exchange.await,
        }
    }
}

async fn read_body(
    response: Response<Incoming>,
    max_bytes: usize,
) -> Result<Response<Vec<u8>>, hyper::Error> {
    let (head, mut body) = response.into_parts();
    let headers = &head.headers;
    let ends_at_close =
        !headers.contains_key(CONTENT_LENGTH) && !headers.contains_key(TRANSFER_ENCODING);
    let mut bytes = Vec::new();
    while bytes.len() < max_bytes
        && let Some(frame) = body.frame().await
    {
        match frame {
            Ok(frame) => bytes.extend(frame.into_data().unwrap_or_default()),
            // Many small servers close without ending TLS first.
            Err(error) if ends_at_close && is_unexpected_eof(&error) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(Response::from_parts(head, bytes))
}

fn is_unexpected_eof(error: &hyper::Error) -> bool {
    error
        .source()
        .and_then(|cause| cause.downcast_ref::<io::Error>())
        .is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}
