//! POSTs to a URL that the user gave. Such a URL often holds a token or a password, so no message repeats it.

use std::time::Duration;

use configurator_cluster::web::{Trust, WebError, fetch};
use configurator_util::credentials::split_userinfo;
use http::{Request, StatusCode, Uri, header::CONTENT_TYPE};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

pub const JSON: &str = "application/json";
const TIMEOUT: Duration = Duration::from_secs(10);

/// All but what is already an escape, and the colon after the user.
const ENCODED_IN_CREDENTIALS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%').remove(b':');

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
    #[error("it does not answer")]
    Timeout,
    #[error("it answered {0}")]
    Status(StatusCode),
}

pub struct Webhook {
    url: Uri,
    proxy: Option<Intercept>,
}

impl Webhook {
    pub fn parse(url: &str) -> Result<Self, InvalidUrl> {
        let url: Uri = encode_credentials(url.trim())
            .parse()
            .map_err(|_| InvalidUrl::Target)?;
        match url.scheme_str() {
            Some("http" | "https") => Ok(Self { url, proxy: None }),
            _ => Err(InvalidUrl::Target),
        }
    }

    pub fn with_proxy(mut self, proxy_url: &str) -> Result<Self, InvalidUrl> {
        let matcher = Matcher::builder()
            .all(encode_credentials(proxy_url))
            .build();
        let proxy = matcher.intercept(&self.url).ok_or(InvalidUrl::Proxy)?;
        if proxy.uri().scheme_str() != Some("http") {
            return Err(InvalidUrl::Proxy);
        }
        self.proxy = Some(proxy);
        Ok(self)
    }

    /// Succeeds if the answer is a 2xx.
    pub async fn post(&self, content_type: &str, body: &str) -> Result<(), WebhookError> {
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, content_type)
            .body(body.to_owned())
            .map_err(WebError::from)?;
        let response = fetch(request, Trust::System, self.proxy.as_ref());
        let (status, _body) = timeout(TIMEOUT, response)
            .await
            .map_err(|_| WebhookError::Timeout)??;
        if status.is_success() {
            Ok(())
        } else {
            Err(WebhookError::Status(status))
        }
    }
}

/// curl accepts a password with characters such as `^` or `é` as it is, but [`Uri`] does not.
fn encode_credentials(url: &str) -> String {
    let Some(parts) = split_userinfo(url) else {
        return url.to_owned();
    };
    let userinfo = utf8_percent_encode(parts.userinfo, ENCODED_IN_CREDENTIALS);
    format!("{}{userinfo}@{}", parts.scheme, parts.rest)
}
