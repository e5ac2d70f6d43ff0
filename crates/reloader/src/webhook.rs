//! POSTs to a URL that the user gave. Such a URL often holds a token or a password, so no message repeats it.

use std::time::Duration;

use configurator_cluster::web::{Proxy, Request, WebError};
use configurator_util::url::{Url, parse_http_url};
use http::{Method, StatusCode, header::CONTENT_TYPE};

pub const JSON: &str = "application/json";
const TIMEOUT: Duration = Duration::from_secs(10);

/// Its message follows the name of the setting and "is".
#[derive(Debug, thiserror::Error)]
pub enum InvalidUrl {
    #[error("not an http:// or https:// URL")]
    Target,
    #[error("not an http:// URL")]
    Proxy,
}

#[derive(Debug, thiserror::Error)]
pub enum WebhookError {
    #[error(transparent)]
    Request(#[from] WebError),
    #[error("it answered {0}")]
    Status(StatusCode),
}

pub struct Webhook {
    url: Url,
    proxy: Proxy,
}

impl Webhook {
    pub fn parse(url: &str) -> Result<Self, InvalidUrl> {
        Ok(Self {
            url: parse_http_url(url).map_err(|_| InvalidUrl::Target)?,
            proxy: Proxy::None,
        })
    }

    /// The proxy's scheme may be left out.
    pub fn with_proxy(mut self, proxy: &str) -> Result<Self, InvalidUrl> {
        let scheme = if proxy.contains("://") { "" } else { "http://" };
        match parse_http_url(&format!("{scheme}{proxy}")) {
            Ok(url) if url.scheme() == "http" => self.proxy = Proxy::Url(url),
            _ => return Err(InvalidUrl::Proxy),
        }
        Ok(self)
    }

    /// Succeeds if the answer is a 2xx.
    pub async fn post(&self, content_type: &str, body: &str) -> Result<(), WebhookError> {
        let mut request = Request::new(Method::POST, self.url.clone(), TIMEOUT);
        request.add_header(CONTENT_TYPE, content_type);
        request.body = body.to_owned();
        request.proxy = self.proxy.clone();
        let status = request.send().await?.status;
        if status.is_success() {
            Ok(())
        } else {
            Err(WebhookError::Status(status))
        }
    }
}
