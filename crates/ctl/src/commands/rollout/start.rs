//! Writes the ConfigRollout of a `set --steps`, and follows it.

use anyhow::{Result, anyhow, bail};
use configurator_api::{
    ConfigRollout, Selector, Signature,
    author::SET_MANAGER,
    rollout::{RolloutSpec, StoredRollout},
};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use configurator_util::console::print;
use kube::api::{ApiResource, DynamicObject};
use serde_json::json;

use super::{
    Target,
    follow::{Goal, follow},
    lookup,
    standing::Standing,
};
use crate::{cluster::Cluster, signed};

/// What `set` replaces in the spec of a rollout that exists. It has no flags for `health`, `onFailure` and `windows`,
/// and must not strip a rollout of those guards.
const REPLACED_FIELDS: [&str; 4] = ["config", "priority", "steps", "bake"];

pub struct NewRollout<'a> {
    pub name: &'a str,
    pub spec: RolloutSpec,
    pub signature: &'a Signature,
    /// Has the API server check the write, and store nothing.
    pub dry_run: bool,
}

impl NewRollout<'_> {
    /// The rollout that this one would replace. Refuses one whose immutable fields differ.
    pub async fn previous(&self, cluster: &Cluster) -> Result<Option<StoredRollout>> {
        let mut all = lookup::list(cluster).await?.into_iter();
        let Some(previous) = all.find(|rollout| rollout.name() == self.name) else {
            return Ok(None);
        };
        let selector = |spec: &RolloutSpec| Selector::try_from(spec.selector.clone()).ok();
        if let Ok(old) = &previous.spec
            && (old.service != self.spec.service || selector(old) != selector(&self.spec))
        {
            bail!(
                "{} already exists for another service or other pods, and a rollout cannot change those; choose another --name",
                self.name
            );
        }
        Ok(Some(previous))
    }

    pub async fn write(&self, cluster: &Cluster) -> Result<StoredRollout> {
        let rollouts = cluster
            .rollouts()
            .field_manager(SET_MANAGER)
            .dry_run(self.dry_run)
            .needing("get, create, update");
        let written = until_no_conflict(async || self.write_once(&rollouts).await).await?;
        StoredRollout::from_object(written)
            .ok_or_else(|| anyhow!("{} is being deleted; choose another --name", self.name))
    }

    async fn write_once(&self, rollouts: &Objects) -> Result<DynamicObject, CallError> {
        let Some(mut object) = rollouts.get_opt(self.name).await? else {
            let mut object =
                DynamicObject::new(self.name, &ApiResource::erase::<ConfigRollout>(&()));
            object.data = json!({"spec": self.spec});
            self.signature.write_to(&mut object.metadata, true);
            return signed::create(rollouts, &object).await;
        };

        let old_spec = object.data["spec"].clone();
        let new_spec = json!(self.spec);
        if let Some(spec) = object.data["spec"].as_object_mut() {
            for field in REPLACED_FIELDS {
                match new_spec.get(field) {
                    Some(value) => spec.insert(field.to_owned(), value.clone()),
                    None => spec.remove(field),
                };
            }
        }
        let changes_spec = object.data["spec"] != old_spec;
        self.signature.write_to(&mut object.metadata, changes_spec);
        rollouts.replace(self.name, &object).await
    }
}

pub async fn follow_new(cluster: &Cluster, target: &Target, written: &StoredRollout) -> Result<()> {
    if !matches!(
        Standing::of(written),
        Standing::Complete | Standing::RolledBack
    ) {
        let abort = target
            .cluster
            .command_line(&["rollout", "abort", &target.name]);
        print(&format!(
            "The rollout continues if you press Ctrl-C. To roll back: {abort}\n"
        ))?;
    }
    let revision = written.revision();
    follow(
        cluster,
        target,
        written.uid(),
        Some(&revision),
        Goal::Complete,
    )
    .await
}
