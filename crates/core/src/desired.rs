//! What the cluster asks for: the pod and its Generics, as they were last seen.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{
    Generic, Scalar,
    generic::PodSelector,
    lifetime::{CLOCK_TOLERANCE, Limit},
    parameter::ParameterError,
};
use configurator_config::{File, Pod, Service};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    applied::AppliedState,
    inputs::{Inputs, Mode},
    reason::{Explanation, Reason},
};

/// The journal keeps this, so that it stands in for the cluster until the first list.
#[derive(Clone, Debug, Default)]
pub struct DesiredState {
    pub pod: Arc<Pod>,
    /// `None` until the pod has been read once.
    pub mode: Option<Mode>,
    /// Whether the Generics have been listed once.
    pub listed: bool,
    /// By uid.
    pub generics: BTreeMap<String, DesiredGeneric>,
}

/// A Generic that selects the pod, or did and is not yet undone.
#[derive(Clone, Debug)]
pub struct DesiredGeneric {
    /// Its latest generation.
    pub generic: Arc<Generic>,
    /// The last selector that was valid.
    pub selector: Option<PodSelector>,
    /// The last expiry that was valid.
    pub expiry: Option<Timestamp>,
    /// The time from which a `maxTTL` counts. It is not stored.
    pub start: Timestamp,
    /// When a `maxTTL` ends the values that are in effect. A pod keeps those while it refuses a later version, whatever
    /// that says of the expiry. It is not stored.
    pub cutoff: Option<Timestamp>,
    /// The expiry that was seen to pass, so that a clock which steps back revives nothing.
    pub expired: Option<Timestamp>,
    pub deleted: bool,
    /// Whether it was there at the first list. An earlier pod may then have applied it.
    pub predates_journal: bool,
    /// The last request to reapply it that was taken up, or that it came with.
    pub reapplied: Option<String>,
}

/// One generation of a Generic, with its values in their parameters' own types. The journal's extras
/// store it as it serializes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenericVersion {
    pub generation: i64,
    pub priority: i64,
    pub values: BTreeMap<String, Scalar>,
}

/// Whether a Generic applies to this pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Applicability {
    Applies,
    Expired,
    /// The pod is in `defaults` mode.
    Ignored,
    /// Its selector is invalid, and no earlier one selects the pod.
    InvalidSelector,
    /// It is deleted, or selects other pods.
    Gone,
}

impl DesiredState {
    /// Takes what is known of the cluster. An input that is not known changes nothing.
    pub(super) fn observe(&mut self, inputs: &Inputs, applied: &AppliedState) {
        if let Some((pod, mode)) = &inputs.pod {
            self.pod = Arc::clone(pod);
            self.mode = Some(mode.clone());
        }
        if let Some(generics) = &inputs.generics
            && self.mode.is_some()
        {
            self.replace_generics(generics, &inputs.service.name);
        }
        for (uid, desired) in &mut self.generics {
            desired.start = desired.generic.start(inputs.now.wall);
            let limit = applied.limit_on(uid);
            desired.cutoff = limit.map(|limit| limit.max_ttl.after(desired.start));
            desired.check_expiry(inputs.now.wall);
        }
    }

    fn replace_generics(&mut self, generics: &[Arc<Generic>], service: &str) {
        let is_first_list = !std::mem::replace(&mut self.listed, true);
        for desired in self.generics.values_mut() {
            desired.deleted = true;
        }
        for generic in generics {
            let is_ours = match &generic.service {
                Ok(name) => name == service,
                // A Generic whose service cannot be read stays where it was.
                Err(_) => self.generics.contains_key(&generic.uid),
            };
            if is_ours {
                self.generics
                    .entry(generic.uid.clone())
                    .or_insert_with(|| DesiredGeneric::new(generic, is_first_list))
                    .update(generic);
            }
        }
    }

    /// The uids of the Generics that have other content under a generation which was seen before.
    /// Only a restore of etcd does that.
    pub(super) fn restored_generics(&self, inputs: &Inputs) -> Vec<String> {
        let mut uids = Vec::new();
        for latest in inputs.generics.iter().flat_map(|generics| generics.iter()) {
            if let Some(known) = self.generics.get(&latest.uid)
                && latest.generation <= known.generic.generation
                && !latest.is_same_version(&known.generic)
            {
                uids.push(latest.uid.clone());
            }
        }
        uids
    }

    /// Whether what the service needs of the Generics and the pod is known, from the cluster or
    /// from the journal.
    pub(super) fn is_synced_for(&self, service: &Service) -> bool {
        let lacks_generics = service.needs_generics() && !self.listed;
        let lacks_pod = service.needs_pod() && self.mode.is_none();
        !lacks_generics && !lacks_pod
    }

    pub(super) fn is_paused(&self) -> bool {
        matches!(self.mode, Some(Mode::Paused | Mode::Misspelt(_)))
    }

    pub(super) fn applicability(&self, desired: &DesiredGeneric) -> Applicability {
        let selects_pod =
            |selector: &PodSelector| selector.matches(&self.pod.name, &self.pod.labels);
        let is_selected = desired.selector.as_ref().is_some_and(selects_pod);
        if desired.deleted {
            Applicability::Gone
        } else if !is_selected && desired.generic.selector.is_err() {
            Applicability::InvalidSelector
        } else if !is_selected {
            Applicability::Gone
        } else if desired.expired.is_some() {
            Applicability::Expired
        } else if self.mode == Some(Mode::Defaults) {
            Applicability::Ignored
        } else {
            Applicability::Applies
        }
    }

    pub(super) fn next_expiry(&self) -> Option<Timestamp> {
        self.generics
            .values()
            .filter(|desired| desired.expired.is_none())
            .filter_map(DesiredGeneric::end)
            .min()
    }

    /// When this pod's clock catches up with a Generic that its `maxTTL` may refuse until then.
    pub(super) fn next_start(&self, service: &Service) -> Option<Timestamp> {
        self.generics
            .values()
            .filter(|desired| desired.is_ahead_of_clock())
            .map(|desired| &desired.generic)
            .filter(|generic| service.limit_of(generic.parameter_names()).is_some())
            .filter_map(|generic| generic.stated_start().checked_sub(CLOCK_TOLERANCE).ok())
            .min()
    }

    /// The name of the Generic with this uid.
    pub fn name_of(&self, uid: &str) -> &str {
        match self.generics.get(uid) {
            Some(desired) => &desired.generic.name,
            None => "",
        }
    }
}

impl DesiredGeneric {
    pub(super) fn new(generic: &Arc<Generic>, predates_journal: bool) -> Self {
        Self {
            generic: Arc::clone(generic),
            selector: None,
            expiry: None,
            start: generic.created,
            cutoff: None,
            expired: None,
            deleted: false,
            predates_journal,
            reapplied: generic.reapply.clone(),
        }
    }

    fn update(&mut self, generic: &Arc<Generic>) {
        self.deleted = false;
        self.generic = Arc::clone(generic);
        if let Ok(selector) = &generic.selector {
            self.selector = Some(selector.clone());
        }
        if let Ok(expiry) = generic.expiry {
            self.expiry = expiry;
        }
    }

    /// Whether there is a request that has not been taken up before.
    pub(super) fn take_reapply_request(&mut self) -> bool {
        let request = &self.generic.reapply;
        let is_new = request.is_some() && *request != self.reapplied;
        if is_new {
            self.reapplied.clone_from(request);
        }
        is_new
    }

    /// When its values are undone on this pod.
    pub(super) fn end(&self) -> Option<Timestamp> {
        self.expiry.into_iter().chain(self.cutoff).min()
    }

    fn check_expiry(&mut self, now: Timestamp) {
        // A clock that is set back must not bring an expired Generic back.
        let latest_seen = self.expired.map_or(now, |expired| expired.max(now));
        self.expired = self.end().filter(|expiry| *expiry <= latest_seen);
    }

    /// Its latest generation as `service` reads it.
    pub(super) fn validate(&self, service: &Service) -> Result<GenericVersion, Explanation> {
        let generic = &self.generic;
        let error = generic.error();
        let (Ok(priority), Ok(parameters), None) = (&generic.priority, &generic.parameters, error)
        else {
            // No pod could take it, whatever its config.
            return Err(Reason::InvalidGeneric.because(error.unwrap_or_default()));
        };
        let mut values = BTreeMap::new();
        for (name, value) in parameters {
            match service.accept(name, value) {
                Ok(value) => values.insert(name.clone(), value),
                Err(error @ ParameterError::NotListedYet { .. }) => {
                    return Err(Reason::WaitingForSettings.because(error));
                }
                Err(error) => return Err(Reason::InvalidParameter.because(error)),
            };
        }
        if let Some(limit) = service.limit_of(generic.parameter_names())
            && !limit.max_ttl.allows(self.start, self.expiry)
        {
            return Err(self.over(limit));
        }
        Ok(GenericVersion {
            generation: generic.generation,
            priority: *priority,
            values,
        })
    }

    fn is_ahead_of_clock(&self) -> bool {
        self.start < self.generic.stated_start()
    }

    fn over(&self, limit: Limit) -> Explanation {
        let start = self.generic.stated_start();
        if self.is_ahead_of_clock() && limit.max_ttl.allows(start, self.expiry) {
            return Reason::OverMaxTTL.because(format_args!(
                "{limit}, which counts from {start}, and that is in the future for this pod; check its node's clock"
            ));
        }
        let lasts = match self.expiry {
            Some(expiry) => format!("lasts from {start} until {expiry}"),
            None => "has no expiry".to_owned(),
        };
        Reason::OverMaxTTL.because(format_args!(
            "{limit}, and the Generic {lasts}; create it with `ttl: {}` or less, or use `configurator set`",
            limit.max_ttl
        ))
    }

    /// Where two Generics set one parameter, the greater rank wins.
    pub(super) fn rank(&self, version: &GenericVersion) -> (i64, Timestamp, &str) {
        (version.priority, self.generic.created, &self.generic.name)
    }
}

impl GenericVersion {
    /// The entries under `files` that read any of its values.
    pub(super) fn files_of<'a>(&self, service: &'a Service) -> impl Iterator<Item = &'a File> {
        service.files.iter().filter(|file| {
            let reads = file.dependencies();
            self.values.keys().any(|name| reads.reads_parameter(name))
        })
    }

    /// Drops the values that an edited config no longer takes as they are.
    pub(super) fn keep_values_accepted_by(&mut self, service: &Service) {
        self.values.retain(|name, value| {
            service
                .accept(name, value)
                .is_ok_and(|accepted| accepted == *value)
        });
    }
}
