//! Single calls to the API server, each of which gives a fact.

use std::collections::BTreeMap;

use configurator_api as api;
use configurator_api::{Key, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::{
    ApiKind, Query, explain_error, has_status, list_and_watch, with_timeout,
};
use futures::StreamExt;
use http::{Request, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use crate::{call::CALL_TIMEOUT, cluster::Cluster, commands::doctor::facts::Fact};

const ESCAPED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub cluster: &'a Cluster,
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster }
    }

    /// The API server's time. It fails if the server cannot be reached or refuses the credentials.
    pub async fn server_time(self) -> Fact<Timestamp> {
        let ask = async {
            let request = Request::get("/version").body(Body::empty());
            let client = &self.cluster.client;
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

    pub async fn list<T: Send + 'static>(
        self,
        query: Query,
        decode: fn(&str) -> Option<T>,
    ) -> Fact<BTreeMap<Key, T>> {
        let client = self.cluster.client.clone();
        let mut updates = list_and_watch(client, query, move |_key, json| decode(json));
        match updates.next().await {
            Some(SnapshotUpdate::Listed(objects)) => Ok(objects),
            Some(SnapshotUpdate::Down(reason)) => Err(reason),
            _ => Err("the API server gave no list".to_owned()),
        }
    }

    /// `None` if there is no such object.
    pub async fn get(
        self,
        kind: &ApiKind,
        namespace: Option<&str>,
        name: &str,
    ) -> Fact<Option<Json>> {
        let path = format!("{}/{}", collection_path(kind, namespace), segment(name));
        self.get_path(&path, kind).await
    }

    /// `None` if nothing is served there. `kind` is what an error speaks of.
    pub async fn get_path(self, path: &str, kind: &ApiKind) -> Fact<Option<Json>> {
        match self.call(Request::get(path).body(Vec::new())).await {
            Ok(object) => Ok(Some(object)),
            Err(error) if has_status(&error, &[404]) => Ok(None),
            Err(error) => Err(explain_error(&error, kind, "get")),
        }
    }

    /// The entries of the discovery document for the kind's group and version.
    pub async fn discover(self, kind: &ApiKind) -> Fact<Vec<Json>> {
        let served = self.get_path(&kind.root(), kind).await?.unwrap_or_default();
        let mut resources = served["resources"].as_array().cloned().unwrap_or_default();
        // Subresources, such as `pods/status`, repeat their parent's kind.
        resources.retain(|resource| {
            resource["name"]
                .as_str()
                .is_some_and(|name| !name.contains('/'))
        });
        Ok(resources)
    }

    /// Sends a review, which the API server answers and does not store.
    pub async fn review(self, kind: &ApiKind, namespace: Option<&str>, spec: Json) -> Fact<Json> {
        let review =
            serde_json::json!({"apiVersion": kind.api_version, "kind": kind.name, "spec": spec});
        let request = Request::post(collection_path(kind, namespace))
            .header(header::CONTENT_TYPE, "application/json")
            .body(review.to_string().into_bytes());
        self.call(request)
            .await
            .map_err(|error| explain_error(&error, kind, "create"))
    }

    async fn call(self, request: http::Result<Request<Vec<u8>>>) -> kube::Result<Json> {
        let request = request.map_err(kube::Error::HttpError)?;
        with_timeout(CALL_TIMEOUT, self.cluster.client.request(request)).await
    }
}

fn collection_path(kind: &ApiKind, namespace: Option<&str>) -> String {
    let root = kind.root();
    let plural = kind.plural.as_deref().unwrap_or_default();
    match namespace {
        Some(namespace) => format!("{root}/namespaces/{}/{plural}", segment(namespace)),
        None => format!("{root}/{plural}"),
    }
}

fn segment(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED_IN_SEGMENT).to_string()
}
