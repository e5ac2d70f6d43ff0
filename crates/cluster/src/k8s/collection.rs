//! The requests of a list-and-watch. Objects stay raw JSON, so that one odd object cannot fail a whole list.

use std::{collections::BTreeMap, pin::Pin};

use configurator_api::{Key, snapshot::SnapshotUpdate};
use configurator_util::text::suggest;
use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{
    Client,
    core::{
        Request, Status,
        params::{ListParams, VersionMatch, WatchParams},
    },
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{
    connection::ConnectionProbe,
    error::{explain_missing_kind, has_status},
    heartbeat::{Monitor, Silence},
    query::Query,
    timeout::{CALL_TIMEOUT, with_timeout},
};

/// Pages are sized to about this, so that a list costs little more memory than what is kept of it.
const TARGET_PAGE_BYTES: usize = 256 * 1024;
const MIN_PAGE_ITEMS: usize = 5;
const MAX_PAGE_ITEMS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub(super) enum WatchError {
    #[error(transparent)]
    Call(#[from] kube::Error),
    #[error("the connection to the API server broke")]
    Disconnected,
    #[error("the API server has gone silent; check the network to it, and any proxy before it")]
    Silent,
    /// No fault: the watch is opened again, to be the one with a heartbeat.
    #[error("no watch has a heartbeat")]
    Unmonitored,
    #[error("the API server's answer is incomplete or not valid JSON")]
    Garbled(#[from] serde_json::Error),
    #[error("cannot make the request: {0}")]
    BuildRequest(#[from] kube::core::request::Error),
    #[error("{explanation} ({suggestion})")]
    UnknownKind {
        explanation: String,
        suggestion: String,
    },
}

impl WatchError {
    pub fn has_status(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Call(error) if has_status(error, codes))
    }
}

/// The objects of a query, on the API server.
pub(super) struct Collection {
    client: Client,
    pub query: Query,
    probe: ConnectionProbe,
}

impl Collection {
    pub fn new(client: Client, query: Query) -> Self {
        Self {
            client,
            query,
            probe: ConnectionProbe::default(),
        }
    }

    /// What `decode` makes of the objects, a page at a time, and the resource version to watch from.
    pub async fn list<T>(
        &mut self,
        mut decode: impl FnMut(&Key, &str) -> Option<T>,
    ) -> Result<(BTreeMap<Key, T>, String), WatchError> {
        if self.query.kind.plural.is_none() {
            self.discover_kind().await?;
        }
        let mut params = ListParams {
            label_selector: self.query.label_selector.clone(),
            field_selector: self.query.name.as_deref().map(name_selector),
            limit: Some(MIN_PAGE_ITEMS as u32),
            ..ListParams::default()
        };
        let mut objects = BTreeMap::new();
        loop {
            let request = if self.query.metadata_only {
                self.requests().list_metadata(&params)?
            } else {
                self.requests().list(&params)?
            };
            let body = self.fetch(request).await?;
            let page: ListPage = serde_json::from_str(&body)?;
            let items = page.items.unwrap_or_default();
            for item in &items {
                let key = ObjectIdentity::of(item)?.key();
                if let Some(object) = decode(&key, item.get()) {
                    objects.insert(key, object);
                }
            }
            match page.metadata.continue_ {
                Some(token) if !token.is_empty() => params.continue_token = Some(token),
                _ => return Ok((objects, page.metadata.resource_version.unwrap_or_default())),
            }
            let items_that_fit = TARGET_PAGE_BYTES * items.len() / body.len();
            params.limit = Some(items_that_fit.clamp(MIN_PAGE_ITEMS, MAX_PAGE_ITEMS) as u32);
        }
    }

    /// Fails if the server has not reached `version`, as after a restore of etcd. A watch would accept such a version
    /// and stay silent; a list refuses it. This one is served from the server's cache and has at most one item.
    pub async fn check_version(&self, version: &str) -> Result<(), WatchError> {
        // A role may be limited to the query's name. Otherwise any name will do.
        let name = self.query.name.as_deref().unwrap_or("configurator");
        let params = ListParams::default()
            .fields(&name_selector(name))
            .at(version)
            .matching(VersionMatch::NotOlderThan);
        let request = self.requests().list_metadata(&params)?;
        self.fetch(request).await?;
        Ok(())
    }

    async fn fetch(&self, mut request: http::Request<Vec<u8>>) -> kube::Result<String> {
        request.extensions_mut().insert(self.probe.clone());
        with_timeout(CALL_TIMEOUT, self.client.request_text(request)).await
    }

    /// Opens a watch for the changes after `version`.
    pub async fn watch(&self, version: &str) -> Result<WatchStream, WatchError> {
        let requested_at = Instant::now();
        let params = WatchParams {
            label_selector: self.query.label_selector.clone(),
            field_selector: self.query.name.as_deref().map(name_selector),
            timeout: Some(0),
            ..WatchParams::default()
        };
        let mut request = if self.query.metadata_only {
            self.requests().watch_metadata(&params, version)?
        } else {
            self.requests().watch(&params, version)?
        };
        let connection = self.probe.connection();
        let monitor = Monitor::new(connection.is_some_and(|connection| connection.is_http2()));
        request.extensions_mut().insert(self.probe.clone());
        // kube refuses to ask for more than 294 s, for the sake of a read timeout that our client does not have.
        let url = request.uri().to_string().replace(
            "timeoutSeconds=0",
            &format!("timeoutSeconds={}", monitor.duration.as_secs()),
        );
        *request.uri_mut() = url
            .parse::<http::Uri>()
            .map_err(|error| kube::Error::HttpError(error.into()))?;
        let lines = with_timeout(CALL_TIMEOUT, self.client.request_stream(request)).await?;
        Ok(WatchStream {
            lines: Box::pin(lines),
            monitor,
            requested_at,
        })
    }

    /// A proxy may pass all requests of one connection over the same dead link.
    pub fn retire_connection(&self) {
        if let Some(connection) = self.probe.connection() {
            connection.retire();
        }
    }

    /// Asks the server for the kind's plural, and whether it has namespaces.
    async fn discover_kind(&mut self) -> Result<(), WatchError> {
        let kind = &mut self.query.kind;
        let resources = kind.discover(&self.client).await?;
        let Some(resource) = resources.iter().find(|resource| resource.kind == kind.name) else {
            let known_kinds = resources.iter().map(|resource| resource.kind.as_str());
            return Err(WatchError::UnknownKind {
                explanation: explain_missing_kind(kind),
                suggestion: suggest(&kind.name, known_kinds),
            });
        };
        kind.plural = Some(resource.name.clone());
        if !resource.namespaced {
            self.query.namespace = None;
        }
        Ok(())
    }

    fn requests(&self) -> Request {
        let namespace = self.query.namespace.as_deref();
        Request::new(self.query.kind.collection_path(namespace))
    }
}

fn name_selector(name: &str) -> String {
    format!("metadata.name={name}")
}

/// An open watch, which sends one event a line.
pub(super) struct WatchStream {
    lines: Pin<Box<dyn AsyncBufRead + Send>>,
    pub monitor: Monitor,
    pub requested_at: Instant,
}

pub(super) struct WatchEvent<T> {
    /// The resource version to go on from after this event.
    pub version: String,
    /// `None` for a bookmark, which only advances the version.
    pub update: Option<SnapshotUpdate<T>>,
}

impl WatchStream {
    /// `None` when the server has ended the watch or the connection has broken.
    pub async fn next<T>(
        &mut self,
        decode: impl FnOnce(&Key, &str) -> Option<T>,
    ) -> Result<Option<WatchEvent<T>>, WatchError> {
        let mut line = String::new();
        let read = tokio::select! {
            biased;
            read = self.lines.read_line(&mut line) => read,
            silence = self.monitor.silence() => return Err(match silence {
                Silence::Dead => WatchError::Silent,
                Silence::Unmonitored => WatchError::Unmonitored,
            }),
        };
        if read.is_err() || !line.ends_with('\n') {
            return Ok(None);
        }
        let event = parse_event(&line, decode)?;
        if event.update.is_none() {
            self.monitor.expect_heartbeat();
        }
        Ok(Some(event))
    }
}

fn parse_event<T>(
    line: &str,
    decode: impl FnOnce(&Key, &str) -> Option<T>,
) -> Result<WatchEvent<T>, WatchError> {
    let WatchLine { r#type, object } = serde_json::from_str(line)?;
    if r#type == "ERROR" {
        let status: Status = serde_json::from_str(object.get())?;
        return Err(kube::Error::Api(status.boxed()).into());
    }
    let identity = ObjectIdentity::of(object)?;
    let key = identity.key();
    let update = match r#type {
        "BOOKMARK" => None,
        "DELETED" => Some(SnapshotUpdate::Changed(key, None)),
        _ => {
            let decoded = decode(&key, object.get());
            Some(SnapshotUpdate::Changed(key, decoded))
        }
    };
    Ok(WatchEvent {
        version: identity.resource_version,
        update,
    })
}

#[derive(Deserialize)]
struct ListPage<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct WatchLine<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectIdentity {
    namespace: String,
    name: String,
    resource_version: String,
}

impl ObjectIdentity {
    fn of(object: &RawValue) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct WithMetadata {
            metadata: ObjectIdentity,
        }
        let object: WithMetadata = serde_json::from_str(object.get())?;
        Ok(object.metadata)
    }

    fn key(&self) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}
