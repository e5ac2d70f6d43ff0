//! Makes one HTTP request to something that is not the API server.
//!
//! Each request has a client and a connection of its own. They cost little to make, leave nothing on the heap, and
//! tell a request that never left from one that may have had an effect, which a pooled connection would not.

use std::{
    env, io,
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use configurator_util::url::{InvalidUrl, Url, basic_authorization, take_credentials};
use flate2::read::MultiGzDecoder;
use http::{
    HeaderMap, Method, StatusCode,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING},
};
use reqwest::{Client, ClientBuilder, RequestBuilder, redirect::Policy};
use rustls::{ClientConfig, client::Resumption};
use tokio::time::timeout;
use tower::util::MapResponseLayer;

use crate::net::{self, Resolver, Trust, Verifier};

pub struct Request {
    pub method: Method,
    /// Its `user:password@` is sent as basic authentication, unless `headers` has an `Authorization`.
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// For all of it, from the lookup to the end of the response.
    pub timeout: Duration,
    pub trust: Trust,
    pub proxy: Proxy,
    /// With 0, a redirect is the response. `Authorization` is not sent on to another origin.
    pub max_redirects: usize,
    pub accepts_gzip: bool,
    /// Reading stops once the body has this many bytes, counted after it is unpacked.
    pub max_body_bytes: usize,
}

#[derive(Clone)]
pub enum Proxy {
    None,
    Url(Url),
    /// `HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY`, and `NO_PROXY`.
    Environment,
}

pub struct Response {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// No message holds any part of the URL but its host, since the rest may be a credential.
#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error(transparent)]
    Url(#[from] InvalidUrl),
    #[error("{0}")]
    InvalidRequest(String),
    /// In the lookup, the proxy, TCP or TLS.
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("cannot connect within {0:?}")]
    ConnectTimeout(Duration),
    #[error("it does not answer within {0:?}")]
    Timeout(Duration),
    #[error("{0}")]
    Exchange(io::Error),
    #[error("it is over the limit of {0} redirects")]
    TooManyRedirects(usize),
}

impl Request {
    /// A request with no proxy and no redirects, which trusts the image's certificates and reads 1 MiB at most.
    pub fn new(method: Method, url: Url, timeout: Duration) -> Self {
        Self {
            method,
            url,
            headers: Vec::new(),
            body: String::new(),
            timeout,
            trust: Trust::System,
            proxy: Proxy::None,
            max_redirects: 0,
            accepts_gzip: false,
            max_body_bytes: 1024 * 1024,
        }
    }

    pub fn add_header(&mut self, name: impl ToString, value: impl Into<String>) {
        self.headers.push((name.to_string(), value.into()));
    }

    pub async fn send(&self) -> Result<Response, WebError> {
        let has_connected = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_connected);
        let note_connection = MapResponseLayer::new(move |connection| {
            flag.store(true, Ordering::Relaxed);
            connection
        });
        let client = self.client()?.connector_layer(note_connection).build();
        let client = client.map_err(|error| self.classify(&error))?;

        match timeout(self.timeout, Box::pin(self.exchange(&client))).await {
            Ok(result) => result,
            Err(_) if has_connected.load(Ordering::Relaxed) => Err(WebError::Timeout(self.timeout)),
            Err(_) => Err(WebError::ConnectTimeout(self.timeout)),
        }
    }

    fn client(&self) -> Result<ClientBuilder, WebError> {
        let redirects = match self.max_redirects {
            0 => Policy::none(),
            max => Policy::limited(max),
        };
        let tls = tls_config(self.trust.clone())
            .map_err(|error| WebError::InvalidRequest(error.to_string()))?;
        let client = Client::builder()
            .user_agent(net::USER_AGENT)
            .dns_resolver(Resolver)
            .tls_backend_preconfigured(tls)
            .pool_max_idle_per_host(0)
            .redirect(redirects)
            // It would pass the URL's query on to the next server.
            .referer(false)
            // Small servers often look for `Content-Length` as curl spells it.
            .http1_title_case_headers()
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true);
        Ok(match &self.proxy {
            Proxy::None => client.no_proxy(),
            Proxy::Url(url) => {
                let proxy = reqwest::Proxy::all(url.clone());
                client.proxy(proxy.map_err(|error| self.classify(&error))?)
            }
            Proxy::Environment => client.proxy(reqwest::Proxy::custom(proxy_from_env)),
        })
    }

    fn build(&self, client: &Client) -> RequestBuilder {
        let has_header = |wanted: &str| {
            let mut names = self.headers.iter().map(|(name, _)| name);
            names.any(|name| name.eq_ignore_ascii_case(wanted))
        };
        let mut url = self.url.clone();
        let credentials = take_credentials(&mut url);
        let mut request = client.request(self.method.clone(), url);
        for (name, value) in &self.headers {
            request = request.header(name, value.as_bytes());
        }
        if let Some(credentials) = credentials
            && !has_header(AUTHORIZATION.as_str())
        {
            request = request.header(AUTHORIZATION, basic_authorization(&credentials));
        }
        if self.accepts_gzip {
            request = request.header(ACCEPT_ENCODING, "gzip");
        }
        // hyper leaves out the length of an empty body, and some servers then answer 411.
        if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method)
            && !has_header(CONTENT_LENGTH.as_str())
            && !has_header(TRANSFER_ENCODING.as_str())
        {
            request = request.header(CONTENT_LENGTH, self.body.len());
        }
        request.body(self.body.clone())
    }

    async fn exchange(&self, client: &Client) -> Result<Response, WebError> {
        let sent = self.build(client).send().await;
        let mut response = sent.map_err(|error| self.classify(&error))?;
        let ends_at_close = !response.headers().contains_key(CONTENT_LENGTH)
            && !response.headers().contains_key(TRANSFER_ENCODING);
        let mut body = Vec::new();
        while body.len() < self.max_body_bytes {
            match response.chunk().await {
                Ok(Some(chunk)) => body.extend(chunk),
                Ok(None) => break,
                // Many small servers close without ending TLS first.
                Err(error) if ends_at_close && is_unexpected_eof(&error) => break,
                Err(error) => return Err(self.classify(&error)),
            }
        }
        let is_whole = body.len() < self.max_body_bytes;
        if self.accepts_gzip && is_whole && !body.is_empty() && is_gzipped(response.headers()) {
            body = self.unpack(&body).map_err(WebError::Exchange)?;
        }
        let status = response.status();
        Ok(Response { status, body })
    }

    /// reqwest's own decoder drops all that follows the first member of a gzip stream, with no error.
    fn unpack(&self, packed: &[u8]) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        let mut decoder = MultiGzDecoder::new(packed).take(self.max_body_bytes as u64);
        decoder.read_to_end(&mut body)?;
        Ok(body)
    }

    /// Only the root cause is kept, since reqwest's own message holds the URL.
    fn classify(&self, error: &reqwest::Error) -> WebError {
        let cause = net::root_cause(error);
        if error.is_builder() {
            WebError::InvalidRequest(cause.to_string())
        } else if error.is_redirect() {
            WebError::TooManyRedirects(self.max_redirects)
        } else if error.proxy_url().is_some() {
            WebError::Connect(io::Error::other(format!("{cause}, at the proxy")))
        } else if error.is_connect() {
            WebError::Connect(cause)
        } else {
            WebError::Exchange(cause)
        }
    }
}

fn tls_config(trust: Trust) -> Result<ClientConfig, rustls::Error> {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum algorithms, but is the one provider that we link"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier::new(trust, &provider);
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(config)
}

fn proxy_from_env(url: &Url) -> Option<String> {
    let server = url.as_str().parse().ok()?;
    let variable = |name: &str| env::var(name).ok();
    let (_name, proxy) = net::proxy::from_env(&server, Some("ALL_PROXY"), variable)?;
    Some(proxy)
}

fn is_gzipped(headers: &HeaderMap) -> bool {
    let Some(encoding) = headers.get(CONTENT_ENCODING) else {
        return false;
    };
    let encoding = encoding.as_bytes().to_ascii_lowercase();
    encoding == b"gzip" || encoding == b"x-gzip"
}

fn is_unexpected_eof(error: &reqwest::Error) -> bool {
    net::root_cause(error).kind() == io::ErrorKind::UnexpectedEof
}
