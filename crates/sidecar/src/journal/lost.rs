//! Lets the pod's own ConfigReport stand in for a journal that did not survive a restart.

use std::time::Duration;

use configurator_core::{Inputs, State, undo_record::ReportedValue};
use tokio::{sync::watch, time::timeout};
use tracing::warn;

/// Reading the report has a shorter limit. This one is for a pod that is deleted before that begins.
const MAX_WAIT: Duration = Duration::from_secs(3);

/// What the report said at the start, and no service has taken yet. `None` until it has been read.
#[derive(Clone, Default)]
pub struct ReportedValues(watch::Sender<Option<Vec<ReportedValue>>>);

pub struct LostJournal {
    /// `None` once the service has taken its values, and without a cluster.
    reported: Option<ReportedValues>,
    has_journal: bool,
    /// A sentence for each value that stays in effect for good.
    pub beyond_undoing: Vec<String>,
}

impl ReportedValues {
    pub fn publish(&self, values: Vec<ReportedValue>) {
        self.0.send_replace(Some(values));
    }

    fn take(&self, service: &str) -> Option<Vec<ReportedValue>> {
        let mut taken = None;
        self.0.send_modify(|all| {
            if let Some(all) = all {
                taken = Some(
                    all.extract_if(.., |value| value.service == service)
                        .collect(),
                );
            }
        });
        taken
    }
}

impl LostJournal {
    pub fn new(reported: Option<ReportedValues>, has_journal: bool) -> Self {
        Self {
            reported,
            has_journal,
            beyond_undoing: Vec::new(),
        }
    }

    /// Comes before the first plan for any Generic, whose `get` would take our own value for the original.
    pub async fn recover(&mut self, state: &mut State, inputs: &Inputs) {
        let has_list = inputs.generics.is_some() && inputs.pod.is_some();
        let Some(reported) = self.reported.as_ref().filter(|_| has_list) else {
            return;
        };
        if self.has_journal {
            // They are taken all the same, or the service would find them after it has left the config and come back.
            if reported.take(&inputs.service.name).is_some() {
                self.reported = None;
            }
            return;
        }

        let mut changes = reported.0.subscribe();
        // Without an answer, there is nothing to take.
        let _ = timeout(MAX_WAIT, changes.wait_for(Option::is_some)).await;
        let values = reported.take(&inputs.service.name).unwrap_or_default();
        self.reported = None;
        if !values.is_empty() {
            warn!(
                "the journal is lost, so the sidecar goes by what its ConfigReport says is in effect"
            );
            self.beyond_undoing = state.adopt_reported(&values, inputs);
        }
    }
}
