//! The `http` action.

use configurator_cluster::{
    net::Trust,
    web::{Request, WebError},
};
use configurator_config::Http;
use configurator_util::url::{parse_http_url, redact_url_and_query};
use http::{Method, StatusCode};
use tokio::time::Instant;

use super::{deadline::Deadline, error::ActionError};
use crate::process::Output;

/// Gives the body of the response, if its status is an expected one.
pub async fn send(call: &Http<String>, deadline: Deadline) -> Result<Output, ActionError> {
    let failed = |error| match error {
        WebError::ConnectTimeout(_) => ActionError::ConnectTimedOut(deadline.timeout),
        WebError::Timeout(_) => ActionError::TimedOut {
            timeout: deadline.timeout,
            output: Output::default(),
        },
        error => ActionError::Http {
            url: redact_url_and_query(&call.url),
            error,
        },
    };
    let request = build_request(call, deadline).map_err(failed)?;
    let response = request.send().await.map_err(failed)?;

    let status = response.status;
    let body = Output::from_stdout(String::from_utf8_lossy(&response.body).into_owned());
    if is_expected(call, status) {
        Ok(body)
    } else {
        Err(ActionError::HttpStatus { status, body })
    }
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
