//! Makes a parameter of each offered setting that is in use, so that no other part of the core need know of the list.
//!
//! A value that is in effect keeps its parameter for as long as the config permits it, whatever the list says, and also
//! while there is none. So neither a late list nor a new version of the program undoes it, or holds up its undo.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::Scalar;
use configurator_config::{Offering, Parameter, Service, SettingList};

use crate::{Inputs, State, undo_record::recorded_values};

/// By a parameter's name, the values that it has or may have. Empty for one that is only asked for.
type InUse<'a> = BTreeMap<&'a str, Vec<&'a Scalar>>;

impl State {
    /// Comes before [`Self::observe`], and completes both the latest config and the applied one.
    ///
    /// `list` is the last that the program gave. `assumed` are values to take as checked, such as those that an earlier
    /// sidecar has reported.
    pub fn add_offered(
        &mut self,
        inputs: &mut Inputs,
        list: Option<&Arc<SettingList>>,
        assumed: &[(String, Scalar)],
    ) {
        if !self.service().offers_settings() && !inputs.service.offers_settings() {
            return;
        }
        if let Some(list) = list {
            self.forget_vanished_settings(list);
        }
        let in_use = self.parameters_in_use(inputs, assumed);
        let applied = self.completed(self.service(), list, &in_use);
        inputs.service = if inputs.service.revision() == applied.revision() {
            Arc::clone(&applied)
        } else {
            self.completed(&inputs.service, list, &in_use)
        };

        let old_base = self.applied.base.clone();
        self.applied.base.service = applied;
        // The first list can show that a value which was taken as checked is withheld.
        let mut in_effect = self.applied.parameters.all().iter();
        let has_lost_parameter = in_effect.any(|(name, applied)| {
            applied.definition.retired.is_none()
                && applied.definition.parameter.is_offered
                && self.service().parameter(name).is_err()
        });
        if has_lost_parameter {
            self.applied.retire_parameters_of(&old_base);
        }
    }

    /// A value that went with an earlier process needs no undo in a program that no longer has the setting.
    fn forget_vanished_settings(&mut self, list: &SettingList) {
        let mut vanished = Vec::new();
        for (name, applied) in self.applied.parameters.all() {
            let parameter = &applied.definition.parameter;
            let original = applied.original.as_ref();
            if parameter.is_offered
                && !list.has(name)
                && !parameter.may_outlive_process()
                && original.is_some_and(|original| original.from_earlier_process)
                && self.applied.version_of(&applied.owner).is_none()
            {
                vanished.push(name.clone());
            }
        }
        for name in vanished {
            self.applied.parameters.set(&name, None);
        }
    }

    fn parameters_in_use<'a>(
        &'a self,
        inputs: &'a Inputs,
        assumed: &'a [(String, Scalar)],
    ) -> InUse<'a> {
        let mut in_use = InUse::new();
        let mut add = |name: &'a str, value: Option<&'a Scalar>| {
            in_use.entry(name).or_default().extend(value);
        };

        let listed = inputs.generics.iter().flat_map(|generics| generics.iter());
        let known = self.desired.generics.values().map(|it| &it.generic);
        for generic in listed.chain(known) {
            for name in generic.parameter_names() {
                add(name, None);
            }
        }
        let parameters = &self.applied.parameters;
        for name in parameters.undone.names() {
            add(name, None);
        }

        for generic in self.applied.generics.values() {
            let versions = generic.confirmed.iter().chain(&generic.staged);
            for (name, value) in versions.flat_map(|version| &version.values) {
                add(name, Some(value));
            }
        }
        for (name, applied) in parameters.all() {
            add(name, Some(&applied.value));
        }
        for (name, undo) in parameters.remembered_undos() {
            add(name, Some(&undo.value));
        }
        for (name, value) in recorded_values(inputs) {
            add(name, Some(value));
        }
        for (name, value) in assumed {
            add(name, Some(value));
        }
        in_use
    }

    /// The config with the settings that are in use. It is the very same if it has those already.
    fn completed(
        &self,
        config: &Arc<Service>,
        list: Option<&Arc<SettingList>>,
        in_use: &InUse<'_>,
    ) -> Arc<Service> {
        if !config.offers_settings() {
            return Arc::clone(config);
        }
        let mut config = Arc::clone(config);
        let old_list = config.offering.as_ref().map(|offering| &offering.list);
        if let Some(list) = list
            && !old_list.is_some_and(|old| Arc::ptr_eq(old, list))
        {
            let offering = Offering::new(&config, list).map(Arc::new);
            config = Arc::new(config.with_offered(Vec::new(), offering));
        }

        let earlier = self.service().offered().iter();
        let earlier: BTreeMap<_, _> = earlier.map(|it| (it.schema.name.as_str(), it)).collect();
        let mut offered = Vec::new();
        for (name, values) in in_use {
            if !config.declares(name) {
                offered.extend(setting(&config, name, values, earlier.get(name).copied()));
            }
        }
        let schemas = offered.iter().map(|parameter| &parameter.schema);
        if schemas.eq(config.offered().iter().map(|parameter| &parameter.schema)) {
            return config;
        }
        Arc::new(config.with_offered(offered, config.offering.clone()))
    }
}

/// The parameter for a setting that has or may have these values. `earlier` is the one that it had so far.
fn setting(
    config: &Service,
    name: &str,
    values: &[&Scalar],
    earlier: Option<&Arc<Parameter>>,
) -> Option<Arc<Parameter>> {
    let takes_values = |parameter: &Parameter| {
        let domain = &parameter.schema.domain;
        let mut values = values.iter();
        values.all(|value| domain.accept(value).as_ref() == Ok(*value))
    };
    let listed = config.listed_setting(name);
    if values.is_empty() || listed.as_deref().is_some_and(takes_values) {
        return listed;
    }
    if !config.permits(name, config.offering.as_deref()) {
        return None;
    }
    match earlier.filter(|earlier| takes_values(earlier)) {
        Some(earlier) => {
            let schema = &earlier.schema;
            config.setting(name, schema.domain.clone(), &schema.description)
        }
        None => config.setting_with_values(name, values),
    }
}
