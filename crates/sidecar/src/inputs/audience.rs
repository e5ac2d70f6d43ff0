//! Which Generics a sidecar keeps in memory.
//!
//! A namespace may hold thousands that are meant for other services and other pods. They are dropped as they arrive, so
//! the Generics must be listed again when the config's services or the pod's labels change.

use std::{collections::BTreeSet, sync::Arc};

use configurator_api::{Generic, generic::PodSelector};
use configurator_config::Pod;

#[derive(Clone, Default, PartialEq)]
pub struct Audience {
    pub services: BTreeSet<String>,
    /// `None` if the pod could not be read.
    pub pod: Option<Arc<Pod>>,
}

impl Audience {
    /// A Generic whose service or selector cannot be read may be meant for this pod.
    pub fn concerns(&self, generic: &Generic) -> bool {
        let is_for_other_service = generic
            .service
            .as_ref()
            .is_ok_and(|name| !self.services.contains(name));
        let is_for_other_pods = generic
            .selector
            .as_ref()
            .is_ok_and(|pods| !self.is_selected_by(pods));
        !is_for_other_service && !is_for_other_pods
    }

    /// A pod that could not be read may be among them.
    pub fn is_selected_by(&self, pods: &PodSelector) -> bool {
        let pod = self.pod.as_ref();
        pod.is_none_or(|pod| pods.matches(&pod.name, &pod.labels))
    }
}
