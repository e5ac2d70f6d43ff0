//! Works out the Generics that a status calls for, and the writes that lead there.
//!
//! The stable revision has one Generic for all pods. An attempt lays its own over it, which name their pods.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    ConfigRollout, Crowd, GenericObject, Scalar,
    author::{Signature, is_unbound},
    generic::PodSelector,
    lifetime::RENEWED_AT,
    object::{GenericConfig, GenericSpec},
    rollout::{OwnedGeneric, Phase, REVISION_LABEL, ROLLOUT_LABEL, RolloutStatus},
};
use k8s_openapi::{
    Resource,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};

use super::{
    fleet::{Fleet, Shard},
    lifecycle::is_stable,
};
use crate::rollout::model::{CheckedRollout, Revision};

/// Each write of a Generic sends all its names to every sidecar of the namespace, and so does its deletion. Only the
/// first Generic is never deleted, so traffic is least if it holds most of the names.
pub const MAX_NAMES_PER_GENERIC: usize = 1024;

#[derive(Debug)]
pub enum Write {
    Create(Box<GenericObject>),
    /// It carries the resourceVersion that it replaces.
    Update(Box<GenericObject>),
    Delete {
        name: String,
        uid: String,
    },
}

/// Which further pods may get the change now.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Growth {
    #[default]
    None,
    ToPicked,
    ToAll,
}

/// What all Generics of a revision have in common.
struct Template<'a> {
    rollout: &'a CheckedRollout,
    revision: &'a Revision,
    parameters: BTreeMap<String, Scalar>,
    priority: i64,
    /// How many pods a Generic reaches that names none.
    all_pods: usize,
}

/// Gives the writes, and notes in the status which Generics must not go missing from now on.
pub fn reconcile(status: &mut RolloutStatus, fleet: &Fleet, growth: Growth) -> Vec<Write> {
    let inputs = fleet.inputs;
    let is_under_way = !is_stable(status) && status.phase != Phase::RolledBack;
    let is_shard = |name: &str| fleet.shards.iter().any(|shard| shard.name == name);

    let mut writes = Vec::new();
    for generic in inputs.own_generics() {
        let is_stable_generic = status.stable_generic.as_deref() == Some(generic.name());
        let is_wanted = is_stable_generic || (is_under_way && is_shard(generic.name()));
        if !is_wanted {
            writes.push(delete(generic));
        }
    }
    let Ok(revision) = &inputs.rollout.revision else {
        return writes;
    };
    let template = Template::new(fleet, revision);
    if is_under_way {
        let template = template.laid_over(fleet.stable, status);
        writes.extend(reconcile_shards(status, fleet, &template, growth));
    } else if is_stable(status)
        && let Some(name) = &status.stable_generic
        && let Some(stable) = inputs.own_generic(name)
    {
        writes.extend(template.update(stable, None));
    }
    writes
}

fn reconcile_shards(
    status: &mut RolloutStatus,
    fleet: &Fleet,
    template: &Template,
    growth: Growth,
) -> Vec<Write> {
    let is_last_step = status.step == status.steps;
    let reaches_all = growth == Growth::ToAll || (is_last_step && fleet.reaches_all());
    let mut shards: Vec<(&Shard, Option<Vec<String>>)> = Vec::new();
    if reaches_all {
        // The first widens before the others go, so that no pod is without the change in between.
        shards.push((&fleet.shards[0], None));
        shards.extend(
            fleet.shards[1..]
                .iter()
                .map(|shard| (shard, Some(Vec::new()))),
        );
    } else {
        let mut named = spread_names(status, fleet, growth);
        // Those that shrink go first, so that at no time more pods have the change than before or after.
        named.sort_by_key(|(shard, names)| names.len() as isize - names_in(shard).len() as isize);
        shards.extend(named.into_iter().map(|(shard, names)| (shard, Some(names))));
    }

    let mut writes = Vec::new();
    status.generics.clear();
    for (shard, names) in shards {
        let is_empty = names.as_ref().is_some_and(Vec::is_empty);
        match (shard.existing, is_empty) {
            (None, true) => {}
            (None, false) => writes.push(template.create(&shard.name, names)),
            (Some(existing), true) => writes.push(delete(existing)),
            (Some(existing), false) => {
                status.generics.push(shard.name.clone());
                writes.extend(template.update(existing, names));
            }
        }
    }
    status.generics.sort();
    writes
}

/// A name stays in its shard, and a new one goes into the first with room. So a full shard is not written again.
fn spread_names<'a>(
    status: &RolloutStatus,
    fleet: &'a Fleet,
    growth: Growth,
) -> Vec<(&'a Shard<'a>, Vec<String>)> {
    let mut unplaced: BTreeSet<&str> = status.pods.iter().map(|pod| pod.name.as_str()).collect();
    let mut shards = Vec::new();
    for shard in &fleet.shards {
        let mut names = names_in(shard).to_vec();
        names.retain(|name| unplaced.remove(name.as_str()));
        shards.push((shard, names));
    }
    if growth != Growth::None {
        let mut unplaced = unplaced.into_iter().map(str::to_owned);
        for (_shard, names) in &mut shards {
            let room = fleet.inputs.names_per_generic.saturating_sub(names.len());
            names.extend(unplaced.by_ref().take(room));
        }
    }
    shards
}

fn names_in<'a>(shard: &Shard<'a>) -> &'a [String] {
    shard
        .existing
        .and_then(OwnedGeneric::pod_names)
        .unwrap_or_default()
}

fn delete(generic: &OwnedGeneric) -> Write {
    Write::Delete {
        name: generic.name().to_owned(),
        uid: generic.generic.uid.clone(),
    }
}

impl<'a> Template<'a> {
    fn new(fleet: &Fleet<'a>, revision: &'a Revision) -> Self {
        Self {
            rollout: fleet.inputs.rollout,
            revision,
            parameters: revision.parameters.clone(),
            priority: revision.priority,
            all_pods: fleet.members.len(),
        }
    }

    /// Makes it win over the stable Generic, in what it drops too. Being newer would not do: `creationTimestamp` has
    /// whole seconds.
    fn laid_over(mut self, stable: Option<&OwnedGeneric>, status: &RolloutStatus) -> Self {
        if let Some(&Ok(priority)) = stable.map(|stable| &stable.generic.priority) {
            self.priority = self.priority.max(priority.saturating_add(1));
        }
        for dropped in &status.dropped_parameters {
            if let Some(default) = &dropped.default {
                self.parameters
                    .insert(dropped.name.clone(), default.clone());
            }
        }
        self
    }

    fn create(&self, name: &str, pod_names: Option<Vec<String>>) -> Write {
        let owner = OwnerReference {
            api_version: ConfigRollout::API_VERSION.to_owned(),
            kind: ConfigRollout::KIND.to_owned(),
            name: self.rollout.key.name.clone(),
            uid: self.rollout.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        let mut metadata = ObjectMeta {
            name: Some(name.to_owned()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        };
        self.signature().write_to(&mut metadata, true);
        Write::Create(self.object(metadata, pod_names))
    }

    /// `None` if it is as it should be.
    fn update(&self, existing: &OwnedGeneric, pod_names: Option<Vec<String>>) -> Option<Write> {
        let generic = &existing.generic;
        let selector = PodSelector {
            selector: self.revision.selector.clone(),
            pod_names: pod_names.clone().map(Vec::into_boxed_slice),
        };
        let parameters = self.parameters.clone().into_iter().collect();
        let has_same_spec = generic.selector == Ok(selector)
            && generic.service.as_ref() == Ok(&self.revision.service)
            && generic.parameters == Ok(parameters)
            && generic.priority == Ok(self.priority)
            && generic.expiry == self.rollout.expiry;
        let signature = self.signature();
        let author = &generic.author;
        let is_signed = author.user == signature.set_by
            && author.reason == signature.reason
            && !is_unbound(&existing.metadata);
        if has_same_spec && is_signed {
            return None;
        }
        let mut metadata = existing.metadata.clone();
        signature.write_to(&mut metadata, !has_same_spec);
        Some(Write::Update(self.object(metadata, pod_names)))
    }

    /// Passes on who made the change and why, for sidecars and `status` to show.
    fn signature(&self) -> Signature {
        Signature {
            set_by: self.rollout.author.user.clone(),
            reason: self.rollout.author.reason.clone(),
        }
    }

    fn object(
        &self,
        mut metadata: ObjectMeta,
        pod_names: Option<Vec<String>>,
    ) -> Box<GenericObject> {
        let labels = metadata.labels.get_or_insert_default();
        labels.insert(ROLLOUT_LABEL.to_owned(), self.rollout.key.name.clone());
        labels.insert(REVISION_LABEL.to_owned(), self.revision.hash.clone());
        // A `maxTTL` counts from then, and not from the making of the Generic.
        if let Some(time) = self.rollout.annotations.get(RENEWED_AT) {
            let annotations = metadata.annotations.get_or_insert_default();
            annotations.insert(RENEWED_AT.to_owned(), time.clone());
        }
        let pods = pod_names.as_ref().map_or(self.all_pods, Vec::len);
        Crowd::of(pods).write_to(&mut metadata);

        let spec = GenericSpec {
            service: self.revision.service.clone(),
            config: GenericConfig {
                parameters: self.parameters.clone(),
            },
            pod_names,
            priority: Some(self.priority),
            expires_at: self.rollout.expires_at(),
            ..GenericSpec::default()
        };
        let selector = self.revision.label_selector.clone();
        Box::new(GenericObject::new(metadata, selector, spec))
    }
}
