//! The settings that a service offers beyond its declared parameters, since its program has listed them.
//!
//! There may be hundreds, and a report is written at each change. So a report names its [`Catalog`] by a digest, and
//! the sidecar stores the catalog once, in a second ConfigReport that no watch selects.

use std::sync::{Arc, OnceLock};

use configurator_util::{digest::Digest, text::suggest};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{ParameterSchema, lifetime::MaxTtl, parameter::ParameterError};

/// Marks the ConfigReports that hold catalogs.
pub const CATALOG_LABEL: &str = "rtcfg.dvext.io/catalog";

/// The name of the ConfigReport with the catalogs of the pod that has this uid. The admission policy knows it too.
pub fn catalog_object_name(pod_uid: &str) -> String {
    format!("settings-{pod_uid}")
}

/// Programs take a name in any case, and many take `-` for `_`.
pub fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().map(|letter| match letter {
        '-' => '_',
        letter => letter.to_ascii_lowercase(),
    })
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

/// What a service's report says of its catalog.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// Of the catalog's JSON. `None` until the program has listed its settings.
    pub digest: Option<String>,
    /// How many settings are offered.
    pub count: Option<usize>,
    /// That of each offered setting.
    #[serde(rename = "maxTTL")]
    pub max_ttl: Option<MaxTtl>,
    /// For a reader to fill in. All reports with one digest can share it.
    #[serde(skip)]
    pub catalog: Arc<OnceLock<Catalog>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// Sorted by name.
    pub parameters: Vec<ParameterSchema>,
    pub refused: Vec<Refused>,
}

/// Settings that the program has, and that are not offered for the same reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refused {
    /// Reads on from a setting's name.
    pub why: String,
    pub names: Vec<String>,
}

impl Catalog {
    pub fn digest_of(json: &str) -> String {
        Digest::of(json.as_bytes()).into()
    }

    pub fn get(&self, name: &str) -> Option<&ParameterSchema> {
        let parameters = &self.parameters;
        let index = parameters.binary_search_by_key(&name, |schema| &schema.name);
        parameters.get(index.ok()?)
    }

    /// Why `name` is not offered. It may be a misspelling of a setting, or of one of the `declared` parameters.
    pub fn refusal<'a>(
        &'a self,
        name: &str,
        declared: impl Iterator<Item = &'a str>,
    ) -> ParameterError {
        let has_name = |group: &&Refused| group.names.iter().any(|own| is_same_name(own, name));
        if let Some(group) = self.refused.iter().find(has_name) {
            return ParameterError::Refused {
                name: name.to_owned(),
                why: group.why.clone(),
            };
        }
        let offered = self.parameters.iter().map(|schema| schema.name.as_str());
        // Or else a misspelling of a setting that is refused would be taken for another one that is offered.
        let refused = self.refused.iter().flat_map(|group| &group.names);
        let known = declared.chain(offered).chain(refused.map(String::as_str));
        ParameterError::Unknown {
            name: name.to_owned(),
            suggestion: suggest(name, known),
        }
    }
}
