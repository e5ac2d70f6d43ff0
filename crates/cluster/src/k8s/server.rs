//! Asks the API server about itself. An error is a sentence with the cause and the remedy.

use configurator_api as api;
use http::{Request, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::{Client, client::Body};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    error::{explain_error, has_status},
    kind::ApiKind,
    timeout::{CALL_TIMEOUT, with_timeout},
};

/// The API server's time. It fails if the server cannot be reached or refuses the credentials.
pub async fn time(client: &Client) -> Result<Timestamp, String> {
    let ask = async {
        let date = date(client).await?;
        // Only this call makes an error of the answer's status.
        client.list_core_api_versions().await?;
        Ok(date)
    };
    let date = with_timeout(CALL_TIMEOUT, ask)
        .await
        .map_err(|error| explain_error(&error, &api::generics().into(), "list"))?;
    Ok(date.unwrap_or_else(Timestamp::now))
}

/// The time that the API server puts on an answer, to the second.
pub async fn date(client: &Client) -> Result<Option<Timestamp>, kube::Error> {
    let request = Request::get("/version").body(Body::empty());
    let request = request.map_err(kube::Error::HttpError)?;
    let answer = with_timeout(CALL_TIMEOUT, client.send(request)).await?;
    let date = answer.headers().get(header::DATE);
    Ok(date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok()))
}

/// The OpenAPI document of our kinds. It is null if they are not installed.
pub async fn openapi(client: &Client) -> Result<Value, String> {
    let path = format!("/openapi/v3/apis/{}", api::API_VERSION);
    empty_if_missing(get_json(client, path).await, &api::generics().into())
}

/// The kinds that are served in the kind's group and version.
pub async fn discover(client: &Client, kind: &ApiKind) -> Result<Vec<APIResource>, String> {
    empty_if_missing(kind.discover(client).await, kind)
}

pub(super) async fn get_json<T: DeserializeOwned>(
    client: &Client,
    path: String,
) -> kube::Result<T> {
    let request = Request::get(path).body(Vec::new());
    let request = request.map_err(kube::Error::HttpError)?;
    with_timeout(CALL_TIMEOUT, client.request(request)).await
}

fn empty_if_missing<T: Default>(answer: kube::Result<T>, kind: &ApiKind) -> Result<T, String> {
    match answer {
        Err(error) if has_status(&error, &[404]) => Ok(T::default()),
        answer => answer.map_err(|error| explain_error(&error, kind, "get")),
    }
}
