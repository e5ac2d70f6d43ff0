//! The `http` action.

use configurator_cluster::{
    net::Trust,
    web::{Request, WebError},
};
use configurator_config::Http;
use configurator_core::Delivery;
use configurator_util::url::{parse_http_url, redact_url_and_query};
use http::{Method, StatusCode};
use tokio::time::Instant;

use super::{
    deadline::Deadline,
    error::{ActionError, connect_delivery},
};
use crate::process::Output;

/// Gives the body of the response, if its status is an expected one.
pub async fn send(
    call: &Http<String>,
    max_bytes: usize,
    deadline: Deadline,
) -> Result<Output, ActionError> {
    let failed = |error| explain(&error, &call.url, deadline);
    let mut request = build_request(call, deadline).map_err(failed)?;
    request.max_body_bytes = max_bytes;
    let response = request.send().await.map_err(failed)?;

    let status = response.status;
    let body = Output::from_stdout(String::from_utf8_lossy(&response.body).into_owned());
    if is_expected(call, status) {
        Ok(body)
    } else {
        Err(
            ActionError::new(Delivery::Started, format!("was answered {status}"))
                .with_output(&body),
        )
    }
}

fn explain(error: &WebError, url: &str, deadline: Deadline) -> ActionError {
    let delivery = match error {
        WebError::ConnectTimeout(_) => return deadline.missed(Delivery::Unreachable),
        WebError::Timeout(_) => return deadline.missed(Delivery::Started),
        WebError::Connect(error) => connect_delivery(error),
        WebError::Url(_) | WebError::InvalidRequest(_) => Delivery::NotStarted,
        WebError::Exchange(_) | WebError::TooManyRedirects(_) => Delivery::Started,
    };
    let url = redact_url_and_query(url);
    ActionError::new(delivery, "failed").with_detail(format!("{url}: {error}"))
}

fn build_request(call: &Http<String>, deadline: Deadline) -> Result<Request, WebError> {
    let method = Method::try_from(call.method.as_str())
        .map_err(|error| WebError::InvalidRequest(error.to_string()))?;
    let time_left = deadline.at.saturating_duration_since(Instant::now());
    Ok(Request {
        headers: call.headers.clone(),
        body: call.body.clone().unwrap_or_default(),
        trust: Trust::from_settings(call.insecure, call.ca.as_deref()),
        ..Request::new(method, parse_http_url(&call.url)?, time_left)
    })
}

fn is_expected(call: &Http<String>, status: StatusCode) -> bool {
    if call.status.is_empty() {
        status.is_success()
    } else {
        call.status.contains(&status.as_u16())
    }
}
