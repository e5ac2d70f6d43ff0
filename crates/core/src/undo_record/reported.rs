//! Stands in for a journal that is lost, by what the pod's own ConfigReport said was in effect.

use std::sync::Arc;

use configurator_api::{
    Scalar,
    report::{GenericReport, Report, ServiceReport},
};
use configurator_config::Parameter;
use jiff::Timestamp;

use super::{
    adopt::{Adopted, parameter_to_undo},
    entry::GenericId,
};
use crate::{
    Inputs, State,
    applied::{EditedKey, Original, WayBack},
};

#[derive(Clone, Debug)]
pub struct ReportedValue {
    pub service: String,
    generic: GenericId,
    name: String,
    value: String,
    /// The value in its own type, if the service offered settings and so this may be one.
    as_setting: Option<Scalar>,
    since: Option<Timestamp>,
    original: Option<String>,
    /// How the program spelt the value.
    read_back: Option<String>,
}

impl ReportedValue {
    /// What is in effect, and what is left of the Generics whose undo has not finished.
    pub fn all_in(report: &Report) -> Vec<Self> {
        let mut values = Vec::new();
        for service in &report.services {
            for generic in &report.generics {
                for set in &service.in_effect {
                    if set.generic == generic.name && generic.leftover.is_none() {
                        values.push(Self::new(
                            service,
                            generic,
                            &set.name,
                            &set.value,
                            Some(set.since),
                        ));
                    }
                }
                if let Some(leftover) = &generic.leftover
                    && leftover.service == service.name
                {
                    for (name, value) in &leftover.values {
                        values.push(Self::new(service, generic, name, value, None));
                    }
                }
            }
        }
        values
    }

    fn new(
        service: &ServiceReport,
        generic: &GenericReport,
        name: &str,
        value: &str,
        since: Option<Timestamp>,
    ) -> Self {
        let readings = service.readings.as_ref();
        let reading = readings.and_then(|readings| readings.get(name));
        let text = Scalar::Text(value.to_owned());
        let schema = service.schema(name).ok();
        let typed = schema.and_then(|schema| schema.domain.accept(&text).ok());
        Self {
            as_setting: service.offer.is_some().then(|| typed.unwrap_or(text)),
            service: service.name.clone(),
            generic: GenericId {
                name: generic.name.clone(),
                uid: generic.uid.clone(),
                generation: generic.generation,
            },
            name: name.to_owned(),
            value: value.to_owned(),
            since,
            original: reading.and_then(|reading| reading.original.clone()),
            read_back: reading
                .filter(|reading| !reading.differs)
                .and_then(|reading| reading.value.clone()),
        }
    }

    /// Its name and value, for [`State::add_offered`].
    pub fn as_setting(&self) -> Option<(String, Scalar)> {
        Some((self.name.clone(), self.as_setting.clone()?))
    }

    /// An original that the report does not give is unknown, so the undo says that it cannot be done.
    fn original_of_get(&self) -> Original {
        match &self.original {
            Some(text) => Original::found_earlier(text),
            None => Original {
                may_be_ours: true,
                ..Original::found_earlier(&self.value)
            },
        }
    }

    /// The record beside the file replaces this, if there is one.
    fn way_back_of_key(&self, parameter: &Parameter) -> WayBack {
        let original = self.original.as_ref().map(|text| typed(text, parameter));
        let value = original.or_else(|| parameter.schema.default.clone());
        value.map_or(WayBack::Unknown, WayBack::Default)
    }
}

impl State {
    /// For a state that has observed the first list. Gives a sentence for each value that it cannot undo.
    pub fn adopt_reported(&mut self, values: &[ReportedValue], inputs: &Inputs) -> Vec<String> {
        let service = Arc::clone(self.service());
        let mut beyond_undoing = Vec::new();
        for reported in values {
            let name = &reported.name;
            if self.applied.parameters.get(name).is_some() {
                continue;
            }
            let text = Scalar::Text(reported.value.clone());
            let was_offered = reported.as_setting.is_some();
            let Some(parameter) = &parameter_to_undo(&service, name, &text, was_offered) else {
                beyond_undoing.push(format!(
                    "{name}, which {} had set, cannot be undone: the journal is lost, and the config no longer has that parameter",
                    reported.generic.name
                ));
                continue;
            };
            let value = typed(&reported.value, parameter);
            self.adopt(Adopted {
                generic: &reported.generic,
                name,
                parameter,
                value: value.clone(),
                since: reported.since.unwrap_or(inputs.now.wall),
                original: parameter.get().map(|_| reported.original_of_get()),
                read_back: reported.read_back.clone(),
            });
            if let Some(edit) = parameter.key_edit(name) {
                self.applied.files.adopt(EditedKey {
                    edit,
                    value,
                    owner: reported.generic.uid.clone(),
                    way_back: reported.way_back_of_key(parameter),
                });
            }
        }
        self.observe_edited_files(inputs);
        beyond_undoing
    }
}

fn typed(text: &str, parameter: &Parameter) -> Scalar {
    let text = Scalar::Text(text.to_owned());
    parameter.schema.domain.accept(&text).unwrap_or(text)
}
