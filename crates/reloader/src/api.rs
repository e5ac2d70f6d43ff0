//! Calls to the API server about one object, each with a timeout.

use std::{fmt, time::Duration};

use configurator_api::Key;
use configurator_cluster::k8s::{ApiKind, explain_error, has_status, with_timeout};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::Client;
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The same as Reloader's, so that a GitOps tool which was told to ignore that manager's fields ignores ours.
const FIELD_MANAGER: &str = "Reloader";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verb {
    Get,
    Create,
    Patch,
    Delete,
}

impl Verb {
    /// As RBAC names it.
    fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create => "create",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ObjectErrorCause {
    #[error(transparent)]
    Call(#[from] kube::Error),
    #[error("the API server's answer cannot be parsed")]
    Garbled,
}

#[derive(Debug, thiserror::Error)]
pub struct ObjectError {
    verb: Verb,
    kind: ApiKind,
    key: Key,
    cause: ObjectErrorCause,
}

impl ObjectError {
    /// Whether the caller's view was out of date: the object has changed or gone, or exists already.
    pub fn is_conflict(&self) -> bool {
        match &self.cause {
            // The code alone does not tell, since a contended quota answers 409 too.
            ObjectErrorCause::Call(kube::Error::Api(status)) if self.verb == Verb::Create => {
                status.reason == "AlreadyExists"
            }
            ObjectErrorCause::Call(error) => has_status(error, &[404, 409]),
            ObjectErrorCause::Garbled => false,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(&self.cause, ObjectErrorCause::Call(error) if has_status(error, &[403]))
    }
}

impl fmt::Display for ObjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = self.verb.name();
        let reason = match &self.cause {
            ObjectErrorCause::Call(error) => explain_error(error, &self.kind, verb),
            ObjectErrorCause::Garbled => self.cause.to_string(),
        };
        write!(f, "cannot {verb} {} {}: {reason}", self.kind.name, self.key)
    }
}

type Result<T> = std::result::Result<T, Box<ObjectError>>;

#[derive(PartialEq)]
pub enum Creation {
    Created,
    AlreadyExists,
}

/// The API of one object, which need not exist.
pub struct ObjectApi<'a> {
    client: &'a Client,
    kind: ApiKind,
    key: Key,
}

impl<'a> ObjectApi<'a> {
    pub fn new(client: &'a Client, kind: ApiKind, key: Key) -> Self {
        Self { client, kind, key }
    }

    pub async fn get(&self) -> Result<Value> {
        self.get_with(parse_json).await
    }

    /// Gets the object, and returns what `parse` makes of its JSON.
    pub async fn get_with<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let json = self.call(Verb::Get, None).await?;
        parse(&json).ok_or_else(|| self.error(Verb::Get, ObjectErrorCause::Garbled))
    }

    /// Sends a merge patch, and returns the patched object.
    pub async fn patch(&self, patch: &Value) -> Result<Value> {
        let json = self.call(Verb::Patch, Some(patch)).await?;
        parse_json(&json).ok_or_else(|| self.error(Verb::Patch, ObjectErrorCause::Garbled))
    }

    pub async fn create(&self, metadata: &Value, spec: Value) -> Result<Creation> {
        let mut metadata = metadata.as_object().cloned().unwrap_or_default();
        metadata.insert("name".to_owned(), json!(self.key.name));
        let object = json!({"metadata": metadata, "spec": spec});
        match self.call(Verb::Create, Some(&object)).await {
            Ok(_) => Ok(Creation::Created),
            Err(error) if error.is_conflict() => Ok(Creation::AlreadyExists),
            Err(error) => Err(error),
        }
    }

    /// Deletes the object and what it owns. It is no error if it is gone, or if another object has taken its name.
    pub async fn delete(&self, uid: &str) -> Result<()> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        match self.call(Verb::Delete, Some(&options)).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }

    async fn call(&self, verb: Verb, body: Option<&Value>) -> Result<String> {
        let response = async {
            let request = self.request(verb, body).map_err(kube::Error::HttpError)?;
            self.client.request_text(request).await
        };
        with_timeout(TIMEOUT, response)
            .await
            .map_err(|error| self.error(verb, error.into()))
    }

    fn request(&self, verb: Verb, body: Option<&Value>) -> http::Result<Request<Vec<u8>>> {
        let Key { namespace, name } = &self.key;
        let collection = self.kind.collection_path(Some(namespace));
        let manager = format!("fieldManager={FIELD_MANAGER}");
        let (method, path) = match verb {
            Verb::Get => (Method::GET, format!("{collection}/{name}")),
            Verb::Create => (Method::POST, format!("{collection}?{manager}")),
            Verb::Patch => (Method::PATCH, format!("{collection}/{name}?{manager}")),
            Verb::Delete => (Method::DELETE, format!("{collection}/{name}")),
        };
        let content_type = match verb {
            Verb::Patch => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = body.map(Value::to_string).unwrap_or_default();
        Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, content_type)
            .body(body.into_bytes())
    }

    fn error(&self, verb: Verb, cause: ObjectErrorCause) -> Box<ObjectError> {
        Box::new(ObjectError {
            verb,
            kind: self.kind.clone(),
            key: self.key.clone(),
            cause,
        })
    }
}

fn parse_json(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok()
}
