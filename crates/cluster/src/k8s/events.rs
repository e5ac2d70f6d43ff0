//! Writes Kubernetes Events in the background.
//!
//! kube's `Recorder` is not used: it needs rights in `events.k8s.io` that installed roles do not have, merges Events
//! for six minutes whatever they say, and does not cut long messages.

use std::{sync::Arc, time::Duration};

use configurator_api::Key;
use configurator_util::text::{abridged, head};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::Client;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};
use tracing::{debug, warn};

use super::{backoff::ApiBackoff, error::CallError, kind::ApiKind, objects::Objects};

const MAX_QUEUED_EVENTS: usize = 256;
/// How often one Event is sent again because the server asked for a wait.
const MAX_RESENDS: usize = 10;
/// So that a stream of postponements does not fill the queue.
const MAX_POSTPONEMENT: Duration = Duration::from_secs(120);
const MAX_NAME_PREFIX_BYTES: usize = 50;

/// An Event's `type`.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Severity {
    Normal,
    Warning,
}

/// A queue of Events. One that cannot be written is dropped, and never holds up the work.
#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<QueuedEvent>,
    not_before: Arc<Mutex<Instant>>,
}

struct QueuedEvent {
    about: ObjectReference,
    severity: Severity,
    reason: &'static str,
    message: String,
    annotation: Option<(&'static str, String)>,
    time: Timestamp,
    queued_at: Instant,
}

/// The object that an Event is about.
pub fn object_reference(kind: ApiKind, key: Key, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(kind.api_version),
        kind: Some(kind.name),
        namespace: Some(key.namespace),
        name: Some(key.name),
        uid: Some(uid.to_owned()),
        ..ObjectReference::default()
    }
}

impl Events {
    /// Starts the writer. `instance` is the name of this pod.
    pub fn start(client: Client, component: &'static str, instance: String) -> Self {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        let not_before = Arc::new(Mutex::new(Instant::now()));
        let writer = EventWriter {
            client,
            component,
            instance,
            not_before: Arc::clone(&not_before),
        };
        tokio::spawn(writer.run(receiver));
        Self {
            queue: sender,
            not_before,
        }
    }

    /// Writes none before `time`. Each still tells when it was recorded.
    pub fn postpone_until(&self, time: Instant) {
        let mut not_before = self.not_before.lock();
        *not_before = time.max(*not_before);
    }

    pub fn record(
        &self,
        about: ObjectReference,
        severity: Severity,
        reason: &'static str,
        message: &str,
    ) {
        self.record_annotated(about, severity, reason, message, None);
    }

    /// The annotation is for programs, which then need not parse the message.
    pub fn record_annotated(
        &self,
        about: ObjectReference,
        severity: Severity,
        reason: &'static str,
        message: &str,
        annotation: Option<(&'static str, String)>,
    ) {
        let event = QueuedEvent {
            about,
            severity,
            reason,
            message: abridged(message),
            annotation,
            time: Timestamp::now(),
            queued_at: Instant::now(),
        };
        if self.queue.try_send(event).is_err() {
            debug!("dropped a {reason} Event: the queue is full");
        }
    }
}

struct EventWriter {
    client: Client,
    component: &'static str,
    instance: String,
    not_before: Arc<Mutex<Instant>>,
}

impl EventWriter {
    async fn run(self, mut queue: mpsc::Receiver<QueuedEvent>) {
        let mut is_failing = false;
        while let Some(queued) = queue.recv().await {
            self.await_turn(queued.queued_at + MAX_POSTPONEMENT).await;
            // Boxed, so that the idle task does not hold room for a whole Event.
            let Err(error) = Box::pin(self.write(queued)).await else {
                is_failing = false;
                continue;
            };
            let reason = error.reason();
            if is_failing {
                debug!("cannot write Events: {reason}");
            } else {
                warn!("cannot write Events: {reason}");
            }
            is_failing = true;
        }
    }

    async fn await_turn(&self, latest: Instant) {
        loop {
            let turn = latest.min(*self.not_before.lock());
            if turn <= Instant::now() {
                return;
            }
            sleep_until(turn).await;
        }
    }

    async fn write(&self, queued: QueuedEvent) -> Result<IgnoredAny, CallError> {
        let namespace = queued.about.namespace.as_deref();
        let events = Objects::new(&self.client, ApiKind::of::<Event>(), namespace);
        let event = self.build(queued);
        let mut backoff = ApiBackoff::default();
        for _ in 0..MAX_RESENDS {
            match events.create(&event).await {
                Err(error) if error.retry_after().is_some() => {
                    sleep(backoff.next_delay(error.retry_after())).await;
                }
                result => return result,
            }
        }
        events.create(&event).await
    }

    fn build(&self, queued: QueuedEvent) -> Event {
        // The server would cut a long prefix anywhere, and a part of a name may not end in a dot or a dash.
        let object_name = queued.about.name.as_deref().unwrap_or(self.component);
        let prefix = head(object_name, MAX_NAME_PREFIX_BYTES).trim_end_matches(['.', '-']);
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{prefix}-")),
                annotations: queued
                    .annotation
                    .map(|(key, value)| [(key.to_owned(), value)].into()),
                ..ObjectMeta::default()
            },
            involved_object: queued.about,
            type_: Some(queued.severity.to_string()),
            reason: Some(queued.reason.to_owned()),
            message: Some(queued.message),
            source: Some(EventSource {
                component: Some(self.component.to_owned()),
                host: Some(self.instance.clone()),
            }),
            reporting_component: Some(self.component.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            first_timestamp: Some(Time(queued.time)),
            last_timestamp: Some(Time(queued.time)),
            count: Some(1),
            ..Event::default()
        }
    }
}
