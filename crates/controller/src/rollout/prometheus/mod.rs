//! Asks Prometheus, or anything with its query API, for the present value of a query.
//!
//! The address and the credentials are the controller's own. A rollout gives only the text of a query, and no redirect
//! is followed, so the credentials reach no other server.

mod answer;
mod header;

use std::{collections::HashSet, path::PathBuf, time::Duration};

use configurator_cluster::web::{Request, WebError};
use configurator_util::url::{Url, parse_http_url};
use http::{
    HeaderName, Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use self::header::{Header, HeaderError};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A shorter word of a header is no credential, and hiding it would garble a message.
const MIN_SECRET_BYTES: usize = 8;

/// The controller's flags, as they were written.
#[derive(Default)]
pub struct PrometheusOptions {
    /// `/api/v1/query` lies under it. Its credentials and its query string are kept.
    pub url: String,
    /// Each is `NAME=VALUE`.
    pub headers: Vec<String>,
    /// Each is `NAME=FILE`.
    pub header_files: Vec<String>,
    pub token_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Prometheus {
    query_url: Url,
    headers: Vec<Header>,
}

/// None repeats a flag's value, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum OptionsError {
    #[error(
        "--prometheus is not an http:// or https:// URL, such as http://prometheus.monitoring:9090"
    )]
    InvalidUrl,
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(
        "the header {0} is given twice for Prometheus; keep one. A token and a user in the URL each set authorization"
    )]
    Repeated(HeaderName),
}

#[derive(Debug, thiserror::Error)]
enum PrometheusError {
    #[error(transparent)]
    Request(#[from] WebError),
    #[error("Prometheus does not answer within {TIMEOUT:?}")]
    Timeout,
    #[error("Prometheus answered {0}; check --prometheus")]
    Status(StatusCode),
    #[error("Prometheus answered {0}; check --prometheus-token-file and --prometheus-header")]
    Denied(StatusCode),
    #[error("Prometheus says: {0}")]
    Query(String),
    #[error("Prometheus may have left data out: {0}")]
    Partial(String),
    #[error(
        "it returns a range or a string; write a query that returns an instant vector or a scalar"
    )]
    NotANumber,
    #[error("it returns a histogram; make a number of it, as with histogram_quantile")]
    Histogram,
    #[error(
        "the answer is over 1 MiB, or not from Prometheus; aggregate the query, or check --prometheus"
    )]
    Unreadable,
}

impl Prometheus {
    pub fn new(options: PrometheusOptions) -> Result<Self, OptionsError> {
        let mut query_url = parse_http_url(&options.url).map_err(|_| OptionsError::InvalidUrl)?;
        let path = format!("{}/api/v1/query", query_url.path().trim_end_matches('/'));
        query_url.set_path(&path);

        let mut headers = Vec::from_iter(options.token_file.map(Header::bearer_token));
        for flag in &options.headers {
            headers.push(Header::with_text(flag)?);
        }
        for flag in &options.header_files {
            headers.push(Header::with_file(flag)?);
        }

        let mut names = HashSet::new();
        if !query_url.username().is_empty() || query_url.password().is_some() {
            names.insert(AUTHORIZATION.to_string());
        }
        for header in &headers {
            if !names.insert(header.name.to_string()) {
                return Err(OptionsError::Repeated(header.name.clone()));
            }
        }
        Ok(Self { query_url, headers })
    }

    /// The value of each series, or else a message that may go into a status.
    pub async fn query(&self, query: &str) -> Result<Vec<f64>, String> {
        // A POST, since a thousand pods' names do not fit in a URL.
        let mut request = Request::new(Method::POST, self.query_url.clone(), TIMEOUT);
        request.add_header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        request.body = format!("query={}", utf8_percent_encode(query, NON_ALPHANUMERIC));

        let mut values = Vec::new();
        for header in &self.headers {
            let value = header.value().map_err(|error| error.to_string())?;
            request.add_header(&header.name, format!("{}{value}", header.prefix));
            values.push(value);
        }
        let answer = send(&request).await;
        answer.map_err(|error| without_secrets(error.to_string(), &values))
    }
}

async fn send(request: &Request) -> Result<Vec<f64>, PrometheusError> {
    let response = request.send().await.map_err(|error| match error {
        WebError::Timeout(_) => PrometheusError::Timeout,
        error => PrometheusError::Request(error),
    })?;
    answer::read(response.status, &response.body)
}

/// A server may quote the credential that it refuses, and a rollout's author can read the message.
fn without_secrets(mut message: String, header_values: &[String]) -> String {
    for word in header_values.iter().flat_map(|value| value.split(' ')) {
        if word.len() >= MIN_SECRET_BYTES {
            message = message.replace(word, "***");
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(url: &str) -> PrometheusOptions {
        PrometheusOptions {
            url: url.to_owned(),
            ..PrometheusOptions::default()
        }
    }

    #[test]
    fn the_url_keeps_its_prefix_and_its_parameters() {
        let url = |text| Prometheus::new(options(text)).map(|it| it.query_url.to_string());
        assert_eq!(url("http://p:9090/").unwrap(), "http://p:9090/api/v1/query");
        assert_eq!(
            url("https://p/a?dedup=1").unwrap(),
            "https://p/a/api/v1/query?dedup=1"
        );
        for text in ["", "prometheus:9090", "ftp://p", "http://"] {
            assert!(url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bad_header_is_refused_without_its_value() {
        let table = [
            ("http://p", "X-Key: secret=", "NAME=VALUE"),
            ("http://p", "secret", "NAME=VALUE"),
            ("http://p", "X-Key=secret\r\nX-Other: 1", "line break"),
            ("http://p", "X-Key=", "empty"),
            ("http://p", "Content-Length=secret", "cannot be set"),
            ("http://p", "Authorization=secret", "given twice"),
            ("http://me:secret@p", "X-Key=1", "given twice"),
        ];
        for (url, header, words) in table {
            let options = PrometheusOptions {
                headers: vec![header.to_owned()],
                token_file: Some("token".into()),
                ..options(url)
            };
            let error = Prometheus::new(options).err().unwrap().to_string();
            assert!(
                error.contains(words) && !error.contains("secret"),
                "{error}"
            );
        }
    }
}
