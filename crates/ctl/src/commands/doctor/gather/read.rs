//! Single calls to the API server, each of which gives a fact.

use configurator_api as api;
use configurator_cluster::k8s::{
    ApiKind, CALL_TIMEOUT, Objects, explain_error, has_status, with_timeout,
};
use http::{Request, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::client::Body;
use serde_json::Value as Json;

use crate::{cluster::Cluster, commands::doctor::facts::Fact};

/// The API server's time. It fails if the server cannot be reached or refuses the credentials.
pub async fn server_time(cluster: &Cluster) -> Fact<Timestamp> {
    let ask = async {
        let request = Request::get("/version").body(Body::empty());
        let client = &cluster.client;
        let answer = client
            .send(request.map_err(kube::Error::HttpError)?)
            .await?;
        // Only this call makes an error of the answer's status.
        client.list_core_api_versions().await?;
        Ok(answer)
    };
    let answer = with_timeout(CALL_TIMEOUT, ask)
        .await
        .map_err(|error| explain_error(&error, &api::generics().into(), "list"))?;
    let date = answer.headers().get(header::DATE);
    let time = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
    Ok(time.unwrap_or_else(Timestamp::now))
}

/// `None` if there is no such object.
pub async fn get(
    cluster: &Cluster,
    kind: &ApiKind,
    namespace: Option<&str>,
    name: &str,
) -> Fact<Option<Json>> {
    let objects = Objects::new(&cluster.client, kind.clone(), namespace);
    objects.get_opt(name).await.map_err(|error| error.reason())
}

/// The OpenAPI document of our kinds. It is null if they are not installed.
pub async fn openapi(cluster: &Cluster) -> Fact<Json> {
    let get = async {
        let path = format!("/openapi/v3/apis/{}", api::API_VERSION);
        let request = Request::get(path).body(Vec::new());
        let client = &cluster.client;
        client
            .request(request.map_err(kube::Error::HttpError)?)
            .await
    };
    empty_if_missing(
        with_timeout(CALL_TIMEOUT, get).await,
        &api::generics().into(),
    )
}

/// The kinds that are served in the kind's group and version.
pub async fn discover(cluster: &Cluster, kind: &ApiKind) -> Fact<Vec<APIResource>> {
    empty_if_missing(kind.discover(&cluster.client).await, kind)
}

fn empty_if_missing<T: Default>(answer: kube::Result<T>, kind: &ApiKind) -> Fact<T> {
    match answer {
        Err(error) if has_status(&error, &[404]) => Ok(T::default()),
        answer => answer.map_err(|error| explain_error(&error, kind, "get")),
    }
}
