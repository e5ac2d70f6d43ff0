//! What the checks of a workload that has the sidecar share.

use configurator_config::Role;
use k8s_openapi::api::core::v1::Container;
use serde_json::Value as Json;

use crate::commands::doctor::{
    commands::Commands,
    facts::{Setup, Subject},
    finding::Remedy,
    pod::Pod,
};

#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub subject: &'a Subject,
    pub setup: &'a Setup,
    pub commands: &'a Commands<'a>,
}

impl<'a> Workload<'a> {
    pub fn pod(self) -> &'a Pod {
        &self.subject.template
    }

    pub fn sidecar(self) -> &'a Container {
        &self.setup.sidecar.container
    }

    /// The containers that may be the app, the likeliest first. None under `exec`, where the app is the sidecar's child.
    pub fn apps(self) -> Vec<&'a Container> {
        match self.setup.sidecar.role {
            Role::Sidecar | Role::Agent { .. } => {
                self.pod().containers_beside(&self.sidecar().name)
            }
            Role::Parent => Vec::new(),
        }
    }

    pub fn patch(self, patch: Json) -> Remedy {
        self.commands.change_spec(&self.subject.owner, patch, &[])
    }

    /// The annotation does what the patch would where the label adds the sidecar.
    pub fn patch_or_annotate(self, patch: Json, key: &str, value: &str) -> Remedy {
        self.commands
            .change_spec(&self.subject.owner, patch, &[(key, value)])
    }
}
