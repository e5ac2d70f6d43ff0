//! Makes the client: TCP, a proxy, TLS, the pool, `Retry-After` and the credentials, from the bottom up.

use std::{path::Path, sync::Arc};

use http::{HeaderMap, HeaderValue, Uri, header::USER_AGENT};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::{
    client::legacy::connect::proxy::{SocksV5, Tunnel},
    rt::TokioIo,
};
use kube::{Client, client::ConfigExt};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};

use super::{
    connection::Connection,
    error::without_secrets,
    kubeconfig::{ClusterAccess, FindClusterError, GivenToken, find_cluster, surrounding_cluster},
    pool::{Connector, Pool},
    proxy::Proxy,
    throttle::{HttpService, holding, resending},
    tls::{Tls, TlsError},
    token_file::{TokenError, TokenFile},
};
use crate::net;

const PRODUCT: HeaderValue = HeaderValue::from_static(net::USER_AGENT);

/// Opens a stream to the API server, on which its TLS has yet to start. The stream's own TLS is an HTTPS proxy's.
type Transport = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    FindCluster(#[from] FindClusterError),
    #[error("cannot make a client for the cluster: {0}")]
    Tls(#[from] TlsError),
    #[error("cannot use the kubeconfig: {0}")]
    Token(#[from] TokenError),
    #[error("cannot make a client for the cluster: {}", without_secrets(.0))]
    Credentials(#[from] kube::Error),
}

/// A client for a command, on the cluster that kubectl would use or else the one around this pod. Nothing is sent yet.
///
/// A request that is answered with `Retry-After` waits and is sent again.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<Client, ConnectError> {
    let access = find_cluster(kubeconfig, context).await?;
    build_client(access, resending)
}

/// Like [`connect`], for a program that runs on. It has retry loops of its own, which say why they wait, so a request
/// that is answered with `Retry-After` fails.
pub async fn connect_daemon(kubeconfig: Option<&Path>) -> Result<Client, ConnectError> {
    let access = find_cluster(kubeconfig, None).await?;
    build_client(access, holding)
}

/// Like [`connect_daemon`] without a path, and takes any certificate for the API server's.
pub async fn connect_daemon_unverified() -> Result<Client, ConnectError> {
    let mut access = find_cluster(None, None).await?;
    access.config.accept_invalid_certs = true;
    build_client(access, holding)
}

/// Like [`connect_daemon`], but only ever to the cluster around this pod.
pub async fn connect_agent(token: Option<GivenToken>) -> Result<Client, ConnectError> {
    build_client(surrounding_cluster(token).await?, holding)
}

fn build_client(
    access: ClusterAccess,
    obey_retry_after: fn(HttpService) -> HttpService,
) -> Result<Client, ConnectError> {
    let ClusterAccess { mut config, proxy } = access;
    config.headers.push((USER_AGENT, PRODUCT));
    let token_file = TokenFile::take_from(&mut config.auth_info)?;
    let tls = Tls::new(&config)?;

    let connector = tls
        .wrap(transport(proxy, &tls))
        .and_then(Connection::handshake);
    let pool = Arc::new(Pool::new(Connector::new(connector)));
    let http = service_fn(move |mut request| {
        if let Some(token_file) = &token_file {
            token_file.authorize(&mut request);
        }
        let pool = Arc::clone(&pool);
        async move { pool.send(request).await }
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(obey_retry_after(HttpService::new(http)));
    Ok(Client::new(service, config.default_namespace))
}

fn transport(proxy: Option<Proxy>, tls: &Tls) -> Transport {
    let tcp = net::connector();
    match proxy {
        None => Transport::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        ),
        Some(Proxy::Http {
            address,
            authorization,
        }) => {
            let headers = HeaderMap::from_iter([(USER_AGENT, PRODUCT)]);
            let mut tunnel = Tunnel::new(address, tls.wrap_for_proxy(tcp)).with_headers(headers);
            if let Some(authorization) = authorization {
                tunnel = tunnel.with_auth(authorization);
            }
            Transport::new(tunnel.map_err(BoxError::from))
        }
        Some(Proxy::Socks5 {
            address,
            user_and_password,
        }) => {
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = user_and_password {
                socks = socks.with_auth(user, password);
            }
            Transport::new(
                socks
                    .map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            )
        }
    }
}
