//! The `http` action.

use configurator_cluster::{
    web,
    web::{Connection, Trust, WebError},
};
use configurator_config::Http;
use http::{Request, StatusCode};

use super::{deadline::Deadline, error::ActionError};
use crate::process::Output;

/// Gives the body of the response, if its status is an expected one.
pub async fn send(call: &Http<String>, deadline: Deadline) -> Result<Output, ActionError> {
    let failed = |error| ActionError::Http {
        url: web::without_credentials(&call.url),
        error,
    };
    let request = build_request(call).map_err(failed)?;
    let connection = deadline
        .for_connect(Connection::open(request.uri(), trust(call)))
        .await?
        .map_err(failed)?;
    let (status, body) = deadline
        .for_answer(connection.send(request))
        .await?
        .map_err(failed)?;

    let body = Output::from_stdout(body);
    if is_expected(call, status) {
        Ok(body)
    } else {
        Err(ActionError::HttpStatus { status, body })
    }
}

fn build_request(call: &Http<String>) -> Result<Request<String>, WebError> {
    let mut request = Request::builder()
        .method(call.method.as_str())
        .uri(web::parse_url(&call.url)?);
    for (name, value) in &call.headers {
        request = request.header(name, value.as_bytes());
    }
    Ok(request.body(call.body.clone().unwrap_or_default())?)
}

fn trust(call: &Http<String>) -> Trust<'_> {
    if call.insecure {
        return Trust::Anyone;
    }
    match &call.ca {
        Some(path) => Trust::Ca(path),
        None => Trust::System,
    }
}

fn is_expected(call: &Http<String>, status: StatusCode) -> bool {
    if call.status.is_empty() {
        status.is_success()
    } else {
        call.status.contains(&status.as_u16())
    }
}
