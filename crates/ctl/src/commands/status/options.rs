//! What `status` was asked to show.

use configurator_cluster::index::Index;
use configurator_util::text::suggest;

use super::overview::Overview;
use crate::{
    cluster::NamespaceScope, commands::rollout::LiveRollouts, not_found::NotFound,
    output::format::Width, show_error::ShowError, view::ViewOptions,
};

pub struct StatusOptions {
    pub view: ViewOptions,
    /// Show this Generic pod by pod, and not all of them in a table.
    pub name: Option<String>,
    /// Show only what concerns this pod.
    pub pod: Option<String>,
    pub width: Width,
    pub watch: bool,
    /// Fail if a selected pod has not reported.
    pub require_all: bool,
}

impl StatusOptions {
    /// Fails unless the cluster has the pod and the Generic that were named.
    pub(super) fn require_subjects(
        &self,
        index: &Index,
        rollouts: &LiveRollouts,
        scope: &NamespaceScope,
    ) -> Result<(), ShowError> {
        if let Some(name) = &self.pod {
            let pods = index.candidates(None);
            if !pods.iter().any(|pod| pod.name == name) {
                return Err(ShowError::NoPod {
                    name: name.clone(),
                    scope: scope.clone(),
                    hint: suggest(name, pods.iter().map(|pod| pod.name)),
                });
            }
        }
        if let Some(name) = &self.name {
            let all = Overview::of(index, rollouts, None);
            if !all.names().any(|known| known == name) {
                return Err(NotFound::generic(name, scope, all.names()).into());
            }
        }
        Ok(())
    }

    /// The part of the cluster that was asked for.
    pub(super) fn overview<'a>(
        &self,
        index: &'a Index,
        rollouts: &'a LiveRollouts,
    ) -> Overview<'a> {
        let mut overview = Overview::of(index, rollouts, self.pod.as_deref());
        if let Some(name) = &self.name {
            overview.narrow_to(name);
        }
        overview
    }
}
