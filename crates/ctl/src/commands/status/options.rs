//! What `status` was asked to show.

use anyhow::{Result, bail};
use configurator_cluster::index::Index;
use configurator_util::text::suggest;

use super::overview::Overview;
use crate::{
    cluster::NamespaceScope, commands::rollout::LiveRollouts, not_found::no_generic,
    output::format::Width, view::ViewOptions,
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
    ) -> Result<()> {
        if let Some(name) = &self.pod {
            let pods = index.candidates(None);
            if !pods.iter().any(|pod| pod.name == name) {
                let hint = suggest(name, pods.iter().map(|pod| pod.name));
                bail!("no live pod {name} {scope}; {hint}");
            }
        }
        if let Some(name) = &self.name {
            let all = Overview::of(index, rollouts, None);
            if !all.names().any(|known| known == name) {
                return Err(no_generic(name, scope, all.names()));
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
