//! Which Generics a sidecar keeps in memory.
//!
//! A namespace may hold thousands that are meant for other services and other pods. They are dropped as they arrive, so
//! the Generics must be listed again when the config's services or the pod's labels change.

use std::{collections::BTreeSet, sync::Arc};

use configurator_api::{Author, Generic, generic::PodSelector};
use configurator_config::Pod;

#[derive(Clone, Default, PartialEq)]
pub struct Audience {
    pub services: BTreeSet<String>,
    /// Those whose values may be on a volume that other pods have too. To tell a value that another pod has set from one
    /// that is left behind, they must know which Generics exist.
    pub lasting_services: BTreeSet<String>,
    /// `None` if the pod could not be read.
    pub pod: Option<Arc<Pod>>,
}

impl Audience {
    /// What to keep of a Generic: all of it, an outline, or nothing.
    pub fn keep(&self, generic: Generic) -> Option<Generic> {
        if self.concerns(&generic) {
            return Some(generic);
        }
        self.has_lasting_service_of(&generic).then(|| Generic {
            selector: Ok(PodSelector {
                pod_names: Some(Box::default()),
                ..PodSelector::default()
            }),
            parameters: Ok(Box::default()),
            author: Author::default(),
            reapply: None,
            ..generic
        })
    }

    pub fn has_lasting_service_of(&self, generic: &Generic) -> bool {
        let service = generic.service.as_ref();
        service.is_ok_and(|name| self.lasting_services.contains(name))
    }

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
