//! Asks Prometheus, or anything with its query API, for the present value of a query.

use std::{str::FromStr, time::Duration};

use configurator_cluster::web::{Request, WebError};
use configurator_util::url::{Url, parse_http_url};
use http::{Method, StatusCode, header::CONTENT_TYPE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::IgnoredAny};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Prometheus {
    query_url: Url,
}

/// It does not repeat the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "--prometheus is not an http:// or https:// URL, such as http://prometheus.monitoring:9090"
)]
pub struct InvalidUrl;

#[derive(Debug, thiserror::Error)]
pub enum PrometheusError {
    #[error(transparent)]
    Request(#[from] WebError),
    #[error("Prometheus does not answer within {TIMEOUT:?}")]
    Timeout,
    #[error("Prometheus answered {0}; check --prometheus")]
    Status(StatusCode),
    #[error("Prometheus says: {0}")]
    Query(String),
    #[error(
        "it returns a range or a string; write a query that returns an instant vector or a scalar"
    )]
    NotANumber,
    #[error(
        "the answer is over 1 MiB, or not from Prometheus; aggregate the query, or check --prometheus"
    )]
    Unreadable,
}

/// Reads the URL under which `/api/v1/query` lies. Its credentials and its query string are kept.
impl FromStr for Prometheus {
    type Err = InvalidUrl;

    fn from_str(url: &str) -> Result<Self, InvalidUrl> {
        let mut query_url = parse_http_url(url).map_err(|_| InvalidUrl)?;
        let path = format!("{}/api/v1/query", query_url.path().trim_end_matches('/'));
        query_url.set_path(&path);
        Ok(Self { query_url })
    }
}

impl Prometheus {
    /// The value of each series.
    pub async fn query(&self, query: &str) -> Result<Vec<f64>, PrometheusError> {
        // A POST, since a thousand pods' names do not fit in a URL.
        let mut request = Request::new(Method::POST, self.query_url.clone(), TIMEOUT);
        request.add_header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        request.body = format!("query={}", utf8_percent_encode(query, NON_ALPHANUMERIC));
        let response = request.send().await.map_err(|error| match error {
            WebError::Timeout(_) => PrometheusError::Timeout,
            error => PrometheusError::Request(error),
        })?;
        let status = response.status;
        match serde_json::from_slice(&response.body) {
            Ok(Response::Success { data }) => data.values(),
            Ok(Response::Error { error }) => Err(PrometheusError::Query(error)),
            Err(_) if status.is_success() => Err(PrometheusError::Unreadable),
            Err(_) => Err(PrometheusError::Status(status)),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Response {
    Success { data: Data },
    Error { error: String },
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Scalar(Sample),
    Vector(Vec<Series>),
    Matrix(IgnoredAny),
    String(IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    /// A native histogram has none.
    value: Option<Sample>,
}

/// A time and a number, which is text so that it can be `NaN` or `+Inf`.
#[derive(Deserialize)]
struct Sample(IgnoredAny, String);

impl Data {
    fn values(self) -> Result<Vec<f64>, PrometheusError> {
        let samples = match self {
            Self::Scalar(sample) => vec![sample],
            Self::Vector(series) => series
                .into_iter()
                .filter_map(|series| series.value)
                .collect(),
            Self::Matrix(_) | Self::String(_) => return Err(PrometheusError::NotANumber),
        };
        let numbers = samples.iter().map(|Sample(_time, number)| number.parse());
        numbers
            .collect::<Result<_, _>>()
            .map_err(|_| PrometheusError::Unreadable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_keeps_its_prefix_and_its_parameters() {
        let url = |text: &str| text.parse().map(|it: Prometheus| it.query_url.to_string());
        assert_eq!(url("http://p:9090/").unwrap(), "http://p:9090/api/v1/query");
        assert_eq!(
            url("https://p/a?dedup=1").unwrap(),
            "https://p/a/api/v1/query?dedup=1"
        );
        for text in ["", "prometheus:9090", "ftp://p", "http://"] {
            assert!(url(text).is_err(), "{text}");
        }
    }
}
