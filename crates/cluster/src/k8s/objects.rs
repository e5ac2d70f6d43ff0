//! The calls on the objects of one kind. Each has a timeout, and an error that names the step and the remedy.

use std::{marker::PhantomData, time::Duration};

use futures::{Stream, stream};
use http::{HeaderValue, header::ACCEPT};
use kube::{
    Client,
    api::{
        DeleteParams, DynamicObject, ListParams, ObjectList, Patch, PatchParams, PostParams,
        Preconditions, ValidationDirective,
    },
    core::{Request, params::GetParams, request},
};
use serde::{
    Serialize,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use super::{
    error::{Call, CallError},
    kind::ApiKind,
    timeout::{CALL_TIMEOUT, with_timeout},
};

/// A conflict that outlasts this many tries does not come from another writer.
const MAX_TRIES_ON_CONFLICT: usize = 50;
const ACCEPT_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const ACCEPT_METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

type Built = Result<http::Request<Vec<u8>>, request::Error>;

/// Answers are decoded as `T`. The default takes any object, so that a malformed one can still be replaced or deleted.
pub struct Objects<T = DynamicObject> {
    client: Client,
    kind: ApiKind,
    namespace: Option<String>,
    writes: PostParams,
    is_strict: bool,
    metadata_only: bool,
    timeout: Duration,
    needed_verbs: Option<&'static str>,
    answer: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Objects<T> {
    /// `None` stands for all namespaces, and for a kind that has none.
    pub fn new(client: &Client, kind: impl Into<ApiKind>, namespace: Option<&str>) -> Self {
        Self {
            client: client.clone(),
            kind: kind.into(),
            namespace: namespace.map(str::to_owned),
            writes: PostParams::default(),
            is_strict: false,
            metadata_only: false,
            timeout: CALL_TIMEOUT,
            needed_verbs: None,
            answer: PhantomData,
        }
    }

    /// The writer's name in `managedFields`.
    pub fn field_manager(mut self, name: &str) -> Self {
        self.writes.field_manager = Some(name.to_owned());
        self
    }

    /// Has the API server check each write, rights and admission included, and store nothing.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.writes.dry_run = dry_run;
        self
    }

    /// Has the API server refuse a create or replace with a field that it does not know, and would drop.
    pub fn strict(mut self) -> Self {
        self.is_strict = true;
        self
    }

    /// Has the API server answer with only each object's metadata.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    /// How long each call may take.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The RBAC verbs that an error asks for, so that one rule mends a whole series of calls.
    pub fn needing(mut self, verbs: &'static str) -> Self {
        self.needed_verbs = Some(verbs);
        self
    }

    pub async fn get(&self, name: &str) -> Result<T, CallError> {
        self.get_with(name, decode).await
    }

    /// `None` if there is no such object.
    pub async fn get_opt(&self, name: &str) -> Result<Option<T>, CallError> {
        none_if_missing(self.get(name).await)
    }

    /// Like [`Self::get_opt`], from the API server's cache, which may be behind.
    pub async fn get_cached(&self, name: &str) -> Result<Option<T>, CallError> {
        let request = self.requests().get(name, &GetParams::any());
        none_if_missing(self.send(self.call("get", name), request, decode).await)
    }

    /// Gives what `decode` makes of the object's JSON.
    pub async fn get_with<U>(
        &self,
        name: &str,
        decode: impl FnOnce(&str) -> Option<U>,
    ) -> Result<U, CallError> {
        let request = self.requests().get(name, &GetParams::default());
        self.send(self.call("get", name), request, decode).await
    }

    pub async fn list(&self, params: &ListParams) -> Result<ObjectList<T>, CallError>
    where
        T: Clone,
    {
        let request = self.requests().list(params);
        self.send(self.call("list", ""), request, decode).await
    }

    /// Lists `params.limit` objects at a time.
    pub fn pages(&self, params: ListParams) -> impl Stream<Item = Result<Vec<T>, CallError>>
    where
        T: Clone,
    {
        stream::try_unfold(Some(params), move |params| async move {
            let Some(params) = params else {
                return Ok(None);
            };
            let page = self.list(&params).await?;
            let token = page.metadata.continue_.filter(|token| !token.is_empty());
            let next = token.map(|token| params.continue_token(&token));
            Ok(Some((page.items, next)))
        })
    }

    pub async fn create(&self, object: &impl Serialize) -> Result<T, CallError> {
        let object = serde_json::json!(object);
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let request = self
            .requests()
            .create(&self.writes, object.to_string().into());
        self.send(self.call("create", name), self.validated(request), decode)
            .await
    }

    pub async fn replace(&self, name: &str, object: &impl Serialize) -> Result<T, CallError> {
        let body = serde_json::json!(object).to_string();
        let request = self.requests().replace(name, &self.writes, body.into());
        self.send(self.call("update", name), self.validated(request), decode)
            .await
    }

    /// Sends a merge patch.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<T, CallError> {
        let request = self
            .requests()
            .patch(name, &self.patch_params(), &Patch::Merge(patch));
        self.send(self.call("patch", name), request, decode).await
    }

    pub async fn patch_status(&self, name: &str, patch: &Value) -> Result<T, CallError> {
        let params = self.patch_params();
        let request =
            self.requests()
                .patch_subresource("status", name, &params, &Patch::Merge(patch));
        let call = self.call_on_part("patch", name, "status", "the status");
        self.send(call, request, decode).await
    }

    /// Sends a strategic merge patch to a Pod, which adds the containers whose names are new.
    pub async fn patch_ephemeral_containers(
        &self,
        name: &str,
        patch: &Value,
    ) -> Result<T, CallError> {
        let subresource = "ephemeralcontainers";
        let params = self.patch_params();
        let request =
            self.requests()
                .patch_subresource(subresource, name, &params, &Patch::Strategic(patch));
        let call = self.call_on_part("patch", name, subresource, "the ephemeral containers");
        self.send(call, request, decode).await
    }

    /// Sends a TokenRequest for a ServiceAccount.
    pub async fn create_token(&self, name: &str, request: &impl Serialize) -> Result<T, CallError> {
        let body = serde_json::json!(request).to_string();
        let request = self
            .requests()
            .create_subresource("token", name, &self.writes, body.into());
        let call = self.call_on_part("create", name, "token", "a token");
        self.send(call, request, decode).await
    }

    /// Deletes the object and what it owns, unless another has taken its name or it is no longer at `resource_version`.
    /// That is a conflict. It is no error if the object is gone.
    pub async fn delete(
        &self,
        name: &str,
        uid: &str,
        resource_version: Option<&str>,
    ) -> Result<(), CallError> {
        let mut params = DeleteParams::background().preconditions(Preconditions {
            uid: Some(uid.to_owned()),
            resource_version: resource_version.map(str::to_owned),
        });
        params.dry_run = self.writes.dry_run;
        let request = self.requests().delete(name, &params);
        let deleted = self.send(self.call("delete", name), request, |_| Some(()));
        none_if_missing(deleted.await)?;
        Ok(())
    }

    async fn send<U>(
        &self,
        call: Call,
        request: Built,
        decode: impl FnOnce(&str) -> Option<U>,
    ) -> Result<U, CallError> {
        let answer = async {
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            if self.metadata_only {
                let accept = HeaderValue::from_static(match call.verb {
                    "list" => ACCEPT_METADATA_LIST,
                    _ => ACCEPT_METADATA,
                });
                request.headers_mut().insert(ACCEPT, accept);
            }
            let json = self.client.request_text(request).await?;
            // The parser's own message could quote a Secret.
            decode(&json).ok_or_else(|| kube::Error::SerdeError(Error::custom("unexpected JSON")))
        };
        let result = with_timeout(self.timeout, answer).await;
        result.map_err(|error| call.failed(error))
    }

    fn call(&self, verb: &'static str, name: &str) -> Call {
        let kind = &self.kind.name;
        let target = match (name, &self.namespace) {
            ("", _) => format!("{kind} objects"),
            (_, None) => format!("{kind} {name}"),
            (_, Some(namespace)) => format!("{kind} {namespace}/{name}"),
        };
        Call {
            verb,
            target,
            kind: self.kind.clone(),
            needed_verbs: self.needed_verbs.unwrap_or(verb),
        }
    }

    /// A call on a subresource, which an error speaks of as `part`.
    fn call_on_part(&self, verb: &'static str, name: &str, subresource: &str, part: &str) -> Call {
        let mut call = self.call(verb, name);
        call.target = format!("{part} of {}", call.target);
        let plural = call.kind.plural.take();
        call.kind.plural = plural.map(|plural| format!("{plural}/{subresource}"));
        call
    }

    fn requests(&self) -> Request {
        Request::new(self.kind.collection_path(self.namespace.as_deref()))
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            dry_run: self.writes.dry_run,
            field_manager: self.writes.field_manager.clone(),
            // The server drops a field that a CRD does not declare, and need not warn of each.
            field_validation: Some(ValidationDirective::Ignore),
            ..PatchParams::default()
        }
    }

    /// kube's `PostParams` cannot ask for strict validation.
    fn validated(&self, request: Built) -> Built {
        let mut request = request?;
        if self.is_strict {
            let url = http::Uri::try_from(format!("{}&fieldValidation=Strict", request.uri()));
            *request.uri_mut() = url.map_err(|error| request::Error::BuildRequest(error.into()))?;
        }
        Ok(request)
    }
}

fn none_if_missing<T>(result: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match result {
        Err(error) if error.has_status(&[404]) => Ok(None),
        result => result.map(Some),
    }
}

fn decode<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_json::from_str(json).ok()
}

/// Repeats a read and a write while another write comes between them, such as the controller's write of the status.
pub async fn until_no_conflict<T>(
    attempt: impl AsyncFn() -> Result<T, CallError>,
) -> Result<T, CallError> {
    for _ in 1..MAX_TRIES_ON_CONFLICT {
        match attempt().await {
            Err(error) if error.has_status(&[409]) => continue,
            result => return result,
        }
    }
    attempt().await
}

#[cfg(test)]
mod tests {
    use std::{future::pending, io};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_write_that_timed_out_may_have_been_done() {
        let silent = tower::service_fn(|_| pending::<io::Result<http::Response<String>>>());
        let client = Client::new(silent, "shop");
        let generics: Objects = Objects::new(&client, configurator_api::generics(), Some("shop"));

        let read = generics.get("debug").await.unwrap_err();
        let write = generics.delete("debug", "uid", None).await.unwrap_err();

        let reason = "the API server does not answer; check the network to it";
        assert_eq!(
            read.to_string(),
            format!("cannot get Generic shop/debug: {reason}")
        );
        assert_eq!(
            write.to_string(),
            format!("cannot delete Generic shop/debug: {reason}. It may or may not have been done")
        );
    }
}
