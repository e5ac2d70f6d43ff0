//! Lets the pod's own ConfigReport stand in for a journal that did not survive a restart.

use std::{future::pending, time::Duration};

use configurator_api::Scalar;
use configurator_core::{Inputs, State, undo_record::ReportedValue};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tracing::warn;

/// How long a service's first round is held for the report. After that the service goes on, but without its Generics.
const MAX_WAIT: Duration = Duration::from_secs(3);

/// What the report said at the start, and no service has taken yet. `None` until it has been read.
#[derive(Clone, Default)]
pub struct ReportedValues(watch::Sender<Option<Vec<ReportedValue>>>);

pub struct LostJournal {
    /// `None` once the service has taken its values, and without a cluster.
    reported: Option<ReportedValues>,
    has_journal: bool,
    /// When the wait for the report ends, once it has begun.
    wait_until: Option<Instant>,
    /// A sentence for each value that stays in effect for good.
    pub beyond_undoing: Vec<String>,
}

impl ReportedValues {
    pub fn publish(&self, values: Vec<ReportedValue>) {
        self.0.send_replace(Some(values));
    }

    async fn published(&self) {
        // It cannot fail, since we hold the sender.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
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
            wait_until: None,
            beyond_undoing: Vec::new(),
        }
    }

    /// Until the report is read, a `get` could take our own value for the original. So the Generics count as not listed yet.
    pub async fn hold_back_generics(&mut self, inputs: &mut Inputs) {
        let Some(reported) = &self.reported else {
            return;
        };
        if self.has_journal || !has_lists(inputs) {
            return;
        }
        let deadline = *self.wait_until.get_or_insert(Instant::now() + MAX_WAIT);
        if timeout_at(deadline, reported.published()).await.is_err() {
            inputs.generics = None;
        }
    }

    /// Ends when Generics that were held back can be planned.
    pub async fn report_arrived(&mut self) {
        match (&self.reported, self.wait_until) {
            (Some(reported), Some(_)) => reported.published().await,
            _ => pending().await,
        }
        self.wait_until = None;
    }

    /// The values that [`Self::recover`] is yet to adopt, and that may be of offered settings.
    pub fn reported_settings(&self, service: &str) -> Vec<(String, Scalar)> {
        let Some(reported) = self.reported.as_ref().filter(|_| !self.has_journal) else {
            return Vec::new();
        };
        let all = reported.0.borrow();
        let values = all.iter().flatten();
        values
            .filter(|value| value.service == service)
            .filter_map(ReportedValue::as_setting)
            .collect()
    }

    /// Comes before the first plan for any Generic.
    pub fn recover(&mut self, state: &mut State, inputs: &Inputs) {
        let reported = self.reported.as_ref().filter(|_| has_lists(inputs));
        let Some(values) = reported.and_then(|reported| reported.take(&inputs.service.name)) else {
            return;
        };
        self.reported = None;
        // A service with a journal takes them too, or it would find them after it has left the config and come back.
        if !self.has_journal && !values.is_empty() {
            warn!(
                "the journal is lost, so the sidecar goes by what its ConfigReport says is in effect"
            );
            self.beyond_undoing = state.adopt_reported(&values, inputs);
        }
    }
}

fn has_lists(inputs: &Inputs) -> bool {
    inputs.generics.is_some() && inputs.pod.is_some()
}
