//! What one pod's sidecar reports: the parameters that it offers, those in effect, and the state of each Generic.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use strum::{Display, EnumIter};

use crate::{
    ParameterSchema,
    history::History,
    offer::{Catalog, Offer},
    parameter::ParameterError,
    reading::Readings,
};

/// The `report` field of a [`super::ConfigReport`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub services: Vec<ServiceReport>,
    pub generics: Vec<GenericReport>,
    /// How many entries `generics` had no room for. While it is set, a missing entry does not mean undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_generics: Option<u32>,
    /// The number of the [agent](super::agent) that wrote it. `None` for a sidecar that started with its pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<u32>,
    /// Whether that agent did not find the journal of the one before, and knows only what that one had reported.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub journal_lost: bool,
    /// A short hash of the config files in use, by which a command tells that an edit has not reached the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_hash: Option<String>,
    /// Only in a pod's [second report](crate::offer): the JSON of each service's [`Catalog`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReport {
    pub name: String,
    pub pid: Option<i32>,
    pub state: ServiceState,
    /// The cause of `state` as one CamelCase word, for programs. A reader must expect words that it does not know.
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Those that are declared, and the offered settings that a Generic names.
    #[serde(default)]
    pub parameters: Vec<ParameterSchema>,
    pub offer: Option<Offer>,
    #[serde(default)]
    pub in_effect: Vec<InEffect>,
    /// The optional requests that its sidecar takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    pub history: Option<History>,
    pub readings: Option<Readings>,
}

impl ServiceReport {
    /// One that stands in for services which cannot report. Every reader shows the message of a service that has failed.
    pub fn stand_in(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            pid: None,
            state: ServiceState::Failed,
            reason: None,
            message: String::new(),
            parameters: Vec::new(),
            offer: None,
            in_effect: Vec::new(),
            features: Vec::new(),
            history: None,
            readings: None,
        }
    }

    /// `None` unless the service offers settings, and the reader has loaded them.
    pub fn catalog(&self) -> Option<&Catalog> {
        self.offer.as_ref()?.catalog.get()
    }

    /// Its parameters, and then the other settings of its catalog.
    pub fn schemas(&self) -> impl Iterator<Item = &ParameterSchema> {
        let is_new = |setting: &&ParameterSchema| {
            let mut parameters = self.parameters.iter();
            !parameters.any(|schema| schema.name == setting.name)
        };
        let catalog = self.catalog().into_iter();
        let offered = catalog.flat_map(|catalog| &catalog.parameters);
        self.parameters.iter().chain(offered.filter(is_new))
    }

    /// Whether it offers settings, and which ones is not known here.
    pub fn lacks_catalog(&self) -> bool {
        self.offer.is_some() && self.catalog().is_none()
    }

    /// The schema that covers a parameter or an offered setting.
    pub fn find_schema(&self, name: &str) -> Option<&ParameterSchema> {
        let offered = self.catalog().and_then(|catalog| catalog.get(name));
        offered.or_else(|| ParameterSchema::find(&self.parameters, |schema| schema, name).ok())
    }

    /// As [`Self::find_schema`], with the reason for a miss. That is dear: it compares the name with each setting.
    pub fn schema(&self, name: &str) -> Result<&ParameterSchema, ParameterError> {
        if let Some(schema) = self.catalog().and_then(|catalog| catalog.get(name)) {
            return Ok(schema);
        }
        let found = ParameterSchema::find(&self.parameters, |schema| schema, name);
        if self.offer.is_none() || !matches!(found, Err(ParameterError::Unknown { .. })) {
            return found;
        }
        let declared = self.parameters.iter().map(|schema| schema.name.as_str());
        Err(match self.catalog() {
            Some(catalog) => catalog.refusal(name, declared),
            None => ParameterError::NotListedYet {
                name: name.to_owned(),
            },
        })
    }

    /// Adds a clause to the message.
    pub fn note(&mut self, text: &str) {
        if !self.message.is_empty() {
            self.message.push_str("; ");
        }
        self.message.push_str(text);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
pub enum ServiceState {
    Ready,
    /// Waiting for the process, a source or the first list.
    Waiting,
    Paused,
    /// A failure that no Generic caused: in the config, a source or a pending reload.
    Failed,
}

/// A parameter's value, and the Generic that set it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InEffect {
    pub name: String,
    pub value: String,
    pub generic: String,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Timestamp>,
}

/// A Generic that is deleted or no longer selects the pod stays listed, as Waiting or Failed, until it is undone.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenericReport {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub state: GenericState,
    /// The cause of `state` as one CamelCase word, for programs. A reader must expect words that it does not know.
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The last [request to reapply it](super::reapply) that the pod has taken up. `state` is as it is after that.
    pub reapplied: Option<String>,
    pub leftover: Option<Box<Leftover>>,
}

/// What a pod still has of a Generic that is deleted or no longer selects it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub service: String,
    /// By parameter. Long ones are cut, and only the first few are listed.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter,
)]
pub enum GenericState {
    Applied,
    Waiting,
    Overridden,
    Expired,
    Rejected,
    Failed,
}
