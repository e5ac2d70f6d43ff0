//! The promotes, aborts and retries of rollouts. Pods know nothing of them, so the controller records them.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    history::{Action, HistoryEntry},
    rollout::{REQUEST_EVENT_ANNOTATION, RequestEvent},
};
use k8s_openapi::api::core::v1::Event;
use kube::{Client, ResourceExt};

use super::{events, timeline::Record};
use crate::{cluster::NamespaceScope, commands::rollout::LiveRollouts};

/// Each with its namespace.
pub struct Requests(BTreeSet<(String, RequestEvent)>);

impl Requests {
    /// From Events and from the statuses of rollouts, as far as the user may list them.
    pub async fn list(client: &Client, scope: &NamespaceScope, rollouts: &LiveRollouts) -> Self {
        let fields = "involvedObject.kind=ConfigRollout";
        let in_events = events::select(client, scope, fields, request_in).await;
        let mut requests = BTreeSet::from_iter(in_events.unwrap_or_default());
        for rollout in rollouts.all() {
            for record in &rollout.status.requests {
                let request = RequestEvent {
                    rollout: rollout.name().to_owned(),
                    service: rollout.as_generic.service.clone().unwrap_or_default(),
                    record: record.clone(),
                };
                requests.insert((rollout.namespace().to_owned(), request));
            }
        }
        Self(requests)
    }

    /// Adds a record for each, and names its user in the undos that it caused.
    pub fn add_to(self, records: &mut Vec<Record>) {
        self.credit_undos(records);
        for (namespace, request) in self.0 {
            let record = request.record;
            let entry = HistoryEntry {
                message: record.subject(),
                time: record.time,
                action: record.action,
                generic: request.rollout,
                generation: record.generation,
                by: record.by,
                ..HistoryEntry::default()
            };
            records.push(Record {
                entry,
                namespace,
                service: request.service,
                pod: None,
            });
        }
    }

    /// No two attempts of a rollout have a Generic of the same name.
    fn credit_undos(&self, records: &mut [Record]) {
        let mut causes = BTreeMap::new();
        for (namespace, request) in &self.0 {
            for generic in &request.record.undone_generics {
                causes.insert((namespace.clone(), generic.clone()), &request.record);
            }
        }
        let undone = Action::Undone.to_string();
        for record in records {
            let cause = causes.get(&(record.namespace.clone(), record.entry.generic.clone()));
            // A pod may have left the rollout earlier, for another reason.
            if let Some(&cause) = cause
                && record.entry.action == undone
                && record.entry.by.is_empty()
                && record.entry.time >= cause.time
            {
                record.entry.by.clone_from(&cause.by);
            }
        }
    }
}

fn request_in(event: &Event) -> Option<(String, RequestEvent)> {
    let json = event.annotations().get(REQUEST_EVENT_ANNOTATION)?;
    Some((event.namespace()?, serde_json::from_str(json).ok()?))
}
