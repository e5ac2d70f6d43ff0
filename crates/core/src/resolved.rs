//! One version of every input, and which Generic wins each parameter in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_api::{Key, Scalar};
use configurator_config::{Scope, Service};
use minijinja::Value;

use crate::{
    applied::{BaseInputs, SyncState},
    context::PlanContext,
    desired::GenericVersion,
    failure::{Failure, Stage},
    inputs::{FoundFiles, Inputs, SourceVersions},
    work_item::WorkItem,
};

#[derive(Clone, Debug)]
pub(super) struct ResolvedState {
    pub base: BaseInputs,
    /// By uid.
    pub generics: BTreeMap<String, GenericVersion>,
    /// By the parameter's name.
    pub winners: BTreeMap<String, Winner>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Winner {
    pub value: Scalar,
    pub uid: String,
    /// Whether an earlier pod may have set this value, and left no journal of it.
    pub predates_journal: bool,
}

impl ResolvedState {
    /// The versions that are applied.
    pub fn applied(context: PlanContext<'_>) -> Self {
        let mut generics = BTreeMap::new();
        for (uid, generic) in &context.applied.generics {
            if let Some(version) = generic.current() {
                generics.insert(uid.clone(), version.clone());
            }
        }
        let mut resolved = Self {
            base: context.applied.base.clone(),
            generics,
            winners: BTreeMap::new(),
        };
        resolved.pick_winners(context);
        resolved
    }

    /// This state with the desired version of each item in it.
    pub fn with(&self, items: &[WorkItem], context: PlanContext<'_>) -> Result<Self, Failure> {
        let edits_config = items.iter().any(WorkItem::is_config);
        let mut next = self.clone();
        for item in items {
            match item {
                WorkItem::Removal(uid) | WorkItem::Eviction(uid) => {
                    next.generics.remove(uid);
                }
                WorkItem::Config(_) => next.take_config(context),
                WorkItem::Labels(_) => next.base.pod = Arc::clone(&context.desired.pod),
                WorkItem::Source { name, object, .. } => {
                    next.take_source(name, object.as_ref(), context.inputs);
                }
                WorkItem::Generic { uid, .. } => match next.take_generic(uid, context) {
                    // A Generic that the edited config cannot take is no reason to refuse the edit.
                    Err(_) if edits_config => {}
                    taken => taken?,
                },
                WorkItem::Files | WorkItem::Parameter(_) | WorkItem::Reload => {}
            }
        }
        next.share_sources(items, context.inputs);
        next.pick_winners(context);
        Ok(next)
    }

    /// For an agent that has no value to set: what its files are to be again.
    pub fn files_to_give_back<'a>(&self, context: PlanContext<'a>) -> Option<&'a FoundFiles> {
        let found = context.inputs.found_files.as_ref()?;
        self.winners.is_empty().then_some(found)
    }

    /// This state with no Generic in it.
    pub fn with_defaults(&self) -> Self {
        Self {
            base: self.base.clone(),
            generics: BTreeMap::new(),
            winners: BTreeMap::new(),
        }
    }

    fn take_config(&mut self, context: PlanContext<'_>) {
        let new = &context.inputs.service;
        let old = std::mem::replace(&mut self.base.service, Arc::clone(new));
        for (uid, version) in &mut self.generics {
            // A parameter may have another type now, which the same text still fits.
            if let Some(desired) = context.desired.generics.get(uid)
                && desired
                    .validate(&old)
                    .is_ok_and(|latest| latest == *version)
                && let Ok(retyped) = desired.validate(new)
            {
                *version = retyped;
            }
            version.keep_values_accepted_by(new);
        }
        self.base
            .sources
            .retain(|name, _| old.sources.get(name) == new.sources.get(name));
        // A config is of no use without the sources that it adds.
        for name in new.sources_added_to(&old) {
            self.take_source(name, None, context.inputs);
        }
    }

    /// Takes the latest version of one object of a source, or of all its objects.
    fn take_source(&mut self, name: &str, object: Option<&Key>, inputs: &Inputs) {
        let Some(latest) = inputs.latest(&self.base.service, name) else {
            return;
        };
        let objects = Arc::make_mut(self.base.sources.entry(name.to_owned()).or_default());
        let Some(key) = object else {
            objects.clone_from(latest);
            for (key, object) in latest {
                if !object.is_readable() {
                    objects.remove(key);
                }
            }
            return;
        };
        objects.set(key, latest.get(key).cloned());
    }

    /// Keeps it cheap to compare the sources that `items` have changed with their latest versions.
    fn share_sources(&mut self, items: &[WorkItem], inputs: &Inputs) {
        let names: BTreeSet<_> = items.iter().filter_map(WorkItem::source_name).collect();
        for name in names {
            if let Some(latest) = inputs.latest(&self.base.service, name)
                && let Some(taken) = self.base.sources.get_mut(name)
            {
                *taken =
                    Arc::new(taken.sharing_with(latest, |old, new| old.version == new.version));
            }
        }
    }

    fn take_generic(&mut self, uid: &str, context: PlanContext<'_>) -> Result<(), Failure> {
        let Some(desired) = context.desired.generics.get(uid) else {
            return Ok(());
        };
        let version = desired
            .validate(&self.base.service)
            .map_err(|why| Failure::new(Stage::Render, why.message))?;
        if let Some(source) = self.missing_source(&version) {
            return Err(Failure::new(
                Stage::Render,
                format!("the source {source} is missing"),
            ));
        }
        self.generics.insert(uid.to_owned(), version);
        Ok(())
    }

    /// A source that the Generic needs, and of which this state has no version.
    pub fn missing_source(&self, version: &GenericVersion) -> Option<&String> {
        let service = &self.base.service;
        service.sources.keys().find(|source| {
            !self.base.sources.contains_key(*source) && needs_source(version, service, source)
        })
    }

    fn pick_winners(&mut self, context: PlanContext<'_>) {
        let mut ranked = Vec::new();
        for (uid, version) in &self.generics {
            if let Some(desired) = context.desired.generics.get(uid) {
                ranked.push((desired.rank(version), desired, version));
            }
        }
        ranked.sort_by_key(|(rank, ..)| *rank);

        self.winners.clear();
        // Each Generic overwrites the values of the weaker ones before it.
        for (_, desired, version) in ranked {
            for (name, value) in &version.values {
                let winner = Winner {
                    value: value.clone(),
                    uid: desired.generic.uid.clone(),
                    predates_journal: desired.predates_journal,
                };
                self.winners.insert(name.clone(), winner);
            }
        }
    }

    pub fn value(&self, parameter: &str) -> Option<&Scalar> {
        self.winners.get(parameter).map(|winner| &winner.value)
    }

    /// Whether the process is known to have the parameter as this state wants it.
    pub fn is_in_sync(&self, name: &str, context: PlanContext<'_>) -> bool {
        match (context.applied.parameters.get(name), self.winners.get(name)) {
            (Some(applied), Some(winner)) => {
                applied.sync == SyncState::InSync
                    && applied.value == winner.value
                    && applied.owner == winner.uid
                    && applied.successor(&self.base.service, name).is_some()
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        }
    }

    /// What templates see of this state, except for the revision.
    pub fn scope(&self, inputs: &Inputs) -> Scope {
        let values = self
            .winners
            .iter()
            .map(|(name, winner)| (name.clone(), winner.value.clone()));
        Scope {
            service: Arc::clone(&self.base.service),
            values: Arc::new(values.collect()),
            pod: Arc::clone(&self.base.pod),
            sources: sources_for_templates(&self.base.service, &self.base.sources),
            process: inputs.process.clone(),
            ..Scope::default()
        }
    }
}

/// The value of `sources` in a template. It leaves out those that no template reads, which is most
/// of the memory of a source that is only copied to a folder.
pub(super) fn sources_for_templates(service: &Service, sources: &SourceVersions) -> Value {
    let dependencies = service.dependencies();
    let mut values = Vec::new();
    for (name, definition) in &service.sources {
        let Some(objects) = sources.get(name) else {
            continue;
        };
        if !dependencies.reads_source(name) {
            continue;
        }
        let mut objects = objects.values().map(|object| object.value());
        if definition.is_selected() {
            values.push((name, objects.collect()));
        } else {
            values.push((name, Value::from(objects.next())));
        }
    }
    Value::from_pairs(values)
}

/// Whether applying this version of a Generic renders anything that reads the source.
pub(super) fn needs_source(version: &GenericVersion, service: &Service, source: &str) -> bool {
    let mut files = version.files_of(service);
    let of_service = [&service.check, &service.reload, &service.verify];
    let mut actions = version
        .values
        .keys()
        .filter_map(|name| service.parameter(name).ok())
        .flat_map(|parameter| parameter.actions())
        .chain(of_service.into_iter().flatten());
    files.any(|file| file.dependencies().reads_source(source))
        || service.env_dependencies().reads_source(source)
        || actions.any(|action| action.dependencies().reads_source(source))
}
